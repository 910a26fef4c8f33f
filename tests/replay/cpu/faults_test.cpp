// Kernels that go wrong: each ends with a fault that says where, and none reaches the host's memory or hangs the run.
#include <atomic>
#include <thread>

#include "tests/replay/cpu/harness.h"

namespace d4r::cpu::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Kind = KernelFault::Kind;

std::string fault_in(Kind kind, std::string_view body, const LaunchShape& shape, const RunOptions& options = {}) {
    SCOPED_TRACE(body);
    return fault_of(kind, [&] { result_of(kernel_with(body), shape, options); });
}

// Each path has bounds checks of its own.
class EachProcessorPath : public testing::TestWithParam<const char*> {
protected:
    void SetUp() override { setenv("D4R_CPU_PORTABLE", GetParam(), 1); }
    void TearDown() override { unsetenv("D4R_CPU_PORTABLE"); }
};
INSTANTIATE_TEST_SUITE_P(Faults, EachProcessorPath, testing::Values("0", "1"));

TEST_P(EachProcessorPath, OneWildLaneIsFoundWhereverItPoints) {
    for (const char* distance : {"-4", "128", "0x100000000", "-0x100000000", "0xfffffffc", "0x8000000000000000"}) {
        for (const unsigned lane : {0, 13, 31}) {
            for (const char* access : {"ld.u32 %r1, [%own];", "st.global.u8 [%own], 1;", "red.add.u32 [%own], 1;"}) {
                EXPECT_THAT(fault_in(Kind::illegal_address,
                                     text("setp.eq.u32 %p0, %thread, {}; @%p0 add.s64 %own, %data, {};\n{}", lane,
                                          distance, access),
                                     {{1}, {32}}),
                            StartsWith(text("line 11: block (0, 0, 0), thread ({}, 0, 0): ", lane)));
            }
        }
    }
}

TEST_P(EachProcessorPath, AnIdleLaneMayPointAnywhere) {
    EXPECT_THAT(result_of(kernel_with("setp.eq.u32 %p0, %thread, 0; @%p0 mov.u64 %own, 1; mov.u32 %r1, 6;"
                                      "@!%p0 ld.u32 %r1, [%own]; add.u32 %r1, %r1, 2; @!%p0 st.u32 [%own], %r1;"),
                          {{1}, {3}}),
                ElementsAre(0, 2, 2));
}

TEST_P(EachProcessorPath, AWarpMayStraddleBuffersAndTheFourGigabyteLine) {
    Machine machine(
        {kernel_with("st.u32 [%own], %thread; ld.u32 %r1, [%own]; add.u32 %r1, %r1, 1; st.u32 [%own], %r1;")});
    Words first(20);
    Words second(12);
    constexpr std::uint64_t start = 0x5'0000'0000 - 40;
    machine.memory.map(DeviceAddress{start}, std::as_writable_bytes(std::span(first)));
    machine.memory.map(DeviceAddress{start + 80}, std::as_writable_bytes(std::span(second)));
    machine.run("test", {{1}, {32}}, {start});
    first.insert(first.end(), second.begin(), second.end());
    for (std::uint32_t index = 0; index < 32; ++index) {
        EXPECT_EQ(first[index], index + 1);
    }
}

TEST_P(EachProcessorPath, EverySpaceHasBounds) {
    EXPECT_THAT(fault_in(Kind::illegal_address, "ld.v2.u32 {%r1, %r2}, [%data+8];", {{1}, {3}}),
                HasSubstr("at offset 8 of the 12 bytes"));
    EXPECT_THAT(fault_in(Kind::illegal_address, ".shared .u32 s[8]; st.shared.u32 [s+128], 1;", {}),
                HasSubstr("shared memory"));
    EXPECT_THAT(fault_in(Kind::illegal_address, ".local .u32 l[2]; st.local.u32 [l+8], 1;", {}),
                HasSubstr("the thread's 8 bytes of local memory"));
    EXPECT_THAT(fault_in(Kind::illegal_address, "ld.param.u32 %r1, [data+8];", {}), HasSubstr("outside the arguments"));
    EXPECT_THAT(fault_in(Kind::illegal_address, "mov.u64 %x0, data; cvta.param.u64 %x0, %x0; st.u32 [%x0], 1;", {}),
                HasSubstr("read-only"));
    EXPECT_THAT(fault_in(Kind::misaligned_address, "ld.u64 %x0, [%own];", {{1}, {4}}),
                AllOf(HasSubstr("thread (1, 0, 0)"), HasSubstr("not aligned to 8 bytes")));
}

TEST(Faults, TheFirstBlockToFailIsNamedForAnyThreadCount) {
    const char* body = R"(setp.lt.u32 %p0, %block, 5; @%p0 ret; setp.gt.u32 %p0, %block, 5; mov.u32 %r1, 0;
DELAY: add.u32 %r1, %r1, 1; setp.lt.and.u32 %p1, %r1, 100000, !%p0; @%p1 bra DELAY;
trap;)";
    for (const unsigned threads : {1, 4}) {
        EXPECT_THAT(fault_in(Kind::trap, body, {{40}, {1}}, {.threads = threads}),
                    StartsWith("line 12: block (5, 0, 0)"));
    }
}

