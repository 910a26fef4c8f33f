// Decodes the instructions that steer a thread: branches, calls, returns and traps.
#include "replay/cpu/block.h"
#include "replay/cpu/decoder.h"

namespace d4r::cpu {
namespace {

void raise_trap(Warp& warp, const Operation& operation) {
    warp.fault(operation, *Lanes(warp.active()), KernelFault::Kind::trap, "the kernel trapped");
}

// Sleeping only moves the warp's clock on.
void pass_time(Warp& warp, const Operation& operation) {
    warp.block().state_of(warp).idle_time += warp.row(operation.slots[0])[*Lanes(warp.active())];
}

}  // namespace

void Decoder::decode_control(const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    switch (instruction.opcode) {
        case ptx::Opcode::bra: end_with(Control::branch, static_cast<std::uint32_t>(operands[0].value)); break;
        case ptx::Opcode::brx: {
            BranchTable table{slot(source(operands[0])), {}};
            for (const ptx::Operand& label : operands[1].elements) {
                table.targets.push_back(static_cast<std::uint32_t>(label.value));
            }
            code_.branch_tables.push_back(std::move(table));
            end_with(Control::branch_table, static_cast<std::uint32_t>(code_.branch_tables.size() - 1));
            break;
        }
        case ptx::Opcode::call: decode_call(instruction); break;
        case ptx::Opcode::ret:
            end_with(function_.is_kernel ? Control::exit : Control::return_to_caller, function_index_);
            break;
        case ptx::Opcode::exit: end_with(Control::exit); break;
        case ptx::Opcode::trap:
        case ptx::Opcode::brkpt: emit(plain<raise_trap>(), {}, {}); break;
        case ptx::Opcode::nanosleep:
            emit(plain<pass_time>(), {}, {source(operands[0])});
            add_effect(effect_polls);
            break;
        case ptx::Opcode::pmevent: break;
        default: refuse();
    }
}

void Decoder::add_places(std::vector<Place>& places, const ptx::Operand& operand, bool written) {
    if (operand.kind == ptx::OperandKind::vector) {
        for (const ptx::Operand& element : operand.elements) {
            add_places(places, element, written);
        }
        return;
    }
    if (operand.kind == ptx::OperandKind::variable && variable(operand.index).space == ptx::Space::param) {
        const auto member = frame_offsets_.find(operand.index);
        if (member == frame_offsets_.end()) {
            refuse("it passes a kernel's parameter on without copying it");
        }
        places.push_back({true, {}, member->second, static_cast<std::uint32_t>(variable(operand.index).size)});
        return;
    }
    Value value;
    if (operand.is_register()) {
        value = registers_[operand.index].value;
    } else if (written) {
        value = temporary();
    } else {
        // The callee takes as many bytes as it has declared, so an operand of unknown type is passed in full.
        ptx::Operand typed = operand;
        typed.type = operand.type == ptx::Type::none ? ptx::Type::b64 : operand.type;
        value = source(typed);
    }
    places.push_back({false, slot(value), 0, value.rows * 4U});
}

void Decoder::decode_call(const ptx::Instruction& instruction) {
    CallSite site{.caller = function_index_};
    const ptx::Operand& callee = instruction.operands[1];
    if (callee.kind == ptx::OperandKind::function) {
        site.callee = code_.function_by_address.at(
            kernel_.linker.function_address(kernel_.linker.function_id(module_, callee.index)));
        if (kernel_.linker.module(module_).functions[callee.index].is_kernel) {
            refuse("it calls a kernel");
        }
    } else if (callee.is_register() && registers_[callee.index].value.rows == 2) {
        site.pointer = slot(registers_[callee.index].value);
    } else {
        refuse("through a pointer that has not 64 bits");
    }
    for (const ptx::Operand& operand : instruction.operands[2].elements) {
        add_places(site.arguments, operand, false);
    }
    for (const ptx::Operand& operand : instruction.operands[0].elements) {
        add_places(site.results, operand, true);
    }
    code_.calls.push_back(std::move(site));
    end_with(Control::call, static_cast<std::uint32_t>(code_.calls.size() - 1));
}

}  // namespace d4r::cpu
