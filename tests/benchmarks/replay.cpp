// d4r-replay as a user runs it: one launch from a very large archive, and frames of the example on a GPU.
#include <chrono>
#include <random>

#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording.h"

namespace d4r::benchmarks {
namespace {

constexpr std::uint64_t launch_bytes = 8'000'000;

constexpr std::string_view mark_code = R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry mark(.param .u64 target, .param .u64 source) {
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [target];
    ld.param.u64 %rd1, [source];
    ld.global.u64 %rd2, [%rd1];
    st.global.u64 [%rd0], %rd2;
    ret;
})";

// Each frame is one launch, over new bytes that do not compress.
void write_noise(const std::string& path, std::uint64_t frames) {
    test::Recording recording(path, mark_code);
    std::vector<std::uint64_t> words(launch_bytes / sizeof(std::uint64_t));
    const ResourceId target = recording.buffer(Bytes(sizeof(std::uint64_t)));
    const ResourceId source = recording.buffer(Bytes(launch_bytes));
    std::mt19937_64 random(1);
    for (; recording.frame <= frames; ++recording.frame) {
        std::generate(words.begin(), words.end(), std::ref(random));
        recording.overwrite(source, std::as_bytes(std::span(words)));
        recording.launch("mark", {{target, test::bytes_from<std::uint64_t>({words[0]})}, {source}});
    }
    recording.writer.finish();
    // Else the system would still be writing it out while it is timed.
    test::run_process({"sync", path});
}

// The replay has to pass with 64 MiB of data and stacks, whatever the archive's size.
void replay_last_launch(benchmark::State& state) {
    static const test::ScratchFolder folder;
    const auto frames = static_cast<std::uint64_t>(state.range());
    const std::string path = folder / text("{}.d4r", frames);
    if (!std::filesystem::exists(path)) {
        if (std::filesystem::space(folder.path()).available < 2 * frames * launch_bytes) {
            state.SkipWithError("too little room in the temporary folder");
            return;
        }
        write_noise(path, frames);
    }
    while (state.KeepRunning()) {
        const test::ProcessResult result =
            test::run_process({"sh", "-c", R"(ulimit -d 65536 && exec "$0" "$@")", test::build_path("bin/d4r-replay"),
                               path, "--backend", "cpu", "--threads", "2", "--launch", text("{}", frames)});
        if (result.status != 0) {
            state.SkipWithError((result.output + result.errors).c_str());
        }
    }
    state.counters["archive GB"] = static_cast<double>(std::filesystem::file_size(path)) / 1e9;
}
BENCHMARK(replay_last_launch)->Arg(1)->Arg(625)->UseRealTime()->Apply(best_of_several)->Repetitions(25);

// What each of the later frames adds to a run, which leaves out starting the driver and compiling the kernels.
void replay_frame_on_gpu(benchmark::State& state) {
    constexpr int frames = 13;
    static const test::ScratchFolder folder;
    static const test::ProcessResult capture = test::run_process(
        {test::build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--frame-start", "exposure", "--",
         test::build_path("bin/d4r-example"), "--input", "1280x720", "--frames", text("{}", frames)});
    if (capture.status != 0) {
        state.SkipWithError("no GPU");
        return;
    }
    const auto seconds_for = [&state](int last_frame) {
        const auto start = std::chrono::steady_clock::now();
        const test::ProcessResult result =
            test::run_process({test::build_path("bin/d4r-replay"), folder / "run.d4r", "--backend", "cuda", "--frames",
                               text("1-{}", last_frame)});
        if (result.status != 0) {
            state.SkipWithError((result.output + result.errors).c_str());
        }
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    // The start's time varies, and taking off its least never flatters the frames.
    static const double first = std::min({seconds_for(1), seconds_for(1), seconds_for(1)});
    while (state.KeepRunning()) {
        state.SetIterationTime((seconds_for(frames) - first) / (frames - 1));
    }
    state.counters["seconds for the first frame alone"] = first;
}
BENCHMARK(replay_frame_on_gpu)->UseManualTime()->Iterations(1)->Repetitions(3)->Unit(benchmark::kMillisecond);

const Ratio large_archive_ratio("replaying the last launch of 5 GB / of one frame", "replay_last_launch/625",
                                "replay_last_launch/1", Bound::at_most, 2);
const Ratio gpu_frame_seconds("seconds to replay and compare a 1280x720 frame on cuda", "replay_frame_on_gpu", "",
                              Bound::at_most, 0.15);

}  // namespace
}  // namespace d4r::benchmarks
