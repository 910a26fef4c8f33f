// Reads and checks the options of a capture.
#include "capture/settings.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "capture/bridge.h"
#include "formats/error.h"
#include "formats/parallel.h"
#include "formats/words.h"

namespace d4r::capture {
namespace {

// In lower case, without spaces.
std::string plain_word(std::string word) {
    std::erase(word, ' ');
    return words::lower_case(word);
}

std::uint64_t parse_size(const std::string& size, const char* flag) {
    double number = 0;
    const char* const end = size.data() + size.size();
    const auto [after_number, failure] = std::from_chars(size.data(), end, number);
    const std::string unit = plain_word({after_number, end});

    const std::size_t prefix = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit.front());
    const std::string rest = prefix == std::string::npos ? unit : unit.substr(1);
    const bool is_binary = prefix != std::string::npos && (rest == "i" || rest == "ib");
    for (std::size_t power = 0; prefix != std::string::npos && power <= prefix; ++power) {
        number *= is_binary ? 1024 : 1000;
    }
    if (failure != std::errc() || !(rest.empty() || rest == "b" || is_binary) || !(number >= 1 && number < 1e18)) {
        fail("{} takes a size such as 500MB or 8GiB, not \"{}\"", flag, size);
    }
    return static_cast<std::uint64_t>(number);
}

std::uint64_t parse_count(const std::string& given, const char* flag, std::uint64_t most) {
    const std::string word = plain_word(given);
    std::uint64_t count = 0;
    const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), count);
    if (failure != std::errc() || end != word.data() + word.size() || count == 0 || count > most) {
        fail("{} takes a number from 1 to {}, not \"{}\"", flag, most, given);
    }
    return count;
}

bool parse_switch(const std::string& given, const char* variable) {
    const std::string word = plain_word(given);
    if (word == "1" || word == "true" || word == "yes" || word == "on") {
        return true;
    }
    if (!word.empty() && word != "0" && word != "false" && word != "no" && word != "off") {
        fail("{} takes 1 or 0, not \"{}\"", variable, given);
    }
    return false;
}

KeptOutputs parse_kept_outputs(const std::string& given) {
    KeptOutputs kept{false, false, false};
    const std::string list = plain_word(given);
    for (std::string_view rest = list; !rest.empty();) {
        const std::string_view cause = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(cause.size() + 1, rest.size()));
        if (cause == "no-ptx") {
            kept.without_ptx = true;
        } else if (cause == "atomics") {
            kept.order_dependent = true;
        } else if (cause == "driver") {
            kept.of_other_drivers = true;
        } else if (cause != "none") {
            fail("--lean-keep takes none, or a list of no-ptx, atomics and driver, not \"{}\"", given);
        }
    }
    return kept;
}

ScanPlace parse_scan_place(const std::string& given) {
    const std::string word = plain_word(given);
    if (word == "device" || word == "host") {
        return word == "device" ? ScanPlace::device : ScanPlace::host;
    }
    if (!word.empty() && word != "auto") {
        fail("--scan takes auto, device or host, not \"{}\"", given);
    }
    return ScanPlace::automatic;
}

// Only signals that nothing sends unasked.
int parse_signal(const std::string& given) {
    std::string word = plain_word(given);
    word.erase(0, word.starts_with("sig") ? 3 : 0);
    std::vector<std::pair<std::string, int>> signals{
        {"usr1", SIGUSR1}, {"usr2", SIGUSR2}, {"hup", SIGHUP}, {"rtmin", SIGRTMIN}, {"rtmax", SIGRTMAX}};
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) {
        signals.emplace_back(text("rtmin+{}", signal - SIGRTMIN), signal);
    }
    for (const auto& [name, signal] : signals) {
        if (word == name || word == std::to_string(signal)) {
            return signal;
        }
    }
    fail("--trigger-signal takes USR1, USR2, HUP or RTMIN+N, not \"{}\"", given);
}

void read_trigger_options(const Options& given, Settings& settings) {
    constexpr std::uint64_t most = 1'000'000'000;
    TriggerSettings& triggers = settings.triggers;
    if (!given.trigger_signal.empty()) {
        triggers.signal = parse_signal(given.trigger_signal);
    }
    if (!given.trigger_file.empty()) {
        triggers.file = std::filesystem::absolute(given.trigger_file);
    }
    if (!given.trigger_frames.empty()) {
        triggers.frames = parse_count(given.trigger_frames, "--trigger-frames", most);
    }
    if (!given.trigger_limit.empty()) {
        triggers.limit = parse_count(given.trigger_limit, "--trigger-limit", most);
    }
    if (!triggers.any() && !(given.trigger_frames.empty() && given.trigger_limit.empty())) {
        fail("{} needs --trigger-signal or --trigger-file",
             given.trigger_frames.empty() ? "--trigger-limit" : "--trigger-frames");
    }
    if (triggers.file.lexically_normal() == settings.output.lexically_normal()) {
        fail("--trigger-file {} is the archive; name another file", given.trigger_file);
    }
}

