// ldmatrix, stmatrix and movmatrix. A register is one 8x8 tile of 16-bit elements, row after row, so they are copies.
#include <cstring>

#include "replay/cpu/matrix/decode.h"

namespace d4r::cpu::matrix {
namespace {

constexpr unsigned lines_in_tile = 8;
using Line = std::uint16_t __attribute__((vector_size(16)));
using Lines = std::array<Line, lines_in_tile>;
static_assert(sizeof(Lines) == row_bytes);

// Three perfect shuffles of the 64 elements swap the bits of the row with those of the column.
void transpose(Lines& lines) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; ++round) {
        const Lines before = lines;
#pragma GCC unroll 4
        for (unsigned line = 0; line < 4; ++line) {
            lines[2 * line] = __builtin_shufflevector(before[line], before[line + 4], 0, 8, 1, 9, 2, 10, 3, 11);
            lines[2 * line + 1] = __builtin_shufflevector(before[line], before[line + 4], 4, 12, 5, 13, 6, 14, 7, 15);
        }
    }
}

void transpose_register(Warp& warp, const Operation& operation) {
    Lines lines;
    std::memcpy(&lines, warp.row(operation.slots[1]), sizeof lines);
    transpose(lines);
    std::memcpy(warp.row(operation.slots[0]), &lines, sizeof lines);
}

struct TileTransfer {
    Access access;
    unsigned tiles = 1;
    bool transposed = false;
};

// Lane 8t + n gives the address of line n of tile t. The line of a lane that has exited is `spare`.
void locate_lines(Warp& warp, const Operation& operation, Slot base, Line& spare, LanePointers& pointers) {
    const auto& transfer = operation.data<TileTransfer>();
    const LaneMask needed = all_lanes >> (warp_size - transfer.tiles * lines_in_tile);
    if ((needed & warp.active()) != 0) {
        locate(warp, operation, base, transfer.access, needed & warp.active(), pointers);
    }
    for (const unsigned lane : Lanes(needed & ~warp.active())) {
        pointers[lane] = reinterpret_cast<std::byte*>(&spare);
    }
}

void load_tiles(Warp& warp, const Operation& operation) {
    const auto& transfer = operation.data<TileTransfer>();
    Line spare{};
    LanePointers pointers;
    locate_lines(warp, operation, operation.slots[transfer.tiles], spare, pointers);
    for (unsigned tile = 0; tile < transfer.tiles; ++tile) {
        Lines lines;
#pragma GCC unroll 8
        for (unsigned line = 0; line < lines_in_tile; ++line) {
            std::memcpy(&lines[line], pointers[tile * lines_in_tile + line], sizeof(Line));
        }
        if (transfer.transposed) {
            transpose(lines);
        }
#pragma GCC unroll 8
        for (unsigned line = 0; line < lines_in_tile; ++line) {
            std::memcpy(warp.row(operation.slots[tile]) + 4 * line, &lines[line], sizeof(Line));
        }
    }
}

void store_tiles(Warp& warp, const Operation& operation) {
    const auto& transfer = operation.data<TileTransfer>();
    Line spare{};
    LanePointers pointers;
    locate_lines(warp, operation, operation.slots[0], spare, pointers);
    for (unsigned tile = 0; tile < transfer.tiles; ++tile) {
        Lines lines;
        std::memcpy(&lines, warp.row(operation.slots[1 + tile]), sizeof lines);
        if (transfer.transposed) {
            transpose(lines);
        }
        for (unsigned line = 0; line < lines_in_tile; ++line) {
            std::memcpy(pointers[tile * lines_in_tile + line], &lines[line], sizeof(Line));
        }
    }
}

}  // namespace

void decode_tile_transfer(Builder& builder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    if (instruction.opcode == ptx::Opcode::movmatrix) {
        builder.emit(plain<transpose_register>(), {builder.destination(operands[0])}, {builder.source(operands[1])});
        return;
    }
    const bool loads = instruction.opcode == ptx::Opcode::ldmatrix;
    const Address address = builder.address(operands[loads ? 1 : 0], instruction.space());
    std::vector<Value> outputs;
    std::vector<Value> inputs{address.base};
    if (loads) {
        builder.add_destinations(outputs, operands[0]);
    } else {
        builder.add_sources(inputs, operands[1]);
    }
    const TileTransfer transfer{
        .access = {address.mode, sizeof(Line), sizeof(Line), loads ? Intent::read : Intent::write},
        .tiles = static_cast<unsigned>(outputs.size() + inputs.size() - 1),
        .transposed = instruction.has(ptx::Modifier::trans)};
    builder.emit(loads ? plain<load_tiles>() : plain<store_tiles>(), outputs, inputs, {.data = builder.keep(transfer)});
}

}  // namespace d4r::cpu::matrix
