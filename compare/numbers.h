// How two runs of numbers of one type differ.
#pragma once

#include <array>

#include "compare/rules.h"
#include "formats/bytes.h"

namespace d4r::compare {

// The most ulps that each bin of a histogram takes. The first bin is for 0 against -0.
constexpr std::array<std::uint64_t, 14> ulp_bin_ends = {0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 64, 256, 4096, UINT64_MAX};

// Counts only the values that either side wrote. Errors are over the pairs of finite values.
struct NumberDifference {
    TypedRange part;
    std::uint64_t written_values = 0;
    std::uint64_t differing_values = 0;
    std::uint64_t differing_bytes = 0;
    double squared_error = 0;
    double absolute_error = 0;  // their sum
    double largest_error = 0;
    double largest_relative_error = 0;  // where the reference is not 0
    std::uint64_t largest_ulps = 0;
    double peak = 0;                                                 // the largest finite magnitude in the reference
    double given_peak = 0;                                           // if not 0, the PSNR takes this one
    std::array<std::uint64_t, ulp_bin_ends.size()> ulp_histogram{};  // of the values that differ
    std::uint64_t nan_mismatches = 0;                                // a NaN on one side only
    std::uint64_t infinity_mismatches = 0;  // an infinity that meets a number or the other infinity
    std::uint64_t first_offset = UINT64_MAX;
    double first_expected = 0;
    double first_actual = 0;

    bool has_non_finite_mismatch() const { return nan_mismatches + infinity_mismatches != 0; }

    NumberDifference& operator+=(const NumberDifference& other);
};

// The three have one size, and hold whole values. The first lies at `offset` in its resource.
NumberDifference compare_numbers(const TypedRange& part, std::uint64_t offset, ByteView before, ByteView expected,
                                 ByteView actual);

// The most steps from one value of the type to the next that lie between a pair of finite values.
std::uint64_t largest_ulps(ElementType type, ByteView expected, ByteView actual);

// 10 log10(peak^2 / mean squared error), with its own peak unless one is given, since a tensor has no natural range.
// Infinite where no value differs, and never below 0, which also stands for a non-finite mismatch.
double psnr(const NumberDifference& difference);
double mean_error(const NumberDifference& difference);

}  // namespace d4r::compare
