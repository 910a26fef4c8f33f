// Names for a function's registers, labels and variables that need no nested scopes to tell them apart.
#include "ptx/local_names.h"

#include <algorithm>

#include "formats/text.h"

namespace d4r::ptx {

LocalNames::LocalNames(const Module& module, const Function& function)
    : module_(module), is_formal_(function.registers.size()), registers_(function.registers.size()) {
    for (const std::vector<Operand>* const formals : {&function.results, &function.parameters}) {
        for (const Operand& formal : *formals) {
            if (formal.kind == OperandKind::variable) {
                taken_.emplace(module.variables[formal.index].name);
            }
            for_each_register(formal, [&](const Operand& found) {
                const std::string_view name = function.registers[found.index].name;
                is_formal_[found.index] = true;
                registers_[found.index] = name;
                taken_.emplace(name.substr(0, name.find('.')));
            });
        }
    }
    for (const VariableIndex index : function.variables) {
        const Variable& variable = module.variables[index];
        // The linker knows an external variable by its name.
        variables_[index] =
            variable.linkage == Linkage::external ? *taken_.emplace(variable.name).first : fresh(variable.name);
    }
    for (const Label& label : function.labels) {
        labels_.push_back(fresh(label.name));
    }
    for (RegisterIndex index = 0; index < registers_.size(); ++index) {
        if (!is_formal_[index]) {
            registers_[index] = fresh(function.registers[index].name);
        }
    }
}

std::string_view LocalNames::of_variable(VariableIndex index) const {
    const auto found = variables_.find(index);
    return found != variables_.end() ? std::string_view(found->second) : module_.variables[index].name;
}

std::string LocalNames::fresh(std::string_view wanted) {
    std::string stem(wanted);
    std::replace(stem.begin(), stem.end(), '.', '_');
    const bool hides_special = stem.starts_with('%') && stem.size() > 3 && stem[2] >= 'a' &&
                               (special_register_named(stem) || special_register_named(stem + ".x"));
    if (!hides_special && take(stem)) {
        return stem;
    }
    std::uint32_t& repeats = repeats_.try_emplace(stem, 1).first->second;
    std::string name;
    do {
        name = text("{}_{}", stem, ++repeats);
    } while (!take(name));
    return name;
}

bool LocalNames::take(const std::string& name) {
    return !module_.names.contains(name) && taken_.insert(name).second;
}

}  // namespace d4r::ptx
