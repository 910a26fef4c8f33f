// Times the example with no capture, under a baseline that dumps everything, and under d4r-capture, and judges the
// ratios.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "commands/command_line.h"
#include "formats/archive/reader.h"
#include "formats/process.h"
#include "tests/benchmarks/capture/changed_size.h"
#include "tests/benchmarks/capture/players.h"

namespace d4r::benchmarks {
namespace {

using Words = std::vector<std::string>;

struct BenchmarkOptions {
    unsigned frames = 60;
    unsigned baseline_frames = 0;
    unsigned drawn_frames = 60;
    unsigned width = 1280;
    unsigned repetitions = 3;
    std::string parts = "full,lean,waiting,long";
    std::string scene;
    std::string play;
    std::string driver;
};

struct Measurement {
    double seconds = 0;
    double peak_bytes = 0;
    double written_bytes = 0;
};

class CaptureBenchmark {
public:
    explicit CaptureBenchmark(const BenchmarkOptions& options) : options_(options) {}

    bool run() {
        if (has_part("waiting")) {
            measure_waiting();
        }
        if (!has_part("full") && !has_part("lean")) {
            return meets_targets_;
        }
        if (!std::filesystem::exists(scene_)) {
            const int width = static_cast<int>(options_.width);
            draw_scene(scene_, {width, width * 9 / 16}, std::min(options_.frames, options_.drawn_frames));
        }
        measure_baseline();
        if (has_part("long")) {
            long_plain_ = play(10 * options_.frames);
        }
        double full_bytes = 0;
        if (has_part("full")) {
            const Measurement full = measure_capture("full", {});
            judge("baseline / full, added time", baseline_.seconds / full.seconds, 15, Bound::at_least);
            const auto reference = static_cast<double>(packed_size_of_changed_chunks(archive_)) / options_.frames;
            judge("full / changed chunks as zstd -1 planes, bytes", full.written_bytes / reference, 1.05,
                  Bound::at_most);
            measure_long("full", {}, full);
            full_bytes = full.written_bytes * options_.frames;
        }
        if (has_part("lean")) {
            const Measurement lean = measure_capture("lean", {"--lean"});
            judge("baseline / lean, added time", baseline_.seconds / lean.seconds, 100, Bound::at_least);
            judge("baseline / lean, bytes", baseline_.written_bytes / lean.written_bytes, 60, Bound::at_least);
            measure_long("lean", {"--lean"}, lean);
        }
        if (has_part("full") && has_part("long")) {
            measure_file_system(full_bytes);
        }
        return meets_targets_;
    }

private:
    enum class Bound { at_most, at_least };

    bool has_part(const char* part) const { return options_.parts.find(part) != std::string::npos; }

    void judge(const std::string& what, double ratio, double target, Bound bound) {
        const bool is_met = ratio > 0 && (bound == Bound::at_most ? ratio <= target : ratio >= target);
        meets_targets_ &= is_met;
        std::printf("  %-52s %8.3f  (at %s %g)%s\n", what.c_str(), ratio, bound == Bound::at_most ? "most" : "least",
                    target, is_met ? "" : "  MISSED");
        std::fflush(stdout);
    }

    // Returns what was added to `plain`, with time and bytes for each frame.
    static Measurement show(const std::string& name, const Measurement& run, const Measurement& plain,
                            unsigned frames) {
        const Measurement added{(run.seconds - plain.seconds) / frames, run.peak_bytes - plain.peak_bytes,
                                run.written_bytes / frames};
        std::printf("%-10s %4u frames %8.3f s; %s%8.2f ms and %6.2f MB a frame, %5.0f MB of memory\n", name.c_str(),
                    frames, run.seconds, plain.seconds == 0 ? "    " : "adds", added.seconds * 1e3,
                    added.written_bytes / 1e6, added.peak_bytes / 1e6);
        std::fflush(stdout);
        return added;
    }

