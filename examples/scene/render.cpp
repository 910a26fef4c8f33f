// Samples the landscape on a grid of pixels, with rows shared among threads.
#include "examples/scene/render.h"

#include <thread>

#include "examples/scene/landscape.h"

namespace example {
namespace {

constexpr float colour_noise = 0.01F;
constexpr int jitter_period = 32;

float halton(int index, int base) {
    float value = 0;
    float place = 1;
    for (; index > 0; index /= base) {
        place /= static_cast<float>(base);
        value += place * static_cast<float>(index % base);
    }
    return value;
}

// Calls `use` with the index and the sample of each pixel. `offset` is measured from a pixel's top left corner.
template <class Use>
void sample_pixels(const Landscape& landscape, Size size, Pair offset, const Use& use) {
    const auto height = static_cast<float>(size.height);
    std::vector<Landscape::Column> columns(size.width);
    for (int x = 0; x < size.width; ++x) {
        columns[x] = landscape.column((static_cast<float>(2 * x - size.width) / 2 + offset.x) / height);
    }
    const int thread_count = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, 1 + size.height / 32);
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (int first_row = 0; first_row < thread_count; ++first_row) {
        threads.emplace_back([&, first_row] {
            for (int row = first_row; row < size.height; row += thread_count) {
                const float y = 1 - (static_cast<float>(row) + offset.y) / height;
                std::size_t pixel = static_cast<std::size_t>(row) * columns.size();
                for (const Landscape::Column& column : columns) {
                    use(pixel++, landscape.sample(column, y));
                }
            }
        });
    }
}

void store_colour(Half* texel, Colour colour) {
    texel[0] = to_half(colour.red);
    texel[1] = to_half(colour.green);
    texel[2] = to_half(colour.blue);
    texel[3] = to_half(1);
}

}  // namespace

Pair sample_offset(int number) {
    const int phase = (number - 1) % jitter_period + 1;
    return {halton(phase, 2), halton(phase, 3)};
}

Frame render_frame(Size size, int number) {
    const Pair offset = sample_offset(number);
    Frame frame = {.jitter = {offset.x - 0.5F, offset.y - 0.5F}};
    frame.colour.resize(4 * pixel_count(size));
    frame.depth.resize(pixel_count(size));
    frame.motion.resize(2 * pixel_count(size));

    const std::uint32_t frame_seed = scramble(number);
    const auto height = static_cast<float>(size.height);
    sample_pixels(Landscape(number), size, offset, [&](std::size_t pixel, const Landscape::Sample& sample) {
        const auto noisy = [&](float value, std::uint32_t channel) {
            const std::uint32_t seed = frame_seed + 3 * static_cast<std::uint32_t>(pixel) + channel;
            return value * (1 + colour_noise * unit_deviation * signed_noise(seed));
        };
        const Colour& clean = sample.colour;
        store_colour(&frame.colour[4 * pixel], {noisy(clean.red, 0), noisy(clean.green, 1), noisy(clean.blue, 2)});
        frame.depth[pixel] = sample.depth;
        frame.motion[2 * pixel] = to_half(sample.motion.x * height);
        frame.motion[2 * pixel + 1] = to_half(-sample.motion.y * height);
    });
    return frame;
}

std::vector<Half> render_supersampled(Size size, int number) {
    const Landscape landscape(number);
    std::vector<Colour> sums(pixel_count(size));
    for (const float y : {0.125F, 0.375F, 0.625F, 0.875F}) {
        for (const float x : {0.125F, 0.375F, 0.625F, 0.875F}) {
            sample_pixels(landscape, size, {x, y}, [&](std::size_t pixel, const Landscape::Sample& sample) {
                sums[pixel] = sums[pixel] + sample.colour;
            });
        }
    }
    std::vector<Half> image(4 * sums.size());
    for (std::size_t pixel = 0; pixel < sums.size(); ++pixel) {
        store_colour(&image[4 * pixel], sums[pixel] * (1.0F / 16));
    }
    return image;
}

}  // namespace example
