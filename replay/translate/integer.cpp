// Integer arithmetic, logic and bit fields. replay/cpu/arithmetic/ has the reasons for the odd cases.
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

class IntegerWriter {
public:
    explicit IntegerWriter(Writer& writer)
        : writer_(writer),
          type_(writer.instruction().type()),
          width_(ptx::bits_of(type_)),
          is_signed_(ptx::is_signed(type_)),
          word_(width_ == 64 ? "uint64_t" : "uint"),
          suffix_(text("{}{}", is_signed_ ? 's' : 'u', width_ == 64 ? 64 : 32)) {}

    Code arithmetic() {
        using enum ptx::Opcode;
        if (type_ == ptx::Type::u16x2 || type_ == ptx::Type::s16x2) {
            return text("join_halves({}, {})", of_halves(""), of_halves(" >> 16"));
        }
        switch (opcode()) {
            case add:
            case addc:
            case sub:
            case subc: return sum(value(1), value(2));
            case mul:
            case mul24: return product();
            case mad:
            case madc:
            case mad24: return sum(product(), value(3));
            case neg: return text("{} - {}", literal_code(0, width_), value(1));
            case abs: return text("{}(abs({}))", word_, writer_.number(1));
            case min:
            case max: return limit(ptx::name_of(opcode()), writer_.number(1), writer_.number(2));
            case sad:
                return text("{} - {} + {}", limit("max", writer_.number(1), writer_.number(2)),
                            limit("min", writer_.number(1), writer_.number(2)), value(3));
            case div:
            case rem: return text("{}_{}({}, {})", ptx::name_of(opcode()), suffix_, extended(1), extended(2));
            default:
                return text("{}({}, {}{}, {}, {}u, {}u)", ptx::name_of(opcode()), value(1), value(2),
                            has(ptx::Modifier::hi) ? " >> 16" : "", value(3), is_signed_ ? 128 : 0,
                            ptx::is_signed(writer_.instruction().types[1]) ? 128 : 0);
        }
    }

    Code bits() {
        using enum ptx::Opcode;
        const bool is_wide = width_ == 64;
        const auto logic = [&](const char* of_bits, const char* of_truths) {
            return text("{} {} {}", value(1), width_ == 1 ? of_truths : of_bits, value(2));
        };
        switch (opcode()) {
            case and_: return logic("&", "&&");
            case or_: return logic("|", "||");
            case xor_: return logic("^", "!=");
            case not_: return (width_ == 1 ? "!" : "~") + value(1);
            case cnot: return text("{}({} == {})", word_, value(1), literal_code(0, width_));
            case lop3: return text("lop3({}, {}, {}, {})", value(1), value(2), value(3), value(4));
            case shl:
            case shr: return shift();
            case shf:
                return text("shf_{}({}, {}, {})", has(ptx::Modifier::l) ? 'l' : 'r', value(1), value(2), count(3));
            case prmt: return text("prmt({}, {}, {})", value(1), value(2), selector());
            case bfe:
                if (is_signed_ && !is_wide && writer_.literal(2).value_or(0) >= 32 &&
                    writer_.literal(3).value_or(0) != 0) {
                    return "~0u";
                }
                return text("bfe_{}({}, {}, {})", suffix_, value(1), value(2), value(3));
            case bfi: return text("bfi_b{}({}, {}, {}, {})", width_, value(1), value(2), value(3), value(4));
            case szext: return text("bfe_{}({}, 0u, min({}, 32u))", suffix_, value(1), count(2));
            case bmsk: return text("shl_b32(ones_b32({}), {})", count(2), count(1));
            case popc: return text("{}({}){}", is_wide ? "popc_b64" : "uint(bitCount", value(1), is_wide ? "" : ")");
            case clz: return text("uint({} - {})", width_ - 1, highest(value(1)));
            case bfind: {
                const Code bit = highest(is_signed_ ? text("{0} ^ shr_{1}({0}, 63u)", value(1), suffix_) : value(1));
                return has(ptx::Modifier::shiftamt) ? text("shift_amount({}, {})", bit, width_ - 1)
                                                    : text("uint({})", bit);
            }
            case fns: return text("fns({}, {}, {})", value(1), value(2), value(3));
            default: return text("{}({})", is_wide ? "brev_b64" : "bitfieldReverse", value(1));
        }
    }

private:
    ptx::Opcode opcode() const { return writer_.instruction().opcode; }
    bool has(ptx::Modifier modifier) const { return writer_.has(modifier); }
    Code value(std::size_t index) { return writer_.value(index); }
    Code extended(std::size_t index) {
        return is_signed_ && width_ < 32 ? text("uint({})", writer_.number(index)) : value(index);
    }
    Code count(std::size_t index) { return value(index) + (has(ptx::Modifier::wrap) ? " & 31u" : ""); }
    Code highest(const Code& word) const { return text("{}({})", width_ == 64 ? "highest_bit" : "findMSB", word); }