    static std::istringstream output_of(const Words& command, const Words& environment = {}) {
        const ProcessResult result = run_process(command, environment);
        if (result.status != 0 || result.output.empty()) {
            fail("{} ended with status {}: {}", command.front(), result.status, result.errors);
        }
        if (std::getenv("D4R_CAPTURE_TIMINGS") != nullptr) {
            std::fputs(result.errors.c_str(), stderr);
        }
        return std::istringstream(result.output);
    }

    Words capturing(const Words& options) const {
        Words command{self_.parent_path() / "../../bin/d4r-capture", "-o", archive_};
        command.insert(command.end(), options.begin(), options.end());
        command.emplace_back("--");
        return command;
    }

    Measurement play(unsigned frames, Words command = {}, const Words& more = {}, const Words& environment = {}) const {
        command.insert(command.end(),
                       {self_, "--play", "scene", "--scene", scene_, "--frames", std::to_string(frames)});
        command.insert(command.end(), more.begin(), more.end());
        Measurement result;
        output_of(command, environment) >> result.seconds >> result.peak_bytes >> result.written_bytes;
        return result;
    }

    Measurement capture(unsigned frames, Words options) const {
        constexpr std::uint64_t launches_in_frame = 13;
        std::filesystem::remove(archive_);
        options.insert(options.end(), {"--frame-start", "exposure"});
        Measurement result = play(frames, capturing(options));
        const ArchiveReader reader(archive_);
        const std::vector<LaunchEntry> launches = reader.launches();
        if (!reader.gaps().empty() || launches.size() != frames * launches_in_frame ||
            std::any_of(launches.begin(), launches.end(),
                        [&](const LaunchEntry& entry) { return !reader.launch(entry).flaws.empty(); })) {
            fail("the archive is not complete");
        }
        result.written_bytes = static_cast<double>(reader.file_bytes());
        return result;
    }

    Measurement median_of(const std::function<Measurement()>& measure) const {
        std::vector<Measurement> all(options_.repetitions);
        std::generate(all.begin(), all.end(), measure);
        std::sort(all.begin(), all.end(),
                  [](const auto& left, const auto& right) { return left.seconds < right.seconds; });
        if (all.size() > 1) {
            std::printf("(%zu runs, from %.3f to %.3f s)\n", all.size(), all.front().seconds, all.back().seconds);
        }
        return all[all.size() / 2];
    }

    void measure_baseline() {
        const unsigned frames = options_.baseline_frames == 0 ? options_.frames : options_.baseline_frames;
        std::optional<ScratchFolder> dumps(std::in_place);
        play(options_.frames);  // An idle machine takes a run or two to reach its pace.
        const Measurement run = play(frames, {}, {"--driver", self_.parent_path() / "../lib/libd4r_dumping_driver.so"},
                                     {"D4R_BENCHMARK_DUMPS=" + dumps->path().string()});
        dumps.reset();
        sync();  // Later runs must not pay for freeing the dumps.
        plain_ = median_of([this] { return play(options_.frames); });
        show("no capture", plain_, {}, options_.frames);
        baseline_ = show("baseline", run, frames == options_.frames ? plain_ : play(frames), frames);
    }

    Measurement measure_capture(const char* name, const Words& options) const {
        return show(name, median_of([&] { return capture(options_.frames, options); }), plain_, options_.frames);
    }

    void measure_long(const char* name, const Words& options, const Measurement& usual) {
        if (has_part("long")) {
            const unsigned frames = 10 * options_.frames;
            const Measurement longer = show(name, capture(frames, options), long_plain_, frames);
            judge("ten times the frames, added time a frame", longer.seconds / usual.seconds, 1.1, Bound::at_most);
            judge("ten times the frames, added memory", longer.peak_bytes / usual.peak_bytes, 1.1, Bound::at_most);
        }
    }

