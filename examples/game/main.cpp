// d4r-example: a small game loop that renders a scene and upscales it with CUDA kernels.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <functional>
#include <stdexcept>

#include "examples/game/options.h"
#include "examples/game/save.h"
#include "examples/scene/render.h"
#include "examples/upscaler/upscaler.h"
#ifndef _WIN32
#include "examples/vulkan/game.h"
#endif

namespace example {
namespace {

void report(const Options& options, int number, std::span<const Half> image, bool is_last) {
    std::printf("frame %d %016" PRIx64 "\n", number, XXH3_64bits(image.data(), image.size_bytes()));
    std::fflush(stdout);
    if (!options.frame_prefix.empty()) {
        save_raw(options.frame_prefix + ".frame" + std::to_string(number), image);
    }
    if (!options.png.empty() && is_last) {
        save_png(options.png, image, options.output);
    }
}

// `show` returns false once the player has left.
void play_with_cuda(const Options& options, const std::function<bool(std::span<const Half>)>& show) {
    Device device(options.driver);
    Upscaler upscaler(device, Plan(options.input, options.configuration), options.output);
    bool is_last = false;
    for (int number = 1; !is_last; ++number) {
        const std::vector<Half>& image = upscaler.upscale(render_frame(options.input, number));
        is_last = !show(image) || number == options.frames;
        report(options, number, image, is_last);
    }
}

#ifdef _WIN32
void play_with_vulkan(const Options& /*options*/) {
    throw std::runtime_error("--api vulkan and --window are not in the Windows build");
}
#else
// Each frame is submitted before the one before it is waited for.
void play_with_vulkan(const Options& options) {
    const bool launches = options.api == Api::vulkan;
    vulkan::Context context({.kernels = launches, .window = options.window ? options.output : Size{}});
    std::fprintf(stderr, "d4r-example: Vulkan runs on %s\n", context.device_name().c_str());
    if (!launches) {
        vulkan::Screen screen(context, options.output);
        play_with_cuda(options, [&](std::span<const Half> image) { return screen.show(image); });
        return;
    }
    vulkan::NvxGpu gpu(context, options.wide_handles);
    vulkan::Game game(gpu, Plan(options.input, options.configuration), options.output);
    bool is_last = false;
    for (int number = 1; !is_last; ++number) {
        is_last = !game.submit(number) || number == options.frames;
        if (number > 1) {
            report(options, number - 1, game.wait_for(number - 1), false);
        }
        if (is_last) {
            report(options, number, game.wait_for(number), true);
        }
    }
}
#endif

void play(const Options& options) {
    if (options.api == Api::vulkan || options.window) {
        play_with_vulkan(options);
    } else {
        play_with_cuda(options, [](std::span<const Half>) { return true; });
    }
}

}  // namespace
}  // namespace example

int main(int count, char** arguments) {
    try {
        const example::Options options = example::parse_options(count, arguments);
        if (options.help) {
            std::fputs(example::help_text, stdout);
        } else {
            example::play(options);
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "d4r-example: %s\n", error.what());
        return 2;
    }
}
