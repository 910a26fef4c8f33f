// Static single assignment: a number for each value that a register ever holds, and the value that each read sees.
#pragma once

#include "ptx/analysis/control_flow.h"

namespace d4r::ptx {

using ValueIndex = std::uint32_t;

struct Value {
    enum class Kind : std::uint8_t {
        initial,  // what the register holds on entry: a parameter, or nothing
        result,   // written by `instruction`
        merge,    // one of `inputs`, by the path taken to the block that starts at `instruction`
    };

    Kind kind = Kind::initial;
    RegisterIndex reg = 0;
    std::uint32_t instruction = 0;
    // Of a guarded result: what the register keeps if the guard is false. no_index if nothing can read that.
    ValueIndex previous = no_index;
    std::vector<ValueIndex> inputs;
};

// Only live registers are merged, and only where different values meet. In code that the entry does not reach, every
// read sees an initial value.
class Values {
public:
    Values(const Function& function, const ControlFlow& flow);

    std::size_t size() const { return values_.size(); }
    const Value& operator[](ValueIndex index) const { return values_[index]; }

    // The register must be one that the instruction reads, or writes.
    ValueIndex read_by(std::uint32_t instruction, RegisterIndex reg) const;
    ValueIndex written_by(std::uint32_t instruction, RegisterIndex reg) const;

    // In the order of for_each_read and for_each_write.
    std::span<const ValueIndex> reads_of(std::uint32_t instruction) const;
    std::span<const ValueIndex> writes_of(std::uint32_t instruction) const;

    // What the function's register results hold at its end.
    std::span<const ValueIndex> returned() const { return returned_; }

private:
    friend class ValueNumbering;

    std::vector<Value> values_;          // the first are the initial values, by register
    std::vector<ValueIndex> accesses_;   // each instruction's reads, then its writes
    std::vector<std::uint32_t> starts_;  // into accesses_: two for each instruction, and an end
    std::vector<ValueIndex> returned_;
};

}  // namespace d4r::ptx
