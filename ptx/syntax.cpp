// Questions about a whole module: its kernels and its call graph.
#include "ptx/syntax.h"

namespace d4r::ptx {

const Function* Module::find_kernel(std::string_view name) const {
    for (const Function& function : functions) {
        if (function.is_kernel && function.is_defined && function.name == name) {
            return &function;
        }
    }
    return nullptr;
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
    for (FunctionIndex index = 0; index < module.functions.size(); ++index) {
        if (module.functions[index].name == function.name) {
            reach(index);
        }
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
