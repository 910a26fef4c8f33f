// Comparing on one core: bytes beside memcmp, PSNR beside NumPy, and two equal archives beside expanding them.
#include <random>

#include "compare/sources/comparison.h"
#include "formats/files.h"
#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::benchmarks {
namespace {

const Resource picture_4k{
    .kind = ResourceKind::array, .size = 3840UL * 2160 * 8, .shape = {{ChannelFormat::float16, 4}, 3840, 2160}};

// Smooth values between 1/4 and 1, with noise in the last three bits, so that nearly every pixel of two seeds differs.
Bytes noisy_halves(unsigned seed) {
    std::minstd_rand random(seed);
    std::vector<std::uint16_t> codes(picture_4k.size / 2);
    for (std::size_t index = 0; index < codes.size(); ++index) {
        codes[index] = static_cast<std::uint16_t>(0x3400 + index / 16 % 2040 + (random() >> 8 & 7));
    }
    return test::bytes_from(codes);
}

const Bytes& halves(unsigned side) {
    static const std::array sides = {noisy_halves(1), noisy_halves(2)};
    return sides.at(side);
}

void bytes_memcmp(benchmark::State& state) {
    const Bytes copy = halves(0);
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(std::memcmp(halves(0).data(), copy.data(), copy.size()));
    }
}
BENCHMARK(bytes_memcmp)->Apply(best_of_several);

// With the argument 0 the two are equal. With 2 a third buffer, the state before, is read too, as in a replay.
void bytes_diff(benchmark::State& state) {
    const Bytes actual = halves(state.range() == 0 ? 0 : 1);
    const Bytes before(state.range() == 2 ? actual.size() : 0, std::byte{1});
    while (state.KeepRunning()) {
        benchmark::DoNotOptimize(compare::compare_bytes(0, before, halves(0), actual).differing_bytes);
    }
}
BENCHMARK(bytes_diff)->DenseRange(0, 2)->Apply(best_of_several);

// Every figure of the report but SSIM, which the argument 1 adds.
void image_figures(benchmark::State& state) {
    const compare::HeldState expected(halves(0));
    const compare::HeldState actual(halves(1));
    const compare::States states{expected, expected, expected, actual, false};
    WorkerPool one_core(1);
    while (state.KeepRunning()) {
        compare::Difference difference = compare::compare_states(states, picture_4k, {}, false, one_core);
        if (state.range() == 1) {
            compare::add_ssim(states, picture_4k, {}, difference, one_core);
        }
        state.counters["dB"] = compare::psnr(difference, picture_4k.shape);
    }
}
BENCHMARK(image_figures)->DenseRange(0, 1)->Apply(best_of_several);

// The quickest plain way: single precision, and no more temporary arrays than it takes. Loading is not timed.
constexpr const char* numpy_psnr = R"(
import sys, time, numpy as np
a, b = (np.fromfile(name, np.float16) for name in sys.argv[1:])
def psnr():
    start = time.process_time()
    error = a.astype(np.float32) - b.astype(np.float32)
    decibels = -10 * np.log10(np.mean(np.square(error, out=error)))
    return time.process_time() - start, decibels
print(*min(psnr() for _ in range(5)))
)";

void image_numpy(benchmark::State& state) {
    const test::ScratchFolder folder;
    write_file(folder / "a", halves(0));
    write_file(folder / "b", halves(1));
    while (state.KeepRunning()) {
        ProcessResult result = run_process({"python3", "-c", numpy_psnr, folder / "a", folder / "b"});
        if (result.status != 0) {
            result = run_process({"/usr/bin/python3", "-c", numpy_psnr, folder / "a", folder / "b"});
        }
        if (result.status != 0) {
            state.SkipWithError("python3 has no NumPy");
            return;
        }
        state.SetIterationTime(std::stod(result.output));
        state.counters["dB"] = std::stod(result.output.substr(result.output.find(' ')));
    }
}
BENCHMARK(image_numpy)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);

// With the argument 0 the frame in each of two archives is only expanded; with 1 the archives are compared.
void equal_archives(benchmark::State& state) {
    const test::ScratchFolder folder;
    const std::array paths = {folder / "a.d4r", folder / "b.d4r"};
    for (const std::string& path : paths) {
        test::Recording recording(path, "");
        recording.launch("paint", {{recording.image(picture_4k.shape), halves(0)}});
        recording.writer.finish();
    }
    compare::State::Buffer buffer;
    while (state.KeepRunning()) {
        const std::array sources = {compare::open_source(paths[0]), compare::open_source(paths[1])};
        if (state.range() == 1) {
            if (compare::judge(compare::compare_sources(*sources[0], *sources[1], {.threads = 1})).verdict !=
                compare::RunVerdict::pass) {
                state.SkipWithError("the archives differ");
            }
            continue;
        }
        for (const auto& source : sources) {
            const std::shared_ptr<const compare::State> frame = source->load(0).resources.at(0).after;
            for (std::uint64_t chunk = 0; chunk < chunk_count(frame->size()); ++chunk) {
                frame->view(chunk, buffer);
            }
        }
    }
}
BENCHMARK(equal_archives)->DenseRange(0, 1)->Apply(best_of_several);

const Ratio equal_bytes_ratio("a byte diff of equal buffers / memcmp", "bytes_diff/0", "bytes_memcmp", Bound::at_most,
                              2);
const Ratio unequal_bytes_ratio("a byte diff of buffers that differ all over / memcmp of equal ones", "bytes_diff/1",
                                "bytes_memcmp", Bound::at_most, 2);
const Ratio written_bytes_ratio("the same, with a third buffer for what was written", "bytes_diff/2", "bytes_memcmp",
                                Bound::at_most, 2);
const Ratio numpy_ratio("NumPy's PSNR of two 4K RGBA16F images / all figures but SSIM", "image_numpy",
                        "image_figures/0", Bound::at_least, 10);
const Ratio ssim_ratio("all figures of those, with SSIM / NumPy's PSNR", "image_figures/1", "image_numpy", Bound::none);
const Ratio equal_archives_ratio("comparing two equal archives / expanding them", "equal_archives/1",
                                 "equal_archives/0", Bound::at_most, 0.25);

}  // namespace
}  // namespace d4r::benchmarks
