// Times the example's Vulkan mode with no capture, under a dumping baseline and under the layer, and judges the ratios.
#include <algorithm>
#include <cstdio>
#include <sstream>

#include "commands/command_line.h"
#include "formats/archive/reader.h"
#include "formats/process.h"
#include "tests/benchmarks/capture/vulkan/players.h"

namespace d4r::benchmarks {
namespace {

using Words = std::vector<std::string>;

struct VulkanOptions {
    unsigned frames = 30;
    unsigned baseline_frames = 8;
    unsigned waiting_frames = 200;
    unsigned width = 1280;
    std::string parts = "waiting,full,lean";
    std::string play;
    std::string dumps;
};

class VulkanBenchmark {
public:
    explicit VulkanBenchmark(const VulkanOptions& options) : options_(options) {}

    bool run() {
        if (has_part("waiting")) {
            measure_waiting();
        }
        if (has_part("full") || has_part("lean")) {
            play("frames", options_.frames) >> plain_;
            plain_ /= options_.frames;
            std::printf("no capture: %.2f ms a frame\n", plain_ * 1e3);
            measure_baseline();
        }
        if (has_part("full")) {
            measure_capture("full", {});
        }
        if (has_part("lean")) {
            measure_capture("lean", {"--lean"});
        }
        return meets_targets_;
    }

private:
    bool has_part(const char* part) const { return options_.parts.find(part) != std::string::npos; }

    void judge(const std::string& what, double ratio, double most) {
        const bool is_met = ratio > 0 && ratio <= most;
        meets_targets_ &= is_met;
        std::printf("  %s: %.3f (at most %g)%s\n", what.c_str(), ratio, most, is_met ? "" : "  MISSED");
        std::fflush(stdout);
    }

    // Under d4r-capture, if that is given options.
    std::istringstream play(const char* what, unsigned frames, Words capture = {}, const Words& more = {}) const {
        Words command;
        if (!capture.empty()) {
            command = {self_.parent_path() / "../../bin/d4r-capture", "-o", archive_};
            capture.emplace_back("--");
        }
        const Words player{
            self_, "--play", what, "--frames", std::to_string(frames), "--width", std::to_string(options_.width)};
        for (const Words& words : {capture, player, more}) {
            command.insert(command.end(), words.begin(), words.end());
        }
        const ProcessResult result = run_process(command);
        if (result.status != 0 || result.output.empty()) {
            fail("playing {} ended with status {}: {}", what, result.status, result.errors);
        }
        std::fputs(std::getenv("D4R_CAPTURE_TIMINGS") != nullptr ? result.errors.c_str() : "", stderr);
        return std::istringstream(result.output);
    }

    double show_added(const char* name, std::istringstream output, unsigned frames, std::uint64_t bytes) const {
        double seconds = 0;
        output >> seconds;
        const double added = seconds / frames - plain_;
        std::printf("%s, %u frames: adds %.2f ms and writes %.2f MB a frame\n", name, frames, added * 1e3,
                    static_cast<double>(bytes) / frames / 1e6);
        return added;
    }

    void measure_baseline() {
        const ScratchFolder dumps;
        std::istringstream output = play("frames", options_.baseline_frames, {}, {"--dumps", dumps.path()});
        std::uint64_t bytes = 0;
        for (const auto& entry : std::filesystem::directory_iterator(dumps.path())) {
            bytes += entry.file_size();
        }
        baseline_ = show_added("baseline", std::move(output), options_.baseline_frames, bytes);
    }

    void measure_capture(const char* name, Words capture) {
        constexpr std::uint64_t launches_in_frame = 13;
        std::filesystem::remove(archive_);
        capture.insert(capture.end(), {"--frame-start", "exposure"});
        std::istringstream output = play("frames", options_.frames, capture);
        const ArchiveReader reader(archive_);
        const std::vector<LaunchEntry> launches = reader.launches();
        for (const LaunchEntry& entry : launches) {
            if (const Launch launch = reader.launch(entry); !launch.flaws.empty()) {
                fail("launch {} of the {} archive is marked: {}", launch.index, name, launch.flaws.front().reason);
            }
        }
        if (launches.size() != options_.frames * launches_in_frame || !reader.gaps().empty()) {
            fail("the {} archive is not complete: it has {}", name, counted(launches.size(), "launch", "launches"));
        }
        const double added = show_added(name, std::move(output), options_.frames, reader.file_bytes());
        judge(text("{} / baseline, added time", name), added / baseline_, 0.2);
    }

    void measure_waiting() {
        std::array<double, 2> frame{};
        std::array<double, 2> host{};
        play("waiting", options_.waiting_frames, {"--trigger-file", folder_ / "trigger"}) >> frame[0] >> host[0] >>
            frame[1] >> host[1];
        std::printf("a frame takes %.3f ms, and %.3f ms while the layer waits; on the host, %.1f and %.1f us\n",
                    frame[0] * 1e3, frame[1] * 1e3, host[0] * 1e6, host[1] * 1e6);
        judge("waiting / no layer", frame[1] / frame[0], 1.02);
    }

    const VulkanOptions& options_;
    const std::filesystem::path self_ = std::filesystem::read_symlink("/proc/self/exe");
    const ScratchFolder folder_;
    const std::string archive_ = folder_ / "run.d4r";
    double plain_ = 0;     // seconds for a frame
    double baseline_ = 0;  // what it adds to that
    bool meets_targets_ = true;
};

}  // namespace
}  // namespace d4r::benchmarks

int main(int argument_count, char** arguments) {
    using namespace d4r;
    CommandLine line("d4r_vulkan_capture_benchmark",
                     "Measures what recording the example's Vulkan mode costs, and exits with 1 on a miss.",
                     "Files go to the temporary folder: 5 GB at the defaults.\n"
                     "D4R_CAPTURE_* variables reach the captures; D4R_CAPTURE_TIMINGS=1 shows their messages.\n\n"
                     "Example:\n  d4r_vulkan_capture_benchmark --frames 10 --baseline-frames 2 --parts full");
    benchmarks::VulkanOptions options;
    Command command = line.command();
    command.option("--frames", "N", options.frames, "Frames in a recording");
    command.option("--baseline-frames", "N", options.baseline_frames, "Frames for the baseline, which is slow");
    command.option("--waiting-frames", "N", options.waiting_frames, "Frames outside the selection");
    command.option("--width", "N", options.width, "Of the input, which is 16 by 9 and half the output");
    command.option("--parts", "LIST", options.parts, "Some of waiting, full and lean");
    command.choice("--play", {"frames", "waiting"}, options.play, "Be one of the measured programs");
    command.option("--dumps", "FOLDER", options.dumps, "With --play frames, be the baseline");
    return line.run(argument_count, arguments, [&] {
        if (std::min({options.frames, options.baseline_frames, options.waiting_frames}) == 0 || options.width < 16 ||
            options.width > 2048) {
            fail("counts must be at least 1, and --width from 16 to 2048");
        }
        const example::Size input{static_cast<int>(options.width), static_cast<int>(options.width * 9 / 16)};
        if (options.play == "frames") {
            benchmarks::play_vulkan_frames(input, options.frames, options.dumps);
        }
        if (options.play == "waiting") {
            benchmarks::time_waiting_layer(input, options.frames);
            return exit_pass;
        }
        return benchmarks::VulkanBenchmark(options).run() ? exit_pass : exit_fail;
    });
}
