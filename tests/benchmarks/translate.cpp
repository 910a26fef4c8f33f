// Translation to Vulkan: its own time for the large kernel, and a frame of the example in fast mode on a GPU.
#include <sstream>

#include "examples/upscaler/embedded_ptx.h"
#include "formats/files.h"
#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::benchmarks {
namespace {

void translate_large_kernel(benchmark::State& state) {
    if (example::embedded_ptx("large") == nullptr) {
        state.SkipWithError("skipped: the large kernel is built only where nvcc is installed");
        return;
    }
    const test::ScratchFolder folder;
    write_file(folder / "large.ptx", bytes_of(example::embedded_ptx("large")));
    while (state.KeepRunning()) {
        const test::ProcessResult result =
            test::run_process({test::build_path("bin/d4r-ptx"), "translate", folder / "large.ptx", "--block", "32x1x4",
                               "--features", "subgroups", "-o", folder / "port", "--overwrite"});
        if (result.status != 0) {
            state.SkipWithError(result.errors.c_str());
        }
    }
}
BENCHMARK(translate_large_kernel)->Iterations(1)->Repetitions(3)->Unit(benchmark::kMillisecond)->UseRealTime();

// The sum of the stages' median times, by the device's clock.
void time_frame(benchmark::State& state, const std::vector<std::string>& options) {
    static const test::ScratchFolder folder;
    static const test::ProcessResult capture = test::run_process(
        {test::build_path("bin/d4r-capture"), "-o", folder / "run.d4r", "--frame-start", "exposure", "--frames", "2",
         "--", test::build_path("bin/d4r-example"), "--input", "1280x720", "--frames", "2"});
    if (capture.status != 0) {
        state.SkipWithError("no GPU");
        return;
    }
    std::vector<std::string> command{test::build_path("bin/d4r-replay"), folder / "run.d4r", "--time"};
    command.insert(command.end(), options.begin(), options.end());
    while (state.KeepRunning()) {
        // Fast mode differs from the recording, so its status is 1.
        const test::ProcessResult result = test::run_process(command);
        const std::string label = "\na frame ";
        const std::size_t row = result.output.find(label);
        if (result.status > 1 || row == std::string::npos) {
            state.SkipWithError((result.output + result.errors).c_str());
            break;
        }
        double time = 0;
        std::string unit;
        std::istringstream(result.output.substr(row + label.size())) >> time >> unit;
        state.SetIterationTime(time * (unit == "us" ? 1e-6 : unit == "ms" ? 1e-3 : 1));
    }
}

void frame_on_cuda(benchmark::State& state) {
    time_frame(state, {"--backend", "cuda"});
}
BENCHMARK(frame_on_cuda)->UseManualTime()->Iterations(1)->Unit(benchmark::kMicrosecond);

void frame_in_fast_mode(benchmark::State& state) {
    time_frame(state, {"--backend", "vulkan", "--relax", "all"});
}
BENCHMARK(frame_in_fast_mode)->UseManualTime()->Iterations(1)->Unit(benchmark::kMicrosecond);

const Ratio translation_ratio("translating the large kernel to SPIR-V / ptxas", "translate_large_kernel",
                              "ptxas_large_kernel", Bound::at_most, 1);
const Ratio fast_frame_ratio("a 1280x720 frame: translated, in fast mode / on cuda", "frame_in_fast_mode",
                             "frame_on_cuda", Bound::at_most, 2);

}  // namespace
}  // namespace d4r::benchmarks
