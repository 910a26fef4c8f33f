// The example's engines from end to end: record six frames, replay them through each engine, and read the report.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/gpu.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr int frames = 6;
constexpr int stages = 13;
// The first leaves windows and blocks overhanging at every level. The second is a multiple of the largest window.
constexpr const char* ragged_size = "75x43";
constexpr const char* even_size = "64x32";

struct Target {
    const char* name;
    const char* exact_engine;
    const char* backend;
    const char* device;  // a part of a Vulkan device's name, or null
    bool is_gpu;
};

constexpr Target lavapipe = {"lavapipe", "glsl", "vulkan", "llvmpipe", false};
constexpr Target nvidia_vulkan = {"vulkan", "glsl", "vulkan", "NVIDIA", true};
constexpr Target nvidia_cuda = {"cuda", "cuda", "cuda", nullptr, true};

void PrintTo(const Target& target, std::ostream* stream) {
    *stream << target.name;
}

class ExampleEngine : public testing::TestWithParam<Target> {
protected:
    void SetUp() override {
        if (GetParam().is_gpu && !has_nvidia_gpu()) {
            GTEST_SKIP() << "no GPU";
        }
    }

    // Always on the software driver, which has an H100's arithmetic whatever the GPU is.
    void record(const char* size, int count = frames) {
        const ProcessResult result = run_process(
            {build_path("bin/d4r-capture"), "-o", folder_ / "run.d4r", "--driver", "cpu", "--frame-start", "exposure",
             "--", build_path("bin/d4r-example"), "--input", size, "--frames", std::to_string(count)});
        ASSERT_EQ(result.status, 0) << result.errors;
    }

    json replay(const std::string& engine, int status, std::vector<std::string> command = {}) {
        command.insert(command.begin(),
                       {build_path("bin/d4r-replay"), folder_ / "run.d4r", "--engine",
                        source_path("examples/engines/" + engine + "/engine.json"), "--require-native", "--json", "-"});
        if (GetParam().device != nullptr) {
            command.insert(command.end(), {"--device", GetParam().device});
        }
        // The tests share their compiled shaders, since lavapipe takes longer to compile them than to run them.
        std::vector<std::string> environment = {"D4R_CACHE=" + build_path("tests/cache").string(),
                                                "MESA_SHADER_CACHE_DIR=" + build_path("tests/cache").string()};
        if (!GetParam().is_gpu) {
            // An error from the layer fails its launch.
            environment.emplace_back("VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation");
        }
        const ProcessResult result = run_process(command, environment);
        json report = json::parse(result.output, nullptr, false);
        EXPECT_EQ(result.status, status) << result.errors << (report.is_object() ? report["reason"] : "");
        EXPECT_THAT(result.errors, testing::Not(HasSubstr("VUID")));
        return report;
    }

    void expect_identical(const json& report) {
        ASSERT_EQ(report.at("launches").size(), frames * stages);
        for (const json& launch : report["launches"]) {
            EXPECT_EQ(launch["verdict"], "identical") << launch["kernel"] << " of frame " << launch["frame"];
            EXPECT_EQ(launch["backend"], GetParam().backend);
            EXPECT_FALSE(launch["engine_entry"].is_null());
        }
    }

private:
    ScratchFolder folder_;
};

using ExactEngine = ExampleEngine;
using FaultyEngine = ExampleEngine;
using RelaxedEngine = ExampleEngine;

TEST_P(ExactEngine, IsIdenticalOverChainedFrames) {
    for (const char* size : {ragged_size, even_size}) {
        SCOPED_TRACE(size);
        record(size);
        const json report = replay(GetParam().exact_engine, 0, {"--chained"});
        expect_identical(report);
        EXPECT_TRUE(report.at("first_diverging_launch").is_null());
    }
}

// Small frames lack some cases. In frame 3 of this size, one pixel's edge sine is a sum of 0 and four products of -0.
TEST_P(ExactEngine, PixelStagesAreIdenticalAtALargerSize) {
    record("320x180", 3);
    const json report = replay(GetParam().exact_engine, 0, {"--kernel", "prepare|features|guide|reconstruct|sharpen"});
    EXPECT_EQ(report.at("counts").at("identical"), 15);
}

// The one image that a launch of reconstruct writes.
json history_of(const json& report, int frame) {
    for (const json& resource : report.at("launches").at(frame * stages - 2).at("resources")) {
        if (resource["changed"]) {
            return resource;
        }
    }
    return {};
}

TEST_P(FaultyEngine, FailsOnlyAtItsStageAndDriftsWhenChained) {
    record(ragged_size);
    const json isolated = replay("faulty", 1);
    ASSERT_EQ(isolated.at("launches").size(), frames * stages);
    for (const json& launch : isolated["launches"]) {
        EXPECT_EQ(launch["verdict"], launch["kernel"] == "reconstruct" ? "different" : "identical") << launch["index"];
    }
    for (int frame = 1; frame <= frames; ++frame) {
        EXPECT_EQ(history_of(isolated, frame).at("largest_ulps"), 1) << "frame " << frame;
    }

    const json chained = replay("faulty", 1, {"--chained"});
    EXPECT_EQ(chained.at("first_diverging_launch"), isolated.at("first_wrong_launch"));
    EXPECT_EQ(history_of(chained, 1).at("differing_pixels"), history_of(isolated, 1).at("differing_pixels"));
    EXPECT_GT(history_of(chained, frames).at("differing_pixels"), history_of(isolated, frames).at("differing_pixels"));
    EXPECT_GT(history_of(chained, frames).at("largest_ulps"), 1);
    const json& drift = chained.at("drift");
    ASSERT_EQ(drift.size(), frames);
    EXPECT_GT(drift.back().at("differing_bytes"), drift.front().at("differing_bytes"));
    EXPECT_LT(drift.back().at("psnr"), drift.front().at("psnr"));
}

TEST_P(RelaxedEngine, PassesItsGate) {
    record(ragged_size);
    const json report = replay("relaxed", 0);
    ASSERT_EQ(report.at("launches").size(), frames * stages);
    for (const json& launch : report["launches"]) {
        EXPECT_EQ(launch["verdict"], launch["kernel"] == "bottleneck" ? "within" : "identical") << launch["kernel"];
    }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ExactEngine, testing::Values(lavapipe));
INSTANTIATE_TEST_SUITE_P(Gpu, ExactEngine, testing::Values(nvidia_vulkan, nvidia_cuda));
INSTANTIATE_TEST_SUITE_P(Cpu, FaultyEngine, testing::Values(lavapipe));
INSTANTIATE_TEST_SUITE_P(Gpu, FaultyEngine, testing::Values(nvidia_vulkan));
INSTANTIATE_TEST_SUITE_P(Gpu, RelaxedEngine, testing::Values(nvidia_vulkan));

}  // namespace
}  // namespace d4r::test
