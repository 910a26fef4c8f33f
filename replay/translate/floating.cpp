// Floating-point arithmetic, approximations and comparisons, as calls of the library.
#include <functional>

#include "formats/numbers.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

bool is_brain(ptx::Type type) {
    return type == ptx::Type::bf16 || type == ptx::Type::bf16x2;
}

bool is_half(ptx::Type type) {
    return is_brain(type) || type == ptx::Type::f16 || type == ptx::Type::f16x2;
}

bool is_half_pair(ptx::Type type) {
    return type == ptx::Type::f16x2 || type == ptx::Type::bf16x2;
}

// A device's own arithmetic flushes as it likes.
bool flushes(const Writer& writer) {
    return writer.has(ptx::Modifier::ftz) && !writer.request.relaxed.arithmetic;
}

Code joined_values(Writer& writer) {
    Code list;
    for (std::size_t index = 1; index < writer.instruction().operands.size(); ++index) {
        list += (list.empty() ? "" : ", ") + writer.value(index);
    }
    return list;
}

// ptxas drops an instruction that can only give back one operand, so a NaN comes through unchanged.
bool passes_operand_through(Writer& writer) {
    const ptx::Instruction& instruction = writer.instruction();
    const ptx::Type type = instruction.type();
    if (instruction.modifiers != ptx::ModifierSet() || is_half_pair(type) || is_brain(type)) {
        return false;
    }
    std::size_t index = 0;
    if (instruction.opcode == ptx::Opcode::mul && type != ptx::Type::f16) {
        const std::uint64_t one = (type == ptx::Type::f64 ? f64_format : f32_format).one();
        index = writer.literal(2) == one ? 1 : writer.literal(1) == one ? 2 : 0;
    } else if (instruction.opcode == ptx::Opcode::min || instruction.opcode == ptx::Opcode::max) {
        index = writer.operand(1).is_register() && writer.value(1) == writer.value(2) ? 1 : 0;
    }
    if (index != 0) {
        writer.assign(writer.value(index));
    }
    return index != 0;
}

// Of two f32 values.
Code limit_of(const Writer& writer, const Code& a, const Code& b) {
    const char* const cleared = writer.has(ptx::Modifier::abs) ? " & ~SIGN" : "";
    Code limit = text("{}_f32({}{}, {}{})", ptx::name_of(writer.instruction().opcode), a, cleared, b, cleared);
    if (writer.has(ptx::Modifier::propagate_nan)) {
        limit = text("choose(ordered_f32({}, {}), {}, NOT_A_NUMBER)", a, b, limit);
    }
    return writer.has(ptx::Modifier::xorsign) ? text("canonical_f32({} | (({} ^ {}) & SIGN))", limit, a, b) : limit;
}

Code f64_operands(Writer& writer) {
    const std::uint64_t first = writer.literal(1).value_or(0);
    const ptx::Opcode opcode = writer.instruction().opcode;
    // Which NaN wins depends on the order, and ptxas puts a zero first and any other constant second.
    if ((opcode == ptx::Opcode::fma || opcode == ptx::Opcode::mad) &&
        (first << 1 != 0 || writer.literal(2).value_or(1) << 1 == 0)) {
        return text("{}, {}, {}", writer.value(2), writer.value(1), writer.value(3));
    }
    if (f64_format.is_nan(first) &&
        (opcode == ptx::Opcode::add || opcode == ptx::Opcode::sub || opcode == ptx::Opcode::mul)) {
        return text("{0}, {0}", writer.value(1));
    }
    return joined_values(writer);
}

Code rounded_operation(Writer& writer) {
    const ptx::Opcode opcode = writer.instruction().opcode;
    const bool is_wide = writer.instruction().type() == ptx::Type::f64;
    const std::string function = text("{}_f{}",
                                      opcode == ptx::Opcode::mad   ? "fma"
                                      : opcode == ptx::Opcode::rcp ? "div"
                                                                   : ptx::name_of(opcode),
                                      is_wide ? 64 : 32);
    const Code operands = (opcode != ptx::Opcode::rcp ? ""
                           : is_wide                  ? "ONE_64, "
                                                      : "0x3f800000u, ") +
                          (is_wide ? f64_operands(writer) : joined_values(writer));
    const bool is_plain = writer.rounding() == "NEAREST" && (is_wide || !flushes(writer));
    const Code result = is_plain ? text("{}({})", function, operands)
                                 : text("{}_as({}, {}{})", function, operands, writer.rounding(),
                                        is_wide ? "" : text(", {}", flushes(writer)));
    return writer.has(ptx::Modifier::sat) ? text("saturate_f32({})", result) : result;
}

// `shift` brings the wanted half down.
Code each_half(const Writer& writer, const std::function<Code(std::string_view shift)>& half) {
    return is_half_pair(writer.instruction().type()) ? text("join_halves({}, {})", half(""), half(" >> 16")) : half("");
}

