// Integer arithmetic: sums, products, carries, division, limits and dot products.
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

D4R_LANE Word add_words(Word a, Word b) {
    return a + b;
}

D4R_LANE Word subtract_words(Word a, Word b) {
    return a - b;
}

D4R_LANE Word multiply_words(Word a, Word b) {
    return a * b;
}

D4R_LANE Word multiply_add_words(Word a, Word b, Word c) {
    return a * b + c;
}

D4R_LANE Word magnitude_of_word(Word a) {
    return as_signed(a) < 0 ? 0 - a : a;
}

D4R_LANE Words add_pairs(Words a, Words b) {
    const Word low = a.low + b.low;
    return {low, a.high + b.high - mask_if(low < a.low)};
}

D4R_LANE Words subtract_pairs(Words a, Words b) {
    return {a.low - b.low, a.high - b.high + mask_if(a.low < b.low)};
}

template <typename Integer>
D4R_LANE Word multiply_high(Integer a, Integer b) {
    using Product = std::conditional_t<std::is_signed_v<Integer>, std::int64_t, std::uint64_t>;
    return static_cast<Word>(static_cast<std::uint64_t>(Product{a} * b) >> 32);
}

template <typename Integer>
D4R_LANE Words multiply_wide(Integer a, Integer b) {
    return {static_cast<Word>(a) * static_cast<Word>(b), multiply_high(a, b)};
}

#ifdef D4R_AVX2
// Multiplies the even lanes and then the odd ones, which spares the permutations that compilers use.
template <bool Signed, bool Wide>
D4R_AVX2 void multiply_avx2(Warp& warp, const Operation& operation) {
    auto* const output = reinterpret_cast<__m256i*>(warp.row(operation.slots[0]));
    const auto* const a = reinterpret_cast<const __m256i*>(warp.row(operation.slots[1]));
    const auto* const b = reinterpret_cast<const __m256i*>(warp.row(operation.slots[2]));
#pragma GCC unroll 4
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
        const __m256i odd_a = _mm256_srli_epi64(a[quarter], 32);
        const __m256i odd_b = _mm256_srli_epi64(b[quarter], 32);
        const __m256i even =
            Signed ? _mm256_mul_epi32(a[quarter], b[quarter]) : _mm256_mul_epu32(a[quarter], b[quarter]);
        const __m256i odd = Signed ? _mm256_mul_epi32(odd_a, odd_b) : _mm256_mul_epu32(odd_a, odd_b);
        output[Wide ? quarter + 4 : quarter] = _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xaa);
        if (Wide) {
            output[quarter] = _mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xaa);
        }
    }
}
#endif

template <typename Integer>
Handler high_product_handler() {
    return as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<multiply_high<Integer>>>(),
                                        (multiply_avx2<std::is_signed_v<Integer>, false>)));
}

template <typename Integer>
Handler wide_product_handler() {
    return as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<multiply_wide<Integer>>>(),
                                        (multiply_avx2<std::is_signed_v<Integer>, true>)));
}

// By 2^count, for a count from 1 to 30: how compilers scale an index.
template <typename Integer>
D4R_LANE Words scale_wide(Integer a, Immediate count) {
    return {static_cast<Word>(a) << low_word_of(count), static_cast<Word>(a >> (32 - low_word_of(count)))};
}

D4R_LANE Words multiply_pairs(Words a, Words b) {
    return {a.low * b.low, multiply_high(a.low, b.low) + a.low * b.high + a.high * b.low};
}

template <typename Integer>
std::uint64_t multiply_high_pairs(Integer a, Integer b) {
    using Product = std::conditional_t<std::is_signed_v<Integer>, __int128_t, __uint128_t>;
    return static_cast<std::uint64_t>(Product{a} * b >> 64);
}

D4R_LANE Word multiply_high_halves(Word a, Word b) {
    return a * b >> 16;
}

template <typename Integer>
Word multiply_24(Word a, Word b, Immediate shift) {
    const std::int64_t product = std::int64_t{static_cast<Integer>(a << 8) >> 8} * (static_cast<Integer>(b << 8) >> 8);
    return static_cast<Word>(product >> low_word_of(shift));
}

