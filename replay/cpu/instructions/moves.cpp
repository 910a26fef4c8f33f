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

bool has_tag(std::uint32_t high_word, Immediate tag) {
    return high_word == static_cast<std::uint32_t>(tag);
}

bool is_global_address(std::uint32_t high_word) {
    return high_word != raw(WindowTag::shared) && high_word != raw(WindowTag::local);
}

void test_constant_address(Warp& warp, const Operation& operation) {
    const LaunchState& launch = warp.block().launch();
    for (const unsigned lane : Lanes(warp.active())) {
        const std::uint64_t address = warp.pair(operation.slots[1], lane);
        bool is_inside = false;
        for (const ConstantVariable& variable : launch.code.constant_variables) {
            is_inside |= address - raw(launch.globals[variable.global]) < variable.size;
        }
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

void decode_isspacep(Decoder& decoder, const ptx::Instruction& instruction) {
    const ptx::Space space = instruction.space();
    const Value address = decoder.source(instruction.operands[1]);
    const Value result = decoder.destination(instruction.operands[0]);
    if (space == ptx::Space::constant) {
        decoder.emit(plain<test_constant_address>(), {result}, {address});
    } else if (space == ptx::Space::global) {
        // The windows of constants and of arguments lie within the global one.
        decoder.emit(scalar<is_global_address>(), {result}, {address.high_word()});
    } else {
        decoder.emit(scalar<has_tag>(), {result}, {address.high_word()}, {.immediate = raw(tag_of(space))});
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
            decoder.emit(lanewise<shift_down>(), {decoder.destination(elements[index])}, {rows.at(row)},
                         {.immediate = shift});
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
        decode_isspacep(decoder, instruction);
    }
}

}  // namespace d4r::cpu