    // A short archive fits in the page cache, and a long one may have to wait for the disk, whoever writes it.
    void measure_file_system(double short_bytes) const {
        const double short_rate = writing_rate(short_bytes);
        const double long_rate = writing_rate(10 * short_bytes);
        std::printf("plain writes of the two full archives' sizes go at %.2f and %.2f GB/s, a ratio of %.3f\n",
                    short_rate / 1e9, long_rate / 1e9, short_rate / long_rate);
    }

    double writing_rate(double size) const {
        const std::string block(1 << 20, 'x');
        std::filesystem::remove(archive_);
        std::ofstream file(archive_, std::ios::binary);
        const auto began = std::chrono::steady_clock::now();
        for (std::size_t written = 0; static_cast<double>(written) < size; written += block.size()) {
            if (!(file << block)) {
                fail("cannot write {}", archive_);
            }
        }
        return size / std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    }

    void measure_waiting() {
        Words command = capturing({"--trigger-file", folder_ / "trigger"});
        command.insert(command.end(), {self_, "--play", "launches"});
        std::istringstream times = output_of(command);
        for (const char* stream : {"the null stream", "a created stream"}) {
            double straight = 0;
            double hooked = 0;
            times >> straight >> hooked;
            std::printf("an empty launch in %s takes %.3f us, and %.3f us while a capture waits\n", stream,
                        straight * 1e6, hooked * 1e6);
            judge("waiting / no capture", hooked / straight, 1.03, Bound::at_most);
        }
    }

    const BenchmarkOptions& options_;
    const std::filesystem::path self_ = std::filesystem::read_symlink("/proc/self/exe");
    const ScratchFolder folder_;
    const std::string archive_ = folder_ / "run.d4r";
    const std::string scene_ = options_.scene.empty() ? folder_ / "scene" : options_.scene;
    Measurement plain_;
    Measurement long_plain_;
    Measurement baseline_;
    bool meets_targets_ = true;
};

}  // namespace
}  // namespace d4r::benchmarks

int main(int argument_count, char** arguments) {
    using namespace d4r;
    CommandLine line("d4r_capture_benchmark", "Measures what recording the example costs, and exits with 1 on a miss.",
                     "Files go to the temporary folder: 45 GB at the defaults, and 5 GB without the part `long`.\n"
                     "D4R_CAPTURE_* variables reach the captures; D4R_CAPTURE_TIMINGS=1 shows their messages.\n\n"
                     "Example:\n  d4r_capture_benchmark --frames 20 --baseline-frames 3 --parts full,lean");
    benchmarks::BenchmarkOptions options;
    Command command = line.command();
    command.option("--frames", "N", options.frames, "Frames in a run");
    command.option("--baseline-frames", "N", options.baseline_frames, "Fewer for the baseline, which is slow");
    command.option("--drawn-frames", "N", options.drawn_frames, "Frames to draw; later ones are variations of these");
    command.option("--width", "N", options.width, "Of the input, which is 16 by 9 and half the output");
    command.option("--repetitions", "N", options.repetitions, "Of each short run; the median counts");
    command.option("--parts", "LIST", options.parts, "Some of full, lean, waiting, and long (ten times the frames)");
    command.option("--scene", "FILE", options.scene, "Keeps the drawn frames for later runs");
    command.choice("--play", {"scene", "launches"}, options.play, "Be one of the measured programs");
    command.option("--driver", "PATH", options.driver, "With --play scene");
    return line.run(argument_count, arguments, [&] {
        if (std::min({options.frames, options.drawn_frames, options.repetitions}) == 0 || options.width < 16) {
            fail("counts must be at least 1, and --width at least 16");
        }
        if (options.play == "scene") {
            benchmarks::play_scene(options.scene, options.driver, options.frames);
        } else if (options.play == "launches") {
            benchmarks::time_empty_launches();
        } else if (!benchmarks::CaptureBenchmark(options).run()) {
            return exit_fail;
        }
        return exit_pass;
    });
}
