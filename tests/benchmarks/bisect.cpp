// What --bisect adds to the replay of the example's large kernel, in a frame of 1280x720.
#include "examples/upscaler/embedded_ptx.h"
#include "formats/files.h"
#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::benchmarks {
namespace {

enum LargeReplay : std::uint8_t { plain_replay, bisect_edit, bisect_numerics };

// The fault is early, so that nearly all of a block's values are wrong and have to be followed.
bool record_large_kernel(const test::ScratchFolder& folder) {
    if (example::embedded_ptx("large") == nullptr) {
        return false;
    }
    std::string edited = example::embedded_ptx("large");
    edited.replace(edited.find("rsqrt.approx"), 1, "");
    write_file(folder / "edited.ptx", bytes_of(edited));
    write_file(folder / "engine.json", bytes_of(R"({"kernels": [{"match": ".*", "file": "edited.ptx"}]})"));
    return test::run_process({test::build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--driver", "cpu",
                              "--kernel", "large_bottleneck", "--", test::build_path("bin/d4r-example"), "--input",
                              "1280x720", "--frames", "1", "--config", "large"})
               .status == 0;
}

// Each run has to get by with 1 GB of data and stacks.
void replay_large_kernel(benchmark::State& state) {
    static const test::ScratchFolder folder;
    static const bool is_recorded = record_large_kernel(folder);
    if (!is_recorded) {
        state.SkipWithError("skipped: the large kernel is built only where nvcc is installed");
        return;
    }
    std::vector<std::string> command = {"sh",
                                        "-c",
                                        R"(ulimit -d 976562 && exec "$0" "$@")",
                                        test::build_path("bin/d4r-replay"),
                                        folder / "run.d4r",
                                        "--backend",
                                        "cpu",
                                        "--threads",
                                        "2",
                                        "--json",
                                        "-"};
    if (state.range() == bisect_edit) {
        command.insert(command.end(), {"--bisect", "--engine", folder / "engine.json"});
    } else if (state.range() == bisect_numerics) {
        command.insert(command.end(), {"--bisect", "--numerics", "ada"});
    }
    while (state.KeepRunning()) {
        const test::ProcessResult result = test::run_process(command);
        const bool names_instruction = result.output.find(R"("depth": "instruction")") != std::string::npos;
        if (state.range() == plain_replay ? result.status != 0 : !names_instruction) {
            state.SkipWithError((result.output + result.errors).c_str());
        }
    }
}
BENCHMARK(replay_large_kernel)->DenseRange(plain_replay, bisect_numerics)->UseRealTime()->Apply(best_of_several);

const Ratio bisect_ratios[] = {
    {"bisecting an edit of the large kernel / replaying it", "replay_large_kernel/1", "replay_large_kernel/0",
     Bound::at_most, 5},
    {"bisecting its --numerics ada / replaying it", "replay_large_kernel/2", "replay_large_kernel/0", Bound::at_most,
     5},
};

}  // namespace
}  // namespace d4r::benchmarks
