// Turns plain functions into handlers, compiled for each kind of processor and chosen at run time.
//
// All files are compiled for the baseline processor. Only functions marked D4R_AVX2 use more, and what they call is
// inlined into them, so no AVX2 code can reach the portable path through an inline function that both share.
//
// A body is `void body(Warp&, const Operation&)`. An output may have the same slot as an input, though it never
// overlaps one in part: read what you need of a lane before you write it. Bodies run with the host rounding to
// nearest even and keeping subnormals, and must leave it so.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "replay/cpu/warp.h"

// D4R_AVX2 marks a function that uses intrinsics. Put such code under `#ifdef D4R_AVX2`, with <immintrin.h>.
#if defined(__x86_64__)
#define D4R_AVX2 __attribute__((target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt")))
#define D4R_BY_PROCESSOR(portable, avx2) (::d4r::cpu::use_avx2() ? ::d4r::cpu::avx2_only<avx2>() : (portable))
#else
#define D4R_BY_PROCESSOR(portable, avx2) (portable)
#endif

// Put before a loop over the 32 lanes whose turns are independent, so that it becomes straight vector code.
#if defined(__clang__)
#define D4R_EACH_LANE _Pragma("clang loop vectorize(assume_safety)")
#else
#define D4R_EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

namespace d4r::cpu {

// False on a processor without AVX2, FMA and F16C, and while D4R_CPU_PORTABLE=1 is in the environment. A kernel keeps
// the choice that held when it was decoded.
bool use_avx2();
// Reads the environment again, for this thread.
void choose_processor_path();

// As a lane function's last parameter, this receives Operation::immediate.
enum class Immediate : std::uint64_t {};

// A 64-bit value as it is held. Where the arithmetic suits it, this is about four times as fast as std::uint64_t.
struct Words {
    std::uint32_t low;
    std::uint32_t high;
};

namespace detail {

// Each entry jumps straight to the next, which gives the processor one branch site for each kind of operation.
template <auto Body>
void run_plain(Warp& warp, const Operation* operation, const Operation* end) {
    Body(warp, *operation);
    if (++operation != end) {
        operation->entry(warp, operation, end);
    }
}

#ifdef D4R_AVX2
template <auto Body>
D4R_AVX2 __attribute__((flatten)) void run_avx2(Warp& warp, const Operation* operation, const Operation* end) {
    Body(warp, *operation);
    if (++operation != end) {
        operation->entry(warp, operation, end);
    }
}
#endif

template <typename Value>
[[gnu::always_inline]] inline Value read_lane(const std::uint32_t* row, unsigned lane, std::uint64_t immediate) {
    if constexpr (std::is_same_v<Value, Immediate>) {
        return Immediate{immediate};
    } else if constexpr (std::is_same_v<Value, bool>) {
        return static_cast<std::int32_t>(row[lane]) < 0;
    } else if constexpr (std::is_same_v<Value, Words>) {
        return {row[lane], row[std::size_t{lane} + warp_size]};
    } else if constexpr (sizeof(Value) == 8) {
        return std::bit_cast<Value>(std::uint64_t{row[std::size_t{lane} + warp_size]} << 32 | row[lane]);
    } else if constexpr (sizeof(Value) == 4) {
        return std::bit_cast<Value>(row[lane]);
    } else {
        return static_cast<Value>(row[lane]);
    }
}

template <typename Value>
[[gnu::always_inline]] inline void write_lane(std::uint32_t* row, unsigned lane, Value value) {
    if constexpr (std::is_same_v<Value, bool>) {
        row[lane] = value ? ~std::uint32_t{0} : 0;
    } else if constexpr (std::is_same_v<Value, Words>) {
        row[lane] = value.low;
        row[std::size_t{lane} + warp_size] = value.high;
    } else if constexpr (sizeof(Value) == 8) {
        const auto bits = std::bit_cast<std::uint64_t>(value);
        row[lane] = static_cast<std::uint32_t>(bits);
        row[std::size_t{lane} + warp_size] = static_cast<std::uint32_t>(bits >> 32);
    } else if constexpr (sizeof(Value) == 4) {
        row[lane] = std::bit_cast<std::uint32_t>(value);
    } else {
        row[lane] = static_cast<std::make_unsigned_t<Value>>(value);
    }
}

template <typename Result, typename... Inputs>
constexpr std::index_sequence_for<Inputs...> input_indices(Result (*)(Inputs...)) {
    return {};
}

template <std::size_t Index>
[[gnu::always_inline]] inline std::uint32_t* operand_row(Warp& warp, const Operation& operation) {
    if constexpr (Index < std::tuple_size_v<decltype(operation.first_slots)>) {
        return warp.row(operation.first_slots[Index]);
    } else {
        return warp.row(operation.slots[Index]);
    }
}

template <auto Function, typename Result, typename... Inputs, std::size_t... Index>
[[gnu::always_inline]] inline void map_lanes(Warp& warp, const Operation& operation, Result (*)(Inputs...),
                                             std::index_sequence<Index...>) {
    std::uint32_t* const output = operand_row<0>(warp, operation);
    const std::uint32_t* const inputs[] = {
        (std::is_same_v<Inputs, Immediate> ? nullptr : operand_row<Index + 1>(warp, operation))...};
    const std::uint64_t immediate = operation.immediate;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        write_lane<Result>(output, lane, Function(read_lane<Inputs>(inputs[Index], lane, immediate)...));
    }
}

template <auto Function>
[[gnu::always_inline]] inline void lanewise_body(Warp& warp, const Operation& operation) {
    map_lanes<Function>(warp, operation, Function, input_indices(Function));
}

template <auto Function, typename Result, typename... Inputs, std::size_t... Index>
void map_active_lanes(Warp& warp, const Operation& operation, Result (*)(Inputs...), std::index_sequence<Index...>) {
    const std::uint32_t* const inputs[] = {
        (std::is_same_v<Inputs, Immediate> ? nullptr : warp.row(operation.slots[Index + 1]))...};
    for (const unsigned lane : Lanes(warp.active())) {
        write_lane<Result>(warp.row(operation.slots[0]), lane,
                           Function(read_lane<Inputs>(inputs[Index], lane, operation.immediate)...));
    }
}

template <auto Function>
void scalar_body(Warp& warp, const Operation& operation) {
    map_active_lanes<Function>(warp, operation, Function, input_indices(Function));
}

}  // namespace detail

