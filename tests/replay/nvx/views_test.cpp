// What a kernel sees through Vulkan's views and samplers: on a GPU, under the test layer, and in a replay.
#include <gmock/gmock.h>

#include "formats/files.h"
#include "tests/support/gpu.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/vulkan/environment.h"

namespace d4r::test::vulkan {
namespace {

// The digests are those that nvx-views prints under the test layer, and a GPU is held to the same ones.
void record_views(const std::string& archive, const std::vector<std::string>& environment) {
    const ProcessResult run = run_process({build_path("tests/bin/nvx-views"), "", archive}, environment);
    ASSERT_EQ(run.status, 0) << run.errors;
    const Bytes expected = read_file(source_path("tests/replay/nvx/views/digests.txt"));
    EXPECT_EQ(run.output, characters_of(expected));
}

void expect_identical(const std::string& archive, std::vector<std::string> options) {
    options.insert(options.begin(), {build_path("bin/d4r-replay"), archive});
    const ProcessResult replay = run_process(options);
    EXPECT_EQ(replay.status, 0) << replay.output << replay.errors;
}

TEST(VulkanViews, GiveTheKnownBitsUnderTheTestLayerAndInAReplay) {
    const ScratchFolder folder;
    record_views(folder / "run.d4r", nvx_environment(Validation::on));
    expect_identical(folder / "run.d4r", {"--backend", "cpu"});
    expect_identical(folder / "run.d4r", {"--backend", "cuda", "--driver", "cpu"});
}

TEST(GpuVulkanViews, AreAsRecordedAndReplayOnCuda) {
    if (!has_nvidia_gpu()) {
        GTEST_SKIP() << "there is no NVIDIA GPU";
    }
    const ScratchFolder folder;
    record_views(folder / "run.d4r", {});
    expect_identical(folder / "run.d4r", {"--backend", "cuda"});
}

}  // namespace
}  // namespace d4r::test::vulkan
