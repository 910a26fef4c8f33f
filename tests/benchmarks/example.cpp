// The example's kernels: the cost of a large one, the gain from threads, and the time for a whole frame.
#include <thread>

#include "examples/scene/render.h"
#include "examples/upscaler/embedded_ptx.h"
#include "examples/upscaler/upscaler.h"
#include "formats/files.h"
#include "replay/cpu/executor.h"
#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace d4r::benchmarks {
namespace {

constexpr example::Size frame_size{1280, 720};
constexpr const char* large_kernel = "large_bottleneck";

// One stage of the network, with its weights and an input of arbitrary moderate numbers.
class StageLaunch {
public:
    StageLaunch(example::Size input, const std::string& kernel)
        : plan_(input, kernel == large_kernel ? example::Configuration::large : example::Configuration::small),
          stage_(*std::find_if(plan_.stages.begin(), plan_.stages.end(),
                               [&](const example::Plan::Stage& stage) { return stage.kernel == kernel; })),
          program_({example::embedded_ptx(stage_.module)}),
          arena_(plan_.arena_bytes) {
        std::uint32_t random = 1;
        for (std::byte& value : arena_) {
            random = random * 1664525 + 1013904223;
            value = static_cast<std::byte>(random >> 24 & 0xbf);
        }
        constexpr std::uint64_t weights_address = 0x7f0000000000;
        constexpr std::uint64_t arena_address = 0x7f0100000000;
        memory_.map(DeviceAddress{weights_address}, plan_.weights);
        memory_.map(DeviceAddress{arena_address}, arena_);
        stage_.arguments.weights += weights_address;
        stage_.arguments.input.values += arena_address;
        stage_.arguments.output.values += arena_address;
        program_.prepare(kernel);
    }

    // Returns how many instructions its warps ran.
    std::uint64_t run(unsigned threads) const {
        const LaunchShape shape{
            {static_cast<std::uint32_t>(stage_.windows.width), static_cast<std::uint32_t>(stage_.windows.height)},
            {32, 1, static_cast<std::uint32_t>(stage_.warps)}};
        return program_
            .run(stage_.kernel, shape, std::as_bytes(std::span(&stage_.arguments, 1)), memory_, {.threads = threads})
            .warp_instructions;
    }

private:
    example::Plan plan_;
    example::Plan::Stage stage_;
    cpu::Program program_;
    Bytes arena_;
    cpu::AddressSpace memory_;
};

bool skip_without_large_kernel(benchmark::State& state) {
    if (example::embedded_ptx("large") == nullptr) {
        state.SkipWithError("skipped: the large kernel is built only where nvcc is installed");
        return true;
    }
    return false;
}

void load_large_kernel(benchmark::State& state) {
    if (skip_without_large_kernel(state)) {
        return;
    }
    while (state.KeepRunning()) {
        cpu::Program({example::embedded_ptx("large")}).prepare(large_kernel);
    }
}
BENCHMARK(load_large_kernel)->Apply(best_of_several)->UseRealTime();

void ptxas_large_kernel(benchmark::State& state) {
    if (skip_without_large_kernel(state)) {
        return;
    }
    const test::ScratchFolder folder;
    write_file(folder / "large.ptx", bytes_of(example::embedded_ptx("large")));
    while (state.KeepRunning()) {
        if (test::run_process({"ptxas", "-arch=sm_90", folder / "large.ptx", "-o", folder / "large.cubin"}).status !=
            0) {
            state.SkipWithError("skipped: no working ptxas is on PATH");
        }
    }
}
BENCHMARK(ptxas_large_kernel)->Iterations(1)->Unit(benchmark::kMillisecond)->UseRealTime();

void time_each_instruction(benchmark::State& state, const char* kernel) {
    const StageLaunch launch({256, 144}, kernel);
    std::uint64_t instructions = 0;
    while (state.KeepRunning()) {
        instructions = launch.run(1);
    }
    state.counters["work"] = static_cast<double>(instructions);
}

void run_small_kernel(benchmark::State& state) {
    time_each_instruction(state, "bottleneck");
}
BENCHMARK(run_small_kernel)->Apply(best_of_several);

void run_large_kernel(benchmark::State& state) {
    if (!skip_without_large_kernel(state)) {
        time_each_instruction(state, large_kernel);
    }
}
BENCHMARK(run_large_kernel)->Apply(best_of_several);

void encoder_on_threads(benchmark::State& state) {
    const auto threads = static_cast<unsigned>(state.range(0));
    if (threads > std::thread::hardware_concurrency()) {
        state.SkipWithError("skipped: the machine has too few processors");
        return;
    }
    const StageLaunch launch({640, 360}, "encoder0");
    while (state.KeepRunning()) {
        launch.run(threads);
    }
}
BENCHMARK(encoder_on_threads)->Arg(1)->Arg(2)->Arg(16)->Apply(best_of_several)->UseRealTime();

// From 1280x720 to 2560x1440, through the software driver and on every processor.
void example_frame(benchmark::State& state) {
    example::Device device(test::build_path("lib/d4r/cpu/libcuda.so.1"));
    example::Upscaler upscaler(device, example::Plan(frame_size, example::Configuration::small),
                               {2 * frame_size.width, 2 * frame_size.height});
    const example::Frame frame = example::render_frame(frame_size, 1);
    // The first frame has no history to read, and decodes the kernels.
    upscaler.upscale(frame);
    while (state.KeepRunning()) {
        upscaler.upscale(frame);
    }
}
BENCHMARK(example_frame)->Iterations(2)->Unit(benchmark::kMillisecond)->UseRealTime();

const Ratio example_ratios[] = {
    {"loading the large kernel / ptxas", "load_large_kernel", "ptxas_large_kernel", Bound::at_most, 0.05},
    {"time for an instruction: large kernel / small one", "run_large_kernel", "run_small_kernel", Bound::at_most, 1.5},
    {"speed of 2 threads / 1", "encoder_on_threads/1", "encoder_on_threads/2", Bound::at_least, 1.8},
    {"speed of 16 threads / 1", "encoder_on_threads/1", "encoder_on_threads/16", Bound::none},
};

}  // namespace
}  // namespace d4r::benchmarks
