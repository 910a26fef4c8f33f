// Logic, shifts, bit fields, bit counts and byte permutation.
#include <functional>

#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

template <typename Logic>
D4R_LANE Word combine_words(Word a, Word b) {
    return Logic()(a, b);
}

template <typename Logic>
D4R_LANE Words combine_pairs(Words a, Words b) {
    return {Logic()(a.low, b.low), Logic()(a.high, b.high)};
}

template <typename Logic>
Value combine(Decoding& decoding, Primitive primitive, Value a, Value b) {
    return a.rows == 2 ? decoding.wide_step(lanewise<combine_pairs<Logic>>(), {a, b})
                       : decoding.step(lanewise<combine_words<Logic>>(primitive), {a, b});
}

D4R_LANE Word look_up_logic(Word a, Word b, Word c, Immediate table) {
    const auto entry = [&](int index) { return 0 - (low_word_of(table) >> index & 1); };
    const auto by_c = [&](int index) { return entry(index) ^ (c & (entry(index) ^ entry(index + 1))); };
    return blend(a, blend(b, by_c(6), by_c(4)), blend(b, by_c(2), by_c(0)));
}

D4R_LANE bool is_nonzero(Word a) {
    return a != 0;
}

template <typename Bits>
Bits logical_not(Bits a) {
    return a == 0 ? 1 : 0;
}

// The counts of these are below 32.
D4R_LANE Word shift_left_by(Word a, Immediate count) {
    return a << low_word_of(count);
}

template <typename Integer>
D4R_LANE Integer shift_right_by(Integer a, Immediate count) {
    return a >> low_word_of(count);
}

// The count is from 1 to 31.
D4R_LANE Words shift_pair_left_by(Words a, Immediate immediate) {
    const Word count = low_word_of(immediate);
    return {a.low << count, a.high << count | a.low >> (32 - count)};
}

D4R_LANE Word funnel_right_by(Word low, Word high, Immediate count) {
    return low >> low_word_of(count) | high << (32 - low_word_of(count));
}

// A difference that wraps is a count over 32, which gives zero.
D4R_LANE Words shift_pair_left(Words a, Word count) {
    return {shift_left(a.low, count),
            shift_left(a.high, count) | shift_right(a.low, 32 - count) | shift_left(a.low, count - 32)};
}

template <bool Signed>
D4R_LANE Words shift_pair_right(Words a, Word count) {
    const Word fill = Signed ? sign_mask_of(a.high) : 0;
    const Word high = a.high ^ fill;
    const Word low = shift_right(a.low ^ fill, count) | shift_left(high, 32 - count) | shift_right(high, count - 32);
    return {low ^ fill, shift_right(high, count) ^ fill};
}

// The immediate masks the count: 31 to wrap it, all ones to clamp it.
template <bool Left>
D4R_LANE Word funnel(Word low, Word high, Word count, Immediate mask) {
    const Word bounded = std::min(count & low_word_of(mask), Word{32});
    const Word right = Left ? 32 - bounded : bounded;
    return shift_right(low, right) | shift_left(high, 32 - right);
}

D4R_LANE Word low_ones(Word count) {
    return ~shift_left(~Word{0}, count);
}

template <bool Signed>
D4R_LANE Word extract_field(Word a, Word position, Word length) {
    const Word mask = low_ones(length & 0xff);
    const Word field = Signed ? shift_right_signed(a, position & 0xff) : shift_right(a, position & 0xff);
    const Word sign = Signed ? mask ^ mask >> 1 : 0;
    return ((field & mask) ^ sign) - sign;
}

D4R_LANE Word insert_field(Word field, Word base, Word position, Word length) {
    return blend(shift_left(low_ones(length & 0xff), position & 0xff), shift_left(field, position & 0xff), base);
}

