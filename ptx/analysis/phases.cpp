// One pass over the instructions, which follows each phase's results forwards.
#include "ptx/analysis/phases.h"

#include <set>

namespace d4r::ptx {

std::vector<MatrixPhase> find_matrix_phases(const Function& function) {
    std::set<std::uint32_t> labelled;
    for (const Label& label : function.labels) {
        labelled.insert(label.instruction);
    }
    std::vector<MatrixPhase> phases;
    std::set<RegisterIndex> derived;  // empty between phases
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& instruction = function.instructions[index];
        if (labelled.contains(index) || is_thread_barrier(instruction) || instruction.family == Family::control) {
            derived.clear();
        }
        bool is_derived = false;
        const bool is_product = instruction.opcode == Opcode::mma || instruction.opcode == Opcode::wmma_mma;
        for (const Operand& operand : is_product ? instruction.operands.subspan(1, 2) : instruction.operands) {
            for_each_register(operand, [&](const Operand& found) {
                is_derived = is_derived || (!found.written && derived.contains(found.index));
            });
        }
        if (is_product) {
            if (is_derived || derived.empty()) {
                derived.clear();
                phases.emplace_back();
            }
            phases.back().push_back(index);
        }
        if (is_product || is_derived) {
            for_each_write(instruction, [&](RegisterIndex written) { derived.insert(written); });
        }
    }
    return phases;
}

}  // namespace d4r::ptx