// The immediate is 1 to add, and -1 to subtract.
Word add_saturating(SignedWord a, SignedWord b, Immediate sign) {
    return std::clamp<std::int64_t>(a + std::int64_t{b} * as_signed(low_word_of(sign)), INT32_MIN, INT32_MAX);
}

template <typename Integer>
D4R_LANE Integer least(Integer a, Integer b) {
    return a < b ? a : b;
}

template <typename Integer>
D4R_LANE Integer greatest(Integer a, Integer b) {
    return a < b ? b : a;
}

std::uint64_t magnitude_of_pair(std::uint64_t a) {
    return a >> 63 != 0 ? 0 - a : a;
}

// A double holds both numbers, and their quotient is never so near a whole number that it rounds up to it.
D4R_LANE Word quotient_of(Word a, Word b) {
    return static_cast<Word>(static_cast<double>(a) / static_cast<double>(greatest(b, Word{1})));
}

// Dividing by zero sets every bit of the quotient and of the remainder.
template <bool Signed, bool Remainder>
D4R_LANE Word divide_words(Word a, Word b) {
    const Word negative = Signed ? sign_mask_of(a ^ b) : 0;
    const Word magnitude = Signed ? quotient_of(magnitude_of_word(a), magnitude_of_word(b)) : quotient_of(a, b);
    const Word quotient = (magnitude ^ negative) - negative;
    return (Remainder ? a - quotient * b : quotient) | mask_if(b == 0);
}

template <bool Signed, bool Remainder>
std::uint64_t divide_pairs(std::uint64_t a, std::uint64_t b) {
    if (b == 0) {
        return ~std::uint64_t{0};
    }
    const std::uint64_t magnitude = Signed ? magnitude_of_pair(a) / magnitude_of_pair(b) : a / b;
    const std::uint64_t quotient = Signed && (a ^ b) >> 63 != 0 ? 0 - magnitude : magnitude;
    return Remainder ? a - quotient * b : quotient;
}

// Outputs: the sum and the carry. Inputs: a, b and the carry. The immediate's bits invert b.
void add_with_carry(Warp& warp, const Operation& operation) {
    Word* const sum = warp.row(operation.slots[0]);
    Word* const carry_out = warp.row(operation.slots[1]);
    const Word* const a = warp.row(operation.slots[2]);
    const Word* const b = warp.row(operation.slots[3]);
    const Word* const carry_in = warp.row(operation.slots[4]);
    const auto inversion = static_cast<Word>(operation.immediate);
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const Word left = a[lane];
        const Word right = b[lane] ^ inversion;
        const Word total = left + right + carry_in[lane];
        sum[lane] = total;
        carry_out[lane] = ((left & right) | ((left | right) & ~total)) >> 31;
    }
}

D4R_LANE Words join_words(Word low, Word high) {
    return {low, high};
}

// An element of `Bits` bits, less twice its sign bit if `sign` is that bit.
template <int Bits>
D4R_LANE Word element_of(Word packed, int index, Word sign) {
    return ((packed >> (Bits * index) & ((1U << Bits) - 1)) ^ sign) - sign;
}

// The immediate holds the sign bits of a's and of b's elements, each 0 if unsigned.
template <int Count, int FirstByte>
D4R_LANE Word dot_product(Word a, Word b, Word c, Immediate signs) {
    const auto term = [&](int index) {
        return element_of<32 / Count>(a, index, low_word_of(signs)) *
               element_of<8>(b, FirstByte + index, high_word_of(signs));
    };
    if constexpr (Count == 4) {
        c += term(2) + term(3);
    }
    return c + term(0) + term(1);
}

struct PackedInteger {
    Opcode opcode;
    bool is_signed;
    bool relu;
    std::array<std::uint8_t, 5> padding;
};

Word combine_integer_halves(Word a, Word b, Immediate immediate) {
    const auto how = std::bit_cast<PackedInteger>(immediate);
    const auto half = [&](int index) {
        const SignedWord left = as_signed(element_of<16>(a, index, how.is_signed ? 0x8000 : 0));
        const SignedWord right = as_signed(element_of<16>(b, index, how.is_signed ? 0x8000 : 0));
        const SignedWord limit = how.opcode == Opcode::min ? least(left, right) : greatest(left, right);
        return how.opcode == Opcode::add ? left + right : how.relu ? greatest(limit, 0) : limit;
    };
    return pack_halves(half(0), half(1));
}