std::uint64_t low_ones_of_pair(Word count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

template <bool Signed>
std::uint64_t extract_pair_field(std::uint64_t a, Word position, Word length) {
    const std::uint64_t fill = Signed && a >> 63 != 0 ? ~std::uint64_t{0} : 0;
    const std::uint64_t field = position >= 64 ? fill : ((a ^ fill) >> position) ^ fill;
    const std::uint64_t mask = low_ones_of_pair(length);
    const std::uint64_t sign = Signed ? mask ^ mask >> 1 : 0;
    return ((field & mask) ^ sign) - sign;
}

std::uint64_t insert_pair_field(std::uint64_t field, std::uint64_t base, Word position, Word length) {
    if (position >= 64) {
        return base;
    }
    const std::uint64_t mask = low_ones_of_pair(length) << position;
    return (field << position & mask) | (base & ~mask);
}

// The immediate of these two masks the counts, as funnel's does.
template <bool Signed>
Word extend_from(Word a, Word width, Immediate mask) {
    return extract_field<Signed>(a, 0, std::min(width & low_word_of(mask), Word{32}));
}

Word make_mask(Word position, Word length, Immediate mask) {
    return shift_left(low_ones(length & low_word_of(mask)), position & low_word_of(mask));
}

D4R_LANE Word count_ones(Word a) {
    const Word twos = a - (a >> 1 & 0x5555'5555);
    const Word fours = (twos & 0x3333'3333) + (twos >> 2 & 0x3333'3333);
    const Word bytes = (fours + (fours >> 4)) & 0x0f0f'0f0f;
    const Word halves = bytes + (bytes >> 16);
    return (halves + (halves >> 8)) & 0x3f;
}

D4R_LANE Word count_pair_ones(Words a) {
    return count_ones(a.low) + count_ones(a.high);
}

template <typename Bits>
Word count_leading_zeros(Bits a) {
    return std::countl_zero(a);
}

// The highest bit that is not a copy of the sign. With a nonzero immediate, its distance from the top.
template <typename Integer>
Word find_highest(Integer a, Immediate from_top) {
    const auto bits =
        static_cast<std::make_unsigned_t<Integer>>(std::is_signed_v<Integer> && a >> (8 * sizeof a - 1) != 0 ? ~a : a);
    if (bits == 0) {
        return ~Word{0};
    }
    return low_word_of(from_top) != 0 ? std::countl_zero(bits) : std::bit_width(bits) - 1;
}

Word find_nth_set(Word mask, Word base, SignedWord offset) {
    if (offset == INT32_MIN) {
        return 0;  // It has no opposite, and ptxas's search ends where it starts.
    }
    if (offset == 0) {
        return base < 32 && (mask >> base & 1) != 0 ? base : ~Word{0};
    }
    std::int64_t remaining = offset < 0 ? -std::int64_t{offset} : offset;
    for (Word position = base; position < 32; position += offset < 0 ? -1 : 1) {
        remaining -= mask >> position & 1;
        if (remaining == 0) {
            return position;
        }
    }
    return ~Word{0};
}

D4R_LANE Word reverse_word(Word a) {
    const auto swap = [&](Word mask, int distance) { a = (a >> distance & mask) | (a & mask) << distance; };
    swap(0x5555'5555, 1);
    swap(0x3333'3333, 2);
    swap(0x0f0f'0f0f, 4);
    swap(0x00ff'00ff, 8);
    return a >> 16 | a << 16;
}

D4R_LANE Words reverse_pair(Words a) {
    return {reverse_word(a.high), reverse_word(a.low)};
}

D4R_LANE Word permute_bytes(Word a, Word b, Word selector) {
    const auto byte = [&](int index) {
        const Word digit = selector >> (4 * index);
        const Word at_top = blend(sign_mask_of(digit << 29), b, a) << (~digit << 3 & 24);
        return blend(sign_mask_of(digit << 28), sign_mask_of(at_top), at_top) >> 24 << (8 * index);
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
}

// The immediate holds the four selectors of a mode.
D4R_LANE Word selector_of_mode(Word c, Immediate selectors) {
    return blend(sign_mask_of(c << 30), high_word_of(selectors), low_word_of(selectors)) >> (c << 4 & 16);
}

// Most permutations are constant and copy no signs.
D4R_LANE Word permute_bytes_by(Word a, Word b, Immediate selector) {
    const auto byte = [&](int index) {
        const Word digit = low_word_of(selector) >> (4 * index);
        return (blend(sign_mask_of(digit << 29), b, a) >> (digit << 3 & 24) & 0xff) << (8 * index);
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
}

#ifdef D4R_AVX2
D4R_AVX2 void shuffle_bytes_by(Warp& warp, const Operation& operation) {
    // Each digit becomes a byte of a shuffle's control, whose top bit asks for zero.
    const Word digits = _pdep_u32(static_cast<Word>(operation.immediate), 0x0f0f'0f0f);
    const Word from_a = (digits & 0x0303'0303) | (digits & 0x0404'0404) << 5;
    const __m256i word_starts =
        _mm256_setr_epi32(0, 0x0404'0404, 0x0808'0808, 0x0c0c'0c0c, 0, 0x0404'0404, 0x0808'0808, 0x0c0c'0c0c);
    const __m256i control_a = _mm256_or_si256(_mm256_set1_epi32(as_signed(from_a)), word_starts);
    const __m256i control_b = _mm256_xor_si256(control_a, _mm256_set1_epi8(-128));
    auto* const output = reinterpret_cast<__m256i*>(warp.row(operation.slots[0]));
    const auto* const a = reinterpret_cast<const __m256i*>(warp.row(operation.slots[1]));
    const auto* const b = reinterpret_cast<const __m256i*>(warp.row(operation.slots[2]));
#pragma GCC unroll 4
    for (unsigned part = 0; part < warp_size / 8; ++part) {
        output[part] =
            _mm256_or_si256(_mm256_shuffle_epi8(a[part], control_a), _mm256_shuffle_epi8(b[part], control_b));
    }
}
#endif

Value decode_permute(Decoding& decoding) {
    std::uint64_t selectors = 0;
    switch (decoding.instruction().which(
        {Modifier::f4e, Modifier::b4e, Modifier::rc8, Modifier::ecl, Modifier::ecr, Modifier::rc16})) {
        case Modifier::f4e: selectors = 0x6543'5432'4321'3210; break;
        case Modifier::b4e: selectors = 0x0123'7012'6701'5670; break;
        case Modifier::rc8: selectors = 0x3333'2222'1111'0000; break;
        case Modifier::ecl: selectors = 0x3333'3222'3211'3210; break;
        case Modifier::ecr: selectors = 0x3210'2210'1110'0000; break;
        case Modifier::rc16: selectors = 0x3232'1010'3232'1010; break;
        default: break;
    }
    const Value a = decoding.source(1);
    const Value b = decoding.source(2);
    if (selectors != 0) {
        const Value selector = decoding.step(lanewise<selector_of_mode>(), {decoding.source(3)}, {selectors});
        return decoding.step(lanewise<permute_bytes>(), {a, b, selector});
    }
    if (const auto selector = decoding.literal(3); selector && (*selector & 0x8888) == 0) {
        return decoding.step(
            as_lanewise(D4R_BY_PROCESSOR(plain<detail::lanewise_body<permute_bytes_by>>(), shuffle_bytes_by)), {a, b},
            {*selector});
    }
    return decoding.apply(lanewise<permute_bytes>());
}

Value decode_shift(Decoding& decoding) {
    const bool left = decoding.opcode() == Opcode::shl;
    const bool is_signed = ptx::is_signed(decoding.type());
    // ptxas cuts a constant count to the width of a 16-bit operand.
    const Word count =
        decoding.literal(2).value_or(~Word{0}) & (ptx::bits_of(decoding.type()) == 16 ? 0xffff : ~Word{0});
    if (ptx::bits_of(decoding.type()) == 64) {
        if (left && count > 0 && count < 32) {
            return decoding.wide_step(lanewise<shift_pair_left_by>(), {decoding.source(1)}, {count});
        }
        return decoding.apply(left        ? lanewise<shift_pair_left>()
                              : is_signed ? lanewise<shift_pair_right<true>>()
                                          : lanewise<shift_pair_right<false>>());
    }
    const Value a = left ? decoding.source(1) : decoding.extended_source(1);
    if (count < 32) {
        return decoding.step(left        ? lanewise<shift_left_by>(Primitive::shift_left)
                             : is_signed ? lanewise<shift_right_by<SignedWord>>(Primitive::shift_right_signed)
                                         : lanewise<shift_right_by<Word>>(Primitive::shift_right),
                             {a}, {count});
    }
    return decoding.step(left        ? lanewise<shift_left>()
                         : is_signed ? lanewise<shift_right_signed>()
                                     : lanewise<shift_right>(),
                         {a, decoding.source(2)});
}

Details count_mask(const Decoding& decoding) {
    return {decoding.has(Modifier::wrap) ? 31 : ~Word{0}};
}

Value decode_funnel(Decoding& decoding) {
    const bool left = decoding.has(Modifier::l);
    if (const std::uint64_t count = decoding.literal(3).value_or(0); count > 0 && count < 32) {
        return decoding.step(lanewise<funnel_right_by>(), {decoding.source(1), decoding.source(2)},
                             {left ? 32 - count : count});
    }
    return decoding.apply(left ? lanewise<funnel<true>>() : lanewise<funnel<false>>(), count_mask(decoding));
}

Value decode_look_up(Decoding& decoding) {
    const Value result =
        decoding.step(lanewise<look_up_logic>(), {decoding.source(1), decoding.source(2), decoding.source(3)},
                      {decoding.operand(4).value});
    const Modifier logic = decoding.instruction().which({Modifier::and_, Modifier::or_});
    if (logic == Modifier::none || decoding.operand(0).kind != ptx::OperandKind::pair) {
        return result;
    }
    const Value nonzero = decoding.step(lanewise<is_nonzero>(), {result});
    return with_second_result(decoding, result, logic_step(decoding, logic, nonzero, decoding.source(5)));
}

Handler find_highest_handler(bool wide, bool is_signed) {
    if (wide) {
        return is_signed ? scalar<find_highest<std::int64_t>>() : scalar<find_highest<std::uint64_t>>();
    }
    return is_signed ? scalar<find_highest<SignedWord>>() : scalar<find_highest<Word>>();
}

Handler extract_handler(bool wide, bool is_signed) {
    if (wide) {
        return is_signed ? scalar<extract_pair_field<true>>() : scalar<extract_pair_field<false>>();
    }
    return is_signed ? lanewise<extract_field<true>>() : lanewise<extract_field<false>>();
}

}  // namespace

Value logic_step(Decoding& decoding, Modifier logic, Value a, Value b) {
    switch (logic) {
        case Modifier::and_: return combine<std::bit_and<Word>>(decoding, Primitive::bit_and, a, b);
        case Modifier::or_: return combine<std::bit_or<Word>>(decoding, Primitive::bit_or, a, b);
        default: return combine<std::bit_xor<Word>>(decoding, Primitive::bit_xor, a, b);
    }
}

Value decode_bits(Decoding& decoding) {
    const bool wide = ptx::bits_of(decoding.type()) == 64;
    const bool is_signed = ptx::is_signed(decoding.type());
    switch (decoding.opcode()) {
        case Opcode::and_: return logic_step(decoding, Modifier::and_, decoding.source(1), decoding.source(2));
        case Opcode::or_: return logic_step(decoding, Modifier::or_, decoding.source(1), decoding.source(2));
        case Opcode::xor_: return logic_step(decoding, Modifier::xor_, decoding.source(1), decoding.source(2));
        case Opcode::not_:
            return logic_step(decoding, Modifier::xor_, decoding.source(1),
                              wide ? decoding.constant(~std::uint64_t{0}, 2) : decoding.constant(~Word{0}));
        case Opcode::cnot:
            return wide ? decoding.apply(scalar<logical_not<std::uint64_t>>())
                        : decoding.step(scalar<logical_not<Word>>(), {decoding.extended_source(1)});
        case Opcode::lop3: return decode_look_up(decoding);
        case Opcode::shl:
        case Opcode::shr: return decode_shift(decoding);
        case Opcode::shf: return decode_funnel(decoding);
        case Opcode::prmt: return decode_permute(decoding);
        case Opcode::bfe:
            // ptxas takes a constant field beyond the word for negative, whatever the word's sign.
            if (is_signed && !wide && decoding.literal(2).value_or(0) >= 32 && decoding.literal(3).value_or(0) != 0) {
                return decoding.constant(~Word{0});
            }
            return decoding.apply(extract_handler(wide, is_signed));
        case Opcode::bfi: return decoding.apply(wide ? scalar<insert_pair_field>() : lanewise<insert_field>());
        case Opcode::szext:
            return decoding.apply(is_signed ? scalar<extend_from<true>>() : scalar<extend_from<false>>(),
                                  count_mask(decoding));
        case Opcode::bmsk: return decoding.apply(scalar<make_mask>(), count_mask(decoding));
        case Opcode::popc: return decoding.apply(wide ? lanewise<count_pair_ones>() : lanewise<count_ones>());
        case Opcode::clz:
            return decoding.apply(wide ? scalar<count_leading_zeros<std::uint64_t>>()
                                       : scalar<count_leading_zeros<Word>>());
        case Opcode::bfind:
            return decoding.apply(find_highest_handler(wide, is_signed), {mask_if(decoding.has(Modifier::shiftamt))});
        case Opcode::fns: return decoding.apply(scalar<find_nth_set>());
        case Opcode::brev: return decoding.apply(wide ? lanewise<reverse_pair>() : lanewise<reverse_word>());
        default: decoding.refuse();
    }
}

}  // namespace d4r::cpu::arithmetic
