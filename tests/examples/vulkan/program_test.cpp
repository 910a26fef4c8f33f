// d4r-example --api vulkan, on its own.
#include <filesystem>

#include "examples/scene/render.h"
#include "examples/vulkan/game.h"
#include "tests/examples/vulkan/devices.h"

namespace example::test {
namespace {

using testing::HasSubstr;

TEST(ExampleVulkanOptions, MistakesAndMissingPartsAreNamed) {
    const std::string lavapipe = d4r::test::vulkan::nvx_environment().front();
    const std::tuple<Words, std::string, const char*> mistakes[] = {
        {{"--api", "metal"}, lavapipe, "--api metal: give cuda or vulkan"},
        {{"--api", "vulkan", "--handle-bits", "16"}, lavapipe, "give 32 or 64"},
        {{"--handle-bits", "64"}, lavapipe, "give --api vulkan"},
        {{"--api", "vulkan", "--driver", "libcuda.so.1"}, lavapipe, "give --api cuda"},
        {{"--api", "vulkan"}, lavapipe, "lacks VK_NVX_binary_import"},
        {{"--api", "vulkan"}, "VK_ICD_FILENAMES=/missing.json", "Vulkan has no driver here"},
        {{"--window"}, "DISPLAY=", "--window found no X11 display"}};
    for (const auto& [arguments, variable, message] : mistakes) {
        const d4r::test::ProcessResult result =
            d4r::test::run_process(Words{"env", "-i", variable, d4r::test::build_path("bin/d4r-example")} + arguments);
        EXPECT_EQ(result.status, 2) << message;
        EXPECT_EQ(result.output, "");
        EXPECT_THAT(result.errors, HasSubstr(message));
    }
}

class ExampleVulkan : public OnEachVulkanDevice {};

TEST_P(ExampleVulkan, DrawsTheSameFramesWithEitherWidthOfHandle) {
    const d4r::test::ScratchFolder folder;
    const std::string digests =
        digests_of(example(3) + Words{"--save-frames", folder / "out", "--png", folder / "a.png"});
    EXPECT_THAT(digests, testing::ContainsRegex("^frame 1 .*frame 2 .*frame 3 "));
    EXPECT_NE(digests.substr(8, 16), digests.substr(33, 16));
    EXPECT_EQ(std::filesystem::file_size(folder / "out.frame3"), is_gpu() ? 320U * 180 * 8 : 70U * 41 * 8);
    EXPECT_TRUE(std::filesystem::exists(folder / "a.png"));
    // Older validation layers do not know the 64-bit calls.
    EXPECT_EQ(digests_of(example(3) + Words{"--handle-bits", "64"}, false), digests);
}

TEST_P(ExampleVulkan, UpscalesGivenInputsExactlyAsTheCudaModeDoes) {
    constexpr Size input = {37, 23};
    constexpr Size output = {70, 41};
    const Plan plan(input, Configuration::small);
    const Words variables = environment(false);
    d4r::test::vulkan::adopt_environment(variables);
    vulkan::Context context({.kernels = true});
    for (const std::string& variable : variables) {
        unsetenv(variable.substr(0, variable.find('=')).c_str());
    }
    vulkan::NvxGpu gpu(context, false);
    Device device(is_gpu() ? "" : software_driver());
    Upscaler through_vulkan(gpu, plan, output);
    Upscaler through_cuda(device, plan, output);
    for (int number = 1; number <= 3; ++number) {
        const Frame frame = render_frame(input, number);
        EXPECT_TRUE(through_vulkan.upscale(frame) == through_cuda.upscale(frame)) << "frame " << number;
    }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ExampleVulkan, testing::Values(DriverKind::software));
INSTANTIATE_TEST_SUITE_P(Gpu, ExampleVulkan, testing::Values(DriverKind::system));

}  // namespace
}  // namespace example::test
