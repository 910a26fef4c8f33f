// The forms and spellings that upscalers' kernels are known to use, each against the CPU executor.
#include <gmock/gmock.h>

#include "replay/vulkan/backend.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/hardware/vulkan/target.h"

namespace d4r::hardware {
namespace {

// Each statement leaves its results in some of %r0 to %r3, %h0 to %h3 and %p, and all those are stored after it.
// %x, %y and %z are random words, %f and %g floats of a moderate size, and %u and %v halves.
void expect_exact(const std::vector<std::string>& statements, std::vector<Argument> more_arguments = {}) {
    Case made{.name = "test", .shape = {.block = {32}}, .items = 32};
    made.arguments = {input("a", Cases({}).random("a").bytes(16 * made.items)),
                      output("d", 4 * statements.size() * made.items)};
    made.arguments.insert(made.arguments.end(), more_arguments.begin(), more_arguments.end());
    made.body = item_prologue(made) + R"(.reg.b16 %h<4>, %u, %v; .reg.b32 %r<4>, %x, %y, %z, %f, %g, %at, %all;
.reg.b64 %w; .reg.pred %p; .shared .align 16 .b8 tile[512];
ld.weak.global.ca.v4.b32 {%x, %y, %z, %f}, [%a]; mov.b32 {%u, %v}, %f; and.b32 %y, %y, 0xbbffbbff;
cvt.rn.f32.s16 %g, %u; mul.f32 %f, %g, 0f3A000000; cvt.rn.f32.s16 %g, %v; mul.f32 %g, %g, 0f38800000;
mov.u32 %at, tile; mad.lo.u32 %at, %item, 16, %at;
)";
    for (std::size_t index = 0; index < statements.size(); ++index) {
        made.body += statements[index] + text(R"(
mov.b32 %all, {{%h0, %h1}}; mad.lo.u32 %all, %all, 3, %r0; mad.lo.u32 %all, %all, 5, %r1; mad.lo.u32 %all, %all, 7, %r2;
mad.lo.u32 %all, %all, 9, %r3; @%p not.b32 %all, %all; {{ .reg.b32 %all2; mov.b32 %all2, {{%h2, %h3}};
xor.b32 %all, %all, %all2; }} st.global.cs.b32 [%d + {}], %all;
)",
                                              4 * index);
    }
    const Outcome expected = run_on_cpu(made);
    const Outcome found = run_on_backend(*replay::make_vulkan_backend({}), made);
    ASSERT_EQ(expected.failure + found.failure, "");
    const auto first_wrong = std::ranges::mismatch(found.outputs, expected.outputs).in1 - found.outputs.begin();
    EXPECT_TRUE(found.outputs == expected.outputs) << statements[first_wrong / 4 % statements.size()];
}

TEST(UpscalerForms, Arithmetic) {
    expect_exact({
        "cvt.rn.satfinite.relu.e4m3x2.f16x2 %h0, %x; cvt.rn.satfinite.relu.e4m3x2.f32 %h1, %f, %g;",
        "cvt.rn.f16x2.e4m3x2 %r0, %u; cvt.rn.satfinite.f16.f32 %h0, %x; cvt.rn.f16x2.f32 %r1, %f, %z;",
        "cvt.f64.f32 %w, %f; div.rn.f64 %w, 0d3FC70A3D70A3D70A, %w; cvt.rn.f16.f64 %h0, %w;",
        "cvt.rni.s32.f32 %r0, %f; cvt.rpi.u16.f32 %h0, %f; cvt.rmi.f32.f32 %r1, %f; cvt.sat.f32.f32 %r2, %g;",
        "add.rz.ftz.f32 %r0, %f, 0f4A800000; cvt.rzi.ftz.s32.f32 %r0, %r0; copysign.f32 %r1, %f, %g;",
        "fma.rn.f16x2.relu %r0, %x, %y, %z; fma.rn.sat.f16 %h0, %u, %v, %u; fma.rn.ftz.f16x2 %r1, %y, %y, %x;",
        "set.gtu.u32.f16x2 %r0, %x, %y; set.le.f16.f16 %h0, %u, %v; setp.neu.f32 %p, %x, %z;",
        "ex2.approx.f16x2 %r0, %y; tanh.approx.f16 %h0, %u; tanh.approx.f32 %r1, %f; div.approx.ftz.f32 %r2, %f, %g;",
        "dp2a.lo.u32.u32 %r0, %x, %y, WARP_SZ; prmt.b32 %r1, %x, %y, %z; rem.s16 %h0, %u, %v; popc.b32 %r2, %x;",
        ("{ .reg.f16 low, high;\n mov.b32 {low, high},\n %x; { .reg.f16 low; neg.f16 low, high; mov.b16 %h1, low; }"
         " abs.f16 %h0, low; }"),
    });
}

TEST(UpscalerForms, MemoryAndWarps) {
    const Bytes words = Cases({}).random("words").bytes(64);
    expect_exact(
        {
            "mov.b64 %w, block; add.s64 %w, %w, 40; ld.param.v2.u32 {%r0, %r1}, [%w+-32];",
            ("cp.async.cg.shared.global [%at], [%a], 16; cp.async.commit_group; cp.async.wait_group 0; bar.sync 0;"
             "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r0, %r1}, [%at]; bar.warp.sync -1;"),
            "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %x; shfl.sync.up.b32 %r1|%p, %x, 3, 0, -1;",
            "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%y, %y}, {%y}, {%y, %y};",
            "vote.sync.ballot.b32 %r0, %p, -1; activemask.b32 %r1;",
            "red.global.add.u32 [%d], %x; membar.gl; ld.acquire.gpu.u32 %r0, [%d]; ld.relaxed.gpu.u32 %r1, [%a];",
        },
        {value("block", words)});
}

TEST(UpscalerForms, Images) {
    const auto image_of = [](const char* name, ObjectKind kind, TexelFormat texel) {
        const std::uint32_t flags = kind == ObjectKind::texture ? ImageShape::gather : ImageShape::surface_access;
        ImageDescription description{.kind = kind, .shape = {.texel = texel, .width = 32, .height = 4, .flags = flags}};
        description.sampler.filter = FilterMode::linear;
        description.sampler.flags = Sampler::normalized_coordinates;
        return image(name, description, Cases({}).random(name).bytes(description.byte_size()));
    };
    expect_exact(
        {
            "tex.base.2d.v4.f16.f32 {%h0, %h1, %h2, %h3}, [%t, {%f, %g}];",
            "tex.level.2d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%t, {%item, 2}], 0;",
            "tld4.g.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%t, {%g, %f}];",
            ("sust.p.2d.v4.b32.zero [%wide, {%item, 0}], {%f, %g, %x, %z};"
             "sust.p.2d.b32.zero [%narrow, {%item, 0}], %f;"),
            ("shl.b32 %r0, %item, 3; sust.b.2d.cs.v4.b16.zero [%wide, {%r0, 1}], {%u, %v, %h0, %h1};"
             "sust.b.2d.v2.b16.zero [%narrow, {%r0, 1}], {%u, %v}; sust.b.2d.b32.zero [%narrow, {%r0, 2}], {%x};"),
            "shl.b32 %r0, %item, 2; sust.b.2d.v4.b8.trap [%narrow, {%r0, 3}], {%u, %v, %h2, %h3};",
        },
        {image_of("t", ObjectKind::texture, {ChannelFormat::float16, 4}),
         image_of("wide", ObjectKind::surface, {ChannelFormat::float16, 4}),
         image_of("narrow", ObjectKind::surface, {ChannelFormat::float16, 2})});
}

}  // namespace
}  // namespace d4r::hardware
