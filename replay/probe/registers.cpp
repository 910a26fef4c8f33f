// Takes the strongest hint for each register, and carries hints through moves.
#include "replay/probe/registers.h"

#include <algorithm>
#include <cstdio>
#include <map>

namespace d4r::replay::probe {
namespace {

using ptx::Opcode;
using ptx::Type;

std::optional<ValueType> value_type_named(std::string_view name, unsigned bits) {
    const std::span<const ValueLayout> layouts = value_layouts();
    const auto found = std::ranges::find(layouts, name, &ValueLayout::name);
    return found != layouts.end() && found->bits() == bits ? std::optional(ValueType(found - layouts.begin()))
                                                           : std::nullopt;
}

// The type of a register of that width that is full of such elements.
std::optional<ValueType> filled_with(std::string_view element, unsigned bits) {
    element = element == "tf32" ? "f32" : element.substr(0, element.find('x'));
    for (const char* count : {"", "x2", "x4"}) {
        if (const std::optional<ValueType> type = value_type_named(text("{}{}", element, count), bits)) {
            return type;
        }
    }
    return std::nullopt;
}

bool only_moves_bits(Opcode opcode) {
    return opcode == Opcode::mov || opcode == Opcode::selp || opcode == Opcode::shfl || opcode == Opcode::movmatrix;
}

class TypeGuesser {
public:
    explicit TypeGuesser(const ptx::Function& function) : function_(function), strengths_(function.registers.size()) {
        for (const ptx::Register& each : function.registers) {
            const unsigned bits = ptx::bits_of(each.type);
            types_.push_back(bits == 1    ? ValueType::pred
                             : bits <= 16 ? ValueType::b16
                             : bits == 32 ? ValueType::b32
                                          : ValueType::b64);
        }
    }

    std::vector<ValueType> run() {
        for (const ptx::Instruction& instruction : function_.instructions) {
            read_hints(instruction);
        }
        // Twice, for what a loop carries backwards.
        for (int pass = 0; pass < 2; ++pass) {
            for (const ptx::Instruction& instruction : function_.instructions) {
                carry_hints(instruction);
                mark_addresses(instruction);
            }
        }
        return types_;
    }

private:
    enum Strength { none, integer_read, integer_written, float_moved, float_read, float_written, address };

    unsigned bits_in(ptx::RegisterIndex index) const { return ptx::bits_of(function_.registers[index].type); }

    void hint(ptx::RegisterIndex index, std::optional<ValueType> type, Strength strength) {
        if (type && strength > strengths_[index]) {
            types_[index] = *type;
            strengths_[index] = strength;
        }
    }

    void read_hints(const ptx::Instruction& instruction) {
        for (std::size_t position = 0; position < instruction.operands.size(); ++position) {
            ptx::for_each_register(instruction.operands[position], [&](const ptx::Operand& operand) {
                const bool is_mma = instruction.opcode == Opcode::mma;
                const Type type = is_mma ? instruction.types.at(position) : operand.type;
                const unsigned bits = bits_in(operand.index);
                if (ptx::is_float(type)) {
                    hint(operand.index, filled_with(name_of(type), bits), operand.written ? float_written : float_read);
                } else if (ptx::is_signed(type) || ptx::is_unsigned(type)) {
                    // Compilers load, store and move anything as unsigned integers.
                    const bool computes =
                        instruction.family != ptx::Family::memory && !only_moves_bits(instruction.opcode);
                    hint(operand.index,
                         is_mma ? filled_with(name_of(type), bits) : value_type_named(name_of(type), bits),
                         operand.written && computes ? integer_written : integer_read);
                }
            });
        }
    }

    void carry_hints(const ptx::Instruction& instruction) {
        if (!only_moves_bits(instruction.opcode)) {
            return;
        }
        std::vector<ptx::RegisterIndex> moved;
        const std::size_t data_operands = instruction.opcode == Opcode::selp ? 3 : 2;
        for (const ptx::Operand& operand : instruction.operands.first(data_operands)) {
            ptx::for_each_register(operand, [&](const ptx::Operand& found) { moved.push_back(found.index); });
        }
        const auto known = std::ranges::find_if(moved, [&](ptx::RegisterIndex index) {
            return layout_of(types_[index]).kind == ValueLayout::Kind::floating;
        });
        if (known != moved.end()) {
            const std::string_view element = layout_of(types_[*known]).name;
            for (const ptx::RegisterIndex index : moved) {
                hint(index, filled_with(element, bits_in(index)), float_moved);
            }
        }
    }

