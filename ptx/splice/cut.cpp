// Works out what a cut removes from a kernel, what stays, and which registers cross it.
#include "ptx/splice/cut.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/error.h"
#include "ptx/analysis/liveness.h"
#include "ptx/analysis/phases.h"
#include "ptx/analysis/variables.h"
#include "ptx/splice/excerpt.h"

namespace d4r::ptx::splice {
namespace {

bool ends_thread(const Instruction& instruction) {
    return instruction.opcode == Opcode::ret || instruction.opcode == Opcode::exit;
}

std::vector<std::uint32_t> targets_of(const Instruction& instruction) {
    std::vector<std::uint32_t> targets;
    if (instruction.opcode == Opcode::bra || instruction.opcode == Opcode::brx) {
        for (const Operand& label :
             instruction.opcode == Opcode::bra ? instruction.operands.first(1) : instruction.operands[1].elements) {
            targets.push_back(static_cast<std::uint32_t>(label.value));
        }
    }
    return targets;
}

template <typename IsObstacle>
std::vector<bool> reached_from(const Function& function, std::uint32_t start, IsObstacle is_obstacle) {
    std::vector<bool> reached(function.instructions.size());
    for (std::vector<std::uint32_t> waiting{start}; !waiting.empty();) {
        const std::uint32_t index = waiting.back();
        waiting.pop_back();
        if (index >= reached.size() || is_obstacle(index) || reached[index]) {
            continue;
        }
        reached[index] = true;
        const Instruction& instruction = function.instructions[index];
        const std::vector<std::uint32_t> targets = targets_of(instruction);
        waiting.insert(waiting.end(), targets.begin(), targets.end());
        if (instruction.is_guarded() || (targets.empty() && !ends_thread(instruction))) {
            waiting.push_back(index + 1);
        }
    }
    return reached;
}

void find_variables(const Module& module, const Function& kernel, Cut& cut) {
    std::set<VariableIndex> named;
    for (const std::uint32_t index : cut.moved) {
        for_each_variable(kernel.instructions[index].operands, [&](VariableIndex found) {
            const Variable& variable = module.variables[found];
            if (!named.insert(found).second || variable.space == Space::param) {
                return;
            }
            if (!is_opaque(variable.type)) {
                cut.variables.push_back(found);
            } else if (variable.owner != no_index) {
                fail("line {}: the .{} {} must be declared outside the kernel, or as its parameter", variable.line,
                     name_of(variable.type), variable.name);
            }
        });
    }
    // A call's arguments and results live in .param variables, which no other function can name.
    for (std::uint32_t index = 0; index < kernel.instructions.size(); ++index) {
        const Instruction& outside = kernel.instructions[index];
        if (std::binary_search(cut.moved.begin(), cut.moved.end(), index)) {
            continue;
        }
        for_each_variable(outside.operands, [&](VariableIndex found) {
            if (const Variable& variable = module.variables[found];
                named.contains(found) && variable.space == Space::param && !variable.is_kernel_parameter) {
                fail("the cut runs through a call, whose {} is on line {}; move it before or after the call",
                     variable.name, outside.line);
            }
        });
    }
}

void find_inputs(const Module& module, const Function& kernel, Cut& cut) {
    const Excerpt excerpt(module, kernel, cut);
    const ControlFlow flow = build_control_flow(excerpt.function());
    std::set<RegisterIndex> live;
    for (const RegisterIndex index :
         live_before(excerpt.function(), flow, compute_liveness(excerpt.function(), flow), excerpt.entry())) {
        live.insert(excerpt.original_of(index));
    }
    const auto take = [&](RegisterIndex reg, Type type, std::uint32_t index) {
        if (live.erase(reg) != 0) {
            // ld, st and cvt may name a register that is wider than their type.
            const Type declared = kernel.registers[reg].type;
            cut.inputs.push_back({reg, bits_of(type) == bits_of(declared) ? type : declared, index});
        }
    };
    for (const std::uint32_t index : cut.moved) {
        const Instruction& instruction = kernel.instructions[index];
        if (instruction.is_guarded()) {
            take(instruction.guard, Type::pred, index);
        }
        // What a guarded instruction may leave as it was is an input too.
        for (const bool written : {false, true}) {
            for (const Operand& operand : instruction.operands) {
                for_each_register(operand, [&](const Operand& found) {
                    if (found.written == written) {
                        take(found.index, found.type, index);
                    }
                });
            }
        }
    }
}

void check_single_entry_and_exit(const Function& kernel, InstructionRange range) {
    for (std::uint32_t index = 0; index < kernel.instructions.size(); ++index) {
        const Instruction& instruction = kernel.instructions[index];
        const bool is_inside = index >= range.begin && index < range.end;
        if (is_inside && ends_thread(instruction)) {
            fail("line {} ends the thread within the range; replace a tail instead", instruction.line);
        }
        for (const std::uint32_t target : targets_of(instruction)) {
            if (is_inside && (target < range.begin || target > range.end)) {
                fail("line {} branches out of the range; take in the whole branch or loop, or replace a tail",
                     instruction.line);
            }
            if (!is_inside && target > range.begin && target < range.end) {
                fail("line {} branches into the range, to line {}; take in the whole branch or loop", instruction.line,
                     kernel.instructions[target].line);
            }
        }
    }
}

bool reads_carry(const Instruction& instruction) {
    return instruction.opcode == Opcode::addc || instruction.opcode == Opcode::subc ||
           instruction.opcode == Opcode::madc;
}

// The carry flag is no register, and no call passes or keeps it.
void check_no_carry_crosses(const Function& kernel, std::uint32_t place) {
    const auto sets_carry = [&](std::uint32_t index) {
        const Instruction& each = kernel.instructions[index];
        return each.has(Modifier::cc) && !each.is_guarded() && !reads_carry(each);
    };
    const std::vector<bool> reached = reached_from(kernel, place, sets_carry);
    for (std::uint32_t index = 0; index < reached.size(); ++index) {
        if (const Instruction& reader = kernel.instructions[index]; reached[index] && reads_carry(reader)) {
            fail("the cut runs through the carry that {} reads on line {}; move it before or after that sum",
                 name_of(reader.opcode), reader.line);
        }
    }
}

// Whether its results depend on its operands alone, so that it may run later than it stands.
bool is_pure(const Module& module, const Instruction& instruction) {
    if (instruction.opcode == Opcode::ld) {
        const std::span<const Operand> base = instruction.operands[1].elements;
        const bool is_of_call = instruction.space() == Space::param && !base.empty() && !base[0].is_register() &&
                                !module.variables[base[0].index].is_kernel_parameter;
        return !is_of_call && (instruction.space() == Space::param || instruction.space() == Space::constant ||
                               instruction.has(Modifier::nc));
    }
    return instruction.family <= Family::move && !instruction.has(Modifier::cc) && !reads_carry(instruction);
}

// The pure instructions that run exactly once, and do not depend on any others of the range.
std::vector<bool> find_keepable(const Module& module, const Function& kernel, InstructionRange range,
                                std::set<RegisterIndex>& computed) {
    const auto instructions = std::span(kernel.instructions).subspan(range.begin, range.end - range.begin);
    // Arithmetic alone is all the callee's work.
    const bool has_work = !std::all_of(instructions.begin(), instructions.end(),
                                       [&](const Instruction& each) { return is_pure(module, each); });
    std::vector<bool> keepable(kernel.instructions.size(), has_work);
    for (std::uint32_t index = range.begin; index < range.end; ++index) {
        for (const std::uint32_t target : targets_of(kernel.instructions[index])) {
            std::fill(keepable.begin() + std::min(index, target), keepable.begin() + std::max(index, target), false);
        }
    }
    for (std::uint32_t index = range.begin; index < range.end; ++index) {
        const Instruction& instruction = kernel.instructions[index];
        bool may_keep = keepable[index] && is_pure(module, instruction);
        const auto require_independent = [&](RegisterIndex reg) { may_keep = may_keep && !computed.contains(reg); };
        for_each_read(instruction, require_independent);
        if (instruction.is_guarded()) {
            for_each_write(instruction, require_independent);
        }
        keepable[index] = may_keep;
        for_each_write(instruction, [&](RegisterIndex reg) {
            if (may_keep) {
                computed.erase(reg);
            } else {
                computed.insert(reg);
            }
        });
    }
    return keepable;
}

// Steps back over an instruction. Returns whether it writes one of the registers; they then become those it needs.
bool supplies(const Instruction& instruction, std::set<RegisterIndex>& needed) {
    bool is_needed = false;
    for_each_write(instruction, [&](RegisterIndex reg) {
        is_needed = is_needed || needed.contains(reg);
        if (!instruction.is_guarded()) {
            needed.erase(reg);
        }
    });
    if (is_needed) {
        for_each_read(instruction, [&](RegisterIndex reg) { needed.insert(reg); });
    }
    return is_needed;
}

std::set<VariableIndex> variables_in(std::span<const Operand> operands) {
    std::set<VariableIndex> named;
    for_each_variable(operands, [&](VariableIndex index) { named.insert(index); });
    return named;
}

// Whether it is a `move` (st or ld) of one of a call's parameters.
bool moves_parameter(const Instruction& instruction, Opcode move, const std::set<VariableIndex>& parameters) {
    bool names_one = false;
    for_each_variable(instruction.operands,
                      [&](VariableIndex named) { names_one = names_one || parameters.contains(named); });
    return instruction.opcode == move && names_one;
}

}  // namespace

std::uint32_t outside_calls(const Function& kernel, std::uint32_t place) {
    const std::vector<Instruction>& code = kernel.instructions;
    for (std::uint32_t call = 0; call < code.size(); ++call) {
        if (code[call].opcode != Opcode::call) {
            continue;
        }
        const std::set<VariableIndex> arguments = variables_in(code[call].operands[2].elements);
        const std::set<VariableIndex> results = variables_in(code[call].operands[0].elements);
        std::uint32_t begin = call;
        while (begin > 0 && moves_parameter(code[begin - 1], Opcode::st, arguments)) {
            --begin;
        }
        std::uint32_t end = call + 1;
        while (end < code.size() && moves_parameter(code[end], Opcode::ld, results)) {
            ++end;
        }
        if (place > begin && place < end) {
            return place <= call ? begin : end;
        }
    }
    return place;
}

Cut cut_tail(const Module& module, const Function& kernel, std::uint32_t entry) {
    // No instruction has set a carry before the first.
    if (entry != 0) {
        check_no_carry_crosses(kernel, entry);
    }
    Cut cut{.entry = entry};
    const std::vector<bool> before = reached_from(kernel, 0, [entry](std::uint32_t index) { return index == entry; });
    const std::vector<bool> after = reached_from(kernel, entry, [](std::uint32_t /*index*/) { return false; });
    for (std::uint32_t index = 0; index < kernel.instructions.size(); ++index) {
        const Instruction& instruction = kernel.instructions[index];
        const bool is_joint = is_thread_barrier(instruction) || instruction.family == Family::warp ||
                              instruction.family == Family::matrix;
        if (before[index] && after[index] && is_joint) {
            fail(
                "only some threads may come to this place, and they would not meet the others at the {} on line {}; "
                "start the tail outside the branch or loop",
                name_of(instruction.opcode), instruction.line);
        }
        if (after[index]) {
            cut.moved.push_back(index);
        }
        if (!before[index]) {
            cut.removed.push_back(index);
        }
    }
    find_variables(module, kernel, cut);
    find_inputs(module, kernel, cut);
    return cut;
}

Cut cut_range(const Module& module, const Function& kernel, InstructionRange range) {
    check_single_entry_and_exit(kernel, range);
    check_no_carry_crosses(kernel, range.begin);
    check_no_carry_crosses(kernel, range.end);
    Cut cut{.entry = range.begin, .exit = range.end};
    std::set<RegisterIndex> computed;
    const std::vector<bool> keepable = find_keepable(module, kernel, range, computed);

    const ControlFlow flow = build_control_flow(kernel);
    std::set<RegisterIndex> returned;
    std::set<RegisterIndex> kernel_needs;
    for (const RegisterIndex reg : live_before(kernel, flow, compute_liveness(kernel, flow), range.end)) {
        (computed.contains(reg) ? returned : kernel_needs).insert(reg);
    }
    std::set<RegisterIndex> callee_needs = returned;
    for (std::uint32_t index = range.end; index-- > range.begin;) {
        const Instruction& instruction = kernel.instructions[index];
        cut.removed.push_back(index);
        if (keepable[index] && supplies(instruction, kernel_needs)) {
            cut.kept.push_back(index);
        }
        if (!keepable[index]) {
            for_each_read(instruction, [&](RegisterIndex reg) { callee_needs.insert(reg); });
        } else if (!supplies(instruction, callee_needs)) {
            continue;
        }
        cut.moved.push_back(index);
        std::vector<Crossing> outputs;
        for (const Operand& operand : instruction.operands) {
            for_each_register(operand, [&](const Operand& found) {
                if (found.written && returned.erase(found.index) != 0) {
                    const Type declared = kernel.registers[found.index].type;
                    outputs.push_back(
                        {found.index, bits_of(found.type) == bits_of(declared) ? found.type : declared, index});
                }
            });
        }
        cut.outputs.insert(cut.outputs.end(), outputs.rbegin(), outputs.rend());
    }
    for (std::vector<std::uint32_t>* const list : {&cut.removed, &cut.kept, &cut.moved}) {
        std::reverse(list->begin(), list->end());
    }
    std::reverse(cut.outputs.begin(), cut.outputs.end());
    find_variables(module, kernel, cut);
    find_inputs(module, kernel, cut);
    return cut;
}

}  // namespace d4r::ptx::splice