// One half of an operand as an f32, with the sign of a NaN.
Code widened_half(Writer& writer, std::size_t index, std::string_view shift) {
    const Code half = writer.value(index) + std::string(shift);
    if (is_brain(writer.operand(index).type)) {
        return text("f32_from_bf16({})", half);
    }
    return text("{}_from_f16({})", writer.has(ptx::Modifier::xorsign) ? "bits" : "f32",
                flushes(writer) ? text("flush_f16({})", half) : half);
}

Code half_operation(Writer& writer, std::string_view shift) {
    using enum ptx::Opcode;
    const ptx::Opcode opcode = writer.instruction().opcode;
    const bool brain = is_brain(writer.instruction().type());
    const auto half = [&](std::size_t index) { return writer.value(index) + std::string(shift); };
    const auto wide = [&](std::size_t index) { return widened_half(writer, index, shift); };
    if (opcode == fma || (opcode == mul && !brain)) {
        const Code result = text("{}({}, {}, {})",
                                 brain             ? "fma_bf16"
                                 : flushes(writer) ? "fma_flushing_f16"
                                                   : "fma_f16x2",
                                 half(1), half(2), opcode == fma ? half(3) : "0x8000u");
        return writer.has(ptx::Modifier::oob)
                   ? text("choose(({} & 0x7fffu) == 0x7ff7u || ({} & 0x7fffu) == 0x7ff7u, 0u, {})", half(1), half(2),
                          result)
                   : result;
    }
    const Code result = opcode == min || opcode == max ? limit_of(writer, wide(1), wide(2))
                        : opcode == abs || opcode == neg
                            ? text("{}_f32({})", ptx::name_of(opcode), wide(1))
                            : text("{}_f32({}, {})", ptx::name_of(opcode), wide(1), wide(2));
    const Code narrowed = text("{}_from_f32({})", brain ? "bf16" : "f16", result);
    return flushes(writer) ? text("flush_f16({})", narrowed) : narrowed;
}

Code float_test(const Writer& writer, const Code& left, const Code& right, unsigned bits) {
    using enum ptx::Modifier;
    struct Test {
        ptx::Modifier modifier;
        const char* function;
        bool is_exchanged;
    };
    constexpr Test tests[] = {
        {eq, "equal", false},    {ne, "differ", false},    {lt, "less", false},      {le, "at_most", false},
        {gt, "less", true},      {ge, "at_most", true},    {equ, "!differ", false},  {neu, "!equal", false},
        {ltu, "!at_most", true}, {leu, "!less", true},     {gtu, "!at_most", false}, {geu, "!less", false},
        {num, "ordered", false}, {nan, "!ordered", false},
    };
    for (const Test& test : tests) {
        if (writer.has(test.modifier)) {
            return text("{}_f{}({}, {})", test.function, bits, test.is_exchanged ? right : left,
                        test.is_exchanged ? left : right);
        }
    }
    writer.refuse();
}

Code f32_operand(Writer& writer, std::size_t index) {
    return flushes(writer) ? text("flush_f32({})", writer.value(index)) : writer.value(index);
}

Code comparison_test(Writer& writer, std::string_view shift) {
    using enum ptx::Modifier;
    const ptx::Type type = writer.operand(1).type;
    if (is_half(type)) {
        return float_test(writer, widened_half(writer, 1, shift), widened_half(writer, 2, shift), 32);
    }
    if (ptx::is_float(type)) {
        return type == ptx::Type::f64 ? float_test(writer, writer.value(1), writer.value(2), 64)
                                      : float_test(writer, f32_operand(writer, 1), f32_operand(writer, 2), 32);
    }
    const auto has_either = [&](ptx::Modifier one, ptx::Modifier other) {
        return writer.has(one) || writer.has(other);
    };
    const char* const relation = writer.has(eq)       ? "=="
                                 : writer.has(ne)     ? "!="
                                 : has_either(lt, lo) ? "<"
                                 : has_either(le, ls) ? "<="
                                 : has_either(gt, hi) ? ">"
                                                      : ">=";
    return text("{} {} {}", writer.number(1), relation, writer.number(2));
}

Code with_third_operand(Writer& writer, const Code& test) {
    using enum ptx::Modifier;
    const ptx::Modifier logic = writer.instruction().which({and_, or_, xor_});
    return logic == none ? test
                         : text("({}) {} {}", test,
                                logic == and_  ? "&&"
                                : logic == or_ ? "||"
                                               : "!=",
                                writer.value(3));
}

void write_set_predicate(Writer& writer) {
    const Code test = comparison_test(writer, "");
    if (writer.operand(0).kind != ptx::OperandKind::pair) {
        writer.assign(with_third_operand(writer, test));
        return;
    }
    const Code second =
        is_half_pair(writer.instruction().type()) ? comparison_test(writer, " >> 16") : text("!({})", test);
    writer.write(text("words.x = uint({});", with_third_operand(writer, second)));
    writer.assign(with_third_operand(writer, test));
    writer.assign(writer.operand(0).elements[1], "words.x != 0u");
}

