// mov with its packing and unpacking forms, and the conversions between state spaces.
#include "replay/cpu/block.h"
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

std::uint32_t join_halves(std::uint32_t low, std::uint32_t high) {
    return (low & 0xffff) | high << 16;
}

std::uint32_t join_bytes(std::uint32_t low, std::uint32_t high) {
    return (low & 0xff) | high << 8;
}

Words join_words(std::uint32_t low, std::uint32_t high) {
    return {low, high};
}

std::uint32_t shift_down(std::uint32_t word, Immediate bits) {
    return word >> static_cast<std::uint32_t>(bits);
}

ptx::Space space_of(const LaunchState& launch, std::uint64_t address) {
    switch (window_tag(address)) {
        case WindowTag::shared: return ptx::Space::shared;
        case WindowTag::local: return ptx::Space::local;
        case WindowTag::param: return ptx::Space::param;
        default: break;
    }
    for (const ConstantVariable& variable : launch.code.constant_variables) {
        if (address - raw(launch.globals[variable.global]) < variable.size) {
            return ptx::Space::constant;
        }
    }
    return ptx::Space::global;
}

// The immediate is the space. The window of the arguments lies within the global one.
void test_space(Warp& warp, const Operation& operation) {
    const auto wanted = static_cast<ptx::Space>(operation.immediate);
    for (const unsigned lane : Lanes(warp.active())) {
        const ptx::Space space = space_of(warp.block().launch(), warp.pair(operation.slots[1], lane));
        const bool is_inside = space == wanted || (space == ptx::Space::param && wanted == ptx::Space::global);
        warp.row(operation.slots[0])[lane] = is_inside ? all_lanes : 0;
    }
}

// Gives a register of one, two or four rows its value.
void assign_rows(Decoder& decoder, const ptx::Operand& operand, std::vector<Value> rows) {
    if (rows.size() == 1) {
        decoder.assign(operand, rows[0]);
    } else if (rows.size() == 2) {
        decoder.emit(lanewise<join_words>(), {decoder.destination(operand)}, rows);
    } else {
        const Value whole = decoder.destination(operand);
        for (unsigned row = 0; row < rows.size(); ++row) {
            decoder.copy(whole.word(row), rows[row]);
        }
    }
}

void decode_mov(Decoder& decoder, const ptx::Instruction& instruction) {
    const std::span<const ptx::Operand> targets = elements_of(instruction.operands[0]);
    const std::span<const ptx::Operand> sources = elements_of(instruction.operands[1]);
    if (targets.size() == 1 && sources.size() == 1) {
        decoder.assign(targets[0], decoder.source(sources[0]));
    } else if (targets.size() == 1) {
        assign_rows(decoder, targets[0], pack_rows(decoder, sources));
    } else if (sources.size() == 1) {
        unpack_rows(decoder, pack_rows(decoder, sources), targets);
    } else {
        // One element's destination may be another's source.
        std::vector<Value> held;
        for (const ptx::Operand& source : sources) {
            const Value value = decoder.source(source);
            decoder.copy(held.emplace_back(decoder.temporary(value.rows)), value);
        }
        for (std::size_t index = 0; index < targets.size(); ++index) {
            decoder.assign(targets[index], held.at(index));
        }
    }
}

WindowTag tag_of(ptx::Space space) {
    if (space == ptx::Space::shared) {
        return WindowTag::shared;
    }
    return space == ptx::Space::local ? WindowTag::local : WindowTag::param;
}

void decode_cvta(Decoder& decoder, const ptx::Instruction& instruction) {
    const ptx::Space space = instruction.space();
    const Value address = decoder.source(instruction.operands[1]);
    if (space == ptx::Space::global || space == ptx::Space::constant) {
        decoder.assign(instruction.operands[0], address);
    } else if (address.rows == 1) {
        decoder.refuse("32-bit generic addresses");
    } else {
        const std::uint32_t high = instruction.has(ptx::Modifier::to) ? 0 : raw(tag_of(space));
        assign_rows(decoder, instruction.operands[0], {address.low_word(), decoder.constant(high)});
    }
}

}  // namespace

std::vector<Value> pack_rows(Decoder& decoder, std::span<const ptx::Operand> elements) {
    std::vector<Value> parts;
    for (const ptx::Operand& element : elements) {
        const Value value = decoder.source(element);
        for (unsigned row = 0; row < value.rows; ++row) {
            parts.push_back(value.word(row));
        }
    }
    for (unsigned bits = ptx::bits_of(elements.front().type); bits < 32 && parts.size() > 1; bits *= 2) {
        const Handler join = bits == 8 ? lanewise<join_bytes>() : lanewise<join_halves>();
        for (std::size_t index = 0; index < parts.size() / 2; ++index) {
            parts[index] = decoder.compute(join, {parts[2 * index], parts[2 * index + 1]});
        }
        parts.resize(parts.size() / 2);
    }
    return parts;
}

void unpack_rows(Decoder& decoder, const std::vector<Value>& rows, std::span<const ptx::Operand> elements) {
    const unsigned bits = ptx::bits_of(elements.front().type);
    for (std::size_t index = 0; index < elements.size(); ++index) {
        const std::size_t row = index * bits / 32;
        const std::size_t shift = index * bits % 32;
        if (elements[index].kind == ptx::OperandKind::sink) {
            continue;
        }
        if (shift != 0) {
            decoder.emit(lanewise<shift_down>(Primitive::shift_right), {decoder.destination(elements[index])},
                         {rows.at(row)}, {.immediate = shift});
        } else {
            assign_rows(decoder, elements[index], {rows.begin() + row, rows.begin() + row + rows_for_bits(bits)});
        }
    }
}

void decode_move(Decoder& decoder, const ptx::Instruction& instruction) {
    if (instruction.opcode == ptx::Opcode::mov) {
        decode_mov(decoder, instruction);
    } else if (instruction.opcode == ptx::Opcode::cvta) {
        decode_cvta(decoder, instruction);
    } else {
        decoder.emit(plain<test_space>(), {decoder.destination(instruction.operands[0])},
                     {decoder.source(instruction.operands[1])}, {.immediate = raw(instruction.space())});
    }
}

}  // namespace d4r::cpu