FrameSource parse_frame_source(const std::string& given) {
    const std::string word = plain_word(given);
    if (word == "present" || word == "none") {
        return word == "present" ? FrameSource::present : FrameSource::none;
    }
    if (!word.empty() && word != "repetition") {
        fail("--frames-by takes repetition, present or none, not \"{}\"", given);
    }
    return FrameSource::repetition;
}

void read_frame_options(const Options& given, Settings& settings) {
    const std::array sources{given.frame_start, given.frame_range, given.frames_by};
    if (std::count(sources.begin(), sources.end(), "") < 2) {
        fail("--frame-start, --frame-range and --frames-by each say what begins a frame; give only one");
    }
    settings.frame_source = parse_frame_source(given.frames_by);
    if (!given.frame_start.empty()) {
        settings.frame_start.emplace(given.frame_start, "--frame-start", KernelPattern::Extent::whole_name);
        settings.frame_source = FrameSource::kernel;
    }
    if (!given.frame_range.empty()) {
        [[maybe_unused]] const KernelPattern checked(given.frame_range, "--frame-range");
        settings.frame_source = FrameSource::range;
    }
    if (!given.frames.empty()) {
        settings.selection.frames = NumberRanges(given.frames, "--frames");
    }
    if (settings.frame_source == FrameSource::none &&
        (settings.triggers.any() || !settings.selection.frames.contains(1))) {
        fail("{} needs frames; with --frames-by none the whole run is frame 1",
             settings.triggers.any() ? "a trigger" : "--frames " + given.frames);
    }
}

void read_lean_options(const Options& given, Settings& settings) {
    settings.is_lean = parse_switch(given.lean, "D4R_CAPTURE_LEAN");
    if (!settings.is_lean && !(given.lean_keep.empty() && given.full_state_every.empty())) {
        fail("{} needs --lean", given.lean_keep.empty() ? "--full-state-every" : "--lean-keep");
    }
    if (!given.lean_keep.empty()) {
        settings.kept_outputs = parse_kept_outputs(given.lean_keep);
    }
    if (!given.full_state_every.empty()) {
        settings.frames_between_full_states = parse_count(given.full_state_every, "--full-state-every", 1'000'000'000);
    }
}

void read_pace_options(const Options& given, Settings& settings) {
    settings.scan_place = parse_scan_place(given.scan);
    settings.host_memory = std::uint64_t{256} << 20;
    if (!given.host_memory.empty()) {
        settings.host_memory = parse_size(given.host_memory, "--host-memory");
        if (settings.host_memory < 1'000'000) {
            fail("--host-memory must be at least 1MB, not \"{}\"", given.host_memory);
        }
    }
    if (!given.device_memory.empty()) {
        settings.device_memory = parse_size(given.device_memory, "--device-memory");
    }
    // The program and the thread that writes the file must find a processor free.
    const unsigned spare_processors = processor_count() - processor_count() / 4;
    settings.workers = given.workers.empty() ? std::min(spare_processors, 16U)
                                             : static_cast<unsigned>(parse_count(given.workers, "--workers", 256));
    settings.reports_timings = parse_switch(given.timings, "D4R_CAPTURE_TIMINGS");
    const std::string instrument = plain_word(given.instrument);
    settings.always_instruments = instrument == "always";
    if (!settings.always_instruments && !instrument.empty() && instrument != "auto") {
        fail("--instrument takes auto or always, not \"{}\"", given.instrument);
    }
}

}  // namespace

Options Options::from_environment() {
    Options options;
    for (const OptionName& name : option_names) {
        if (const char* value = std::getenv(name.variable)) {
            options.*name.value = value;
        }
    }
    return options;
}

Settings::Settings(const Options& given)
    : options(given),
      environment(bridge_settings()),
      output(std::filesystem::absolute(given.output.empty() ? "run.d4r" : given.output)) {
    read_trigger_options(given, *this);
    read_frame_options(given, *this);
    if (!given.kernel.empty()) {
        selection.kernel = KernelPattern(given.kernel, "--kernel");
    }
    if (!given.max_reach.empty()) {
        max_reach = parse_size(given.max_reach, "--max-reach");
    }
    keeps_presented = parse_switch(given.keep_presented, "D4R_CAPTURE_KEEP_PRESENTED");
    read_lean_options(given, *this);
    read_pace_options(given, *this);
}

void report(std::string_view message) noexcept {
    // One system call and no stdio: the program's own buffers and locks stay untouched. Unlike writev(), this
    // is no cancellation point.
    const auto part = [](std::string_view words) { return iovec{const_cast<char*>(words.data()), words.size()}; };
    const std::array parts{part("d4r-capture: "), part(message), part("\n")};
    syscall(SYS_writev, STDERR_FILENO, parts.data(), parts.size());
}

}  // namespace d4r::capture