void write_set(Writer& writer) {
    const ptx::Type type = writer.instruction().type();
    const std::uint64_t truth = is_brain(type)           ? bf16_format.one()
                                : is_half(type)          ? f16_format.one()
                                : type == ptx::Type::f32 ? f32_format.one()
                                                         : ~0U;
    const auto result = [&](std::string_view shift) {
        return text("choose({}, {}, 0u)", with_third_operand(writer, comparison_test(writer, shift)),
                    literal_code(truth, 32));
    };
    writer.assign(
        is_half_pair(writer.operand(1).type) ? text("join_halves({}, {})", result(""), result(" >> 16")) : result(""),
        false);
}

Code class_test(Writer& writer) {
    using enum ptx::Modifier;
    const FloatFormat format = writer.instruction().type() == ptx::Type::f64 ? f64_format : f32_format;
    const auto constant = [&](std::uint64_t bits) { return literal_code(bits, format.bits()); };
    const Code magnitude = text("({} & {})", writer.value(1), constant(format.magnitude_mask()));
    Code is_subnormal = text("{} - {} < {}", magnitude, constant(1), constant(format.fraction_mask()));
    if (writer.has(subnormal)) {
        return is_subnormal;
    }
    const char* const relation = writer.has(infinite)     ? "=="
                                 : writer.has(number)     ? "<="
                                 : writer.has(notanumber) ? ">"
                                                          : "<";
    return text("{} {} {}{}", magnitude, relation, constant(format.exponent_mask()),
                writer.has(normal) ? text(" && !({})", is_subnormal) : "");
}

}  // namespace

void write_floating(Writer& writer) {
    using enum ptx::Opcode;
    const ptx::Opcode opcode = writer.instruction().opcode;
    const bool is_wide = writer.instruction().type() == ptx::Type::f64;
    if (passes_operand_through(writer)) {
        return;
    }
    if (opcode == copysign) {
        writer.assign(
            text("({1} & {0}) | ({2} & ~{0})", is_wide ? "SIGN_64" : "SIGN", writer.value(1), writer.value(2)));
    } else if (opcode != abs && opcode != neg && opcode != min && opcode != max) {
        writer.assign(rounded_operation(writer));
    } else if (is_wide) {
        writer.assign(text("{}_f64({})", ptx::name_of(opcode), joined_values(writer)));
    } else if (opcode == abs || opcode == neg) {
        writer.assign(text("{}_f32({})", ptx::name_of(opcode), f32_operand(writer, 1)));
    } else {
        writer.assign(limit_of(writer, f32_operand(writer, 1), f32_operand(writer, 2)));
    }
}

void write_half(Writer& writer) {
    using enum ptx::Modifier;
    if (passes_operand_through(writer)) {
        return;
    }
    const ptx::Instruction& instruction = writer.instruction();
    const bool brain = is_brain(instruction.type());
    if (brain && writer.has(relu)) {
        writer.assign(each_half(writer, [&](std::string_view shift) {
            return text("clamp_half({}, 0x7f80u, 0x7f80u, 0x7fffu)", half_operation(writer, shift));
        }));
        return;
    }
    const bool is_plain = !brain && !flushes(writer) && instruction.which({oob, propagate_nan, xorsign}) == none;
    const Code result = is_plain
                            ? text("{}_f16x2({})", ptx::name_of(instruction.opcode), joined_values(writer))
                            : each_half(writer, [&](std::string_view shift) { return half_operation(writer, shift); });
    writer.assign(writer.has(sat) || writer.has(relu)
                      ? text("{}_f16x2({})", writer.has(sat) ? "saturate" : "relu", result)
                      : result,
                  false);
}

void write_approximation(Writer& writer) {
    using enum ptx::Opcode;
    const ptx::Instruction& instruction = writer.instruction();
    const ptx::Type type = instruction.type();
    const bool has_one_form = instruction.opcode == sin || instruction.opcode == cos || instruction.opcode == tanh;
    const std::string function =
        text("{}_{}{}{}", ptx::name_of(instruction.opcode), writer.has(ptx::Modifier::full) ? "full" : "approx",
             !has_one_form && (writer.has(ptx::Modifier::ftz) || is_half(type)) ? "_ftz" : "",
             type == ptx::Type::f64 ? "_f64" : "");
    if (!is_half(type)) {
        writer.assign(text("{}({})", function, joined_values(writer)));
        return;
    }
    writer.assign(each_half(writer, [&](std::string_view shift) {
        return is_brain(type) ? text("{}(f32_from_bf16({}{})) >> 16", function, writer.value(1), shift)
                              : text("f16_result({}(f32_from_f16({}{})))", function, writer.value(1), shift);
    }));
}

void write_comparison(Writer& writer) {
    switch (writer.instruction().opcode) {
        case ptx::Opcode::set: return write_set(writer);
        case ptx::Opcode::setp: return write_set_predicate(writer);
        case ptx::Opcode::testp: return writer.assign(class_test(writer));
        default: break;
    }
    const Code test = writer.instruction().opcode == ptx::Opcode::selp ? writer.value(3)
                      : writer.operand(3).type == ptx::Type::f32 ? text("at_most_f32(0u, {})", f32_operand(writer, 3))
                                                                 : writer.number(3) + " >= 0";
    writer.assign(text("choose({}, {}, {})", test, writer.value(1), writer.value(2)));
}

}  // namespace d4r::translate
