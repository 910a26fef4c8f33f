// Recordings made on an H100 replay on the CPU with the H100's bits. They were made with:
//
//   d4r-capture -o example.d4r --frame-start exposure -- d4r-example --input 128x72 --frames 2
//   d4r-capture -o runtime.d4r -- build/tests/programs/runtime_static
//   d4r-capture -o triton.d4r -- python3 tests/capture/programs/triton_kernels.py
//
// The others hold small programs of everyday kernels, from nvcc 13.0 for sm_90 and from Triton. Each carries its PTX,
// which `d4r-archive extract --modules` writes out.
//
// They are also archives of format version 1, which every release must open, so add to them and do not replace them.
#include <gmock/gmock.h>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

ProcessResult replay_on_cpu(const std::string& name, std::vector<std::string> options = {}) {
    options.insert(options.begin(), {build_path("bin/d4r-replay"), source_path("tests/hardware/recordings/" + name),
                                     "--backend", "cpu"});
    return run_process(options);
}

void expect_identical(const ProcessResult& result, const std::string& launches) {
    EXPECT_EQ(result.status, 0) << result.output << result.errors;
    EXPECT_THAT(result.output, HasSubstr("recorded on NVIDIA H100"));
    EXPECT_THAT(result.output, HasSubstr("PASS: " + launches + " are byte-identical"));
}

}  // namespace

TEST(H100Recording, TheExampleReplaysByteIdenticallyOnAnyNumberOfThreads) {
    for (const char* threads : {"1", "5"}) {
        expect_identical(replay_on_cpu("example.d4r", {"--threads", threads}), "26 launches");
    }
}

TEST(H100Recording, TheExampleHasNoHiddenFaults) {
    expect_identical(replay_on_cpu("example.d4r", {"--check", "--frames", "1"}), "13 launches");
}

TEST(H100Recording, OtherArithmeticDoesNotReproduceTheExample) {
    for (const char* numerics : {"ada", "ieee"}) {
        EXPECT_EQ(replay_on_cpu("example.d4r", {"--numerics", numerics, "--launch", "5"}).status, 1) << numerics;
    }
}

TEST(H100Recording, NvccKernelsReplayByteIdentically) {
    expect_identical(replay_on_cpu("runtime.d4r"), "2 launches");
}

TEST(H100Recording, TritonKernelsReplayFromThePtxInTheirCubins) {
    expect_identical(replay_on_cpu("triton.d4r"), "3 launches");
}

TEST(H100Recording, SimulationsInFloatAndDoubleReplayByteIdentically) {
    expect_identical(replay_on_cpu("simulations.d4r"), "52 launches");
    expect_identical(replay_on_cpu("science_fast_math.d4r"), "78 launches");
}

TEST(H100Recording, ADifferenceComesWithWhatToSuspect) {
    // ptxas unrolls this loop, and then fuses a product into the next turn's sum in three turns of four.
    const ProcessResult unrolled = replay_on_cpu("unroll.d4r");
    EXPECT_EQ(unrolled.status, 1);
    EXPECT_THAT(unrolled.output, HasSubstr("suspect: line 83: ptxas may have fused"));

    const ProcessResult heap = replay_on_cpu("pointers_and_copies.d4r", {"--kernel", "make_new", "--json", "-"});
    EXPECT_EQ(heap.status, 1);
    EXPECT_THAT(heap.output, HasSubstr("addresses from malloc are not the GPU's"));
    EXPECT_THAT(heap.output, testing::Not(HasSubstr("fused")));
}

TEST(H100Recording, FunctionPointersInArgumentsAndMemoryKeepTheirValues) {
    expect_identical(replay_on_cpu("pointers_and_copies.d4r", {"--kernel", "by_argument|_pointer"}), "3 launches");
}

TEST(H100Recording, BulkCopiesBehindABarrierAndGridBarriersPassTheCheck) {
    expect_identical(replay_on_cpu("pointers_and_copies.d4r", {"--kernel", "bulk|grid_jacobi", "--check"}),
                     "4 launches");
}

TEST(H100Recording, TheTimeoutEndsALongKernelAndTheNextStillReplays) {
    const ProcessResult result = replay_on_cpu("pointers_and_copies.d4r", {"--launch", "7-8", "--timeout", "0.3"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output, HasSubstr("still running after 300 ms"));
    EXPECT_THAT(result.output, testing::ContainsRegex("grid_jacobi +identical"));
}

TEST(H100Recording, AKernelWithWgmmaIsRefusedAndTheOthersReplay) {
    const ProcessResult result = replay_on_cpu("triton_layers.d4r");
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.output, HasSubstr("line 224: wgmma.fence.sync.aligned is not supported"));
    expect_identical(replay_on_cpu("triton_layers.d4r", {"--launch", "1-9,11"}), "10 launches");
}

}  // namespace d4r::test
