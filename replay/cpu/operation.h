// The decoded form of a kernel: operations that each do one thing for all 32 lanes of a warp.
#pragma once

#include <array>
#include <cstdint>

namespace d4r::cpu {

inline constexpr unsigned warp_size = 32;

// Bit n stands for lane n.
using LaneMask = std::uint32_t;
inline constexpr LaneMask all_lanes = ~LaneMask{0};

constexpr LaneMask lane_bit(unsigned lane) {
    return LaneMask{1} << lane;
}

// Where a value lies in a warp's register file. Every value is made of rows, each one 32-bit word a lane:
//   - 32 bits or fewer: one row. Above a narrower value the bits are unspecified, so readers must ignore them.
//   - A predicate: one row, in which each word is 0 or all ones.
//   - 64 bits: the row of low words, and directly after it the row of high words.
// Immediates and special registers are rows too, so a handler never asks what kind of operand it has.
enum class Slot : std::uint32_t {};

inline constexpr std::uint32_t row_bytes = warp_size * sizeof(std::uint32_t);

constexpr Slot high_half(Slot pair) {
    return Slot{static_cast<std::uint32_t>(pair) + row_bytes};
}

class Warp;
struct Operation;

// Runs the operations from `first` up to `end`, of which there is at least one. Made only by handlers.h.
using Entry = void (*)(Warp& warp, const Operation* first, const Operation* end);

// What a handler computes, if it is so simple that it can be part of a chain (see chains/chains.h). All work on words.
enum class Primitive : std::uint8_t {
    none,
    copy,
    add,
    subtract,
    multiply,
    multiply_add,
    bit_and,
    bit_or,
    bit_xor,
    select,  // the first input where the third holds, else the second
    // By the immediate, which is under 32.
    shift_left,
    shift_right,
    shift_right_signed,
    // The immediate is 0, or all ones to invert the result.
    equal,
    less_signed,
    less_unsigned,
    f32_equal,
    f32_less,
    f32_less_or_equal,
    // These round to nearest even and keep subnormals. From f32_add on, a NaN comes out as 0x7fffffff.
    f32_from_signed,
    f32_add,
    f32_subtract,
    f32_multiply,
    f32_multiply_add,
};

struct Handler {
    Entry entry = nullptr;
    // Each lane's outputs depend on that lane's inputs alone, and nothing else happens.
    bool lanewise = false;
    Primitive primitive = Primitive::none;
};

// Only what the fast path reads. The PTX line and the register names are in a table beside it (see code.h).
struct Operation {
    Entry entry = nullptr;
    const Slot* slots = nullptr;  // the outputs, then the inputs, in the order given to Builder::emit
    std::uint64_t immediate = 0;  // the family's own: modifiers, an offset
    const void* side_data = nullptr;
    // A copy of the first slots. Reading these saves the simplest handlers a fifth of their time.
    std::array<Slot, 4> first_slots{};

    template <typename Data>
    const Data& data() const {
        return *static_cast<const Data*>(side_data);
    }
};

}  // namespace d4r::cpu
