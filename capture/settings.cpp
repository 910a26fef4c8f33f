// Reads and checks the options of a capture.
#include "capture/settings.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "formats/error.h"

namespace d4r::capture {
namespace {

std::uint64_t parse_size(const std::string& size, const char* flag) {
    double number = 0;
    const char* const end = size.data() + size.size();
    const auto [after_number, failure] = std::from_chars(size.data(), end, number);
    std::string unit(after_number, end);
    std::erase(unit, ' ');
    std::transform(unit.begin(), unit.end(), unit.begin(), [](unsigned char letter) { return std::tolower(letter); });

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
    : options(given), output(std::filesystem::absolute(given.output.empty() ? "run.d4r" : given.output)) {
    if (!given.frame_start.empty()) {
        frame_start.emplace(given.frame_start, "--frame-start", KernelPattern::Extent::whole_name);
    }
    if (!given.frames.empty()) {
        selection.frames = NumberRanges(given.frames, "--frames");
        if (!frame_start && !selection.frames.contains(1)) {
            fail("--frames {} needs --frame-start KERNEL; without it the whole run is frame 1", given.frames);
        }
    }
    if (!given.kernel.empty()) {
        selection.kernel = KernelPattern(given.kernel, "--kernel");
    }
    if (!given.max_reach.empty()) {
        max_reach = parse_size(given.max_reach, "--max-reach");
    }
}

void report(std::string_view message) noexcept {
    // One system call and no stdio: the program's own buffers and locks stay untouched.
    const auto part = [](std::string_view words) { return iovec{const_cast<char*>(words.data()), words.size()}; };
    const std::array parts{part("d4r-capture: "), part(message), part("\n")};
    [[maybe_unused]] const auto written = writev(STDERR_FILENO, parts.data(), parts.size());
}

}  // namespace d4r::capture
