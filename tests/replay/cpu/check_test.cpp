// --check: each kind of hidden fault is found at its line, and its correct twin raises no alarm.
#include "tests/replay/cpu/harness.h"

namespace d4r::cpu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// One line for each finding, in two blocks of 64. %r1 is the thread's shared word, %r2 its neighbour's, and %r3 that
// of a thread in the other warp. The body starts at line 11.
std::vector<std::string> check(std::string_view body) {
    constexpr std::string_view kinds[] = {"bounds", "alignment", "unwritten", "race", "barrier"};
    const std::string module = kernel_with(
        text("mov.u32 %r0, tile; mad.lo.u32 %r1, %thread, 4, %r0; xor.b32 %r2, %r1, 4; xor.b32 %r3, %r1, 128;\n{}",
             body),
        ".shared .align 16 .b8 tile[256]; .shared .align 8 .b64 flag;");
    std::vector<std::string> lines;
    for (const Finding& finding : findings_of(module, {{2}, {64}})) {
        lines.push_back(text("{} at {}", kinds[raw(finding.kind)], finding.line));
    }
    return lines;
}

TEST(Check, ReportsEachWildLineOnceAndGoesOn) {
    const std::vector<Finding> findings =
        findings_of(kernel_with("ld.u32 %r1, [%own+16];\nst.u16 [%own+1], %r1;\ncvt.u32.u64 %r2, %own;"), {{3}, {8}});
    ASSERT_EQ(findings.size(), 2);
    EXPECT_EQ(findings[0].kind, Finding::Kind::out_of_bounds);
    EXPECT_EQ(findings[0].line, 10);
    EXPECT_EQ(findings[0].block, (Dimensions{2, 0, 0}));
    EXPECT_EQ(findings[0].thread, (Dimensions{4, 0, 0}));
    EXPECT_THAT(findings[0].message, HasSubstr("at offset 96 of the 96 bytes"));
    EXPECT_EQ(findings[1].kind, Finding::Kind::misaligned);
    EXPECT_EQ(findings[1].block, (Dimensions{0, 0, 0}));
}

TEST(Check, FindsSharedAccessesThatTheHardwareLetsPass) {
    EXPECT_THAT(check("st.shared.u32 [%r1+-4], 1;"), ElementsAre("bounds at 11"));
    EXPECT_THAT(check("st.shared.u32 [%r1+12], 1;"), ElementsAre("bounds at 11"));
}

TEST(Check, LetsCooperativeGroupsClearBitsOfTheReservedBytes) {
    EXPECT_THAT(check("mov.u32 %r4, %reserved_smem_offset_1; red.shared.and.b32 [%r4], -2;"), IsEmpty());
}

TEST(Check, FindsReadsOfUnwrittenSharedMemory) {
    EXPECT_THAT(check("setp.eq.u32 %p0, %block, 0; @%p0 st.shared.u32 [%r1], 1;\nld.shared.u32 %r4, [%r1];"),
                ElementsAre("unwritten at 12"));
    EXPECT_THAT(check("red.shared.add.u32 [%r1], 1;"), ElementsAre("unwritten at 11"));
    EXPECT_THAT(check("st.shared.u8 [%r1], 1; ld.shared.u32 %r4, [%r1];"), IsEmpty());
}

TEST(Check, FindsAMissingBarrier) {
    const auto exchange = [](std::string_view first, std::string_view second) {
        return check(
            text("st.shared.u32 [%r1], 99; bar.sync 0; st.shared.u32 [%r1], %thread; {}\n"
                 "ld.shared.u32 %r4, [%r3]; {}\nst.shared.u32 [%r1], %r3;",
                 first, second));
    };
    EXPECT_THAT(exchange("bar.sync 0;", "bar.sync 0;"), IsEmpty());
    EXPECT_THAT(exchange("", "bar.sync 0;"), ElementsAre("race at 11", "race at 12"));
    EXPECT_THAT(exchange("bar.warp.sync -1;", "bar.sync 0;"), ElementsAre("race at 11", "race at 12"));
    EXPECT_THAT(exchange("bar.sync 0;", ""), ElementsAre("race at 12", "race at 13"));
}

TEST(Check, KnowsHowLanesSynchronise) {
    const auto exchange = [](std::string_view between) {
        return check(text("st.shared.u32 [%r1], %thread; {}\nld.shared.u32 %r4, [%r2];", between));
    };
    EXPECT_THAT(exchange(""), ElementsAre("race at 12"));
    EXPECT_THAT(exchange("bar.warp.sync -1;"), IsEmpty());
    EXPECT_THAT(exchange("and.b32 %r5, %thread, 30; shl.b32 %r5, 3, %r5; bar.warp.sync %r5;"), IsEmpty());
    EXPECT_THAT(exchange("and.b32 %r5, %thread, 1; shl.b32 %r5, 0x55555555, %r5; bar.warp.sync %r5;"),
                ElementsAre("race at 12"));
    EXPECT_THAT(check("st.volatile.shared.u32 [%r1], %thread; ld.volatile.shared.u32 %r4, [%r2];"), IsEmpty());
    EXPECT_THAT(check("st.shared.u32 [%r1], %thread; and.b32 %r5, %thread, 7; and.b32 %r6, %r1, -128;"
                      "mad.lo.u32 %r5, %r5, 16, %r6; bar.warp.sync -1;"
                      "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%r5]; st.shared.u32 [%r2], %r4;"),
                IsEmpty());
}

