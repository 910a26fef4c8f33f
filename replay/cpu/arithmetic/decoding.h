// What the decoders of the arithmetic families share: one instruction's operands, and the steps that recur.
#pragma once

#include <array>
#include <optional>

#include "formats/numbers.h"
#include "replay/cpu/builder.h"

namespace d4r::cpu::arithmetic {

using ptx::Modifier;
using ptx::Opcode;
using ptx::Type;

// An instruction is a chain of operations. Each is held back until the next one comes, so that the last can write the
// destination itself, with no copy, whichever modifiers make it the last.
class Decoding {
public:
    Decoding(Builder& builder, const ptx::Instruction& instruction) : builder_(builder), instruction_(instruction) {}

    Builder& builder() const { return builder_; }
    const ptx::Instruction& instruction() const { return instruction_; }
    Opcode opcode() const { return instruction_.opcode; }
    Type type(std::size_t index = 0) const { return instruction_.types[index]; }
    bool has(Modifier modifier) const { return instruction_.has(modifier); }
    RoundingMode rounding() const;  // nearest even if none is written

    // Operands count from the destination, which is 0.
    const ptx::Operand& operand(std::size_t index) const { return instruction_.operands[index]; }
    Value source(std::size_t index) const { return builder_.source(operand(index)); }
    // Extended to 32 bits as its type says, if it is narrower.
    Value extended_source(std::size_t index);
    std::optional<std::uint64_t> literal(std::size_t index) const;
    Value constant(std::uint64_t bits, unsigned rows = 1) const { return builder_.constant(bits, rows); }

    // Adds a step that has a result of one row, or of two.
    Value step(Handler handler, Values inputs, const Details& details = {});
    Value wide_step(Handler handler, Values inputs, const Details& details = {});
    // Adds a step whose inputs are all the instruction's sources, and whose result is as wide as its destination.
    Value apply(Handler handler, const Details& details = {});
    // A step in which the processor rounds as given. The handler must have no side data.
    Value rounded_step(RoundingMode mode, Handler handler, Values inputs, unsigned rows = 1);
    // Extends the low bits of a word, as a type of at most 32 bits says.
    Value extend(Value value, Type from);

    [[noreturn]] void refuse(std::string_view reason = {}) const;

    // Emits the step that is held back. Call it before giving a step's result to the builder.
    void flush();
    // Makes `result` the value of the first operand; of a pair, the first element.
    void finish(Value result);

private:
    struct Step {
        Handler handler;
        Value output;
        std::vector<Value> inputs;
        Details details;
    };

    Value add_step(Handler handler, Values inputs, const Details& details, unsigned rows);

    Builder& builder_;
    const ptx::Instruction& instruction_;
    std::optional<Step> held_;
};

// Of each number in a floating-point type, packed or not. A tf32 is an f32 in its register.
FloatFormat float_format(Type type);
bool is_packed(Type type);

// Each returns the result for the first operand.
Value decode_integer(Decoding& decoding);
Value decode_bits(Decoding& decoding);
Value decode_floating(Decoding& decoding);
Value decode_half(Decoding& decoding);
Value decode_comparison(Decoding& decoding);
Value decode_conversion(Decoding& decoding);
Value decode_video(Decoding& decoding);

// Steps that one family lends to the others.

// and_, or_ or xor_, of words or predicates.
Value logic_step(Decoding& decoding, Modifier logic, Value a, Value b);
// Writes `result` and `second` to the two elements of a pair, and returns what finish() should get.
Value with_second_result(Decoding& decoding, Value result, Value second);
Value flush_f32(Decoding& decoding, Value value);
Value canonical_f32(Decoding& decoding, Value value);
Value saturate_f32(Decoding& decoding, Value value);
// These treat both halves of a word.
Value flush_halves(Decoding& decoding, FloatFormat format, Value value);
// Applies the instruction's sat or relu, if it has one.
Value clamp_halves(Decoding& decoding, FloatFormat format, Value value);

}  // namespace d4r::cpu::arithmetic
