// The quadratic interpolator behind every function of NVIDIA's special-function unit, and its tables.
#pragma once

#include <array>
#include <cstdint>

namespace d4r::cpu::special {

// The leading bits of an argument choose a row, and the next 17 are the offset. In units of 2^-40 the value is
//     base * 2^14 + slope * offset + curve * truncated_square(offset) + the table's bias.
struct Row {
    std::int32_t base;
    std::int32_t slope;
    std::int32_t curve;
};

inline constexpr int offset_bits = 17;
inline constexpr int value_fraction_bits = 40;
inline constexpr int base_shift = 14;

template <std::size_t Rows>
struct Table {
    std::int32_t bias;
    std::array<Row, Rows> rows;
};

extern const Table<128> rcp_table;    // over [1, 2); the offset's last bit is 0
extern const Table<128> rsqrt_table;  // over [1, 2), then over [2, 4)
extern const Table<128> sqrt_table;   // likewise
extern const Table<64> ex2_table;     // over [0, 1)
extern const Table<64> lg2_table;     // over [1, 2)
extern const Table<64> sin_table;     // over a quarter turn
extern const Table<51> tanh_table;    // over [2^-8, 8)

// Each binade of tanh has 2^row_bits rows, and ignores the fraction bits that neither they nor the offset take.
struct TanhBinade {
    std::uint32_t first_row;
    std::uint32_t row_bits;
};

inline constexpr std::uint32_t first_tanh_field = 127 - 8;
inline constexpr std::array<TanhBinade, 11> tanh_binades{
    {{0, 0}, {1, 0}, {2, 0}, {3, 1}, {5, 1}, {7, 2}, {11, 2}, {15, 2}, {19, 3}, {27, 4}, {43, 3}}};

// offset^2 / 2^19, from a squarer that leaves out every partial product below that.
constexpr std::int32_t truncated_square(std::int32_t offset) {
    const std::int32_t high = offset >> 9;
    const auto partial = [offset](int bit) { return offset << (31 - bit) >> 31 & offset >> (18 - bit); };
    return (high * high >> 1) + partial(2) + partial(3) + partial(4) + partial(5) + partial(6) + partial(7) +
           partial(8);
}

// A value below 2, in two parts so that 32-bit arithmetic is enough.
struct Interpolated {
    std::uint32_t high;  // 31 fraction bits
    std::uint32_t low;   // the next 9

    constexpr std::uint64_t whole() const { return std::uint64_t{high} << 9 | low; }
};

// `position` is the row, followed by the offset.
template <std::size_t Rows>
constexpr Interpolated interpolate(const Table<Rows>& table, std::uint32_t position) {
    const Row& row = table.rows[position >> offset_bits];
    const auto offset = static_cast<std::int32_t>(position & ((1U << offset_bits) - 1));
    const std::int32_t square = truncated_square(offset);
    const std::int32_t fine = row.slope * (offset & 511) + row.curve * (square & 511) + table.bias;
    const std::int32_t coarse = row.slope * (offset >> 9) + row.curve * (square >> 9) + (fine >> 9);
    return {(static_cast<std::uint32_t>(row.base) << (base_shift - 9)) + static_cast<std::uint32_t>(coarse),
            static_cast<std::uint32_t>(fine & 511)};
}

}  // namespace d4r::cpu::special
