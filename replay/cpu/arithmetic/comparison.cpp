// Comparison and selection: set, setp, selp, slct and testp.
#include "replay/cpu/arithmetic/decoding.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu::arithmetic {
namespace {

// Two numbers stand in exactly one of these relations. A condition is the set of those for which it holds.
constexpr unsigned less = 1;
constexpr unsigned equal = 2;
constexpr unsigned greater = 4;
constexpr unsigned unordered = 8;
constexpr unsigned ordered = less | equal | greater;

struct Condition {
    Modifier modifier;
    unsigned relations;
};

constexpr std::array<Condition, 18> conditions{{
    {Modifier::eq, equal},
    {Modifier::ne, less | greater},
    {Modifier::lt, less},
    {Modifier::le, less | equal},
    {Modifier::gt, greater},
    {Modifier::ge, greater | equal},
    {Modifier::lo, less},
    {Modifier::ls, less | equal},
    {Modifier::hi, greater},
    {Modifier::hs, greater | equal},
    {Modifier::equ, unordered | equal},
    {Modifier::neu, unordered | less | greater},
    {Modifier::ltu, unordered | less},
    {Modifier::leu, unordered | less | equal},
    {Modifier::gtu, unordered | greater},
    {Modifier::geu, unordered | greater | equal},
    {Modifier::num, ordered},
    {Modifier::nan, unordered},
}};

unsigned relations_of(const Decoding& decoding) {
    for (const Condition& condition : conditions) {
        if (decoding.has(condition.modifier)) {
            return condition.relations;
        }
    }
    decoding.refuse("it has no condition");
}

// Every condition is one of these five, perhaps with its operands exchanged or its result inverted by the immediate.
template <unsigned Relations, typename Number>
D4R_LANE Word compare_numbers(Number a, Number b, Immediate inversion) {
    Word holds = 0;
    if constexpr (Relations == less && std::is_unsigned_v<Number>) {
        holds = mask_if(as_signed(a ^ sign_bit) < as_signed(b ^ sign_bit));  // Vector units compare signed numbers.
    } else if constexpr (Relations == less) {
        holds = mask_if(a < b);
    } else if constexpr (Relations == equal) {
        holds = mask_if(a == b);
    } else if constexpr (Relations == (less | equal)) {
        holds = mask_if(a <= b);
    } else if constexpr (Relations == (less | greater)) {
        holds = mask_if(a < b) | mask_if(a > b);
    } else {
        holds = mask_if(!__builtin_isunordered(a, b));
    }
    return holds ^ low_word_of(inversion);
}

D4R_LANE Word pairs_equal(Words a, Words b, Immediate inversion) {
    return mask_if(((a.low ^ b.low) | (a.high ^ b.high)) == 0) ^ low_word_of(inversion);
}

template <typename High>
D4R_LANE Word pair_less(Words a, Words b, Immediate inversion) {
    const Word by_high = mask_if(static_cast<High>(a.high) < static_cast<High>(b.high));
    return (by_high | (mask_if(a.high == b.high) & mask_if(a.low < b.low))) ^ low_word_of(inversion);
}

template <typename Real>
Handler real_comparison(unsigned relations) {
    const auto if_f32 = [](Primitive primitive) { return sizeof(Real) == 4 ? primitive : Primitive::none; };
    switch (relations) {
        case less: return lanewise<compare_numbers<less, Real>>(if_f32(Primitive::f32_less));
        case equal: return lanewise<compare_numbers<equal, Real>>(if_f32(Primitive::f32_equal));
        case less | equal: return lanewise<compare_numbers<less | equal, Real>>(if_f32(Primitive::f32_less_or_equal));
        case less | greater: return lanewise<compare_numbers<less | greater, Real>>();
        default: return lanewise<compare_numbers<ordered, Real>>();
    }
}

Handler integer_comparison(unsigned relations, bool wide, bool is_signed) {
    if (relations == equal) {
        return wide ? lanewise<pairs_equal>() : lanewise<compare_numbers<equal, Word>>(Primitive::equal);
    }
    if (wide) {
        return is_signed ? lanewise<pair_less<SignedWord>>() : lanewise<pair_less<Word>>();
    }
    return is_signed ? lanewise<compare_numbers<less, SignedWord>>(Primitive::less_signed)
                     : lanewise<compare_numbers<less, Word>>(Primitive::less_unsigned);
}

// The immediate has the format's infinity, and then the relations. Gives 0 or all ones in each half.
D4R_LANE std::int16_t compare_half(std::int16_t a, std::int16_t b, Immediate how) {
    const auto rank = [](std::int16_t half) {
        const auto sign = static_cast<std::int16_t>(half >> 15);
        return static_cast<std::int16_t>(((half & 0x7fff) ^ sign) - sign);
    };
    const auto wanted = [&](unsigned relation) { return half_mask_if((high_word_of(how) & relation) != 0); };
    const auto either_nan =
        static_cast<std::int16_t>(half_mask_if(is_half_nan(a, how)) | half_mask_if(is_half_nan(b, how)));
    const auto in_order = static_cast<std::int16_t>((half_mask_if(rank(a) < rank(b)) & wanted(less)) |
                                                    (half_mask_if(rank(a) == rank(b)) & wanted(equal)) |
                                                    (half_mask_if(rank(a) > rank(b)) & wanted(greater)));
    return static_cast<std::int16_t>((in_order & ~either_nan) | (either_nan & wanted(unordered)));
}

template <int Index>
D4R_LANE Word spread_half(Word masks) {
    return sign_mask_of(masks << (16 - 16 * Index));
}

// A mask for each lane; for a packed type, one in each half.
Value compare(Decoding& decoding, Type type) {
    unsigned relations = relations_of(decoding);
    const bool flush = decoding.has(Modifier::ftz);
    if (ptx::is_float(type) && float_format(type).bits() == 16) {
        const FloatFormat format = float_format(type);
        const auto source = [&](std::size_t index) {
            return flush ? flush_halves(decoding, format, decoding.source(index)) : decoding.source(index);
        };
        const Value masks = decoding.step(halfwise<compare_half>(), {source(1), source(2)},
                                          {format.exponent_mask() | std::uint64_t{relations} << 32});
        return is_packed(type) ? masks : decoding.step(lanewise<spread_half<0>>(), {masks});
    }
    const bool inverted = ptx::is_float(type) ? (relations & unordered) != 0 : !std::has_single_bit(relations);
    relations = (inverted ? ~relations : relations) & ordered;
    const bool exchanged = (relations & (less | greater)) == greater;
    relations ^= exchanged ? less | greater : 0;
    const auto source = [&](std::size_t index) {
        return flush && type == Type::f32 ? flush_f32(decoding, decoding.source(index))
                                          : decoding.extended_source(index);
    };
    const Handler handler = type == Type::f32 ? real_comparison<float>(relations)
                            : type == Type::f64
                                ? real_comparison<double>(relations)
                                : integer_comparison(relations, ptx::bits_of(type) == 64, ptx::is_signed(type));
    return decoding.step(handler, {source(exchanged ? 2 : 1), source(exchanged ? 1 : 2)}, {mask_if(inverted)});
}

Value with_third_operand(Decoding& decoding, Value mask) {
    const Modifier logic = decoding.instruction().which({Modifier::and_, Modifier::or_, Modifier::xor_});
    return logic == Modifier::none ? mask : logic_step(decoding, logic, mask, decoding.source(3));
}

Value decode_set(Decoding& decoding) {
    const Type result = decoding.type(0);
    const Value mask = with_third_operand(decoding, compare(decoding, decoding.type(1)));
    if (!ptx::is_float(result)) {
        return mask;
    }
    const std::uint64_t one = float_format(result).one() * (is_packed(result) ? 0x1'0001 : 1);
    return logic_step(decoding, Modifier::and_, mask, decoding.constant(one));
}

Value decode_set_predicate(Decoding& decoding) {
    const bool packed = is_packed(decoding.type());
    const Value mask = compare(decoding, decoding.type());
    const Value first = with_third_operand(decoding, packed ? decoding.step(lanewise<spread_half<0>>(), {mask}) : mask);
    if (decoding.operand(0).kind != ptx::OperandKind::pair) {
        return first;
    }
    const Value second = packed ? decoding.step(lanewise<spread_half<1>>(), {mask})
                                : logic_step(decoding, Modifier::xor_, mask, decoding.constant(~Word{0}));
    return with_second_result(decoding, first, with_third_operand(decoding, second));
}

D4R_LANE Word select_word(Word a, Word b, Word predicate) {
    return as_signed(predicate) < 0 ? a : b;
}

D4R_LANE Words select_pair(Words a, Words b, Word predicate) {
    return {select_word(a.low, b.low, predicate), select_word(a.high, b.high, predicate)};
}

Value select(Decoding& decoding, Value predicate) {
    const Value a = decoding.source(1);
    const Value b = decoding.source(2);
    return a.rows == 2 ? decoding.wide_step(lanewise<select_pair>(), {a, b, predicate})
                       : decoding.step(lanewise<select_word>(Primitive::select), {a, b, predicate});
}

Value is_not_negative(Decoding& decoding) {
    const Value c = decoding.has(Modifier::ftz) ? flush_f32(decoding, decoding.source(3)) : decoding.source(3);
    return decoding.type(1) == Type::f32
               ? decoding.step(real_comparison<float>(less | equal), {decoding.constant(0), c})
               : decoding.step(integer_comparison(less, false, true), {c, decoding.constant(0)}, {~Word{0}});
}

template <typename Bits>
bool is_in_class(Bits a, Immediate modifier) {
    constexpr FloatFormat format = sizeof a == 8 ? f64_format : f32_format;
    switch (static_cast<Modifier>(modifier)) {
        case Modifier::finite: return format.is_finite(a);
        case Modifier::infinite: return format.is_infinite(a);
        case Modifier::number: return !format.is_nan(a);
        case Modifier::notanumber: return format.is_nan(a);
        case Modifier::subnormal: return format.is_subnormal(a);
        default: return format.is_finite(a) && !format.is_subnormal(a);  // PTX counts zero as normal.
    }
}

Value decode_class_test(Decoding& decoding) {
    const Modifier tested = decoding.instruction().which({Modifier::finite, Modifier::infinite, Modifier::number,
                                                          Modifier::notanumber, Modifier::normal, Modifier::subnormal});
    return decoding.apply(
        decoding.type() == Type::f64 ? scalar<is_in_class<std::uint64_t>>() : scalar<is_in_class<Word>>(),
        {static_cast<std::uint64_t>(tested)});
}

}  // namespace

Value decode_comparison(Decoding& decoding) {
    switch (decoding.opcode()) {
        case Opcode::set: return decode_set(decoding);
        case Opcode::setp: return decode_set_predicate(decoding);
        case Opcode::selp: return select(decoding, decoding.source(3));
        case Opcode::slct: return select(decoding, is_not_negative(decoding));
        case Opcode::testp: return decode_class_test(decoding);
        default: decoding.refuse();
    }
}

}  // namespace d4r::cpu::arithmetic
