// wmma, with the fragment layouts that ptxas gives it.
//
// A fragment is the fragments of mma tiles, one after another. The shape m8n32k16 is computed transposed, with B in the
// place of A. An f16 factor always has eight registers: those that it needs, repeated.
#include <algorithm>
#include <cstring>

#include "replay/cpu/matrix/decode.h"

namespace d4r::cpu::matrix {
namespace {

using ptx::Modifier;
using ptx::Type;

// A shape as the tensor core takes it.
struct Tiling {
    explicit Tiling(Shape shape)
        : transposed(shape.n > shape.m),
          tile_rows(std::min(std::max(shape.m, shape.n), 16U)),
          row_tiles(std::max(shape.m, shape.n) / tile_rows),
          column_tiles(std::min(shape.m, shape.n) / 8) {}

    bool transposed;
    unsigned tile_rows;
    unsigned row_tiles;
    unsigned column_tiles;
};

struct Position {
    unsigned row = 0;
    unsigned column = 0;
};

// Where an element of a fragment lies in its matrix. `packed` elements share a register.
Position position_of(Modifier fragment, Shape shape, unsigned packed, unsigned lane, unsigned index, unsigned element) {
    const Tiling tiling(shape);
    if (fragment == Modifier::c) {
        const unsigned count = index * packed + element;
        const unsigned tile = count / (tiling.tile_rows / 4);
        const unsigned row = tile / tiling.column_tiles * 16 + count % (tiling.tile_rows / 4) / 2 * 8 + lane / 4;
        const unsigned column = tile % tiling.column_tiles * 8 + lane % 4 * 2 + count % 2;
        return tiling.transposed ? Position{column, row} : Position{row, column};
    }
    const bool is_left = (fragment == Modifier::a) != tiling.transposed;
    const unsigned groups = is_left ? tiling.tile_rows / 8 : 1;
    const unsigned tile_registers = groups * shape.k / (4 * packed);
    const unsigned tile = index / tile_registers % (is_left ? tiling.row_tiles : tiling.column_tiles);
    const unsigned line = (tile * groups + index % groups) * 8 + lane / 4;
    const unsigned k = (index % tile_registers / groups * 4 + lane % 4) * packed + element;
    return fragment == Modifier::a ? Position{line, k} : Position{k, line};
}

// A matrix in memory is lines, a stride apart. It moves in pieces: whole registers where their elements are adjacent
// in a line, and else single elements.
struct FragmentTransfer {
    struct Piece {
        std::uint8_t line = 0;
        std::uint8_t offset = 0;
    };

