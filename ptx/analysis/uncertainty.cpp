// Scans a function for instructions whose results depend on the compiler's choices or on timing.
#include "ptx/analysis/uncertainty.h"

#include <algorithm>

#include "ptx/analysis/control_flow.h"

namespace d4r::ptx {
namespace {

bool leaves_rounding_open(const Instruction& instruction) {
    return is_float(instruction.type()) && instruction.rounding() == Modifier::none;
}

// By register: the last instruction that leaves a fusable product in it, directly or through copies.
std::vector<std::uint32_t> products_by_register(const Function& function) {
    std::vector<std::uint32_t> products(function.registers.size(), no_index);
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& instruction = function.instructions[index];
        const Opcode opcode = instruction.opcode;
        std::uint32_t product = no_index;
        if ((opcode == Opcode::mul || opcode == Opcode::div) && leaves_rounding_open(instruction)) {
            product = index;
        } else if (opcode == Opcode::mov || opcode == Opcode::neg) {
            for_each_read(instruction, [&](RegisterIndex reg) { product = std::min(product, products[reg]); });
        }
        if (product != no_index) {
            for_each_write(instruction, [&](RegisterIndex reg) { products[reg] = product; });
        }
    }
    return products;
}

std::uint32_t first_travelling_product(const Function& function) {
    const std::vector<std::uint32_t> products = products_by_register(function);
    const ControlFlow flow = build_control_flow(function);
    std::uint32_t first = no_index;
    for (std::uint32_t index = 0; index < function.instructions.size(); ++index) {
        const Instruction& user = function.instructions[index];
        const bool adds = (user.opcode == Opcode::add || user.opcode == Opcode::sub) && leaves_rounding_open(user);
        const bool hands_on =
            user.opcode == Opcode::call ||
            (user.opcode == Opcode::st && (user.space() == Space::param || user.space() == Space::local));
        for_each_read(user, [&](RegisterIndex reg) {
            const std::uint32_t product = products[reg];
            if (product != no_index &&
                (hands_on || (adds && (product > index || flow.block_of[product] != flow.block_of[index])))) {
                first = std::min(first, product);
            }
        });
    }
    return first == no_index ? 0 : function.instructions[first].line;
}

bool depends_on_order(const Instruction& atomic, const std::vector<bool>& is_read) {
    bool depends = is_float(atomic.type()) ? atomic.has(Modifier::add)
                                           : atomic.which({Modifier::exch, Modifier::cas}) != Modifier::none;
    for_each_write(atomic, [&](RegisterIndex reg) { depends = depends || is_read[reg]; });
    return depends;
}

bool is_volatile_register(const Operand& operand) {
    using enum SpecialRegister;
    constexpr SpecialRegister volatile_registers[] = {clock,          clock_hi, clock64, globaltimer, globaltimer_lo,
                                                      globaltimer_hi, smid,     warpid,  gridid};
    return operand.kind == OperandKind::special &&
           std::find(std::begin(volatile_registers), std::end(volatile_registers), operand.special()) !=
               std::end(volatile_registers);
}

}  // namespace

Uncertainty find_uncertainty(const Function& function) {
    std::vector<bool> is_read(function.registers.size());
    for (const Instruction& instruction : function.instructions) {
        for_each_read(instruction, [&](RegisterIndex reg) { is_read[reg] = true; });
    }
    Uncertainty found{.travelling_product = first_travelling_product(function)};
    for (const Instruction& instruction : function.instructions) {
        const auto note = [&](std::uint32_t& line, bool applies) {
            line = line == 0 && applies ? instruction.line : line;
        };
        note(found.ordered_atomic, instruction.family == Family::atomic && depends_on_order(instruction, is_read));
        note(found.volatile_register,
             std::any_of(instruction.operands.begin(), instruction.operands.end(), is_volatile_register));
        note(found.tensor_product, instruction.opcode == Opcode::mma || instruction.opcode == Opcode::wmma_mma);
    }
    return found;
}

}  // namespace d4r::ptx