// A body compiled once, for the baseline processor.
template <auto Body>
Handler plain() {
    return {&detail::run_plain<Body>};
}

#ifdef D4R_AVX2
template <auto Body>
Handler avx2_only() {
    return {&detail::run_avx2<Body>};
}
#endif

// A portable body compiled twice. All that it calls is inlined into the AVX2 copy, so mark cold helpers
// [[gnu::noinline]]. To pair a body of intrinsics with a portable handler, write
// D4R_BY_PROCESSOR(plain<portable_body>(), avx2_body), with parentheses around an argument that has commas.
template <auto Body>
Handler vectorised() {
    return D4R_BY_PROCESSOR(plain<Body>(), Body);
}

// Declares that a handler meets the contract of Handler::lanewise, so that the decoder may drop or move it.
inline Handler as_lanewise(Handler handler) {
    return {handler.entry, true};
}

// The usual way to add an instruction: a function of one lane, best free of branches, run for all 32 as vector code.
//     std::uint32_t add_words(std::uint32_t a, std::uint32_t b) { return a + b; }
//     builder.emit(lanewise<add_words>(), {d}, {a, b});
// Parameters and result may be bool (a predicate), any integer type, float, double or Words. Code is fastest
// when all its types have 32 bits.
template <auto Function>
Handler lanewise(Primitive primitive = Primitive::none) {
    return {vectorised<detail::lanewise_body<Function>>().entry, true, primitive};
}

// The same for a function that is rare or cannot be vectorised: compiled once, and called for active lanes only.
template <auto Function>
Handler scalar() {
    return as_lanewise(plain<detail::scalar_body<Function>>());
}

}  // namespace d4r::cpu
