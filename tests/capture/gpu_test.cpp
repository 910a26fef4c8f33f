// Real programs on a real GPU: each records as many launches as CUPTI counts, and replays byte-identically.
#include "tests/support/gpu.h"

#include <fstream>

#include "tests/capture/captured_run.h"

namespace d4r::test {

class GpuPrograms : public testing::Test {
protected:
    enum class Graphs { none, some };

    void SetUp() override {
        if (!has_nvidia_gpu()) {
            GTEST_SKIP() << "there is no NVIDIA GPU";
        }
    }

    // CUPTI counts in a run of its own, so that neither tool can hide a launch from the other.
    static void expect_faithful_and_counted(const Words& program, const Words& backends, const Words& options = {},
                                            Graphs graphs = Graphs::none) {
        const auto counter = build_path("tests/programs/libkernel_counter.so");
        if (!std::filesystem::exists(counter)) {
            GTEST_SKIP() << "the build had no CUPTI";
        }
        const ScratchFolder folder;
        const ProcessResult counted = run_process(
            program, {"CUDA_INJECTION64_PATH=" + counter.string(), "KERNEL_COUNT_FILE=" + folder / "count"});
        ASSERT_EQ(counted.status, 0) << counted.errors;
        std::uint64_t count = 0;
        std::uint64_t in_graphs = 0;
        std::ifstream(folder / "count") >> count >> in_graphs;
        EXPECT_GT(count, 0U);
        EXPECT_EQ(in_graphs != 0, graphs == Graphs::some);
        const CapturedRun run("system", program, options);
        run.expect_faithful(count, backends);
        std::printf("CUPTI counts %lu kernels, %lu in graphs; %s", count, in_graphs, run.result().errors.c_str());
    }

    static void expect_python(const std::string& script, const std::string& package, const Words& backends,
                              Graphs graphs = Graphs::none) {
        const std::string finds_package = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
        if (run_process({"python3", "-c", finds_package, package}).status != 0) {
            GTEST_SKIP() << "python3 has no " << package;
        }
        expect_faithful_and_counted({"python3", source_path("tests/capture/programs/" + script)}, backends, {}, graphs);
    }

    static void expect_compiled(const Words& program, const std::string& needed_file, std::size_t launches,
                                const Words& backends = {"cuda", "cpu"}) {
        if (!std::filesystem::exists(build_path("tests/programs/" + needed_file))) {
            GTEST_SKIP() << "the build had no nvcc";
        }
        CapturedRun("system", program).expect_faithful(launches, backends);
    }
};

TEST_F(GpuPrograms, ExampleAt1440p) {
    expect_faithful_and_counted(
        {build_path("bin/d4r-example"), "--input", "1280x720", "--output", "2560x1440", "--frames", "3"},
        {"cuda", "cpu"}, {"--frame-start", "exposure"});
}

TEST_F(GpuPrograms, PyTorchResNet18) {
    expect_python("resnet.py", "torchvision", {"cuda"});
}

TEST_F(GpuPrograms, Triton) {
    expect_python("triton_kernels.py", "triton", {"cuda", "cpu"});
}

TEST_F(GpuPrograms, CuPy) {
    expect_python("cupy_mix.py", "cupy", {"cuda"});
}

TEST_F(GpuPrograms, StaticRuntime) {
    expect_compiled({build_path("tests/programs/runtime_static")}, "runtime_static", 2);
}

TEST_F(GpuPrograms, SharedRuntime) {
    expect_compiled({build_path("tests/programs/runtime_shared")}, "runtime_shared", 2);
}

TEST_F(GpuPrograms, Cubin) {
    expect_compiled(scenario("cubin"), "kernels.cubin", 1, {"cuda"});
}

TEST_F(GpuPrograms, TransformerUnderTorchCompile) {
    expect_python("transformer.py", "triton", {"cuda"}, Graphs::some);
}

TEST_F(GpuPrograms, Jax) {
    expect_python("jax_training.py", "jax", {"cuda"}, Graphs::some);
}

TEST_F(GpuPrograms, ALaunchThatVariesIsReportedAsThat) {
    const CapturedRun run("system", scenario("tickets"));
    const ProcessResult replayed = run.replay("cuda");
    EXPECT_EQ(replayed.status, 2) << replayed.output;
    EXPECT_THAT(replayed.output, testing::HasSubstr("varies from run to run"));
}

TEST_F(GpuPrograms, ImagesSharedWithVulkan) {
    expect_faithful_and_counted(scenario("vulkan_sharing"), {"cuda", "cpu"}, {"--frame-start", "blit"});
}

}  // namespace d4r::test
