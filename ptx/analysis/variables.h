// Finds the variables that operands name.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Calls visit(VariableIndex) for each variable in the operands, however deeply it is nested.
template <typename Visit>
void for_each_variable(std::span<const Operand> operands, Visit&& visit) {
    for (const Operand& operand : operands) {
        if (operand.kind == OperandKind::variable) {
            visit(operand.index);
        }
        for_each_variable(operand.elements, visit);
    }
}

}  // namespace d4r::ptx
