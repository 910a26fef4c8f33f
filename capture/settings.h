// The options of a capture. They reach the interposer, and all of the program's children, in the environment.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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
    std::string lean;
    std::string lean_keep;
    std::string full_state_every;
    std::string scan;
    std::string host_memory;
    std::string device_memory;
    std::string workers;
    std::string timings;
    std::string frame_range;
    std::string frames_by;
    std::string trigger_signal;
    std::string trigger_file;
    std::string trigger_frames;
    std::string trigger_limit;
    std::string instrument;
    std::string keep_presented;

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
    OptionName{"--lean", "D4R_CAPTURE_LEAN", &Options::lean},
    OptionName{"--lean-keep", "D4R_CAPTURE_LEAN_KEEP", &Options::lean_keep},
    OptionName{"--full-state-every", "D4R_CAPTURE_FULL_STATE_EVERY", &Options::full_state_every},
    OptionName{"--scan", "D4R_CAPTURE_SCAN", &Options::scan},
    OptionName{"--host-memory", "D4R_CAPTURE_HOST_MEMORY", &Options::host_memory},
    OptionName{"--device-memory", "D4R_CAPTURE_DEVICE_MEMORY", &Options::device_memory},
    OptionName{"--workers", "D4R_CAPTURE_WORKERS", &Options::workers},
    OptionName{"--timings", "D4R_CAPTURE_TIMINGS", &Options::timings},
    OptionName{"--frame-range", "D4R_CAPTURE_FRAME_RANGE", &Options::frame_range},
    OptionName{"--frames-by", "D4R_CAPTURE_FRAMES_BY", &Options::frames_by},
    OptionName{"--trigger-signal", "D4R_CAPTURE_TRIGGER_SIGNAL", &Options::trigger_signal},
    OptionName{"--trigger-file", "D4R_CAPTURE_TRIGGER_FILE", &Options::trigger_file},
    OptionName{"--trigger-frames", "D4R_CAPTURE_TRIGGER_FRAMES", &Options::trigger_frames},
    OptionName{"--trigger-limit", "D4R_CAPTURE_TRIGGER_LIMIT", &Options::trigger_limit},
    OptionName{"--instrument", "D4R_CAPTURE_INSTRUMENT", &Options::instrument},
    OptionName{"--keep-presented", "D4R_CAPTURE_KEEP_PRESENTED", &Options::keep_presented},
};

// Set by d4r-capture only: the folder through which the processes of one run share out archive names.
inline constexpr const char* run_folder_variable = "D4R_CAPTURE_RUN_FOLDER";

inline constexpr const char* interposer_file_name = "libd4r-capture.so";

// What begins a frame.
enum class FrameSource { repetition, kernel, range, present, none };

struct TriggerSettings {
    int signal = 0;
    std::filesystem::path file;  // absolute
    std::uint64_t frames = 8;    // for each trigger
    std::uint64_t limit = UINT64_MAX;

    bool any() const { return signal != 0 || !file.empty(); }
};

// Which outputs a lean archive stores, because they may not regenerate.
struct KeptOutputs {
    bool without_ptx = true;
    bool order_dependent = true;
    bool of_other_drivers = true;
};

// Where changed chunks are found.
enum class ScanPlace { automatic, device, host };

struct Settings {
    // Throws Error, naming the option.
    explicit Settings(const Options& given);

    // Whether selection.frames counts. With triggers and no --frames, only they start a recording.
    bool lists_frames() const { return !triggers.any() || !options.frames.empty(); }
    bool selects_frames() const { return triggers.any() || !options.frames.empty(); }

    Options options;
    std::vector<std::pair<std::string, std::string>> environment;  // d4r's own variables, for the provenance
    std::filesystem::path output;  // absolute, since the program may change its directory
    FrameSource frame_source = FrameSource::repetition;
    std::optional<KernelPattern> frame_start;
    TriggerSettings triggers;
    Selection selection;
    std::uint64_t max_reach = 4'000'000'000;
    bool keeps_presented = false;
    bool is_lean = false;
    KeptOutputs kept_outputs;
    std::uint64_t frames_between_full_states = 30;
    ScanPlace scan_place = ScanPlace::automatic;
    std::uint64_t host_memory = 0;  // for each context, like the next
    std::uint64_t device_memory = std::uint64_t{256} << 20;
    unsigned workers = 0;
    bool reports_timings = false;
    bool always_instruments = false;  // Vulkan command buffers, however far off a selected frame is
};

// Writes one line, as d4r-capture, to standard error.
void report(std::string_view message) noexcept;

}  // namespace d4r::capture
