// The plain model of a matrix product: unpacks fragments into matrices, and sums each element of D on its own.
#include "replay/cpu/matrix/product.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "replay/cpu/operation.h"

namespace d4r::cpu::matrix {
namespace {

using ptx::Type;

constexpr unsigned tile_columns = 8;
constexpr unsigned most_rows = 16;
constexpr unsigned longest_float_k = 32;

using Accumulators = std::array<std::array<std::uint64_t, tile_columns>, most_rows>;

unsigned registers_for(unsigned elements, Type type) {
    const unsigned bits = ptx::bits_of(type);
    return elements * bits / (warp_size * std::max(bits, 32U));
}

bool is_fp8(Type type) {
    return type == Type::e4m3 || type == Type::e5m2;
}

FloatFormat format_of(Type type) {
    switch (type) {
        case Type::e4m3: return e4m3_format;
        case Type::e5m2: return e5m2_format;
        case Type::f16: return f16_format;
        case Type::bf16: return bf16_format;
        case Type::tf32: return tf32_format;
        case Type::f64: return f64_format;
        default: return f32_format;
    }
}

std::uint64_t element_of(const std::uint32_t* row, unsigned lane, unsigned index, unsigned bits) {
    if (bits == 64) {
        return std::uint64_t{row[warp_size + lane]} << 32 | row[lane];
    }
    return row[lane] >> (index * bits) & ~0U >> (32 - bits);
}

// Calls visit(row of A or column of B, k, bits) for each element. `groups` is the number of rows or columns over 8.
template <typename Visit>
void for_each_factor(const std::uint32_t* const* registers, unsigned count, unsigned groups, Type type, Visit visit) {
    const unsigned bits = ptx::bits_of(type);
    const unsigned packed = std::max(32 / bits, 1U);
    for (unsigned index = 0; index < count; ++index) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            for (unsigned element = 0; element < packed; ++element) {
                visit(lane / 4 + 8 * (index % groups), (index / groups * 4 + lane % 4) * packed + element,
                      element_of(registers[index], lane, element, bits));
            }
        }
    }
}

Accumulators read_accumulators(const Product& product, const Fragments& fragments) {
    const unsigned bits = ptx::bits_of(product.c);
    const unsigned packed = bits == 16 ? 2 : 1;
    Accumulators values{};
    for (unsigned index = 0; index < product.m / 4; ++index) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            values[lane / 4 + index / 2 * 8][lane % 4 * 2 + index % 2] =
                element_of(fragments.c[index / packed], lane, index % packed, bits);
        }
    }
    return values;
}

void write_accumulators(const Product& product, const Fragments& fragments, const Accumulators& values) {
    for (unsigned index = 0; index < product.m / 4; ++index) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const std::uint64_t value = values[lane / 4 + index / 2 * 8][lane % 4 * 2 + index % 2];
            const auto word = static_cast<std::uint32_t>(value);
            if (product.d == Type::f16) {
                std::uint32_t& pair = fragments.d[index / 2][lane];
                pair = index % 2 == 0 ? word : pair | word << 16;
            } else {
                fragments.d[index][lane] = word;
            }
            if (product.d == Type::f64) {
                fragments.d[index][warp_size + lane] = static_cast<std::uint32_t>(value >> 32);
            }
        }
    }
}

std::uint64_t convert_format(Type to, Type from, std::uint64_t code) {
    return to == from ? code : encode_float(format_of(to), decode_float(format_of(from), code));
}

Number factor_from(const Product& product, Type type, std::uint64_t code) {
    if (product.method == Method::fp8_as_f16) {
        return take_apart(f16_format, convert_format(Type::f16, type, code));
    }
    return take_apart(format_of(type), type == Type::tf32 ? code >> 13 : code);
}

// Where the product with this k stands in the order of summation.
unsigned turn_of(const Product& product, unsigned k) {
    return product.method == Method::fp8_as_f16 ? k % 4 / 2 * (product.k / 2) + k / 4 * 2 + k % 2 : k;
}

std::uint64_t chain_blocks(const Product& product, const Number* a, const Number* b, Type type, std::uint64_t sum) {
    const FloatFormat format = format_of(type);
    for (unsigned k = 0; k < product.k; k += product.block) {
        const Terms terms{{a + k, product.block}, {b + k, product.block}, take_apart(format, sum)};
        sum = aligned_sum(terms, product.alignment, format);
    }
    return sum;
}

std::uint64_t sum_floats(const Product& product, const Number* a, const Number* b, std::uint64_t c) {
    const FloatFormat format = format_of(product.d);
    switch (product.method) {
        case Method::aligned_blocks: {
            // Only wmma mixes the types of C and D, and ptxas then accumulates in f32.
            const Type type = product.c == product.d ? product.d : Type::f32;
            return convert_format(product.d, type,
                                  chain_blocks(product, a, b, type, convert_format(type, product.c, c)));
        }
        case Method::fp8_as_f16:
            // A double has over twice the digits, so its own rounding is harmless.
            return encode_float(format, decode_float(format, chain_blocks(product, a, b, product.d, 0)) +
                                            decode_float(format_of(product.c), c));
        default:
            return exact_sum({{a, product.k}, {b, product.k}, take_apart(format_of(product.c), c)}, format,
                             product.rounding);
    }
}

