// Reads and checks the example's command line.
#include "examples/game/options.h"

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string_view>

#include "examples/upscaler/embedded_ptx.h"

namespace example {

const char* const help_text = R"(usage: d4r-example [OPTION...]
Renders a moving scene, upscales it with CUDA kernels shaped like DLSS, and prints a digest of each frame.

  --api cuda|vulkan      vulkan draws on the GPU and launches through VK_NVX_binary_import (default cuda)
  --input WxH            the size that the scene is rendered at (default 320x180)
  --output WxH           the size that it is upscaled to, at most 4096x4096 (default twice the input)
  --frames N             how many frames to run (default 8)
  --config small|large   large has a stage of DLSS's real size, and needs a build with nvcc (default small)
  --png FILE             write the last frame as a picture
  --save-frames PREFIX   write each frame as raw RGBA16F to PREFIX.frameN
  --window               also present each frame in an X11 window, through Vulkan
  --driver PATH          for cuda, the driver to open (default the system's)
  --handle-bits 32|64    for vulkan, the width of the image handles (default 32)
  --help                 print this

examples:
  d4r-capture --driver cpu -- d4r-example --input 75x43 --frames 2    # needs no GPU
  d4r-example --api vulkan --input 1280x720 --frames 30 --png bay.png
)";

namespace {

constexpr int longest_side = 4096;
constexpr int most_frames = 1000000;

// Zero unless the text is a number from 1 to `limit`.
int positive_number(std::string_view text, int limit) {
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() && value > 0 && value <= limit ? value : 0;
}

Size parse_size(const std::string& option, const std::string& text) {
    const std::size_t cross = text.find('x');
    if (cross != std::string::npos) {
        const Size size = {positive_number(text.substr(0, cross), longest_side),
                           positive_number(text.substr(cross + 1), longest_side)};
        if (size.width != 0 && size.height != 0) {
            return size;
        }
    }
    throw std::runtime_error(option + " " + text + ": give WIDTHxHEIGHT, each from 1 to " +
                             std::to_string(longest_side));
}

int parse_frames(const std::string& text) {
    const int frames = positive_number(text, most_frames);
    if (frames == 0) {
        throw std::runtime_error("--frames " + text + ": give a number from 1 to " + std::to_string(most_frames));
    }
    return frames;
}

// Whether the text is the second of the option's two values.
bool is_second(const std::string& option, const std::string& text, const std::string& first,
               const std::string& second) {
    if (text != first && text != second) {
        throw std::runtime_error(option + " " + text + ": give " + first + " or " + second);
    }
    return text == second;
}

Configuration parse_configuration(const std::string& text) {
    if (!is_second("--config", text, "small", "large")) {
        return Configuration::small;
    }
    if (embedded_ptx("large") == nullptr) {
        throw std::runtime_error("--config large is not in this build: install nvcc 12.8 or later and build again");
    }
    return Configuration::large;
}

}  // namespace

Options parse_options(int count, char** arguments) {
    const option known[] = {{"input", required_argument, nullptr, 'i'},
                            {"output", required_argument, nullptr, 'o'},
                            {"frames", required_argument, nullptr, 'f'},
                            {"config", required_argument, nullptr, 'c'},
                            {"png", required_argument, nullptr, 'p'},
                            {"save-frames", required_argument, nullptr, 's'},
                            {"driver", required_argument, nullptr, 'd'},
                            {"api", required_argument, nullptr, 'a'},
                            {"handle-bits", required_argument, nullptr, 'b'},
                            {"window", no_argument, nullptr, 'w'},
                            {"help", no_argument, nullptr, 'h'},
                            {}};
    Options options;
    while (optind < count) {
        const std::string word = arguments[optind];
        switch (getopt_long(count, arguments, "+:h", known, nullptr)) {
            case 'i': options.input = parse_size("--input", optarg); break;
            case 'o': options.output = parse_size("--output", optarg); break;
            case 'f': options.frames = parse_frames(optarg); break;
            case 'c': options.configuration = parse_configuration(optarg); break;
            case 'p': options.png = optarg; break;
            case 's': options.frame_prefix = optarg; break;
            case 'd': options.driver = optarg; break;
            case 'a': options.api = is_second("--api", optarg, "cuda", "vulkan") ? Api::vulkan : Api::cuda; break;
            case 'b': options.wide_handles = is_second("--handle-bits", optarg, "32", "64"); break;
            case 'w': options.window = true; break;
            case 'h': options.help = true; break;
            case ':': throw std::runtime_error(word + " needs a value; see --help");
            default: throw std::runtime_error(word + " is not an option; see --help");
        }
    }
    if (options.api == Api::vulkan && !options.driver.empty()) {
        throw std::runtime_error("--driver names a CUDA driver: leave it out, or give --api cuda");
    }
    if (options.api == Api::cuda && options.wide_handles) {
        throw std::runtime_error("--handle-bits is about Vulkan's handles: leave it out, or give --api vulkan");
    }
    if (options.output.width == 0) {
        options.output = {std::min(2 * options.input.width, longest_side),
                          std::min(2 * options.input.height, longest_side)};
    }
    if (options.output.width < options.input.width || options.output.height < options.input.height) {
        throw std::runtime_error("--output is smaller than --input: give at least " +
                                 std::to_string(options.input.width) + "x" + std::to_string(options.input.height));
    }
    return options;
}

}  // namespace example
