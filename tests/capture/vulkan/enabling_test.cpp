// How d4r-capture gets the layer into a program, and what happens to programs that have no use for it.
#include "tests/capture/vulkan/layer_run.h"
#include "tests/support/vulkan/environment.h"

namespace d4r::test {
namespace {

using testing::HasSubstr;

std::string variable_under_capture(const std::string& name, const Words& environment) {
    const ScratchFolder folder;
    return run_process({build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--", "printenv", name}, environment)
        .output;
}

TEST(VulkanLayer, KeepsTheUsersPathsAndLayers) {
    const auto ends_with = testing::EndsWith<std::string>;
    EXPECT_THAT(variable_under_capture("XDG_DATA_DIRS", {"XDG_DATA_DIRS="}),
                ends_with(":/usr/local/share:/usr/share\n"));
    EXPECT_THAT(variable_under_capture("XDG_DATA_DIRS", {"XDG_DATA_DIRS=/a:/b"}), ends_with("/share:/a:/b\n"));
    EXPECT_THAT(variable_under_capture("VK_IMPLICIT_LAYER_PATH", {"VK_IMPLICIT_LAYER_PATH=/a"}),
                ends_with("/implicit_layer.d:/a\n"));
    EXPECT_EQ(variable_under_capture("VK_INSTANCE_LAYERS", {"VK_INSTANCE_LAYERS=mine"}), "mine\n");
}

TEST(VulkanLayer, WorksFromACopyOfTheBuildAtAnOddPath) {
    const ScratchFolder folder;
    const std::filesystem::path root = folder / "a copy: $1";
    std::filesystem::create_directories(root / "bin");
    std::filesystem::copy(build_path("bin/d4r-capture"), root / "bin");
    std::filesystem::copy(build_path("lib"), root / "lib",
                          std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
    const Words command{root / "bin/d4r-capture",
                        "-o",
                        folder / "run.d4r",
                        "--",
                        build_path("tests/programs/layer_scenarios"),
                        "look_alikes"};
    Words environment = vulkan::nvx_environment();
    EXPECT_THAT(run_process(command, environment).errors, HasSubstr("1 frame, 1 launch"));
    environment.emplace_back("D4R_CAPTURE_NO_VULKAN_LAYER=1");
    EXPECT_THAT(run_process(command, environment).errors, HasSubstr("no kernel launch was recorded"));
}

// Returns all that it printed.
std::string capture_vkcube(Words command, Words environment) {
    const ScratchFolder folder;
    command.insert(command.end(),
                   {build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--", "vkcube", "--c", "3"});
    environment.emplace_back("VK_LOADER_DEBUG=layer");
    const ProcessResult result = run_process(command, environment);
    std::string printed = result.output + result.errors;
    EXPECT_EQ(result.status, 0) << printed;
    EXPECT_THAT(printed, HasSubstr("VK_LAYER_D4R_capture"));
    EXPECT_THAT(printed, HasSubstr("no kernel launch was recorded"));
    EXPECT_FALSE(std::filesystem::exists(folder / "run.d4r"));
    return printed;
}

TEST(VulkanLayer, LeavesVkcubeUnharmed) {
    if (run_process({"sh", "-c", "command -v vkcube && command -v xvfb-run"}).status != 0) {
        GTEST_SKIP() << "vkcube or xvfb-run is not installed";
    }
    capture_vkcube({"xvfb-run", "-a"}, {vulkan::nvx_environment().front()});
}

// A data centre's GPU cannot present.
TEST_P(Capture, VulkanLeavesVkcubeUnharmedOffscreen) {
    if (run_process({"sh", "-c", "command -v vkcube"}).status != 0) {
        GTEST_SKIP() << "vkcube is not installed";
    }
    const bool is_gpu = GetParam() == "system";
    Words environment = vulkan::offscreen_environment();
    if (!is_gpu) {
        environment.push_back(vulkan::nvx_environment().front());
    }
    const std::string printed = capture_vkcube({}, environment);
    EXPECT_THAT(printed, HasSubstr(is_gpu ? ": NVIDIA" : ": llvmpipe"));
    EXPECT_THAT(printed, HasSubstr("3 presents"));
}

}  // namespace
}  // namespace d4r::test
