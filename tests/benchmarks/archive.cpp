// The archive on one core: a frame in and out beside plain zstd, and one launch from a long run beside a short one.
#include <zstd.h>

#include <cmath>
#include <random>

#include "formats/archive/codec.h"
#include "formats/archive/reader.h"
#include "formats/numbers.h"
#include "tests/benchmarks/ratios.h"
#include "tests/support/paths.h"
#include "tests/support/recording.h"

namespace d4r::benchmarks {
namespace {

// 1280x720 rgba16f: smooth colours with 1% noise, and constant alpha.
Bytes noisy_frame() {
    std::mt19937 random(1);
    std::normal_distribution<float> gain(1, 0.01F);
    std::vector<std::uint16_t> values;
    for (int pixel = 0; pixel < 1280 * 720; ++pixel) {
        const int x = pixel % 1280;
        const int y = pixel / 1280;
        for (const double frequency : {0.01, 0.02, 0.03}) {
            values.push_back(encode_f16((0.5 + 0.4 * std::sin(x * frequency + y * 0.02)) * gain(random)));
        }
        values.push_back(encode_f16(1));
    }
    return test::bytes_from(values);
}

void count_packing(benchmark::State& state, std::size_t plain_bytes, std::size_t packed_bytes) {
    state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations() * plain_bytes));
    state.counters["times smaller"] = static_cast<double>(plain_bytes) / static_cast<double>(packed_bytes);
}

void frame_zstd(benchmark::State& state) {
    const Bytes frame = noisy_frame();
    Bytes packed(ZSTD_compressBound(frame.size()));
    std::size_t size = 0;
    while (state.KeepRunning()) {
        size = ZSTD_compress(packed.data(), packed.size(), frame.data(), frame.size(), 1);
    }
    count_packing(state, frame.size(), size);
}
BENCHMARK(frame_zstd)->Apply(best_of_several);

void frame_pack(benchmark::State& state) {
    const Bytes frame = noisy_frame();
    archive::ChunkCodec codec;
    std::size_t size = 0;
    while (state.KeepRunning()) {
        size = 0;
        for (std::uint64_t index = 0; index < chunk_count(frame.size()); ++index) {
            const ByteView chunk = chunk_of(ByteView(frame), index);
            size += codec.pack(chunk_id_of(chunk), chunk, 8).size();
        }
    }
    count_packing(state, frame.size(), size);
}
BENCHMARK(frame_pack)->Apply(best_of_several);

// Opens an archive of this many launches, and reads the state of its last one, which reaches a frame.
void read_last_launch(benchmark::State& state) {
    const test::ScratchFolder folder;
    const auto launches = static_cast<std::uint64_t>(state.range());
    test::Recording recording(folder / "run.d4r", "");
    const ResourceId counter = recording.buffer(Bytes(16));
    const ResourceId frame = recording.buffer(noisy_frame());
    for (std::uint64_t index = 1; index <= launches; ++index) {
        recording.launch("count", {{counter, test::bytes_from<std::uint64_t>({index, 0})}, {frame}});
    }
    recording.writer.finish();
    while (state.KeepRunning()) {
        const ArchiveReader archive(folder / "run.d4r");
        const Launch launch = archive.launch(archive.launches({.launches = {text("{}", launches), ""}}).at(0));
        for (const ResourceUse& use : launch.resources) {
            benchmark::DoNotOptimize(archive.read(use.before));
        }
    }
}
BENCHMARK(read_last_launch)->Arg(1)->Arg(100'000)->Apply(best_of_several);

const Ratio packing_ratio("a frame hashed, filtered and packed / plain zstd -1", "frame_pack", "frame_zstd",
                          Bound::none);
const Ratio seeking_ratio("reading the last of 100,000 launches / the only one", "read_last_launch/100000",
                          "read_last_launch/1", Bound::at_most, 2);

}  // namespace
}  // namespace d4r::benchmarks
