// Translated kernels against the CPU executor, where the differential tester has no case; and their faults.
#include <gmock/gmock.h>

#include "ptx/parser.h"
#include "replay/translate/translate.h"
#include "replay/vulkan/backend.h"
#include "replay/vulkan/spirv.h"
#include "tests/hardware/frame/cpu.h"
#include "tests/hardware/vulkan/target.h"

namespace d4r::hardware {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Translated : public testing::Test {
protected:
    // The statements set %r from %v, which is this thread's random word, and start on line 19.
    static Case case_of(std::uint32_t threads, std::string_view statements, std::string_view functions = {}) {
        Case made{.name = "test", .shape = {.grid = {2}, .block = {threads}}, .items = 2 * threads};
        made.arguments = {input("a", Cases({}).random("a").bytes(4 * made.items)), output("d", 4 * made.items)};
        made.ptx = text(
            ".version 8.3\n.target sm_89\n.address_size 64\n{}\n.entry test(.param .u64 a, .param .u64 d) {{\n{}"
            ".reg .b32 %v, %r, %t, %n; .reg .b64 %w, %x; .reg .pred %p;\nld.b32 %v, [%a]; mov.b32 %r, 0;\n"
            "{}\nst.b32 [%d], %r;\n}}",
            functions, item_prologue(made), statements);
        return made;
    }

    void expect_the_executors_bits(const Case& test_case) const {
        const Outcome expected = run_on_cpu(test_case);
        const Outcome found = run_on_backend(*backend, test_case);
        ASSERT_EQ(expected.failure + found.failure, "");
        EXPECT_TRUE(found.outputs == expected.outputs);
    }

    std::string failure_of(std::string_view statements) const {
        return run_on_backend(*backend, case_of(64, statements)).failure;
    }