std::uint64_t fused_step(std::uint64_t a, std::uint64_t b, std::uint64_t c, RoundingMode rounding) {
    constexpr std::uint64_t quiet = std::uint64_t{1} << 51;
    for (const std::uint64_t operand : {b, c, a}) {
        if (f64_format.is_nan(operand)) {
            return operand | quiet;
        }
    }
    std::uint64_t sum = 0;
    if (rounding == RoundingMode::nearest_even) {
        sum = std::bit_cast<std::uint64_t>(
            std::fma(std::bit_cast<double>(a), std::bit_cast<double>(b), std::bit_cast<double>(c)));
    } else {
        const Number left = take_apart(f64_format, a);
        const Number right = take_apart(f64_format, b);
        sum = exact_sum({{&left, 1}, {&right, 1}, take_apart(f64_format, c)}, f64_format, rounding);
    }
    return f64_format.is_nan(sum) ? f64_format.sign_mask() | f64_format.exponent_mask() | quiet : sum;
}

// Unpacks A and B with decode(type, bits), and sets each element of D to sum(row of A, column of B, element of C).
template <typename Factor, unsigned LongestK, typename Decode, typename Sum>
void multiply_elements(const Product& product, const Fragments& fragments, Decode decode, Sum sum) {
    std::array<std::array<Factor, LongestK>, most_rows> a{};
    std::array<std::array<Factor, LongestK>, tile_columns> b{};
    for_each_factor(
        fragments.a.data(), product.a_registers(), product.m / 8, product.a,
        [&](unsigned row, unsigned k, std::uint64_t code) { a[row][turn_of(product, k)] = decode(product.a, code); });
    for_each_factor(fragments.b.data(), product.b_registers(), 1, product.b,
                    [&](unsigned column, unsigned k, std::uint64_t code) {
                        b[column][turn_of(product, k)] = decode(product.b, code);
                    });
    Accumulators values = read_accumulators(product, fragments);
    for (unsigned row = 0; row < product.m; ++row) {
        for (unsigned column = 0; column < tile_columns; ++column) {
            values[row][column] = sum(a[row].data(), b[column].data(), values[row][column]);
        }
    }
    write_accumulators(product, fragments, values);
}

void multiply_integers(const Product& product, const Fragments& fragments) {
    const auto decode = [](Type type, std::uint64_t code) {
        const int sign = type == Type::s8 ? 0x80 : type == Type::s4 ? 8 : 0;
        return static_cast<std::int16_t>((static_cast<int>(code) ^ sign) - sign);
    };
    const auto sum = [&](const std::int16_t* a, const std::int16_t* b, std::uint64_t c) {
        std::int32_t products = 0;
        if (product.method == Method::xor_count) {
            for (unsigned k = 0; k < product.k; ++k) {
                products += a[k] ^ b[k];
            }
        } else {
            for (unsigned k = 0; k < product.k; ++k) {
                products += a[k] * b[k];
            }
        }
        using Limits = std::numeric_limits<std::int32_t>;
        const std::int64_t total = std::int64_t{static_cast<std::int32_t>(c)} + products;
        return product.saturate ? std::clamp<std::int64_t>(total, Limits::min(), Limits::max()) : total;
    };
    multiply_elements<std::int16_t, 256>(product, fragments, decode, sum);
}

void multiply_doubles(const Product& product, const Fragments& fragments) {
    multiply_elements<std::uint64_t, 16>(
        product, fragments, [](Type, std::uint64_t code) { return code; },
        [&](const std::uint64_t* a, const std::uint64_t* b, std::uint64_t sum) {
            for (unsigned k = 0; k < product.k; ++k) {
                sum = fused_step(a[k], b[k], sum, product.rounding);
            }
            return sum;
        });
}

void choose_blocks(Product& product, Numerics numerics) {
    const bool before_hopper = numerics == Numerics::ampere || numerics == Numerics::ada;
    product.method = Method::aligned_blocks;
    product.alignment = before_hopper ? Alignment{24, -132} : Alignment{25, -133};
    if (product.c == Type::f16 && product.d == Type::f16) {
        product.alignment.least_exponent = -21;
    }
    // A block is 128 bits of each factor before Hopper, and 256 since.
    product.block = std::min(product.k, (before_hopper ? 128 : 256) / ptx::bits_of(product.a));
    if (!is_fp8(product.a)) {
        return;
    }
    if (numerics == Numerics::hopper) {
        product.method = Method::fp8_as_f16;
        product.block = product.k / 2;
    } else if (before_hopper) {
        // Ampere has no FP8, and borrows Ada's.
        product.alignment.fraction_bits = 13;
        product.alignment.f32_fraction_bits = 13;
    }
}

}  // namespace

unsigned Product::a_registers() const {
    return registers_for(m * k, a);
}

unsigned Product::b_registers() const {
    return registers_for(tile_columns * k, b);
}

unsigned Product::c_registers() const {
    return registers_for(m * tile_columns, c);
}

unsigned Product::d_registers() const {
    return registers_for(m * tile_columns, d);
}

void choose_method(Product& product, Numerics numerics) {
    if (!ptx::is_float(product.a)) {
        product.method = product.a == Type::b1 ? Method::and_count : Method::integer;
    } else if (numerics == Numerics::ieee) {
        product.method = Method::exact;
    } else if (product.a == Type::f64) {
        product.method = Method::fused_chain;
    } else {
        choose_blocks(product, numerics);
    }
}

void multiply(const Product& product, const Fragments& fragments) {
    if (!ptx::is_float(product.a)) {
        multiply_integers(product, fragments);
    } else if (product.method == Method::fused_chain) {
        multiply_doubles(product, fragments);
    } else {
        multiply_elements<Number, longest_float_k>(
            product, fragments, [&](Type type, std::uint64_t code) { return factor_from(product, type, code); },
            [&](const Number* a, const Number* b, std::uint64_t c) { return sum_floats(product, a, b, c); });
    }
}

}  // namespace d4r::cpu::matrix
