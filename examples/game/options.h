// The example's command line.
#pragma once

#include <string>

#include "examples/upscaler/plan.h"

namespace example {

enum class Api { cuda, vulkan };

struct Options {
    Api api = Api::cuda;
    Size input = {320, 180};
    Size output = {};
    int frames = 8;
    Configuration configuration = Configuration::small;
    std::string png;
    std::string frame_prefix;
    std::string driver;
    bool wide_handles = false;
    bool window = false;
    bool help = false;
};

extern const char* const help_text;

// Throws std::runtime_error, naming the option that is wrong.
Options parse_options(int count, char** arguments);

}  // namespace example
