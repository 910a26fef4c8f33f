// The scene that Vulkan draws is the one that the host computes.
#include "examples/vulkan/renderer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "examples/numbers.h"
#include "examples/scene/render.h"

namespace example::test {
namespace {

Frame draw_with_vulkan(vulkan::Context& context, const vulkan::Renderer& renderer, Size size, int number) {
    vulkan::Commands commands(context);
    const Usage usage = Usage::rendered | Usage::copied_from;
    vulkan::Picture& colour = context.create_picture(size, Format::rgba16_float, usage);
    vulkan::Picture& depth = context.create_picture(size, Format::depth32_float, usage);
    vulkan::Picture& motion = context.create_picture(size, Format::rg16_float, usage);
    Frame frame = {.jitter = renderer.draw(commands, number, colour, depth, motion)};
    const vulkan::Buffer staging = context.create_host_buffer(8 * pixel_count(size), VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    const auto fetch = [&](vulkan::Picture& picture, auto& values, std::size_t channels) {
        commands.copy(picture, staging);
        commands.wait(commands.submit());
        values.resize(channels * pixel_count(size));
        std::memcpy(values.data(), staging.mapped, std::span(values).size_bytes());
    };
    fetch(colour, frame.colour, 4);
    fetch(depth, frame.depth, 1);
    fetch(motion, frame.motion, 2);
    return frame;
}

bool agree_at(const Frame& drawn, const Frame& computed, std::size_t pixel) {
    bool agree = std::abs(drawn.depth[pixel] - computed.depth[pixel]) < 1e-6F;
    for (std::size_t index = 4 * pixel; index < 4 * pixel + 4; ++index) {
        const float expected = from_half(computed.colour[index]);
        agree = agree && std::abs(from_half(drawn.colour[index]) - expected) < 0.002F + 0.02F * expected;
    }
    // The host's rotations are good to four decimals, which is some thousandths of a pixel.
    for (std::size_t index = 2 * pixel; index < 2 * pixel + 2; ++index) {
        agree = agree && std::abs(from_half(drawn.motion[index]) - from_half(computed.motion[index])) < 0.01F;
    }
    return agree;
}

// The two round differently, so a sample that lies on an edge can fall to either side.
TEST(ExampleRenderer, DrawsTheHostsColourDepthAndMotion) {
    vulkan::Context context({});
    const vulkan::Renderer renderer(context);
    const std::pair<Size, int> cases[] = {{{320, 180}, 1}, {{320, 180}, 290}, {{300, 61}, 1000}, {{37, 90}, 7}};
    for (const auto& [size, number] : cases) {
        const Frame drawn = draw_with_vulkan(context, renderer, size, number);
        const Frame computed = render_frame(size, number);
        EXPECT_EQ(drawn.jitter.x, computed.jitter.x);
        EXPECT_EQ(drawn.jitter.y, computed.jitter.y);
        std::size_t differing = 0;
        for (std::size_t pixel = 0; pixel < pixel_count(size); ++pixel) {
            differing += agree_at(drawn, computed, pixel) ? 0 : 1;
        }
        EXPECT_LT(differing, pixel_count(size) / 500) << "frame " << number;
        EXPECT_EQ(draw_with_vulkan(context, renderer, size, number).colour, drawn.colour) << "frame " << number;
    }
}

}  // namespace
}  // namespace example::test
