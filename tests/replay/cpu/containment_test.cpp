// Kernels with wild operands, over memory that has a forbidden page on one side: a stray access would end the test.
#include <sys/mman.h>

#include <cmath>
#include <random>

#include "replay/cpu/windows.h"
#include "tests/replay/cpu/harness.h"

namespace d4r::cpu::test {
namespace {

class FencedBytes {
public:
    FencedBytes(std::size_t size, bool ends_at_fence)
        : whole_(round_up(size, page_bytes) + 2 * fence_bytes),
          start_(static_cast<std::byte*>(mmap(nullptr, whole_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
          bytes(start_ + (ends_at_fence ? whole_ - fence_bytes - size : fence_bytes), size) {
        mprotect(start_ + fence_bytes, whole_ - 2 * fence_bytes, PROT_READ | PROT_WRITE);
    }
    ~FencedBytes() { munmap(start_, whole_); }
    FencedBytes(const FencedBytes&) = delete;
    FencedBytes& operator=(const FencedBytes&) = delete;

private:
    static constexpr std::size_t page_bytes = 4096;
    static constexpr std::size_t fence_bytes = 1 << 24;

    std::size_t whole_;
    std::byte* start_;

public:
    MutableByteView bytes;
};

class Containment : public testing::TestWithParam<const char*> {
protected:
    static constexpr std::uint64_t operands_address = 0x1000;
    static constexpr std::uint64_t buffer_address = 0x7f00'0000'0000;

    void SetUp() override { setenv("D4R_CPU_PORTABLE", GetParam(), 1); }
    void TearDown() override { unsetenv("D4R_CPU_PORTABLE"); }

    template <typename Value>
    Value pick(std::initializer_list<Value> values) {
        return values.begin()[random() % values.size()];
    }

    // Each lane has eight words of `operands`, in %r0 to %r7 and, as pairs, in %x0 to %x3. Gives whether it ran whole.
    bool runs(Machine& machine, Words operands) {
        machine.memory.unmap(DeviceAddress{operands_address});
        machine.memory.map(DeviceAddress{operands_address}, std::as_writable_bytes(std::span(operands)));
        try {
            machine.run("test", {{1}, {32}}, {operands_address}, {.threads = 1, .check = random() % 4 == 0});
            return true;
        } catch (const KernelFault&) {
            return false;
        }
    }

    // The results are stored, so that no access is dropped as unused.
    static std::string kernel_of(std::string_view statements) {
        return kernel_with(text(R"(.shared .align 16 .b8 s[256]; .local .align 16 .b8 l[64];
mad.wide.u32 %own, %thread, 32, %data; ld.v4.b32 {{%r0, %r1, %r2, %r3}}, [%own]; ld.v4.b32 {{%r4, %r5, %r6, %r7}}, [%own+16];
ld.v2.b64 {{%x0, %x1}}, [%own]; ld.v2.b64 {{%x2, %x3}}, [%own+16]; st.shared.u8 [s], 1; st.local.u8 [l], 1;
{}
st.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};)",
                                statements),
                           ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);");
    }

    std::mt19937_64 random{1};
};
INSTANTIATE_TEST_SUITE_P(Paths, Containment, testing::Values("0", "1"));

// The arithmetic before some of them runs as generated code, where the processor has AVX2.
constexpr const char* accesses[] = {
    "ld.u8 %r0, [%x0];",
    "ld.v4.b32 {%r0, %r1, %r2, %r3}, [%x0+16];",
    "ld.global.nc.u16 %r0, [%x0+-2];",
    "st.v2.b64 [%x0], {%x1, %x1};",
    "ld.const.b32 %r0, [%x0];",
    "ld.param.b32 %r0, [%r0];",
    "st.local.v2.b32 [%r0], {%r2, %r3};",
    "add.u32 %r0, %r0, 8; xor.b32 %r0, %r0, 4; shl.b32 %r1, %r0, 77; add.u32 %r0, %r0, %r1; st.shared.b32 [%r0], %r2;",
    "atom.cas.b64 %x1, [%x0], %x1, %x2;",
    "red.add.noftz.f16x2 [%x0], %r2;",
    "cp.async.cg.shared.global [%r0], [%x1], 16, %r4;",
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r0], [%x1], %r4, [s];",
    "mbarrier.init.b64 [%x0], %r2;",
    "ldmatrix.sync.aligned.m8n8.x4.b16 {%r0, %r1, %r2, %r3}, [%x0];",
    "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r0], {%r2, %r3};",
    "wmma.load.c.sync.aligned.row.m16n16k16.f16 {%r0, %r1, %r2, %r3}, [%x0], %r4;",
    "wmma.store.d.sync.aligned.col.m16n16k16.f16 [%x0], {%r0, %r1, %r2, %r3}, %r4;",
    "stackrestore.u32 %r4; alloca.u64 %x2, %x2; st.local.b32 [%r0], %r2;",
    "call (%r0), vprintf, (%x0, %x1);",
};

TEST_P(Containment, AddressesAtTheEdgesOfEverySpace) {
    const auto edge_address = [&] {
        const std::uint64_t base =
            pick({buffer_address, buffer_address + 1024, std::uint64_t{0}, std::uint64_t{64},
                  window_start(WindowTag::shared) + pick({0, 1024, 1280}),
                  window_start(WindowTag::local) + pick({0, 64}), window_start(WindowTag::param) + arguments_start,
                  window_start(WindowTag::heap), window_start(WindowTag::workspace)});
        return base + pick<std::int64_t>({0, 0, 0, -16, -16, -32, -512, -4, -1, 16, 1LL << 31, 1LL << 32, INT64_MIN});
    };
    for (const char* statements : accesses) {
        Machine machine({kernel_of(statements)});
        std::array<unsigned, 2> outcomes{};
        for (int trial = 0; trial < 120; ++trial) {
            const FencedBytes buffer(1024, trial % 2 == 0);
            machine.memory.unmap(DeviceAddress{buffer_address});
            machine.memory.map(DeviceAddress{buffer_address}, buffer.bytes);
            const std::array first{edge_address(), edge_address(), pick<std::uint64_t>({0, 16, 16, 64, 1 << 30, ~15U})};
            const auto step = pick<std::int64_t>({0, 0, 1, 4, 16, -16, 1 << 27});
            std::vector<std::uint64_t> pairs;
            for (std::int64_t lane = 0; lane < 32; ++lane) {
                pairs.insert(pairs.end(), {first[0] + lane * step, first[1] + lane * step, first[2], 0});
            }
            pairs[4 * (random() % 32)] = trial % 4 == 0 ? edge_address() : pairs[0];
            Words operands(2 * pairs.size());
            std::memcpy(operands.data(), pairs.data(), 4 * operands.size());
            ++outcomes[runs(machine, operands) ? 1 : 0];
        }
        EXPECT_THAT(outcomes, testing::Each(testing::Gt(0))) << statements;
    }
}

constexpr const char* image_accesses[] = {
    "tex.1d.v4.u32.s32 RESULTS, [1, {%r0}];",
    "tex.1d.v4.f32.f32 RESULTS, [1, {%r0}], {%r4};",
    "tex.level.2d.v4.f32.s32 RESULTS, [1, {%r0, %r1}], %r3, {%r4, %r5};",
    "tex.level.a1d.v4.f32.f32 RESULTS, [1, {%r0, %r1}], %r3;",
    "tex.level.a2d.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r2}], %r3, {%r4, %r5};",
    "tex.level.3d.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r2}], %r3, {%r4, %r5, %r6, %r6};",
    "tex.3d.v4.u32.s32 RESULTS, [1, {%r0, %r1, %r2, %r2}];",
    "tex.level.acube.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r3}], %r4;",
    "tex.grad.2d.v4.f32.f32 RESULTS, [1, {%r0, %r1}], {%r2, %r3}, {%r4, %r5};",
    "tex.grad.cube.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r2}], {%r3, %r4, %r5, %r5}, {%r6, %r7, %r0, %r0};",
    "tld4.a.a2d.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r2}], {%r4, %r5};",
    "tld4.g.cube.v4.f32.f32 RESULTS, [1, {%r0, %r1, %r2, %r2}];",
    "txq.level.depth.b32 %r0, [1], %r0;",
    "suld.b.1d.v4.b32.clamp RESULTS, [2, {%r0}];",
    "suld.b.a2d.b8.zero {%r0}, [2, {%r0, %r1, %r2, %r2}];",
    "sust.b.3d.v2.b64.clamp [2, {%r0, %r1, %r2, %r2}], {%x2, %x3};",
    "sust.p.2d.v4.b32.clamp [2, {%r0, %r1}], RESULTS;",
    "sured.b.add.2d.u64.clamp [2, {%r0, %r1}], %x2;",
};

TEST_P(Containment, ImagesOfAnyDescriptionAtAnyCoordinates) {
    constexpr std::uint32_t all = UINT32_MAX;
    const auto edge_float = [&] { return pick({0.0F, 0.5F, 1.0F, -1.0F, 3.0F, 17.5F, 1e30F, -INFINITY, NAN}); };
    const auto any_description = [&] {
        ImageDescription image{.storage = ImageStorage{pick({0U, 0U, 0U, 1U, 2U, 3U})}};
        const std::uint32_t width = pick({1, 2, 3, 8, 17});
        image.shape = {{ChannelFormat{pick({1U, 2U, 3U, 9U, 16U, 32U, 80U, 194U})}, pick({1U, 2U, 4U, 4U})},
                       width,
                       pick({0U, 1U, width, width, 5U}),
                       pick({0U, 0U, 1U, 6U, 12U}),
                       pick({0U, 0U, 0U, 1U, 3U, 18U, 32U}),
                       pick({0U, 0U, 0U, 1U, 4U, 5U, all})};
        image.row_pitch = pick({0, 1, 32, 301});
        const auto mode = [&] { return d4r::AddressMode{pick({0U, 1U, 2U, 3U})}; };
        image.sampler = {{mode(), mode(), mode()},
                         FilterMode{pick({0U, 1U})},
                         static_cast<std::uint32_t>(random()),
                         pick({0U, 0U, 1U, all}),
                         FilterMode{pick({0U, 1U})},
                         edge_float(),
                         edge_float(),
                         edge_float()};
        const auto edge = [&] { return pick({0U, 0U, 1U, 5U, 6U, all}); };
        if (random() % 3 == 0) {
            image.view =
                ResourceView{pick({0U, 0U, 3U, 24U, all}), edge(), edge(), edge(), edge(), edge(), edge(), edge()};
        }
        return image;
    };
    for (std::string statement : image_accesses) {
        if (const std::size_t place = statement.find("RESULTS"); place != std::string::npos) {
            statement.replace(place, 7, "{%r0, %r1, %r2, %r3}");
        }
        const std::size_t handle = statement.find('[') + 1;
        const std::uint64_t number = statement[handle] - '0';
        Machine machine({kernel_of(text("mov.b64 %x0, {}; {}", number, statement.replace(handle, 1, "%x0")))});
        unsigned completed = 0;
        for (int trial = 0; trial < 300; ++trial) {
            ImageDescription image = any_description();
            image.kind = ObjectKind{static_cast<std::uint32_t>(number)};
            if (!image.shape.texel.is_known()) {
                continue;
            }
            const FencedBytes texels(image.byte_size(), trial % 2 == 0);
            machine.memory.bind(ObjectHandle{number}, image, texels.bytes);
            Words operands(32 * 8);
            for (std::uint32_t& word : operands) {
                word = random() % 2 == 0 ? std::bit_cast<std::uint32_t>(edge_float())
                                         : pick({0U, 1U, 7U, 16U, 272U, all, all / 2, all / 2 + 1});
                // Surfaces fault on a place that is not aligned, before it is used.
                word &= number == 2 && trial % 4 != 0 ? ~15U : all;
            }
            completed += runs(machine, operands) ? 1 : 0;
        }
        EXPECT_GT(completed, 0U) << statement;
    }
}

// The callee takes and gives other amounts than the call has, and calls itself by an address that it made up.
TEST_P(Containment, ACallThatDoesNotFitItsCallee) {
    const std::string callee =
        ".func (.param .b8 r[4096]) f(.param .b8 a[4096]) { .reg .b64 %a; ld.param.b64 %a, [a]; "
        "st.param.b64 [r+4088], %a; { .reg .pred %p; .param .b8 small[8]; setp.ne.b64 %p, %a, 0; "
        "st.param.b64 [small], %a; P: .callprototype (.param .b8 _[8]) _ (.param .b8 _[8]); "
        "@%p call (small), %a, (small), P; } }";
    const auto calling_with = [&](const char* argument) {
        return kernel_with(text("mov.u64 %x0, f; P: .callprototype (.reg .b32 _) _ (.reg .b64 _); "
                                "mov.u32 %r1, 9; call (%r1), %x0, ({}), P; st.u32 [%own], %r1;",
                                argument),
                           callee);
    };
    EXPECT_THAT(result_of(calling_with("%x1"), {{1}, {32}}), testing::Each(0));
    EXPECT_THAT(fault_of(KernelFault::Kind::illegal_address,
                         [&] {
                             result_of(calling_with("%x0"), {{1}, {32}});
                         }),
                testing::HasSubstr("stack overflow"));
}

}  // namespace
}  // namespace d4r::cpu::test
