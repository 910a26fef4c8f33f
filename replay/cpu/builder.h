// How an instruction family turns one PTX instruction into operations.
//
//     void decode_add(Builder& builder, const ptx::Instruction& instruction) {
//         const auto& operands = instruction.operands;
//         builder.emit(lanewise<add_words>(), {builder.destination(operands[0])},
//                      {builder.source(operands[1]), builder.source(operands[2])});
//     }
//
// Guards, divergence, multiply-add fusion and the choice of slots are the executor's business, not the family's.
// A matrix instruction runs only once all the lanes that have not exited are at it.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ptx/syntax.h"
#include "replay/cpu/access.h"
#include "replay/cpu/handlers.h"
#include "replay/cpu/numerics.h"

namespace d4r::cpu {

// A register, a constant or a temporary, before it has a slot.
struct Value {
    std::uint32_t id = 0;
    std::uint8_t rows = 1;  // 2 for 64 bits
    std::uint8_t first_row = 0;

    // The rows of a wide value, each to be read or written as a 32-bit value.
    Value word(unsigned index) const { return {id, 1, static_cast<std::uint8_t>(first_row + index)}; }
    Value low_word() const { return word(0); }
    Value high_word() const { return word(1); }
};

// A braced list or a vector of values.
class Values {
public:
    Values() = default;
    Values(const std::initializer_list<Value>& values) : values_(values.begin(), values.size()) {}
    Values(const std::vector<Value>& values) : values_(values) {}

    auto begin() const { return values_.begin(); }
    auto end() const { return values_.end(); }
    std::size_t size() const { return values_.size(); }

private:
    std::span<const Value> values_;
};

struct Details {
    std::uint64_t immediate = 0;
    const void* data = nullptr;  // static, or from Builder::keep
};

// A memory operand. Pass `base` as an input and keep `mode` in the side data.
struct Address {
    Value base;
    AddressMode mode;
};

class Builder {
public:
    // Any scalar operand, as Operand::type says: a register, an immediate, a special register, the address of a
    // variable, `!p`. Of a wider register it gives the low bits.
    virtual Value source(const ptx::Operand& operand) = 0;
    // A register or `_`. Write it as Operand::type says: where the register is wider (ld, cvt), the builder extends
    // the result after the instruction's last operation, with its sign if the type is signed.
    virtual Value destination(const ptx::Operand& operand) = 0;
    // These append the elements of a vector or a pair, or else the one scalar.
    void add_sources(std::vector<Value>& values, const ptx::Operand& operand);
    void add_destinations(std::vector<Value>& values, const ptx::Operand& operand);
    virtual Address address(const ptx::Operand& operand, ptx::Space space) = 0;

    virtual Value constant(std::uint64_t bits, unsigned rows = 1) = 0;
    // Lives until the end of the instruction.
    virtual Value temporary(unsigned rows = 1) = 0;
    // The carry flag of add.cc and its kin: one row that lasts between instructions and starts as 0.
    virtual Value carry() = 0;

    // The handler finds the outputs and then the inputs in Operation::slots, and must write every output in full for
    // the active lanes. A destination can be a source too, so an instruction of several operations must not write it
    // before the last one has read its sources: go through temporaries.
    virtual void emit(Handler handler, Values outputs, Values inputs, const Details& details = {}) = 0;
    virtual void copy(Value to, Value from) = 0;

    // Emits an operation whose one output is a new temporary, and returns that.
    Value compute(Handler handler, Values inputs, const Details& details = {}, unsigned rows = 1) {
        const Value result = temporary(rows);
        emit(handler, {result}, inputs, details);
        return result;
    }

    // Side data that lives as long as the decoded kernel; a handler reads it with Operation::data<Data>().
    template <typename Data>
    const Data* keep(Data data) {
        auto kept = std::make_shared<const Data>(std::move(data));
        const Data* const pointer = kept.get();
        keep_alive(std::move(kept));
        return pointer;
    }

    virtual Numerics numerics() const = 0;

    // Throws Error: "line 12: mma.sp.sync is not supported on cpu (REASON); use --backend cuda".
    [[noreturn]] virtual void refuse(std::string_view reason = {}) const = 0;

protected:
    ~Builder() = default;
    virtual void keep_alive(std::shared_ptr<const void> data) = 0;
};

inline void Builder::add_sources(std::vector<Value>& values, const ptx::Operand& operand) {
    if (operand.kind != ptx::OperandKind::vector) {
        values.push_back(source(operand));
        return;
    }
    for (const ptx::Operand& element : operand.elements) {
        values.push_back(source(element));
    }
}

inline void Builder::add_destinations(std::vector<Value>& values, const ptx::Operand& operand) {
    if (operand.kind != ptx::OperandKind::vector && operand.kind != ptx::OperandKind::pair) {
        values.push_back(destination(operand));
        return;
    }
    for (const ptx::Operand& element : operand.elements) {
        add_destinations(values, element);
    }
}

}  // namespace d4r::cpu
