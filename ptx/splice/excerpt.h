// The code that a cut moves, as a function of its own.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "ptx/splice/cut.h"
#include "ptx/storage.h"

namespace d4r::ptx::splice {

// It has only the registers and labels that the code names. Its results are the cut's outputs.
class Excerpt {
public:
    // A register that stands for a variable that only the kernel can name, and that the code expects to be set.
    struct Address {
        RegisterIndex reg = 0;
        VariableIndex variable = 0;
        std::int64_t offset = 0;
        bool is_generic = false;  // else it is in the variable's own space
    };

    Excerpt(const Module& module, const Function& kernel, const Cut& cut);

    const Function& function() const { return function_; }
    std::uint32_t entry() const { return entry_; }
    std::uint32_t entry_label() const { return entry_label_; }
    const std::vector<Address>& addresses() const { return addresses_; }

    // no_index for a register that the kernel does not have.
    RegisterIndex original_of(RegisterIndex index) const { return originals_[index]; }
    RegisterIndex copy_of(RegisterIndex original) const { return copies_.at(original); }

private:
    RegisterIndex add_register(Register added, RegisterIndex original);
    RegisterIndex copy_register(RegisterIndex original);
    std::uint32_t position_of(std::uint32_t instruction) const;
    Operand address_register(const Operand& variable, Type type, bool is_generic);
    Operand copy_operand(const Operand& operand, const Instruction& user);
    void copy_instruction(const Instruction& original);
    void copy_labels();

    const Module& module_;
    const Function& kernel_;
    const Cut& cut_;
    std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
    Function function_;
    std::uint32_t entry_ = 0;
    std::uint32_t entry_label_ = 0;
    std::vector<std::uint32_t> positions_;  // by place in Cut::moved, and one more for the end
    std::vector<RegisterIndex> originals_;
    std::map<RegisterIndex, RegisterIndex> copies_;
    std::vector<Operand*> label_uses_;
    std::vector<Address> addresses_;
    std::map<std::tuple<VariableIndex, std::int64_t, bool, Type>, RegisterIndex> address_registers_;
    std::set<VariableIndex> declared_;  // those of function_.variables
};

}  // namespace d4r::ptx::splice