    Code limit(std::string_view function, const Code& left, const Code& right) const {
        const Code chosen = text("{}({}, {})", function, left, right);
        return is_signed_ ? text("{}({})", word_, has(ptx::Modifier::relu) ? text("max({}, 0)", chosen) : chosen)
                          : chosen;
    }

    Code of_halves(std::string_view shift) {
        const auto half = [&](std::size_t index) {
            return is_signed_ ? text("signed_16({}{})", value(index), shift)
                              : text("({}{} & 0xffffu)", value(index), shift);
        };
        return opcode() == ptx::Opcode::add ? text("uint({} + {})", half(1), half(2))
                                            : limit(ptx::name_of(opcode()), half(1), half(2));
    }

    Code sum(const Code& left, const Code& right) const {
        const bool subtracts = opcode() == ptx::Opcode::sub || opcode() == ptx::Opcode::subc;
        const bool reads_carry =
            opcode() == ptx::Opcode::addc || opcode() == ptx::Opcode::subc || opcode() == ptx::Opcode::madc;
        if (reads_carry || has(ptx::Modifier::cc)) {
            return text("add_carrying_b{}({}, {}{}, {}, {})", width_, left, subtracts ? "~" : "", right,
                        reads_carry ? "carry"
                        : subtracts ? "1u"
                                    : "0u",
                        has(ptx::Modifier::cc));
        }
        const char sign = subtracts ? '-' : '+';
        return has(ptx::Modifier::sat) ? text("saturate_s32(int64_t(int({})) {} int({}))", left, sign, right)
                                       : text("{} {} {}", left, sign, right);
    }

    Code product() {
        const bool is_high = has(ptx::Modifier::hi);
        if (opcode() == ptx::Opcode::mul24 || opcode() == ptx::Opcode::mad24) {
            return text("mul24_{}({}, {}, {}u)", suffix_, value(1), value(2), is_high ? 16 : 0);
        }
        if (has(ptx::Modifier::lo)) {
            return text("{} * {}", value(1), value(2));
        }
        if (width_ == 16) {
            return text("({} * {}{})", extended(1), extended(2), is_high ? " >> 16" : "");
        }
        if (is_high) {
            return text("mul_hi_{}({}, {})", suffix_, value(1), value(2));
        }
        return is_signed_ ? text("uint64_t(int64_t({}) * {})", writer_.number(1), writer_.number(2))
                          : text("uint64_t({}) * {}", value(1), value(2));
    }

    Code shift() {
        const bool is_left = opcode() == ptx::Opcode::shl;
        const std::uint32_t amount = writer_.literal(2).value_or(~0U) & (width_ == 16 ? 0xffff : ~0U);
        if (amount >= std::max(width_, 32U)) {
            return text("{}({}, {})", is_left ? text("shl_b{}", std::max(width_, 32U)) : "shr_" + suffix_, extended(1),
                        value(2));
        }
        return is_signed_ ? text("{}({} >> {})", word_, writer_.number(1), amount)
                          : text("{} {} {}", value(1), is_left ? "<<" : ">>", amount);
    }

    Code selector() {
        using enum ptx::Modifier;
        constexpr std::pair<ptx::Modifier, std::uint64_t> modes[] = {
            {f4e, 0x6543'5432'4321'3210}, {b4e, 0x0123'7012'6701'5670}, {rc8, 0x3333'2222'1111'0000},
            {ecl, 0x3333'3222'3211'3210}, {ecr, 0x3210'2210'1110'0000}, {rc16, 0x3232'1010'3232'1010},
        };
        for (const auto& [mode, selectors] : modes) {
            if (has(mode)) {
                return text("uint({} >> ({} << 4 & 48u))", literal_code(selectors, 64), value(3));
            }
        }
        return value(3);
    }

    Writer& writer_;
    ptx::Type type_;
    unsigned width_;
    bool is_signed_;
    std::string_view word_;
    std::string suffix_;
};

}  // namespace

void write_integer(Writer& writer) {
    writer.assign(IntegerWriter(writer).arithmetic(), false);
}

void write_bits(Writer& writer) {
    const Code result = IntegerWriter(writer).bits();
    if (writer.operand(0).kind != ptx::OperandKind::pair) {
        writer.assign(result, writer.instruction().type() == ptx::Type::pred);
        return;
    }
    writer.write(text("words.x = {};", result));
    writer.assign(writer.operand(0).elements[1],
                  text("words.x != 0u {} {}", writer.has(ptx::Modifier::and_) ? "&&" : "||", writer.value(5)));
    writer.assign("words.x");
}

}  // namespace d4r::translate