    Access line_access;
    unsigned lines = 0;
    unsigned element_bits = 0;
    unsigned registers = 0;
    std::vector<Piece> pieces;  // by register, then by lane, then from the low bits up
};

constexpr unsigned most_lines = 32;
constexpr unsigned longest_line = 128;

// Takes the slots of the base and the stride, which are the same in all lanes. Calls move(pointer, line) for each line.
template <typename Move>
void for_each_line(Warp& warp, const Operation& operation, const Slot* slots, Move move) {
    const auto& transfer = operation.data<FragmentTransfer>();
    const unsigned lane = *Lanes(warp.active());
    const std::uint64_t base = address_in_lane(warp, slots[0], transfer.line_access.mode, lane);
    const std::int64_t stride =
        std::int64_t{static_cast<std::int32_t>(warp.row(slots[1])[lane])} * transfer.element_bits / 8;
    for (unsigned line = 0; line < transfer.lines; ++line) {
        const std::uint64_t address = base + static_cast<std::uint64_t>(stride * line);
        move(locate_one(warp, operation, lane, transfer.line_access.mode.wide ? address : address & UINT32_MAX,
                        transfer.line_access),
             line);
    }
}

using LineBuffer = std::array<std::array<std::byte, longest_line>, most_lines>;

// Calls move(bytes in a register, bytes in the buffer, size) for each piece.
template <unsigned PieceBytes, typename Move>
void for_each_piece(Warp& warp, const FragmentTransfer& transfer, const Slot* slots, LineBuffer& buffer, Move move) {
    const FragmentTransfer::Piece* piece = transfer.pieces.data();
    for (unsigned index = 0; index < transfer.registers; ++index) {
        auto* const row = reinterpret_cast<std::byte*>(warp.row(slots[index]));
        for (unsigned offset = 0; offset < row_bytes; offset += std::min(PieceBytes, 4U), ++piece) {
            std::byte* const stored = &buffer[piece->line][piece->offset];
            move(row + offset, stored, std::min(PieceBytes, 4U));
            if constexpr (PieceBytes == 8) {
                move(row + row_bytes + offset, stored + 4, 4);
            }
        }
    }
}

template <unsigned PieceBytes>
void load_fragment(Warp& warp, const Operation& operation) {
    const auto& transfer = operation.data<FragmentTransfer>();
    LineBuffer buffer;
    for_each_line(warp, operation, operation.slots + transfer.registers, [&](const std::byte* memory, unsigned line) {
        std::memcpy(buffer[line].data(), memory, transfer.line_access.size);
    });
    for_each_piece<PieceBytes>(
        warp, transfer, operation.slots, buffer,
        [](std::byte* held, std::byte* stored, unsigned size) { std::memcpy(held, stored, size); });
}

template <unsigned PieceBytes>
void store_fragment(Warp& warp, const Operation& operation) {
    const auto& transfer = operation.data<FragmentTransfer>();
    LineBuffer buffer;
    for_each_piece<PieceBytes>(
        warp, transfer, operation.slots + 2, buffer,
        [](std::byte* held, std::byte* stored, unsigned size) { std::memcpy(stored, held, size); });
    for_each_line(warp, operation, operation.slots, [&](std::byte* memory, unsigned line) {
        std::memcpy(memory, buffer[line].data(), transfer.line_access.size);
    });
}

Handler transfer_handler(bool loads, unsigned piece_bytes) {
    switch (piece_bytes) {
        case 1: return plain<load_fragment<1>>();
        case 2: return loads ? plain<load_fragment<2>>() : plain<store_fragment<2>>();
        case 4: return loads ? plain<load_fragment<4>>() : plain<store_fragment<4>>();
        default: return loads ? plain<load_fragment<8>>() : plain<store_fragment<8>>();
    }
}

void append_registers(std::vector<Value>& values, const std::vector<Value>& fragment, unsigned tile, unsigned count) {
    values.insert(values.end(), fragment.begin() + tile * count, fragment.begin() + (tile + 1) * count);
}

}  // namespace

void decode_wmma_transfer(Builder& builder, const ptx::Instruction& instruction) {
    const auto& operands = instruction.operands;
    const bool loads = instruction.opcode == ptx::Opcode::wmma_load;
    const Modifier fragment = loads ? instruction.which({Modifier::a, Modifier::b, Modifier::c}) : Modifier::c;
    const Shape shape = shape_of(builder, instruction);
    const bool by_rows = instruction.has(Modifier::row);
    const unsigned rows = fragment == Modifier::b ? shape.k : shape.m;
    const unsigned columns = fragment == Modifier::a ? shape.k : shape.n;
    const unsigned line_length = by_rows ? columns : rows;

    const unsigned bits = ptx::bits_of(instruction.type());
    const unsigned packed = std::max(32 / bits, 1U);
    const bool packs_along_rows = packed > 1 && position_of(fragment, shape, packed, 0, 0, 1).row == 0;
    const unsigned piece_elements = packs_along_rows == by_rows ? packed : 1;
    const unsigned piece_bytes = piece_elements * bits / 8;

    const Address address = builder.address(operands[loads ? 1 : 0], instruction.space());
    std::vector<Value> outputs;
    std::vector<Value> inputs{address.base,
                              operands.size() > 2 ? builder.source(operands[2]) : builder.constant(line_length)};
    if (loads) {
        builder.add_destinations(outputs, operands[0]);
    } else {
        builder.add_sources(inputs, operands[1]);
    }

    FragmentTransfer transfer{
        .line_access = {address.mode, line_length * bits / 8, piece_bytes, loads ? Intent::read : Intent::write},
        .lines = by_rows ? rows : columns,
        .element_bits = bits,
        .registers = static_cast<unsigned>(outputs.size() + inputs.size() - 2)};
    for (unsigned index = 0; index < transfer.registers; ++index) {
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            for (unsigned element = 0; element < packed; element += piece_elements) {
                const Position position = position_of(fragment, shape, packed, lane, index, element);
                transfer.pieces.push_back(
                    {static_cast<std::uint8_t>(by_rows ? position.row : position.column),
                     static_cast<std::uint8_t>((by_rows ? position.column : position.row) * bits / 8)});
            }
        }
    }
    builder.emit(transfer_handler(loads, piece_bytes), outputs, inputs, {.data = builder.keep(std::move(transfer))});
}

void decode_wmma_product(Builder& builder, const ptx::Instruction& instruction) {
    const Shape shape = shape_of(builder, instruction);
    const Tiling tiling(shape);
    // With f16 factors, only the types of D and C are written.
    const auto& types = instruction.types;
    const bool half_factors = types[2] == Type::none;
    Product product{.d = types[0],
                    .a = half_factors ? Type::f16 : types[tiling.transposed ? 2 : 1],
                    .b = half_factors ? Type::f16 : types[tiling.transposed ? 1 : 2],
                    .c = half_factors ? types[1] : types[3],
                    .m = tiling.tile_rows,
                    .k = shape.k};
    // On every generation, ptxas makes a tf32 tile of two m16n8k4.
    const unsigned steps = product.a == Type::tf32 && builder.numerics() != Numerics::ieee ? 2 : 1;
    product.k /= steps;
    apply_modifiers(product, builder, instruction);

    std::vector<Value> left;
    std::vector<Value> right;
    std::vector<Value> c;
    builder.add_sources(left, instruction.operands[tiling.transposed ? 2 : 1]);
    builder.add_sources(right, instruction.operands[tiling.transposed ? 1 : 2]);
    builder.add_sources(c, instruction.operands[3]);
    std::vector<Value> d;
    builder.add_destinations(d, instruction.operands[0]);

    // As on the GPU, a tile sees what an earlier one has written to a register that is also among its inputs.
    for (unsigned step = 0; step < steps; ++step) {
        for (unsigned tile = 0; tile < tiling.row_tiles * tiling.column_tiles; ++tile) {
            std::vector<Value> inputs;
            append_registers(inputs, left, tile / tiling.column_tiles * steps + step, product.a_registers());
            append_registers(inputs, right, tile % tiling.column_tiles * steps + step, product.b_registers());
            append_registers(inputs, c, tile, product.c_registers());
            std::vector<Value> outputs;
            append_registers(outputs, d, tile, product.d_registers());
            emit_product(builder, product, outputs, inputs);
        }
        c = d;
    }
}

}  // namespace d4r::cpu::matrix
