// What the upscaler draws: better than bilinear at any size, and steered by every stage's weights.
#include "examples/upscaler/upscaler.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "examples/numbers.h"
#include "examples/scene/render.h"
#include "examples/upscaler/embedded_ptx.h"
#include "tests/examples/drivers.h"

namespace example::test {
namespace {

using Picture = std::vector<Half>;

// Takes the frame's jitter into account, so that it is a fair rival.
Picture upscale_bilinearly(const Frame& frame, Size input, Size output) {
    Picture picture;
    for (int row = 0; row < output.height; ++row) {
        for (int column = 0; column < output.width; ++column) {
            const float x = (column + 0.5F) * input.width / output.width - frame.jitter.x - 0.5F;
            const float y = (row + 0.5F) * input.height / output.height - frame.jitter.y - 0.5F;
            const int left = static_cast<int>(std::floor(x));
            const int top = static_cast<int>(std::floor(y));
            for (int channel = 0; channel < 4; ++channel) {
                const auto at = [&](int across, int down) {
                    const int pixel = std::clamp(top + down, 0, input.height - 1) * input.width +
                                      std::clamp(left + across, 0, input.width - 1);
                    return from_half(frame.colour[4 * pixel + channel]);
                };
                picture.push_back(to_half(std::lerp(std::lerp(at(0, 0), at(1, 0), x - left),
                                                    std::lerp(at(0, 1), at(1, 1), x - left), y - top)));
            }
        }
    }
    return picture;
}

// Of the colour channels, after x / (1 + x) has brought them below one.
double tone_mapped_psnr(const Picture& picture, const Picture& reference) {
    double squares = 0;
    for (std::size_t index = 0; index < picture.size(); ++index) {
        const double a = from_half(picture[index]);
        const double b = from_half(reference[index]);
        squares += index % 4 == 3 ? 0 : std::pow(a / (1 + a) - b / (1 + b), 2);
    }
    return -10 * std::log10(squares / (0.75 * picture.size()));
}

class ExampleUpscaler : public OnEachDriver {
protected:
    static Picture last_frame(const Plan& plan, Size output, int frames) {
        Device device(driver());
        Upscaler upscaler(device, plan, output);
        Picture picture;
        for (int number = 1; number <= frames; ++number) {
            picture = upscaler.upscale(render_frame(plan.input_size, number));
        }
        return picture;
    }

    static double gain_over_bilinear(Size input, Size output, Configuration configuration) {
        constexpr int frames = 8;
        const Picture reference = render_supersampled(output, frames);
        const Picture bilinear = upscale_bilinearly(render_frame(input, frames), input, output);
        const Picture upscaled = last_frame(Plan(input, configuration), output, frames);
        const double upscaled_psnr = tone_mapped_psnr(upscaled, reference);
        const double bilinear_psnr = tone_mapped_psnr(bilinear, reference);
        std::printf("upscaled %.1f dB, bilinear %.1f dB\n", upscaled_psnr, bilinear_psnr);
        return upscaled_psnr - bilinear_psnr;
    }
};

TEST_P(ExampleUpscaler, IsCloserToSupersamplingThanBilinearIs) {
    EXPECT_GT(gain_over_bilinear({128, 72}, {256, 144}, Configuration::small), 3);
}

TEST_P(ExampleUpscaler, IsCloserAtAnUnevenRatioToo) {
    EXPECT_GT(gain_over_bilinear({75, 45}, {125, 75}, Configuration::small), 3);
}

TEST_P(ExampleUpscaler, IsCloserInTheLargeConfigurationToo) {
    if (embedded_ptx("large") == nullptr) {
        GTEST_SKIP() << "built without nvcc";
    }
    EXPECT_GT(gain_over_bilinear({75, 43}, {150, 86}, Configuration::large), 3);
}

TEST_P(ExampleUpscaler, WritesEveryPixelAtExtremeSizes) {
    const std::pair<Size, Size> sizes[] = {
        {{1, 1}, {1, 1}}, {{1, 1}, {70, 33}}, {{3, 130}, {17, 130}}, {{4096, 1}, {4096, 2}}};
    for (const auto& [input, output] : sizes) {
        const Picture picture = last_frame(Plan(input, Configuration::small), output, 2);
        ASSERT_EQ(picture.size(), 4 * pixel_count(output));
        for (std::size_t index = 0; index < picture.size(); ++index) {
            const float value = from_half(picture[index]);
            ASSERT_TRUE(index % 4 == 3 ? value == 1 : value > 0 && value < 16)
                << value << " at " << index << " of " << output.width << "x" << output.height;
        }
    }
}

TEST_P(ExampleUpscaler, OneWeightBitOfAnyStageReachesThePicture) {
    const Plan plan({48, 27}, Configuration::small);
    const Size output = {96, 54};
    const Picture expected = last_frame(plan, output, 2);
    // The lowest bit of each stage's first weight; in the guide's 16-bit one, the lowest of the high byte.
    std::vector<std::size_t> offsets = {plan.guide_weights + 1};
    for (const Plan::Stage& stage : plan.stages) {
        offsets.push_back(stage.arguments.weights);
    }
    for (const std::size_t offset : offsets) {
        Plan faulty = plan;
        faulty.weights[offset] ^= std::byte{1};
        EXPECT_TRUE(last_frame(faulty, output, 2) != expected) << "weight byte " << offset;
    }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ExampleUpscaler, testing::Values(DriverKind::software));
INSTANTIATE_TEST_SUITE_P(Gpu, ExampleUpscaler, testing::Values(DriverKind::system));

}  // namespace
}  // namespace example::test