TEST(Check, LetsThreadsWriteOneValueToOnePlace) {
    EXPECT_THAT(check("st.shared.u32 [tile], 5;"), IsEmpty());
    EXPECT_THAT(check("st.shared.u32 [tile], %thread;"), ElementsAre("race at 11"));
    EXPECT_THAT(check("setp.lt.u32 %p0, %thread, 2; @%p0 st.shared.u32 [tile], %thread;"), ElementsAre("race at 11"));
}

TEST(Check, FollowsHandOversBetweenWarps) {
    const auto hand_over = [](std::string_view give, std::string_view take) {
        return check(
            text("st.shared.u64 [flag], 0; st.shared.u32 [%r1], 99; bar.sync 0;"
                 "setp.ge.u32 %p0, %thread, 32; @%p0 bra TAKE; st.shared.u32 [%r1], %thread; {} ret;\n"
                 "TAKE: {} ld.shared.u32 %r4, [%r3];",
                 give, take));
    };
    EXPECT_THAT(hand_over("bar.arrive 1, 64;", "bar.sync 1, 64;"), IsEmpty());
    EXPECT_THAT(hand_over("bar.sync 1, 32;", "bar.sync 2, 32;"), ElementsAre("race at 11"));
    EXPECT_THAT(hand_over("red.release.cta.shared.add.u32 [flag], 1;",
                          "ld.acquire.cta.shared.u32 %r4, [flag]; setp.lt.u32 %p1, %r4, 32; @%p1 bra TAKE;"),
                IsEmpty());
}

TEST(Check, KnowsWhenAnAsynchronousCopyIsComplete) {
    const auto copy = [](std::string_view wait, std::string_view word) {
        return check(
            text("cp.async.ca.shared.global [%r1], [%own], 4; cp.async.commit_group; {}\nld.shared.u32 %r4, [{}];",
                 wait, word));
    };
    EXPECT_THAT(copy("cp.async.wait_group 0;", "%r1"), IsEmpty());
    EXPECT_THAT(copy("cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;", "%r3"), IsEmpty());
    EXPECT_THAT(copy("cp.async.wait_group 1;", "%r1"), ElementsAre("race at 12"));
    EXPECT_THAT(copy("bar.sync 0; cp.async.wait_all;", "%r2"), ElementsAre("race at 12"));
}

TEST(Check, ABarrierThatWasDroppedFromWaitsForItsBytes) {
    EXPECT_THAT(check(R"(setp.ne.u32 %p0, %thread, 0; @%p0 exit; mbarrier.init.shared.b64 [flag], 2;
mbarrier.arrive_drop.expect_tx.release.cta.shared.b64 _, [flag], 4; mbarrier.arrive.shared.b64 _, [flag];
mbarrier.test_wait.parity.shared.b64 %p1, [flag], 0; @%p1 trap; mbarrier.complete_tx.relaxed.cta.shared.b64 [flag], 4;
mbarrier.test_wait.parity.shared.b64 %p1, [flag], 0; @!%p1 trap; mbarrier.arrive.shared.b64 _, [flag];
mbarrier.test_wait.parity.shared.b64 %p1, [flag], 1; @!%p1 trap; ld.global.u32 %r4, [%data].unified;)"),
                IsEmpty());
}

TEST(Check, ABulkLoadIsOrderedByItsBarrierAlone) {
    const auto load = [](std::string_view wait) {
        return check(text(
            R"(setp.eq.u32 %p0, %thread, 0; @%p0 mbarrier.init.shared.b64 [flag], 1; bar.sync 0; cvta.shared.u64 %x0, tile;
isspacep.shared::cluster %p1, %x0; @!%p1 trap; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [flag], 256;
@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data], 256, [flag]; {}
ld.shared.u32 %r4, [%r1];)",
            wait));
    };
    EXPECT_THAT(load("WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [flag], 0; @!%p1 bra WAIT;"), IsEmpty());
    EXPECT_THAT(load(""), testing::Contains("race at 14"));
}

TEST(Check, FindsDivergentBarriers) {
    const auto split = [](unsigned threads, std::string_view barrier) {
        return check(text("setp.lt.u32 %p0, %thread, {0}; @%p0 bra OTHER;\n{1} bra JOIN;\nOTHER: {1}\nJOIN: ret;",
                          threads, barrier));
    };
    EXPECT_THAT(split(32, "bar.sync 0;"), ElementsAre("barrier at 12"));
    EXPECT_THAT(split(5, "bar.sync 0;"), ElementsAre("barrier at 13"));
    EXPECT_THAT(split(5, "barrier.sync 0;"), IsEmpty());
    EXPECT_THAT(split(32, "bar.sync 0, 64;"), IsEmpty());
    EXPECT_THAT(check("setp.lt.u32 %p0, %thread, 40; @%p0 bra SKIP;\nbar.sync 0;\nSKIP: st.u32 [%own], 1;"),
                ElementsAre("barrier at 12"));
    EXPECT_THAT(check("LOOP: bar.sync 0; st.u32 [%own], 1; add.u32 %r7, %r7, 20; setp.lt.u32 %p0, %r7, %thread;"
                      "@%p0 bra LOOP;"),
                IsEmpty());
    EXPECT_THAT(check("setp.lt.u32 %p0, %thread, 40; @%p0 bra END;\nbar.sync 0; st.u32 [%own], 1;\nEND: ret;"),
                IsEmpty());
}

}  // namespace
}  // namespace d4r::cpu::test
