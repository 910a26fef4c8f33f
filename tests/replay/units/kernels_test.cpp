// Matrix instructions and approximations in whole kernels: the choice of numerics, refusals and faults.
#include <gmock/gmock.h>

#include "replay/cpu/executor.h"

namespace d4r::cpu {
namespace {

using testing::HasSubstr;
using Memory = std::vector<std::uint32_t>;

// Runs one warp. %base is the address of `memory`, and %own that of the lane's word in it. The body is on line 2.
Memory run_warp(std::string_view body, Memory memory, const ProgramOptions& options = {}) {
    const Program program(
        {text(".version 8.7 .target sm_90 .address_size 64 .entry test(.param .u64 memory) {{"
              ".reg .b64 %base, %own, %wide; .reg .b32 %r<8>, %lane; .shared .align 16 .b8 tile[128];"
              "ld.param.u64 %base, [memory]; mov.u32 %lane, %laneid; mad.wide.u32 %own, %lane, 4, %base;"
              "\n{}\n}}",
              body)},
        options);
    const DeviceAddress address{0x10000};
    AddressSpace space;
    space.map(address, std::as_writable_bytes(std::span(memory)));
    LaunchShape shape;
    shape.block.x = 32;
    program.run("test", shape, std::as_bytes(std::span(&address, 1)), space, {.threads = 1});
    return memory;
}

// The first lane's %r0, after %r0 has been loaded with `x`.
std::uint32_t result_of(std::string_view statements, std::uint32_t x, const ProgramOptions& options = {}) {
    return run_warp(text("ld.b32 %r0, [%own]; {} st.b32 [%own], %r0;", statements), Memory(32, x), options)[0];
}

std::string failure_of(std::string_view body, std::size_t words) {
    try {
        run_warp(body, Memory(words));
    } catch (const Error& error) {
        return error.what();
    }
    return "no failure";
}

constexpr ProgramOptions ieee{.numerics = Numerics::ieee};

TEST(UnitKernels, IeeeNumericsRoundApproximationsCorrectly) {
    EXPECT_EQ(result_of("ex2.approx.f32 %r0, %r0;", 0x3f000000, ieee), 0x3fb504f3U);
    EXPECT_EQ(result_of("tanh.approx.bf16x2 %r0, %r0;", 0xbf803f80, ieee), 0xbf433f43U);
    EXPECT_EQ(result_of("tanh.approx.bf16x2 %r0, %r0;", 0xbf803f80), 0xbf423f42U);
    EXPECT_EQ(result_of("div.approx.f32 %r0, %r0, %r0;", 0x7f000000, ieee), 0x3f800000U);
    EXPECT_EQ(result_of("div.approx.f32 %r0, %r0, %r0;", 0x7f000000), 0U) << "the reciprocal is flushed";

    const std::string_view third =
        "cvt.f64.f32 %wide, %r0; rcp.approx.ftz.f64 %wide, %wide; mov.b64 {%r0, %r1}, %wide;";
    EXPECT_EQ(result_of(third, 0x40400000, ieee), 0x55555555U);
    EXPECT_EQ(result_of(third, 0x40400000), 0U) << "only the high word is computed";
}

TEST(UnitKernels, NumericsChooseTheTensorCore) {
    // Sixteen products of 2^-13 * 2^-12 are added to 1: each is lost where 24 bits are kept.
    const std::string_view product =
        "mov.b32 %r1, 0x08000800; mov.b32 %r2, 0x0c000c00; mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%r0, %r3, %r4, %r5}, {%r1, %r1, %r1, %r1}, {%r2, %r2}, {%r0, %r0, %r0, %r0};";
    EXPECT_EQ(result_of(product, 0x3f800000, {.numerics = Numerics::ada}), 0x3f800000U);
    EXPECT_EQ(result_of(product, 0x3f800000, {.numerics = Numerics::hopper}), 0x3f800004U);
    EXPECT_EQ(result_of(product, 0x3f800000, ieee), 0x3f800004U);
}

TEST(UnitKernels, IeeeNumericsRoundQuadPairsOnce) {
    // C + 1 * 1 + 2^-24 * 2^-24 for C = 2^24: in f32 steps the small product is lost before it can break the tie.
    const std::string_view product =
        "mov.b32 %r1, 0x00013c00; mov.b32 %r2, 0; mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 "
        "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, {%r1, %r2}, {%r1, %r2}, {%r0, %r0, %r0, %r0, %r0, %r0, %r0, %r0};";
    EXPECT_EQ(result_of(product, 0x4b800000), 0x4b800000U);
    EXPECT_EQ(result_of(product, 0x4b800000, ieee), 0x4b800001U);
}

TEST(UnitKernels, SparseProductsAreRefusedByNameAndLine) {
    const std::string failure = failure_of(
        "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4, %r5}, {%r6, %r7}, %lane, "
        "0;",
        1);
    EXPECT_THAT(failure, HasSubstr("line 2"));
    EXPECT_THAT(failure, HasSubstr("mma.sp"));
}

TEST(UnitKernels, FragmentsOutsideMemoryAreFaults) {
    const auto transfer = [](std::string_view instruction, std::string_view stride) {
        const std::string_view fragment = "{%r0, %r1, %r2, %r3}";
        return text("wmma.{}.sync.aligned.row.m16n16k16.f16 {}, {}, {};", instruction,
                    instruction == "load.c" ? fragment : "[%base]", instruction == "load.c" ? "[%base]" : fragment,
                    stride);
    };
    for (const std::string_view instruction : {"load.c", "store.d"}) {
        EXPECT_EQ(failure_of(transfer(instruction, "16"), 128), "no failure");
        EXPECT_THAT(failure_of(transfer(instruction, "16"), 127), HasSubstr("line 2"));
        EXPECT_THAT(failure_of(transfer(instruction, "0x7ffffff0"), 128), HasSubstr("line 2"));
        EXPECT_THAT(failure_of(transfer(instruction, "0xfffffff0"), 128), HasSubstr("line 2"));
    }
}

TEST(UnitKernels, LdmatrixChecksOnlyTheAddressesThatItUses) {
    const auto load = [](std::string_view tiles, std::string_view registers, unsigned offset) {
        return text(
            "mov.u32 %r7, tile; mad.lo.u32 %r7, %lane, 16, %r7; ldmatrix.sync.aligned.m8n8.{}.shared.b16 {{{}}}, "
            "[%r7+{}];",
            tiles, registers, offset);
    };
    EXPECT_EQ(failure_of(load("x1", "%r0", 0), 1), "no failure");
    EXPECT_THAT(failure_of(load("x1", "%r0", 8), 1), HasSubstr("align"));
    EXPECT_THAT(failure_of(load("x4", "%r0, %r1, %r2, %r3", 1 << 20), 1), HasSubstr("line 2"));
}

}  // namespace
}  // namespace d4r::cpu
