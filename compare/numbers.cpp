// Works on the values' codes, so that steps and the errors of 64-bit integers are exact.
#include "compare/numbers.h"

#include <algorithm>
#include <cmath>

#include "formats/numbers.h"

namespace d4r::compare {
namespace {

class Coding {
public:
    explicit Coding(ElementType type) : size_(size_of(type)), sign_(std::uint64_t{1} << (8 * size_ - 1)) {
        switch (type) {
            case ElementType::e4m3: format_ = e4m3_format; break;
            case ElementType::e5m2: format_ = e5m2_format; break;
            case ElementType::f16: format_ = f16_format; break;
            case ElementType::bf16: format_ = bf16_format; break;
            case ElementType::f32: format_ = f32_format; break;
            case ElementType::f64: format_ = f64_format; break;
            case ElementType::i8:
            case ElementType::i16:
            case ElementType::i32:
            case ElementType::i64: is_signed_integer_ = true; break;
            default: break;
        }
    }

    std::uint32_t size() const { return size_; }

    std::uint64_t code_at(ByteView bytes, std::size_t position) const {
        std::uint64_t code = 0;
        switch (size_) {
            case 1: std::memcpy(&code, &bytes[position], 1); break;
            case 2: std::memcpy(&code, &bytes[position], 2); break;
            case 4: std::memcpy(&code, &bytes[position], 4); break;
            default: std::memcpy(&code, &bytes[position], 8);
        }
        return code;
    }

    bool is_finite(std::uint64_t code) const { return !format_ || format_->is_finite(code); }

    double value(std::uint64_t code) const {
        if (format_ == f16_format) {
            return decode_f16(static_cast<std::uint16_t>(code));
        }
        if (format_ == f32_format) {
            return std::bit_cast<float>(static_cast<std::uint32_t>(code));
        }
        if (format_) {
            return decode_float(*format_, code);
        }
        return is_signed_integer_ ? static_cast<double>(static_cast<std::int64_t>((code ^ sign_) - sign_))
                                  : static_cast<double>(code);
    }

    // Rises with the magnitude. That of 0 is 0.
    std::uint64_t magnitude_rank(std::uint64_t code) const { return steps(code, 0); }

    std::uint64_t steps(std::uint64_t left, std::uint64_t right) const {
        return std::max(rank(left), rank(right)) - std::min(rank(left), rank(right));
    }

    double error(std::uint64_t left, std::uint64_t right) const {
        return format_ ? std::abs(value(left) - value(right)) : static_cast<double>(steps(left, right));
    }

private:
    // Rises with the value, by one for each step. Both zeros have the same.
    std::uint64_t rank(std::uint64_t code) const {
        if (!format_) {
            return is_signed_integer_ ? code ^ sign_ : code;
        }
        return (code & sign_) != 0 ? sign_ - (code ^ sign_) : sign_ + code;
    }

    std::uint32_t size_;
    std::uint64_t sign_;
    std::optional<FloatFormat> format_;
    bool is_signed_integer_ = false;
};

void add_pair(const Coding& coding, std::uint64_t offset, std::uint64_t wanted, std::uint64_t found,
              NumberDifference& difference) {
    if (difference.differing_values++ == 0) {
        difference.first_offset = offset;
        difference.first_expected = coding.value(wanted);
        difference.first_actual = coding.value(found);
    }
    for (std::uint64_t rest = wanted ^ found; rest != 0; rest >>= 8) {
        difference.differing_bytes += (rest & 0xff) != 0 ? 1 : 0;
    }
    if (coding.is_finite(wanted) && coding.is_finite(found)) {
        const double error = coding.error(wanted, found);
        difference.squared_error += error * error;
        difference.largest_error = std::max(difference.largest_error, error);
        difference.absolute_error += error;
        if (const double magnitude = std::abs(coding.value(wanted)); magnitude != 0) {
            difference.largest_relative_error = std::max(difference.largest_relative_error, error / magnitude);
        }
        const std::uint64_t ulps = coding.steps(wanted, found);
        difference.largest_ulps = std::max(difference.largest_ulps, ulps);
        ++difference.ulp_histogram[std::ranges::lower_bound(ulp_bin_ends, ulps) - ulp_bin_ends.begin()];
    } else if (std::isnan(coding.value(wanted)) != std::isnan(coding.value(found))) {
        ++difference.nan_mismatches;
    } else if (!std::isnan(coding.value(wanted))) {
        ++difference.infinity_mismatches;
    }
}

}  // namespace

NumberDifference& NumberDifference::operator+=(const NumberDifference& other) {
    written_values += other.written_values;
    differing_values += other.differing_values;
    differing_bytes += other.differing_bytes;
    squared_error += other.squared_error;
    largest_error = std::max(largest_error, other.largest_error);
    largest_ulps = std::max(largest_ulps, other.largest_ulps);
    absolute_error += other.absolute_error;
    largest_relative_error = std::max(largest_relative_error, other.largest_relative_error);
    for (std::size_t bin = 0; bin < ulp_histogram.size(); ++bin) {
        ulp_histogram[bin] += other.ulp_histogram[bin];
    }
    peak = std::max(peak, other.peak);
    nan_mismatches += other.nan_mismatches;
    infinity_mismatches += other.infinity_mismatches;
    if (other.first_offset < first_offset) {
        first_offset = other.first_offset;
        first_expected = other.first_expected;
        first_actual = other.first_actual;
    }
    return *this;
}

NumberDifference compare_numbers(const TypedRange& part, std::uint64_t offset, ByteView before, ByteView expected,
                                 ByteView actual) {
    const Coding coding(part.type);
    NumberDifference difference{part};
    std::uint64_t peak_code = 0;
    for (std::size_t position = 0; position + coding.size() <= expected.size(); position += coding.size()) {
        const std::uint64_t wanted = coding.code_at(expected, position);
        const std::uint64_t found = coding.code_at(actual, position);
        if (wanted != found) {
            add_pair(coding, offset + position, wanted, found, difference);
        } else if (wanted == coding.code_at(before, position)) {
            continue;
        }
        ++difference.written_values;
        if (coding.magnitude_rank(wanted) > coding.magnitude_rank(peak_code) && coding.is_finite(wanted)) {
            peak_code = wanted;
        }
    }
    difference.peak = std::abs(coding.value(peak_code));
    return difference;
}

std::uint64_t largest_ulps(ElementType type, ByteView expected, ByteView actual) {
    const Coding coding(type);
    std::uint64_t largest = 0;
    for (std::size_t position = 0; position + coding.size() <= expected.size(); position += coding.size()) {
        const std::uint64_t wanted = coding.code_at(expected, position);
        const std::uint64_t found = coding.code_at(actual, position);
        if (wanted != found && coding.is_finite(wanted) && coding.is_finite(found)) {
            largest = std::max(largest, coding.steps(wanted, found));
        }
    }
    return largest;
}

double psnr(const NumberDifference& difference) {
    if (difference.has_non_finite_mismatch()) {
        return 0;
    }
    if (difference.largest_error == 0) {
        return INFINITY;
    }
    // The squares of very small f64 errors vanish, and the largest error is a safe stand-in for their mean.
    const double error = difference.squared_error == 0
                             ? difference.largest_error
                             : std::sqrt(difference.squared_error / static_cast<double>(difference.written_values));
    const double peak = difference.given_peak != 0 ? difference.given_peak : difference.peak;
    return std::max(0.0, 20 * std::log10(peak / error));
}

double mean_error(const NumberDifference& difference) {
    return difference.written_values == 0 ? 0
                                          : difference.absolute_error / static_cast<double>(difference.written_values);
}

}  // namespace d4r::compare
