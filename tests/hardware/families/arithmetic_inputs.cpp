// Draws operands that are special, at a format's limits, or related to each other.
#include "tests/hardware/families/arithmetic_inputs.h"

#include <algorithm>
#include <array>

namespace d4r::hardware::arithmetic_family {
namespace {

std::uint64_t low_bits(std::uint64_t value, unsigned count) {
    return count >= 64 ? value : value & ((std::uint64_t{1} << count) - 1);
}

std::vector<std::uint64_t> special_values(Type type) {
    if (const auto format = format_of(type)) {
        std::vector<std::uint64_t> values = special_floats(*format);
        if (format->bits() == 16) {
            values.insert(values.end(), {0x7ff7, 0xfff7});  // the NaN that fma.oob looks for
        }
        return values;
    }
    const std::uint64_t sign = std::uint64_t{1} << (element_bits(type) - 1);
    return {0, 1, ~std::uint64_t{0}, sign, sign - 1, 31, 32, 64, 256, 0x800000};
}

// Independent operands seldom cancel, compare equal, or give a result at the edge of the normal range.
std::uint64_t related_value(Random& random, Type type, const Column& earlier) {
    const int nudge = random.between(-1, 1);
    const auto format = format_of(type);
    if (!format) {
        return (random.one_in(2) ? earlier.back() : 0 - earlier.back()) + nudge;
    }
    const double first = decode_float(*format, earlier.front());
    const double smallest_normal = decode_float(*format, format->fraction_mask() + 1);
    if (earlier.size() > 1) {
        return encode_float(*format, -first * decode_float(*format, earlier[1])) + nudge;
    }
    const std::array choices{first, -first, smallest_normal / first, first / smallest_normal};
    return encode_float(*format, random.pick(choices)) + nudge;
}

}  // namespace

std::optional<FloatFormat> format_of(Type type) {
    switch (type) {
        case Type::e4m3x2: return e4m3_format;
        case Type::e5m2x2: return e5m2_format;
        case Type::f16:
        case Type::f16x2: return f16_format;
        case Type::bf16:
        case Type::bf16x2: return bf16_format;
        case Type::tf32:
        case Type::f32: return f32_format;
        case Type::f64: return f64_format;
        default: return std::nullopt;
    }
}

unsigned element_bits(Type type) {
    if (const auto format = format_of(type)) {
        return format->bits();
    }
    return type == Type::u16x2 || type == Type::s16x2 ? 16 : ptx::bits_of(type);
}

unsigned stored_bytes(Type type) {
    return std::max(ptx::bits_of(type) / 8, 1U);
}

Column draw_item(Random& random, const std::vector<Type>& types, std::uint32_t item, std::uint32_t items) {
    if (types.size() == 1 && element_bits(types[0]) <= 16 && items >> element_bits(types[0]) != 0) {
        return {item};
    }
    Column values;
    std::uint64_t digits = item;
    const std::uint64_t specials = special_values(types[0]).size();
    const bool special =
        item < std::min<std::uint64_t>(items / 2, types.size() == 1 ? specials : specials * specials) ||
        random.one_in(16);
    for (const Type type : types) {
        const auto format = format_of(type);
        if (type == Type::pred) {
            values.push_back(random.below(2));
        } else if (special) {
            const auto choices = special_values(type);
            values.push_back(values.size() < 2 ? choices[digits % choices.size()] : random.pick(choices));
            digits /= choices.size();
        } else if (!values.empty() && type == types[0] && random.one_in(4)) {
            values.push_back(related_value(random, type, values));
        } else {
            values.push_back(format ? random.edgy_float(*format) : random.edgy_integer(element_bits(type)));
        }
    }
    return values;
}

Column draw_ordinary_item(Random& random, const std::vector<Type>& types, std::uint32_t item, std::uint32_t /*items*/) {
    Column values;
    for (const Type type : types) {
        const FloatFormat format = format_of(type).value_or(f64_format);
        values.push_back(random.finite_float(format, -20, 20) &
                         (item % 64 < 32 ? format.magnitude_mask() : UINT64_MAX));
    }
    return values;
}

Column draw_item_near_underflow(Random& random, const std::vector<Type>& /*types*/, std::uint32_t /*item*/,
                                std::uint32_t /*items*/) {
    const std::int64_t eighths = random.between(-32, 8);
    const std::uint64_t bits = std::bit_cast<std::uint64_t>(0x1p-126) + eighths * (1 << 26) + random.between(-1, 1);
    return {bits | (random.one_in(2) ? f64_format.sign_mask() : 0)};
}

std::vector<Data> draw_operands(Random random, Draw draw, const std::vector<Type>& types, std::uint32_t items) {
    std::vector<Bytes> columns(types.size());
    for (std::uint32_t item = 0; item < items; ++item) {
        const Column low = draw(random, types, item, items);
        const Column high = draw(random, types, items - 1 - item, items);
        for (std::size_t index = 0; index < types.size(); ++index) {
            const unsigned width = element_bits(types[index]);
            const bool packed = width < ptx::bits_of(types[index]);
            const std::uint64_t bits = low_bits(low[index], width) | (packed ? high[index] << width : 0);
            const auto* first = reinterpret_cast<const std::byte*>(&bits);
            columns[index].insert(columns[index].end(), first, first + stored_bytes(types[index]));
        }
    }
    return {columns.begin(), columns.end()};
}

}  // namespace d4r::hardware::arithmetic_family
