// Chains an instruction's steps, and hands each instruction to its family.
#include "replay/cpu/arithmetic/decoding.h"

#include <cfenv>

#include "replay/cpu/arithmetic/arithmetic.h"
#include "replay/cpu/arithmetic/lanes.h"

namespace d4r::cpu {
namespace arithmetic {
namespace {

template <typename Narrow>
Word extend_lane(Word a) {
    constexpr int unused = 32 - 8 * sizeof(Narrow);
    return std::is_signed_v<Narrow> ? as_signed(a << unused) >> unused : a & ~Word{0} >> unused;
}

struct RoundedEntry {
    Entry entry;
    int host_mode;
};

// The processor has the GPU's four roundings, so one handler serves them all. The call through a pointer keeps the
// compiler from moving arithmetic across the changes of mode.
void run_rounded(Warp& warp, const Operation& operation) {
    const auto& rounded = operation.data<RoundedEntry>();
    std::fesetround(rounded.host_mode);
    rounded.entry(warp, &operation, &operation + 1);
    std::fesetround(FE_TONEAREST);
}

// ptxas drops a floating-point instruction that can only give back one operand, so a NaN comes through unchanged.
// Returns that operand's index, or 0.
std::size_t operand_passed_through(const Decoding& decoding) {
    const Type type = decoding.type();
    if ((type != Type::f16 && type != Type::f32 && type != Type::f64) ||
        decoding.instruction().modifiers != ptx::ModifierSet()) {
        return 0;
    }
    if (decoding.opcode() == Opcode::mul && type != Type::f16) {
        const std::uint64_t one = float_format(type).one();
        return decoding.literal(2) == one ? 1 : decoding.literal(1) == one ? 2 : 0;
    }
    if (decoding.opcode() != Opcode::min && decoding.opcode() != Opcode::max) {
        return 0;
    }
    const ptx::Operand& a = decoding.operand(1);
    const ptx::Operand& b = decoding.operand(2);
    return a.is_register() && b.is_register() && a.index == b.index ? 1 : 0;
}

Value decode_family(Decoding& decoding) {
    if (const std::size_t index = operand_passed_through(decoding); index != 0) {
        return decoding.source(index);
    }
    switch (decoding.instruction().family) {
        case ptx::Family::integer: return decode_integer(decoding);
        case ptx::Family::bits: return decode_bits(decoding);
        case ptx::Family::floating: return decode_floating(decoding);
        case ptx::Family::half: return decode_half(decoding);
        case ptx::Family::comparison: return decode_comparison(decoding);
        case ptx::Family::conversion: return decode_conversion(decoding);
        case ptx::Family::video: return decode_video(decoding);
        default: decoding.refuse();
    }
}

}  // namespace

RoundingMode Decoding::rounding() const {
    switch (instruction_.rounding()) {
        case Modifier::rz:
        case Modifier::rzi: return RoundingMode::toward_zero;
        case Modifier::rm:
        case Modifier::rmi: return RoundingMode::down;
        case Modifier::rp:
        case Modifier::rpi: return RoundingMode::up;
        case Modifier::rna: return RoundingMode::nearest_away;
        default: return RoundingMode::nearest_even;
    }
}

std::optional<std::uint64_t> Decoding::literal(std::size_t index) const {
    return operand(index).is_immediate() ? std::optional(operand(index).value) : std::nullopt;
}

Value Decoding::extended_source(std::size_t index) {
    const Type from = operand(index).type;
    const unsigned width = ptx::bits_of(from);
    if (const auto bits = literal(index); bits && width < 32) {
        const Word top = static_cast<Word>(*bits) << (32 - width);
        return constant(ptx::is_signed(from) ? static_cast<Word>(as_signed(top) >> (32 - width)) : top >> (32 - width));
    }
    return extend(source(index), from);
}

Value Decoding::extend(Value value, Type from) {
    switch (from) {
        case Type::s8: return step(lanewise<extend_lane<std::int8_t>>(), {value});
        case Type::s16: return step(lanewise<extend_lane<std::int16_t>>(), {value});
        case Type::b8:
        case Type::u8: return step(lanewise<extend_lane<std::uint8_t>>(), {value});
        case Type::b16:
        case Type::u16: return step(lanewise<extend_lane<std::uint16_t>>(), {value});
        default: return value;
    }
}

Value Decoding::add_step(Handler handler, Values inputs, const Details& details, unsigned rows) {
    flush();
    held_ = {handler, builder_.temporary(rows), {inputs.begin(), inputs.end()}, details};
    return held_->output;
}

Value Decoding::step(Handler handler, Values inputs, const Details& details) {
    return add_step(handler, inputs, details, 1);
}

Value Decoding::wide_step(Handler handler, Values inputs, const Details& details) {
    return add_step(handler, inputs, details, 2);
}

Value Decoding::apply(Handler handler, const Details& details) {
    std::vector<Value> inputs;
    for (std::size_t index = 1; index < instruction_.operands.size(); ++index) {
        inputs.push_back(source(index));
    }
    return add_step(handler, inputs, details, ptx::bits_of(operand(0).type) == 64 ? 2 : 1);
}

Value Decoding::rounded_step(RoundingMode mode, Handler handler, Values inputs, unsigned rows) {
    if (mode == RoundingMode::nearest_even) {
        return add_step(handler, inputs, {}, rows);
    }
    const int host_mode = mode == RoundingMode::up     ? FE_UPWARD
                          : mode == RoundingMode::down ? FE_DOWNWARD
                                                       : FE_TOWARDZERO;
    return add_step(as_lanewise(plain<run_rounded>()), inputs,
                    {.data = builder_.keep(RoundedEntry{handler.entry, host_mode})}, rows);
}

void Decoding::refuse(std::string_view reason) const {
    builder_.refuse(reason);
    __builtin_unreachable();  // Compilers do not trust [[noreturn]] on a virtual function.
}

void Decoding::flush() {
    if (held_) {
        builder_.emit(held_->handler, {held_->output}, held_->inputs, held_->details);
        held_.reset();
    }
}

void Decoding::finish(Value result) {
    const ptx::Operand& first = operand(0).kind == ptx::OperandKind::pair ? operand(0).elements[0] : operand(0);
    const Value destination = builder_.destination(first);
    if (held_ && held_->output.id == result.id && held_->output.rows == result.rows) {
        held_->output = destination;
        flush();
    } else {
        flush();
        builder_.copy(destination, result);
    }
}

Value with_second_result(Decoding& decoding, Value result, Value second) {
    decoding.flush();
    decoding.builder().copy(decoding.builder().destination(decoding.operand(0).elements[1]), second);
    return result;
}

FloatFormat float_format(Type type) {
    switch (type) {
        case Type::e4m3x2: return e4m3_format;
        case Type::e5m2x2: return e5m2_format;
        case Type::f16:
        case Type::f16x2: return f16_format;
        case Type::bf16:
        case Type::bf16x2: return bf16_format;
        case Type::f64: return f64_format;
        default: return f32_format;
    }
}

bool is_packed(Type type) {
    return type == Type::e4m3x2 || type == Type::e5m2x2 || type == Type::f16x2 || type == Type::bf16x2 ||
           type == Type::u16x2 || type == Type::s16x2;
}

}  // namespace arithmetic

void decode_arithmetic(Builder& builder, const ptx::Instruction& instruction) {
    arithmetic::Decoding decoding(builder, instruction);
    decoding.finish(arithmetic::decode_family(decoding));
}

}  // namespace d4r::cpu
