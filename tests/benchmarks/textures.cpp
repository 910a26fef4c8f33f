// Resampling an image on one core: tex and sust on the executor, and plain f32 bilinear filtering as scalar C++.
#include <algorithm>

#include "formats/numbers.h"
#include "replay/cpu/executor.h"
#include "tests/benchmarks/ratios.h"

namespace d4r::benchmarks {
namespace {

constexpr std::uint32_t source_side = 160;
constexpr std::uint32_t resampled_side = 256;

std::vector<std::uint16_t> source_halves() {
    std::vector<std::uint16_t> halves(4 * source_side * source_side);
    for (std::uint32_t index = 0; index < halves.size(); ++index) {
        halves[index] = 0x3000 + (index * 0x9e3779b9 >> 20) % 0xc00;
    }
    return halves;
}

void resample_scalar(benchmark::State& state) {
    const std::vector<std::uint16_t> source = source_halves();
    std::vector<std::uint8_t> target(4 * resampled_side * resampled_side);
    const auto position = [](std::uint32_t pixel) {
        return std::clamp((static_cast<float>(pixel) + 0.5F) * source_side / resampled_side - 0.5F, 0.0F,
                          source_side - 1.001F);
    };
    while (state.KeepRunning()) {
        for (std::uint32_t pixel = 0; pixel < resampled_side * resampled_side; ++pixel) {
            const float x = position(pixel % resampled_side);
            const float y = position(pixel / resampled_side);
            const auto left = static_cast<std::uint32_t>(x);
            const auto top = static_cast<std::uint32_t>(y);
            for (std::uint32_t channel = 0; channel < 4; ++channel) {
                const auto along_row = [&](std::uint32_t row) {
                    const std::uint16_t* const pair = &source[4 * (row * source_side + left) + channel];
                    const float first = decode_f16(pair[0]);
                    return first + (decode_f16(pair[4]) - first) * (x - static_cast<float>(left));
                };
                const float upper = along_row(top);
                const float value = upper + (along_row(top + 1) - upper) * (y - static_cast<float>(top));
                target[4 * pixel + channel] = static_cast<std::uint8_t>(value * 255);
            }
        }
        benchmark::DoNotOptimize(target);
    }
}
BENCHMARK(resample_scalar)->Apply(best_of_several);

constexpr std::string_view resample_ptx = R"(.version 8.0
.target sm_89
.address_size 64
.visible .entry resample(.param .u64 source, .param .u64 target) {
    .reg .b32 %x, %y, %u, %v, %c<4>;
    .reg .b64 %source, %target;
    ld.param.u64 %source, [source];
    ld.param.u64 %target, [target];
    mov.u32 %x, %tid.x;
    mov.u32 %y, %ctaid.x;
    cvt.rn.f32.s32 %u, %x;
    cvt.rn.f32.s32 %v, %y;
    fma.rn.f32 %u, %u, 0.00390625, 0.001953125;
    fma.rn.f32 %v, %v, 0.00390625, 0.001953125;
    tex.2d.v4.f32.f32 {%c0, %c1, %c2, %c3}, [%source, {%u, %v}];
    sust.p.2d.v4.b32.zero [%target, {%x, %y}], {%c0, %c1, %c2, %c3};
    ret;
})";

void resample_executor(benchmark::State& state) {
    const cpu::Program program({std::string(resample_ptx)});
    std::vector<std::uint16_t> source = source_halves();
    Bytes target(4 * resampled_side * resampled_side);
    ImageDescription texture{.shape = {{ChannelFormat::float16, 4}, source_side, source_side}};
    texture.sampler = {.filter = FilterMode::linear, .flags = Sampler::normalized_coordinates};
    texture.sampler.address_modes.fill(AddressMode::clamp);
    cpu::AddressSpace memory;
    memory.bind(ObjectHandle{1}, texture, std::as_writable_bytes(std::span(source)));
    memory.bind(ObjectHandle{2},
                {.kind = ObjectKind::surface, .shape = {{ChannelFormat::unorm8x4, 4}, resampled_side, resampled_side}},
                target);
    const std::uint64_t arguments[] = {1, 2};
    while (state.KeepRunning()) {
        program.run("resample", {{resampled_side}, {resampled_side}}, std::as_bytes(std::span(arguments)), memory,
                    {.threads = 1});
    }
}
BENCHMARK(resample_executor)->Apply(best_of_several);

const Ratio resample_ratio("exact rgba16f bilinear read and store / f32 filtering as scalar C++", "resample_executor",
                           "resample_scalar", Bound::none);

}  // namespace
}  // namespace d4r::benchmarks