    std::unique_ptr<replay::Backend> backend = replay::make_vulkan_backend({});
};

TEST_F(Translated, AnIrreducibleLoopMayHoldBarriersAndShuffles) {
    expect_the_executors_bits(case_of(48, R"(mov.b32 %n, 0; setp.lt.s32 %p, %v, 0; @%p bra SECOND;
FIRST: shfl.sync.bfly.b32 %t, %v, 3, 31, -1; mad.lo.u32 %r, %r, 3, %t; barrier.sync 0;
add.u32 %n, %n, 1; setp.ge.u32 %p, %n, 5; @%p bra DONE; bra SECOND;
SECOND: shfl.sync.bfly.b32 %t, %r, 3, 31, -1; xor.b32 %v, %v, %t; barrier.sync 0;
add.u32 %n, %n, 1; setp.lt.u32 %p, %n, 5; @%p bra FIRST;
DONE: add.u32 %r, %r, %v;)"));
}

TEST_F(Translated, AnIrreducibleLoopWithoutThemEndsForEachThreadAlone) {
    expect_the_executors_bits(case_of(32, R"(and.b32 %n, %v, 7; setp.lt.s32 %p, %v, 0; @%p bra SECOND;
FIRST: mad.lo.u32 %r, %r, 3, %v; sub.s32 %n, %n, 1; setp.lt.s32 %p, %n, 0; @%p bra DONE;
SECOND: xor.b32 %r, %r, %n; sub.s32 %n, %n, 1; setp.ge.s32 %p, %n, 0; @%p bra FIRST;
DONE:)"));
}

TEST_F(Translated, PointersInMemoryLeadToAnySpace) {
    expect_the_executors_bits(case_of(32, R"(.shared .align 8 .b8 tile[128]; .local .align 8 .b8 own[40];
mov.u32 %t, %tid.x; cvta.shared.u64 %w, tile; mad.wide.u32 %w, %t, 4, %w; st.u32 [%w], %t; st.local.u64 [own], %w;
cvta.local.u64 %w, own; st.u32 [%w + 32], 77; add.u64 %x, %w, 32; st.local.u64 [own + 8], %x; st.local.u64 [own + 16], %a;
ld.global.u64 %x, [pointer]; st.local.u64 [own + 24], %x;
and.b32 %t, %v, 24; cvt.u64.u32 %x, %t; add.u64 %w, %w, %x; ld.u64 %w, [%w]; ld.u32 %r, [%w];)",
                                      ".global .u32 number = 1234; .global .u64 pointer = generic(number);"));
}

TEST_F(Translated, SharedMemoryMayExceedTheDevices) {
    expect_the_executors_bits(case_of(64, R"(.shared .align 4 .b8 tile[100000];
mov.u32 %n, %tid.x; mov.u32 %t, tile; mad.lo.u32 %t, %n, 1560, %t; st.shared.u32 [%t], %v; bar.sync 0;
xor.b32 %n, %n, 37; mov.u32 %t, tile; mad.lo.u32 %t, %n, 1560, %t; ld.shared.u16 %r, [%t + 2];)"));
}

TEST_F(Translated, WarpsMayLeaveALoopOverSharedMemoryAtDifferentTimes) {
    for (const char* access :
         {"st.shared.u32 [%t], %r;", "st.shared.u32 [%t], %r; membar.cta;", "st.volatile.shared.u32 [%t], %r;",
          "st.shared.u32 [%t], %r; st.relaxed.gpu.u32 [%d], %r;"}) {
        expect_the_executors_bits(case_of(64, text(R"(.shared .align 4 .b8 tile[256];
mov.u32 %n, %tid.x; mov.u32 %t, tile; mad.lo.u32 %t, %n, 4, %t; st.shared.u32 [%t], %v;
LOOP: ld.shared.u32 %r, [%t]; mad.lo.u32 %r, %r, 3, %n; {} sub.s32 %n, %n, 9; setp.ge.s32 %p, %n, 0; @%p bra LOOP;
bar.sync 0; xor.b32 %t, %t, 252; ld.shared.u32 %r, [%t];)",
                                                   access)));
    }
}

TEST_F(Translated, AWarpMayPollWithAnAtomicThatChangesNothing) {
    expect_the_executors_bits(case_of(64, R"(.shared .u32 flag; st.shared.u32 [flag], 0; bar.sync 0;
mov.u32 %n, %tid.x; setp.eq.u32 %p, %n, 63; @%p red.shared.add.u32 [flag], 5; setp.ge.u32 %p, %n, 32; @%p bra DONE;
POLL: atom.shared.add.u32 %r, [flag], 0; setp.eq.u32 %p, %r, 0; @%p bra POLL;
DONE:)"));
}

TEST_F(Translated, ACountedBarrierWaitsForAllButTheWarpsThatHaveExited) {
    const std::string start = ".shared .u32 word; mov.u32 %n, %tid.x; shr.u32 %n, %n, 5; setp.eq.u32 %p, %n, 0;";
    expect_the_executors_bits(case_of(96, start + "@%p exit; bar.sync 1, 96; mov.b32 %r, %v;"));
    // The first warp arrives and is gone, and the second must still wait for the last.
    expect_the_executors_bits(case_of(96, start + R"(@%p bar.arrive 1, 96; @%p exit;
setp.eq.u32 %p, %n, 1; @%p bra MEET; bar.warp.sync -1; bar.warp.sync -1; st.shared.u32 [word], 7;
MEET: bar.sync 1, 96; ld.shared.u32 %r, [word];)"));
}

// As one does that points past an array's end, at the next allocation. The first attempt's store must not stay.
TEST_F(Translated, AnArgumentMayLeadIntoAnotherAllocation) {
    const std::string reading = "ld.b32 %t, [%d]; ld.b32 %r, [%w]; mad.lo.u32 %r, %t, 3, %r;";
    const Outcome expected = run_on_cpu(case_of(32, "mov.b64 %w, %a;" + reading));
    const Outcome found = run_on_backend(*backend, case_of(32, "sub.u64 %w, %d, 0x100000000;" + reading));
    ASSERT_EQ(found.failure, "");
    EXPECT_TRUE(found.outputs == expected.outputs);
}

TEST_F(Translated, AFaultNamesItsLineAndThreadAndLeavesTheDeviceFit) {
    EXPECT_THAT(failure_of("setp.eq.u32 %p, %item, 127; @%p ld.b32 %r, [%a + 4];"),
                HasSubstr("line 19: block (1, 0, 0), thread (63, 0, 0): an access outside the allocation"));
    EXPECT_THAT(failure_of("mov.b32 %t, 5000; st.shared.b32 [%t], %v;"),
                HasSubstr("outside the block's shared memory"));
    EXPECT_THAT(failure_of("setp.lt.u32 %p, %item, 32; selp.b32 %t, 1, 2, %p; bar.sync %t;"),
                HasSubstr("can never complete"));
    EXPECT_EQ(failure_of("mov.b32 %r, %v;"), "");
}

TEST_F(Translated, ALongLoopIsRightOrIsReported) {
    const Case test_case = case_of(8,
                                   "mov.b32 %n, 70000; LOOP: mad.lo.u32 %r, %r, 3, %v; sub.u32 %n, %n, 1;"
                                   "setp.ne.u32 %p, %n, 0; @%p bra LOOP;");
    if (const Outcome found = run_on_backend(*backend, test_case); found.failure.empty()) {
        EXPECT_TRUE(found.outputs == run_on_cpu(test_case).outputs);
    } else {
        EXPECT_THAT(found.failure, HasSubstr("the driver cut a loop short"));
    }
}

TEST_F(Translated, TheRestIsRefusedWithItsLine) {
    EXPECT_THAT(
        [&] { failure_of("vadd.u32.u32.u32 %r, %v, %v;"); },
        testing::ThrowsMessage<replay::Refusal>(HasSubstr("line 19: vadd.u32.u32.u32 is not supported on vulkan")));
}

// Every pair of halves and of e4m3 codes but NaNs, and floats at and beside each f16 value, which take in all ties.
TEST_F(Translated, TheShortFloat8SequencesRoundAsTheExactOnesDo) {
    backend = replay::make_relaxed_vulkan_backend({}, replay::relaxations_named("float8,arithmetic"));
    Case test_case{.name = "test", .shape = {.grid = {512}, .block = {128}}, .items = 1 << 16};
    test_case.arguments = {output("d", 16 * test_case.items)};
    test_case.body = item_prologue(test_case) + R"(.reg .b32 %t, %pair, %near, %above, %below, %wide; .reg .pred %p;
.reg .b16 %h, %c<4>;
and.b32 %t, %item, 0x7fff; setp.gt.u32 %p, %t, 0x7c00; selp.b32 %t, 0, %item, %p; cvt.u16.u32 %h, %t;
mad.lo.u32 %pair, %t, 0x10001, 0x80000000; cvt.rn.satfinite.e4m3x2.f16x2 %c0, %pair;
cvt.f32.f16 %near, %h; and.b32 %t, %t, 0x7fff; setp.eq.u32 %p, %t, 0x7c00; selp.b32 %t, 0, 1, %p;
add.u32 %above, %near, %t; and.b32 %t, %near, 0x7fffffff; min.u32 %t, %t, 1; sub.u32 %below, %near, %t;
cvt.rn.satfinite.e4m3x2.f32 %c1, %near, %above; cvt.rn.satfinite.e4m3x2.f32 %c2, %below, %near;
st.v4.b16 [%d], {%c0, %c1, %c2, %h}; cvt.rn.f16x2.e4m3x2 %wide, %c0; st.b32 [%d + 8], %wide;)";
    expect_the_executors_bits(test_case);
}

// No device in CI has these, so only the SPIR-V is looked at.
TEST_F(Translated, MatricesAndFloat8NeedNoNewGlslang) {
    const ptx::Module module = ptx::parse_module(case_of(32, R"(.reg .b16 %h; cvt.rn.satfinite.e4m3x2.f16x2 %h, %v;
cvt.rn.f16x2.e4m3x2 %t, %h;
mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 {%r, %t}, {%v, %v, %t, %t}, {%v, %t}, {%r, %r};)")
                                                     .ptx);
    for (const char* features : {"matrices,float8", "mma-matrices,float8"}) {
        const translate::Request request{.kernel = "test",
                                         .block = {32},
                                         .relaxed = replay::relaxations_named("all"),
                                         .target = translate::target_named(features)};
        const replay::vulkan::SpirvModule spirv(translate::compile(translate::translate(module, request)));
        std::vector<std::string> extensions;
        std::set<std::uint32_t> uses;
        for (const replay::vulkan::Instruction& each : spirv.instructions()) {
            if (each.opcode == spv::OpExtension) {
                extensions.push_back(each.string_at(0));
            } else if (each.opcode == replay::vulkan::op_type_cooperative_matrix) {
                EXPECT_EQ(spirv.definition(each.at(1)).at(0), spv::ScopeSubgroup);
                uses.insert(spirv.definition(each.at(4)).at(0));
            }
        }
        EXPECT_THAT(extensions,
                    AllOf(testing::Contains("SPV_KHR_cooperative_matrix"), testing::Contains("SPV_EXT_float8")));
        EXPECT_THAT(uses, testing::ElementsAre(0, 1, 2));
    }
}

}  // namespace
}  // namespace d4r::hardware
