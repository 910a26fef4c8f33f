// Questions about a whole module: its kernels and its call graph.
#include "ptx/syntax.h"

namespace d4r::ptx {

const Function* Module::find_function(std::string_view name) const {
    const auto found = names.find(name);
    return found != names.end() && found->second != no_index ? &functions[found->second] : nullptr;
}

const Function* Module::find_kernel(std::string_view name) const {
    const Function* const function = find_function(name);
    return function != nullptr && function->is_kernel && function->is_defined ? function : nullptr;
}

std::vector<FunctionIndex> reachable_functions(const Module& module, const Function& function) {
    std::vector<FunctionIndex> reached;
    std::vector<bool> is_reached(module.functions.size());
    const auto reach = [&](FunctionIndex index) {
        if (!is_reached[index]) {
            is_reached[index] = true;
            reached.push_back(index);
        }
    };
    // By name, so that a rewritten copy of a function finds its original.
    if (const Function* const original = module.find_function(function.name)) {
        reach(static_cast<FunctionIndex>(original - module.functions.data()));
    }
    bool calls_indirectly = false;
    std::size_t next = 0;
    while (next < reached.size()) {
        for (const Instruction& instruction : module.functions[reached[next++]].instructions) {
            if (instruction.opcode != Opcode::call) {
                continue;
            }
            if (const Operand& callee = instruction.operands[1]; callee.kind == OperandKind::function) {
                reach(callee.index);
            } else if (!calls_indirectly) {
                calls_indirectly = true;
                for (FunctionIndex index = 0; index < module.functions.size(); ++index) {
                    if (module.functions[index].is_address_taken && !module.functions[index].is_kernel) {
                        reach(index);
                    }
                }
            }
        }
    }
    return reached;
}

std::optional<Problem> first_problem(const Module& module, const Function& function) {
    for (const FunctionIndex index : reachable_functions(module, function)) {
        if (!module.functions[index].problems.empty()) {
            return module.functions[index].problems.front();
        }
    }
    return std::nullopt;
}

}  // namespace d4r::ptx
