// Makes an edited copy of a function, for passes that add and replace instructions.
#pragma once

#include "ptx/storage.h"

namespace d4r::ptx {

// All indices are those of the original function, which must outlive the rewriter. A new instruction takes the line,
// text, source location and guard of the one that it stands beside.
class Rewriter {
public:
    explicit Rewriter(const Function& original);

    RegisterIndex add_register(std::string_view name, Type type);

    // For the elements of a new vector operand.
    std::span<const Operand> keep(std::initializer_list<Operand> elements) { return storage_->keep(elements); }

    // The mnemonic must be legal: "mul.rn.f32". A label before the instruction moves in front of what is inserted
    // before it. Insertions at one place keep their order, and are marked synthetic.
    void insert_before(std::uint32_t index, std::string_view mnemonic, std::initializer_list<Operand> operands);
    // The same with no guard, so that a register that it writes is not live before it.
    void insert_unguarded_before(std::uint32_t index, std::string_view mnemonic,
                                 std::initializer_list<Operand> operands);
    void replace(std::uint32_t index, std::string_view mnemonic, std::initializer_list<Operand> operands);

    Function finish();

private:
    struct Edit {
        std::uint64_t place;  // 2 * index, plus 0 before and 1 instead
        Instruction instruction;
    };

    void add_edit(std::uint32_t index, unsigned side, std::string_view mnemonic,
                  std::initializer_list<Operand> operands);
    void move_labels(Function& function, const std::vector<std::uint32_t>& new_index);

    const Function& original_;
    std::shared_ptr<Storage> storage_;
    std::vector<Register> new_registers_;
    std::vector<Edit> edits_;
    std::vector<std::pair<std::string_view, Mnemonic>> known_mnemonics_;
};

}  // namespace d4r::ptx