TEST(Faults, WildControlFlowIsAFault) {
    EXPECT_THAT(fault_in(Kind::illegal_instruction, "T: .branchtargets A, A; brx.idx %thread, T; A: ret;", {{1}, {3}}),
                AllOf(HasSubstr("thread (2, 0, 0)"), HasSubstr("2 targets")));
    EXPECT_THAT(fault_in(Kind::illegal_instruction, "P: .callprototype _ (); call %data, P;", {}),
                HasSubstr("not the address of a function"));
    EXPECT_THAT(fault_in(Kind::illegal_address, "alloca.u64 %x0, -1;", {}), HasSubstr("stack overflow"));
    EXPECT_THAT(fault_of(Kind::illegal_address,
                         [] { result_of(kernel_with("call again;", ".func again() { call again; ret; }"), {}); }),
                HasSubstr("stack overflow in a call to again"));
}

TEST(Faults, BarriersThatCannotCompleteAreDeadlocks) {
    EXPECT_THAT(fault_in(Kind::deadlock, "shr.u32 %r1, %thread, 5;\nbar.sync %r1;", {{1}, {64}}),
                AllOf(StartsWith("line 11"), HasSubstr("barrier 0 waits for 64 threads, and only 32 arrive")));
    EXPECT_THAT(
        fault_in(Kind::deadlock, "setp.lt.u32 %p0, %thread, 9;\n@%p0 bar.warp.sync -1;\nbarrier.sync 0;", {{1}, {32}}),
        AllOf(StartsWith("line 11"), HasSubstr("lanes 0xfffffe00 wait at line 12")));
}

constexpr std::string_view wait_for_flag =
    "WAIT: ld.volatile.u32 %r1, [%data]; setp.eq.u32 %p0, %r1, 0; @%p0 bra WAIT;";

TEST(Faults, PollingWhatNoThreadWillChangeIsADeadlock) {
    for (const unsigned threads : {1, 3}) {
        EXPECT_THAT(fault_in(Kind::deadlock, wait_for_flag, {{5}, {64}}, {.threads = threads, .patience = 20ms}),
                    HasSubstr("line 10"));
    }
}

TEST(Faults, AnEndlessKernelTimesOut) {
    for (const char* body :
         {"LOOP: bra LOOP;", "LOOP: bar.sync 0; bra LOOP;", "T: .branchtargets A; A: brx.idx %r7, T;",
          "LOOP: atom.add.u32 %r1, [%data], 2; setp.ne.u32 %p0, %r1, 1; @%p0 bra LOOP;"}) {
        EXPECT_THAT(fault_in(Kind::timeout, body, {{3}, {64}}, {.threads = 2, .timeout = 30ms, .patience = 1ms}),
                    HasSubstr("still running after 30 ms"));
    }
    const Machine machine({kernel_with("")});
    fault_of(Kind::timeout, [&] { machine.run("test", {{INT32_MAX, 65535}, {1}}, {0}, {.timeout = 30ms}); });
}

TEST(Progress, AKernelCanWaitForTheHost) {
    Machine machine({kernel_with(text("st.volatile.u32 [%data+4], 1; {} st.u32 [%data+4], %r1;", wait_for_flag))});
    Words flags(2);
    machine.memory.map(DeviceAddress{4096}, std::as_writable_bytes(std::span(flags)));
    std::thread host([&] {
        while (std::atomic_ref(flags[1]).load() == 0) {
            std::this_thread::yield();
        }
        std::this_thread::sleep_for(10ms);
        std::atomic_ref(flags[0]).store(7);
    });
    machine.run("test", {}, {4096}, {.patience = 0ms});
    host.join();
    EXPECT_EQ(flags[1], 7);
}

TEST(Progress, ALockServesEveryThreadOfAGrid) {
    const std::string module = kernel_with(R"(LOCK: atom.acquire.gpu.cas.b32 %r1, [%data], 0, 1;
setp.ne.u32 %p0, %r1, 0; @%p0 bra LOCK;
ld.u32 %r2, [%data+4]; add.u32 %r2, %r2, 1; st.u32 [%data+4], %r2; st.release.gpu.u32 [%data], 0;)");
    for (const unsigned threads : {1, 3}) {
        EXPECT_EQ(result_of(module, {{6}, {70}}, {.threads = threads})[1], 420);
    }
}

// A counter in a register, or a barrier in the loop, hides that a block only waits.
TEST(Progress, ABlockCanWaitForOneThatHasNotStarted) {
    for (const char* extra : {"", "add.u32 %r3, %r3, 1;", "bar.sync 0;"}) {
        const std::string module = kernel_with(text(R"(setp.eq.u32 %p0, %block, 7; @%p0 st.volatile.u32 [%data+28], 9;
WAIT: {} ld.volatile.u32 %r1, [%data+28]; setp.eq.u32 %p0, %r1, 0; @%p0 bra WAIT;
setp.eq.u32 %p0, %r3, -1; @!%p0 st.volatile.u32 [%own], %r1;)",
                                                    extra));
        EXPECT_THAT(result_of(module, {{8}, {1}}, {.threads = 1}), Each(9));
    }
}

TEST(Progress, LanesMeetAgainAfterBlocksThatLieOutOfOrder) {
    EXPECT_THAT(result_of(kernel_with(R"(mov.u32 %r1, %thread; bra LOOP;
AFTER: activemask.b32 %r2; st.u32 [%own], %r2; ret;
LOOP: setp.eq.u32 %p0, %r1, 0; @%p0 bra AFTER; setp.gt.u32 %p0, %r1, 2; @%p0 bra FAR;
NEXT: sub.u32 %r1, %r1, 1; bra LOOP;
FAR: sub.u32 %r1, %r1, 1; bra NEXT;)"),
                          {{1}, {7}}),
                Each(0x7f));
}

}  // namespace
}  // namespace d4r::cpu::test
