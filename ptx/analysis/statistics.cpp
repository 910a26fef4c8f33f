// Counts a kernel's instructions, memory and registers.
#include "ptx/analysis/statistics.h"

#include <algorithm>
#include <set>

#include "ptx/analysis/liveness.h"
#include "ptx/analysis/variables.h"

namespace d4r::ptx {
namespace {

// The live registers at one point, with their totals kept up to date.
class Pressure {
public:
    Pressure(const Function& function, KernelStatistics& statistics)
        : function_(function), statistics_(statistics), live_(function.registers.size()) {}

    void set_live(RegisterIndex index, bool is_live) {
        if (live_[index] == is_live) {
            return;
        }
        live_[index] = is_live;
        const Type type = function_.registers[index].type;
        const std::int64_t change = is_live ? 1 : -1;
        by_type_[type] += change;
        words_ += type == Type::pred ? 0 : change * ((bits_of(type) + 31) / 32);
    }

    void note(std::uint32_t line) {
        for (const auto& [type, count] : by_type_) {
            std::uint64_t& peak = statistics_.registers[type].peak_live;
            peak = std::max(peak, count);
        }
        if (words_ > statistics_.peak_live_words ||
            (words_ == statistics_.peak_live_words && line < statistics_.peak_line)) {
            statistics_.peak_live_words = words_;
            statistics_.peak_line = line;
        }
    }

private:
    const Function& function_;
    KernelStatistics& statistics_;
    std::vector<bool> live_;
    std::map<Type, std::uint64_t> by_type_;
    std::uint64_t words_ = 0;
};

void measure_registers(const Function& kernel, KernelStatistics& statistics) {
    for (const Register& each : kernel.registers) {
        ++statistics.registers[each.type].named;
    }
    const ControlFlow flow = build_control_flow(kernel);
    const Liveness liveness = compute_liveness(kernel, flow);
    for (const BasicBlock& block : flow.blocks) {
        Pressure pressure(kernel, statistics);
        for (const BlockIndex successor : block.successors) {
            for (const RegisterIndex index : liveness.live_in[successor]) {
                pressure.set_live(index, true);
            }
        }
        for (std::uint32_t index = block.end; index-- > block.begin;) {
            const Instruction& instruction = kernel.instructions[index];
            if (!instruction.is_guarded()) {
                for_each_write(instruction, [&](RegisterIndex written) { pressure.set_live(written, false); });
            }
            for_each_read(instruction, [&](RegisterIndex read) { pressure.set_live(read, true); });
            pressure.note(instruction.line);
        }
    }
}

}  // namespace

KernelStatistics measure_kernel(const Module& module, const Function& kernel) {
    KernelStatistics statistics;
    std::set<VariableIndex> variables;
    for (const FunctionIndex index : reachable_functions(module, kernel)) {
        for (const Instruction& instruction : module.functions[index].instructions) {
            for_each_variable(instruction.operands, [&](VariableIndex found) { variables.insert(found); });
            if (!instruction.synthetic) {
                ++statistics.instructions;
                ++statistics.by_family[instruction.family];
                ++statistics.by_mnemonic[std::string(instruction.mnemonic)];
                (instruction.opcode == Opcode::bar_warp_sync ? statistics.warp_barriers : statistics.block_barriers) +=
                    is_thread_barrier(instruction) ? 1 : 0;
            }
        }
    }
    for (const VariableIndex index : variables) {
        const Variable& variable = module.variables[index];
        if (variable.space == Space::shared && variable.size == 0) {
            statistics.has_dynamic_shared = true;
        } else if (variable.space == Space::shared || variable.space == Space::local) {
            std::uint64_t& bytes = variable.space == Space::shared ? statistics.shared_bytes : statistics.local_bytes;
            bytes = round_up(bytes, variable.alignment) + variable.size;
        }
    }
    if (kernel.problems.empty()) {
        measure_registers(kernel, statistics);
        statistics.phases = find_matrix_phases(kernel);
    }
    return statistics;
}

}  // namespace d4r::ptx
