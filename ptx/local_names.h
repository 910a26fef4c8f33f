// Names for a function's registers, labels and variables that need no nested scopes to tell them apart.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ptx/syntax.h"

namespace d4r::ptx {

// Each thing keeps its name unless something before it has that name, and then gets a number: `temp_2`.
class LocalNames {
public:
    LocalNames(const Module& module, const Function& function);

    const std::string& of_register(RegisterIndex index) const { return registers_[index]; }
    const std::string& of_label(std::uint32_t index) const { return labels_[index]; }
    std::string_view of_variable(VariableIndex index) const;
    // Whether the function's header declares it.
    bool is_formal(RegisterIndex index) const { return is_formal_[index]; }

    // A name like `wanted` that nothing else has, or will be given.
    std::string fresh(std::string_view wanted);

private:
    // Whether it was free.
    bool take(const std::string& name);

    const Module& module_;
    std::unordered_set<std::string> taken_;  // beside the module's
    std::unordered_map<std::string, std::uint32_t> repeats_;
    std::vector<bool> is_formal_;
    std::vector<std::string> registers_;
    std::vector<std::string> labels_;
    std::unordered_map<VariableIndex, std::string> variables_;
};

}  // namespace d4r::ptx
