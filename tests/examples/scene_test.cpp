// The example's inputs: their number formats, noise, jitter and motion vectors.
#include <gtest/gtest.h>

#include <cmath>

#include "examples/scene/landscape.h"
#include "examples/scene/render.h"
#include "formats/numbers.h"

namespace example::test {
namespace {

TEST(ExampleNumbers, RoundAsTheReferenceEncoderDoes) {
    const auto reference = [](d4r::FloatFormat format, float value) {
        return d4r::encode_float(format, value, d4r::RoundingMode::nearest_even, d4r::Overflow::saturate);
    };
    for (Half code = 1; code < 0x7c00; ++code) {
        ASSERT_EQ(from_half(code), d4r::decode_float(d4r::f16_format, code));
        const float tie = (from_half(code) + from_half(code + 1)) / 2;
        for (const float value : {from_half(code), tie, -tie, std::nextafter(tie, 0.0F), 2 * tie}) {
            ASSERT_EQ(to_half(value), reference(d4r::f16_format, value)) << value;
            ASSERT_EQ(to_e4m3(value), reference(d4r::e4m3_format, value)) << value;
        }
    }
}

// Calls `use` with the index of each pixel of a frame, and the place of its sample in the landscape.
template <class Use>
void for_each_sample(const Frame& frame, Size size, const Use& use) {
    for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x) {
            use(y * size.width + x, Point{(x + 0.5F + frame.jitter.x - size.width / 2.0F) / size.height,
                                          1 - (y + 0.5F + frame.jitter.y) / size.height});
        }
    }
}

TEST(ExampleScene, ColourIsTheJitteredSampleWithOnePercentNoise) {
    const Size size = {160, 90};
    const Frame frame = render_frame(size, 5);
    ASSERT_NE(frame.jitter.x, 0);
    const Landscape landscape(5);
    double squares = 0;
    for_each_sample(frame, size, [&](int pixel, Point place) {
        const float clean = landscape.sample(landscape.column(place.x), place.y).colour.red;
        squares += std::pow(from_half(frame.colour[4 * pixel]) / clean - 1, 2);
    });
    EXPECT_NEAR(std::sqrt(squares / pixel_count(size)), 0.01, 0.0005);
}

TEST(ExampleScene, MotionVectorsLeadToTheSameColourAFrameAgo) {
    const Size size = {160, 90};
    const Frame frame = render_frame(size, 5);
    const Landscape before(4);
    const auto changed_pixels = [&](float motion_scale) {
        int changed = 0;
        for_each_sample(frame, size, [&](int pixel, Point place) {
            const Point motion = {from_half(frame.motion[2 * pixel]), -from_half(frame.motion[2 * pixel + 1])};
            const Point previous = place + motion * (motion_scale / size.height);
            const float earlier = before.sample(before.column(previous.x), previous.y).colour.red;
            changed += std::abs(from_half(frame.colour[4 * pixel]) / earlier - 1) > 0.05F ? 1 : 0;
        });
        return changed;
    };
    // What is left was hidden a frame ago, or is a reflection.
    EXPECT_LT(changed_pixels(1), changed_pixels(0) / 2);
}

}  // namespace
}  // namespace example::test