    void mark_address(ptx::RegisterIndex index) {
        if (bits_in(index) == 32 || bits_in(index) == 64) {
            hint(index, bits_in(index) == 32 ? ValueType::address32 : ValueType::address64, address);
        }
    }

    void mark_addresses(const ptx::Instruction& instruction) {
        bool takes_address = instruction.opcode == Opcode::cvta;
        for (const ptx::Operand& operand : instruction.operands) {
            const bool is_access = operand.kind == ptx::OperandKind::address || operand.kind == ptx::OperandKind::image;
            if (is_access && !operand.elements.empty() && operand.elements[0].is_register()) {
                mark_address(operand.elements[0].index);
            }
            if (instruction.opcode == Opcode::cvta && operand.is_register()) {
                mark_address(operand.index);
            }
            takes_address |= operand.kind == ptx::OperandKind::variable || operand.kind == ptx::OperandKind::function ||
                             (operand.is_register() && !operand.written && strengths_[operand.index] == address);
        }
        const bool passes_it_on = instruction.family == ptx::Family::move || instruction.opcode == Opcode::add ||
                                  instruction.opcode == Opcode::sub || instruction.opcode == Opcode::mad ||
                                  instruction.opcode == Opcode::selp || instruction.opcode == Opcode::cvt;
        if (takes_address && passes_it_on && !ptx::is_float(instruction.type())) {
            ptx::for_each_write(instruction, [&](ptx::RegisterIndex index) { mark_address(index); });
        }
    }

    const ptx::Function& function_;
    std::vector<ValueType> types_;
    std::vector<Strength> strengths_;
};

// Empty for the one shape whose fragments are four separate products.
std::string_view shape_of(const ptx::Instruction& mma) {
    const std::size_t start = std::min(mma.mnemonic.find(".m16n"), mma.mnemonic.find(".m8n")) + 1;
    const std::string_view shape = mma.mnemonic.substr(start, mma.mnemonic.find('.', start) - start);
    return shape == "m8n8k4" && mma.type() != Type::f64 ? "" : shape;
}

}  // namespace

std::vector<ValueType> register_types(const ptx::Function& function) {
    return TypeGuesser(function).run();
}

MatrixForm tile_of(Fragment fragment, std::string_view shape) {
    unsigned m = 0;
    unsigned n = 0;
    unsigned k = 0;
    // NOLINTNEXTLINE(cert-err34-c): the text is checked by printing it again
    std::sscanf(std::string(shape).c_str(), "m%3un%3uk%3u", &m, &n, &k);
    if (shape != text("m{}n{}k{}", m, n, k)) {
        fail("{} is no shape of an mma, such as m16n8k16", shape);
    }
    const std::uint32_t columns = fragment == Fragment::mma_a ? k : n;
    return {fragment, fragment == Fragment::mma_b ? k : m, columns, columns};
}

std::optional<MatrixForm> matrix_form_of(const ptx::Function& function, std::span<const ptx::RegisterIndex> registers) {
    constexpr Fragment roles[] = {Fragment::mma_c, Fragment::mma_a, Fragment::mma_b, Fragment::mma_c};
    for (const Fragment role : std::span(roles).first(3)) {
        std::map<std::vector<ptx::RegisterIndex>, MatrixForm> tiles;
        for (const ptx::Instruction& instruction : function.instructions) {
            for (std::size_t position = 0; position < 4 && instruction.opcode == Opcode::mma; ++position) {
                std::vector<ptx::RegisterIndex> held;
                ptx::for_each_register(instruction.operands[position],
                                       [&](const ptx::Operand& operand) { held.push_back(operand.index); });
                if (roles[position] == role && !held.empty() && !shape_of(instruction).empty()) {
                    tiles.emplace(held, tile_of(role, shape_of(instruction)));
                }
            }
        }
        for (std::size_t size = 1; size <= 8 && size <= registers.size(); size *= 2) {
            const auto first = tiles.find({registers.begin(), registers.begin() + static_cast<std::ptrdiff_t>(size)});
            bool fits = first != tiles.end() && registers.size() % size == 0;
            for (std::size_t start = size; fits && start < registers.size(); start += size) {
                const auto part = registers.subspan(start, size);
                const auto tile = tiles.find({part.begin(), part.end()});
                fits = tile != tiles.end() && tile->second == first->second;
            }
            if (fits) {
                MatrixForm form = first->second;
                form.columns *= static_cast<std::uint32_t>(registers.size() / size);
                return form;
            }
        }
    }
    return std::nullopt;
}

}  // namespace d4r::replay::probe
