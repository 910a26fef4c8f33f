// The options of a capture. They reach the interposer, and all of the program's children, in the environment.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "formats/selection.h"

namespace d4r::capture {

// As the user wrote them; empty means the default.
struct Options {
    std::string output;
    std::string driver;
    std::string frame_start;
    std::string frames;
    std::string kernel;
    std::string max_reach;

    static Options from_environment();
};

struct OptionName {
    const char* flag;
    const char* variable;
    std::string Options::*value;
};

inline constexpr std::array option_names{
    OptionName{"--output", "D4R_CAPTURE_OUTPUT", &Options::output},
    OptionName{"--driver", "D4R_CAPTURE_DRIVER", &Options::driver},
    OptionName{"--frame-start", "D4R_CAPTURE_FRAME_START", &Options::frame_start},
    OptionName{"--frames", "D4R_CAPTURE_FRAMES", &Options::frames},
    OptionName{"--kernel", "D4R_CAPTURE_KERNEL", &Options::kernel},
    OptionName{"--max-reach", "D4R_CAPTURE_MAX_REACH", &Options::max_reach},
};

// Set by d4r-capture only: the folder through which the processes of one run share out archive names.
inline constexpr const char* run_folder_variable = "D4R_CAPTURE_RUN_FOLDER";

struct Settings {
    // Throws Error, naming the option.
    explicit Settings(const Options& given);

    Options options;
    std::filesystem::path output;  // absolute, since the program may change its directory
    std::optional<KernelPattern> frame_start;
    Selection selection;
    std::uint64_t max_reach = 4'000'000'000;
};

// Writes one line, as d4r-capture, to standard error.
void report(std::string_view message) noexcept;

}  // namespace d4r::capture
