// d4r-example: a small game loop that renders a scene and upscales it through the CUDA driver API.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <exception>

#include "examples/game/options.h"
#include "examples/game/save.h"
#include "examples/scene/render.h"
#include "examples/upscaler/upscaler.h"

namespace example {
namespace {

void play(const Options& options) {
    Device device(options.driver);
    Upscaler upscaler(device, Plan(options.input, options.configuration), options.output);
    for (int number = 1; number <= options.frames; ++number) {
        const std::vector<Half>& image = upscaler.upscale(render_frame(options.input, number));
        const std::uint64_t digest = XXH3_64bits(image.data(), image.size() * sizeof(Half));
        std::printf("frame %d %016" PRIx64 "\n", number, digest);
        std::fflush(stdout);
        if (!options.frame_prefix.empty()) {
            save_raw(options.frame_prefix + ".frame" + std::to_string(number), image);
        }
        if (!options.png.empty() && number == options.frames) {
            save_png(options.png, image, options.output);
        }
    }
}

}  // namespace
}  // namespace example

int main(int count, char** arguments) {
    try {
        const example::Options options = example::parse_options(count, arguments);
        if (options.help) {
            std::fputs(example::usage, stdout);
        } else {
            example::play(options);
        }
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "d4r-example: %s\n", error.what());
        return 2;
    }
}