class IntegerDecoder {
public:
    explicit IntegerDecoder(Decoding& decoding)
        : decoding_(decoding), width_(ptx::bits_of(decoding.type())), signed_(ptx::is_signed(decoding.type())) {}

    Value decode() {
        if (is_packed(decoding_.type())) {
            const PackedInteger how{decoding_.opcode(), signed_, decoding_.has(Modifier::relu), {}};
            return decoding_.apply(scalar<combine_integer_halves>(), {std::bit_cast<std::uint64_t>(how)});
        }
        switch (decoding_.opcode()) {
            case Opcode::add:
            case Opcode::addc:
            case Opcode::sub:
            case Opcode::subc: return sum(decoding_.source(1), decoding_.source(2));
            case Opcode::mul:
            case Opcode::mul24: return product();
            case Opcode::mad:
                if (width_ <= 32 && decoding_.has(Modifier::lo) && !decoding_.has(Modifier::cc)) {
                    return decoding_.apply(lanewise<multiply_add_words>(Primitive::multiply_add));
                }
                [[fallthrough]];
            case Opcode::madc:
            case Opcode::mad24: return sum(product(), decoding_.source(3));
            case Opcode::neg: return subtract(decoding_.constant(0, width_ == 64 ? 2 : 1), decoding_.source(1));
            case Opcode::abs:
                return width_ == 64 ? decoding_.apply(scalar<magnitude_of_pair>())
                                    : decoding_.step(lanewise<magnitude_of_word>(), {decoding_.extended_source(1)});
            case Opcode::min:
            case Opcode::max: {
                const Value result = on_extended(limit_handler(decoding_.opcode()));
                return decoding_.has(Modifier::relu)
                           ? decoding_.step(limit_handler(Opcode::max), {result, decoding_.constant(0)})
                           : result;
            }
            case Opcode::sad: {
                const Value low = on_extended(limit_handler(Opcode::min));
                return sum(subtract(on_extended(limit_handler(Opcode::max)), low), decoding_.source(3));
            }
            case Opcode::div: return on_extended(division_handler<false>());
            case Opcode::rem: return on_extended(division_handler<true>());
            case Opcode::dp4a: return dot(lanewise<dot_product<4, 0>>(), 0x80);
            case Opcode::dp2a:
                return dot(decoding_.has(Modifier::hi) ? lanewise<dot_product<2, 2>>() : lanewise<dot_product<2, 0>>(),
                           0x8000);
            default: decoding_.refuse();
        }
    }

private:
    Value on_extended(Handler handler) {
        return width_ == 64 ? decoding_.wide_step(handler, {decoding_.source(1), decoding_.source(2)})
                            : decoding_.step(handler, {decoding_.extended_source(1), decoding_.extended_source(2)});
    }

    Value subtract(Value a, Value b) {
        return a.rows == 2 ? decoding_.wide_step(lanewise<subtract_pairs>(), {a, b})
                           : decoding_.step(lanewise<subtract_words>(Primitive::subtract), {a, b});
    }

    // The addition, or subtraction, with which the instruction ends.
    Value sum(Value a, Value b) {
        const Opcode opcode = decoding_.opcode();
        const bool subtracts = opcode == Opcode::sub || opcode == Opcode::subc;
        const bool reads_carry = opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc;
        if (reads_carry || decoding_.has(Modifier::cc)) {
            return sum_with_carry(a, b, subtracts, reads_carry);
        }
        if (decoding_.has(Modifier::sat)) {
            return decoding_.step(scalar<add_saturating>(), {a, b}, {subtracts ? ~Word{0} : 1});
        }
        if (subtracts) {
            return subtract(a, b);
        }
        return a.rows == 2 ? decoding_.wide_step(lanewise<add_pairs>(), {a, b})
                           : decoding_.step(lanewise<add_words>(Primitive::add), {a, b});
    }

