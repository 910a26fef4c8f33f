// What ptxas's first passes learn of a function: copies, negations, constants, and the branches that those decide.
#pragma once

#include "ptx/analysis/values.h"

namespace d4r::ptx {

struct Fact {
    enum class Kind : std::uint8_t {
        varying,
        bank,      // a kernel parameter or a .const word at a fixed address, which machine code can name as an operand
        constant,  // ptxas folds it, though this analysis has not worked out to what
        known,     // `bits`
    };

    Kind kind = Kind::varying;
    bool negated = false;          // it is minus its origin
    bool flushed = false;          // on the way from its origin, subnormals became zero
    Type float_type = Type::none;  // of the instructions that did either
    ValueIndex origin = no_index;  // the value that it is a copy of, or itself; no_index for an immediate
    std::uint64_t bits = 0;

    bool is_constant() const { return kind >= Kind::constant; }
};

class Propagation {
public:
    // All three must outlive it.
    Propagation(const Function& function, const ControlFlow& flow, const Values& values);

    const Fact& operator[](ValueIndex value) const { return facts_[value]; }
    Fact of_operand(std::uint32_t instruction, const Operand& operand) const;

    // Whether the instruction's guard holds, if that is known. True for one that has none.
    std::optional<bool> executes(std::uint32_t instruction) const;

    bool is_reachable(BlockIndex block) const { return reachable_[block]; }
    // Without those that a constant guard rules out.
    std::span<const BlockIndex> successors(BlockIndex block) const;

    // +1 or -1 if the fact is that number in this floating-point type, else 0.
    static int unit_sign(const Fact& fact, Type type);

private:
    void visit_merge(ValueIndex merge);
    void visit(std::uint32_t index);
    bool visit_move(std::uint32_t index);
    const Instruction* product_of(const Fact& fact) const;
    bool is_square(const Fact& fact) const;
    bool visit_copy_or_negation(std::uint32_t index);
    Fact::Kind kind_of_result(std::uint32_t index) const;
    std::optional<std::uint64_t> evaluate(std::uint32_t index) const;
    const Instruction* packing_move_of(const Fact& fact, std::size_t vector_position, std::size_t parts) const;
    void set_copy(std::uint32_t index, const Operand& destination, Fact source);

    const Function& function_;
    const ControlFlow& flow_;
    const Values& values_;
    std::vector<Fact> facts_;
    std::vector<bool> reachable_;
    std::vector<bool> visited_;
};

// Whether the instruction only computes its results from its operands.
bool is_arithmetic(const Instruction& instruction);

// Whether ptxas expands it early into a routine with branches or a call, which ends a basic block and is never folded.
bool expands_to_branches(const Instruction& instruction);

}  // namespace d4r::ptx
