// Exact mma.sync on the executor, against a scalar f32 triple loop with as many products.
#include <random>

#include "formats/numbers.h"
#include "replay/cpu/executor.h"
#include "tests/benchmarks/ratios.h"

namespace d4r::benchmarks {
namespace {

constexpr unsigned tile_rows = 16;
constexpr unsigned tile_columns = 8;

// Bell-shaped, like a network's weights and activations.
std::vector<float> bell_values(std::size_t count) {
    std::minstd_rand engine;
    std::normal_distribution<float> bell;
    std::vector<float> values(count);
    for (float& value : values) {
        value = bell(engine);
    }
    return values;
}

void products_scalar(benchmark::State& state) {
    constexpr unsigned depth = 16;
    std::vector<float> a = bell_values(tile_rows * depth);
    std::vector<float> b = bell_values(depth * tile_columns);
    std::vector<float> c(tile_rows * tile_columns);
    while (state.KeepRunning()) {
        for (unsigned row = 0; row < tile_rows; ++row) {
            for (unsigned column = 0; column < tile_columns; ++column) {
                float sum = c[row * tile_columns + column];
                for (unsigned k = 0; k < depth; ++k) {
                    sum += a[row * depth + k] * b[k * tile_columns + column];
                }
                c[row * tile_columns + column] = sum;
            }
        }
        benchmark::DoNotOptimize(c.data());
        benchmark::ClobberMemory();
    }
    state.counters["work"] = tile_rows * tile_columns * depth;
}
BENCHMARK(products_scalar)->Apply(best_of_several)->Unit(benchmark::kNanosecond);

struct ProductForm {
    unsigned k = 16;
    std::string_view factors;
    std::string_view sums;
    cpu::Numerics numerics = cpu::Numerics::hopper;
};

constexpr unsigned product_turns = 64;
constexpr unsigned products_a_turn = 4;
constexpr unsigned factor_registers = 8;

// Each turn runs a chain of products on rotating registers, as the inner loop of a layer does.
std::string product_kernel(const ProductForm& form) {
    const auto list = [](char name, unsigned first, unsigned count) {
        std::string result;
        for (unsigned index = 0; index < count; ++index) {
            result += text("{}%{}{}", index == 0 ? "{" : ", ", name, (first + index) % factor_registers);
        }
        return result + "}";
    };
    const unsigned b_registers = form.k / (form.factors == "f16" ? 8 : 16);
    const std::string sums = list('c', 0, form.sums == "f16" ? 2 : 4);
    std::string chain;
    for (unsigned index = 0; index < products_a_turn; ++index) {
        chain += text("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};\n", form.k, form.sums,
                      form.factors, sums, list('f', index, 2 * b_registers), list('f', index + 4, b_registers));
    }
    return text(R"(.version 8.7
        .target sm_89
        .address_size 64
        .entry multiply(.param .u64 words) {{
            .reg .b32 %f<8>, %c<4>, %lane, %turn;
            .reg .b64 %words;
            .reg .pred %again;
            ld.param.u64 %words, [words];
            mov.u32 %lane, %laneid;
            mad.wide.u32 %words, %lane, 48, %words;
            ld.global.v4.b32 {{%f0, %f1, %f2, %f3}}, [%words];
            ld.global.v4.b32 {{%f4, %f5, %f6, %f7}}, [%words+16];
            mov.b32 %c0, 0; mov.b32 %c1, 0; mov.b32 %c2, 0; mov.b32 %c3, 0;
            mov.u32 %turn, 0;
        LOOP:
            {}
            add.u32 %turn, %turn, 1;
            setp.lt.u32 %again, %turn, {};
            @%again bra LOOP;
            st.global.v4.b32 [%words+32], {{%c0, %c1, %c2, %c3}};
        }})",
                chain, product_turns);
}

void products(benchmark::State& state, const ProductForm& form) {
    const cpu::Program program({product_kernel(form)}, {.numerics = form.numerics});
    const FloatFormat format = form.factors == "f16" ? f16_format : e4m3_format;
    const std::size_t size = format.bits() / 8;
    Bytes words(32 * 48);
    const std::vector<float> values = bell_values(words.size() / size);
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::uint64_t code = encode_float(format, values[index] / 2);
        std::memcpy(&words[index * size], &code, size);
    }
    constexpr DeviceAddress address{0x7f0000000000};
    constexpr unsigned blocks = 16;
    cpu::AddressSpace memory;
    memory.map(address, words);
    while (state.KeepRunning()) {
        program.run("multiply", {{blocks}, {32}}, std::as_bytes(std::span(&address, 1)), memory, {.threads = 1});
    }
    state.counters["work"] = blocks * product_turns * products_a_turn * tile_rows * tile_columns * form.k;
}

BENCHMARK_CAPTURE(products, k8_f16_f16, {8, "f16", "f16"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k8_f16_f32, {8, "f16", "f32"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k16_f16_f16, {16, "f16", "f16"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k16_f16_f32, {16, "f16", "f32"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k32_e4m3_f16, {32, "e4m3", "f16"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k32_e4m3_f32, {32, "e4m3", "f32"})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k16_f16_f16_ada, {16, "f16", "f16", cpu::Numerics::ada})->Apply(best_of_several);
BENCHMARK_CAPTURE(products, k32_e4m3_f16_ada, {32, "e4m3", "f16", cpu::Numerics::ada})->Apply(best_of_several);

Ratio product_ratio(std::string_view form, std::string_view name) {
    return {text("mma.{} / scalar f32 loop", form), text("products/{}", name), "products_scalar", Bound::at_most, 0.5};
}

const Ratio product_ratios[] = {product_ratio("m16n8k8 f16, f16 sums", "k8_f16_f16"),
                                product_ratio("m16n8k8 f16, f32 sums", "k8_f16_f32"),
                                product_ratio("m16n8k16 f16, f16 sums", "k16_f16_f16"),
                                product_ratio("m16n8k16 f16, f32 sums", "k16_f16_f32"),
                                product_ratio("m16n8k32 e4m3, f16 sums", "k32_e4m3_f16"),
                                product_ratio("m16n8k32 e4m3, f32 sums", "k32_e4m3_f32"),
                                product_ratio("m16n8k16 f16, f16 sums, ada", "k16_f16_f16_ada"),
                                product_ratio("m16n8k32 e4m3, f16 sums, ada", "k32_e4m3_f16_ada")};

}  // namespace
}  // namespace d4r::benchmarks