    // The GPU subtracts by adding the complement, so after a subtraction its flag is set where there was no borrow.
    // Only a chain that mixes additions and subtractions can tell.
    Value sum_with_carry(Value a, Value b, bool subtracts, bool reads_carry) {
        Builder& builder = decoding_.builder();
        decoding_.flush();
        Value carry = reads_carry ? builder.carry() : builder.constant(subtracts ? 1 : 0);
        const auto add_row = [&](Value left, Value right, bool is_last) {
            const Value total = builder.temporary();
            const Value carry_out = is_last && decoding_.has(Modifier::cc) ? builder.carry() : builder.temporary();
            builder.emit(as_lanewise(vectorised<add_with_carry>()), {total, carry_out}, {left, right, carry},
                         {mask_if(subtracts)});
            carry = carry_out;
            return total;
        };
        if (a.rows == 1) {
            return add_row(a, b, true);
        }
        const Value low = add_row(a.low_word(), b.low_word(), false);
        return decoding_.wide_step(lanewise<join_words>(), {low, add_row(a.high_word(), b.high_word(), true)});
    }

    Value product() {
        const bool high = decoding_.has(Modifier::hi);
        if (decoding_.opcode() == Opcode::mul24 || decoding_.opcode() == Opcode::mad24) {
            return decoding_.step(signed_ ? scalar<multiply_24<SignedWord>>() : scalar<multiply_24<Word>>(),
                                  {decoding_.source(1), decoding_.source(2)}, {high ? 16U : 0U});
        }
        if (width_ == 64) {
            return on_extended(!high     ? lanewise<multiply_pairs>()
                               : signed_ ? scalar<multiply_high_pairs<std::int64_t>>()
                                         : scalar<multiply_high_pairs<std::uint64_t>>());
        }
        if (decoding_.has(Modifier::lo)) {
            return decoding_.step(lanewise<multiply_words>(Primitive::multiply),
                                  {decoding_.source(1), decoding_.source(2)});
        }
        if (width_ == 16) {
            return on_extended(high ? lanewise<multiply_high_halves>() : lanewise<multiply_words>(Primitive::multiply));
        }
        if (high) {
            return on_extended(signed_ ? high_product_handler<SignedWord>() : high_product_handler<Word>());
        }
        const auto factor = static_cast<Word>(decoding_.literal(2).value_or(0));
        if (std::has_single_bit(factor) && factor != 1 && factor != sign_bit) {
            return decoding_.wide_step(signed_ ? lanewise<scale_wide<SignedWord>>() : lanewise<scale_wide<Word>>(),
                                       {decoding_.source(1)}, {static_cast<Word>(std::countr_zero(factor))});
        }
        return decoding_.wide_step(signed_ ? wide_product_handler<SignedWord>() : wide_product_handler<Word>(),
                                   {decoding_.source(1), decoding_.source(2)});
    }

    template <typename Integer>
    static Handler typed_limit_handler(Opcode opcode) {
        return opcode == Opcode::min ? lanewise<least<Integer>>() : lanewise<greatest<Integer>>();
    }

    Handler limit_handler(Opcode opcode) const {
        if (width_ == 64) {
            return signed_ ? typed_limit_handler<std::int64_t>(opcode) : typed_limit_handler<std::uint64_t>(opcode);
        }
        return signed_ ? typed_limit_handler<SignedWord>(opcode) : typed_limit_handler<Word>(opcode);
    }

    template <bool Remainder>
    Handler division_handler() const {
        if (width_ == 64) {
            return signed_ ? scalar<divide_pairs<true, Remainder>>() : scalar<divide_pairs<false, Remainder>>();
        }
        return signed_ ? lanewise<divide_words<true, Remainder>>() : lanewise<divide_words<false, Remainder>>();
    }

    Value dot(Handler handler, std::uint64_t sign_in_a) {
        const std::uint64_t sign_in_b = ptx::is_signed(decoding_.type(1)) ? 0x80 : 0;
        return decoding_.apply(handler, {(signed_ ? sign_in_a : 0) | sign_in_b << 32});
    }

    Decoding& decoding_;
    unsigned width_;
    bool signed_;
};

}  // namespace

Value decode_integer(Decoding& decoding) {
    return IntegerDecoder(decoding).decode();
}

}  // namespace d4r::cpu::arithmetic
