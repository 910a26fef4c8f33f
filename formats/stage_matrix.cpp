// Puts the fragments that a warp's lanes hold back together as a matrix.
#include "formats/stage_dump.h"

namespace d4r {
namespace {

constexpr std::uint32_t fragment_lanes = 32;
constexpr std::uint64_t most_matrix_elements = 1 << 24;

struct TilePlace {
    std::uint32_t row = 0;
    std::uint32_t column = 0;
};

// `index` counts a lane's elements of the tile, of which each register packs `packed`.
TilePlace place_in_tile(const MatrixForm& form, std::uint32_t lane, std::uint32_t index, std::uint32_t packed) {
    const std::uint32_t group = lane / 4;
    const std::uint32_t along = lane % 4 * packed + index % packed;
    const std::uint32_t held_in = index / packed;
    const std::uint32_t halves = form.tile_rows / 8;
    switch (form.fragment) {
        case Fragment::mma_a: return {group + held_in % halves * 8, along + held_in / halves * 4 * packed};
        case Fragment::mma_b: return {along + held_in * 4 * packed, group};
        case Fragment::mma_c: return {group + index / 2 * 8, lane % 4 * 2 + index % 2};
        case Fragment::rdna3_c: return {index * 2 + lane / 16, lane % 16};
        default: return {index + lane / 16 * 8, lane % 16};
    }
}

bool is_tile(const MatrixForm& form, std::uint32_t packed) {
    const std::uint32_t rows = form.tile_rows;
    const std::uint32_t columns = form.tile_columns;
    switch (form.fragment) {
        case Fragment::mma_a: return (rows == 8 || rows == 16) && columns % (4 * packed) == 0;
        case Fragment::mma_b: return columns == 8 && rows % (4 * packed) == 0;
        case Fragment::mma_c: return (rows == 8 || rows == 16) && columns == 8 && packed <= 2;
        case Fragment::rdna3_c:
        case Fragment::rdna4_c: return rows == 16 && columns == 16;
        default: return false;
    }
}

}  // namespace

void check_matrix_form(const MatrixForm& form, std::span<const StageRegister> registers) {
    constexpr std::uint32_t longest_tile_side = 256;
    constexpr std::size_t most_registers = 4096;
    if (registers.empty() || registers.size() > most_registers || form.tile_rows == 0 || form.tile_columns == 0 ||
        form.columns == 0) {
        fail("a matrix needs from 1 to {} registers, and a size", most_registers);
    }
    const ValueLayout& layout = layout_of(registers.front().type);
    if (form.fragment == Fragment::elements) {
        if (registers.size() != 1 || std::uint64_t{form.tile_rows} * form.columns > most_matrix_elements) {
            fail("a matrix of {} rows and {} columns is too large", form.tile_rows, form.columns);
        }
        return;
    }
    for (const StageRegister& each : registers) {
        if (each.type != registers.front().type) {
            fail("a matrix has one type, but {} is {} and {} is {}; set \"type\"", registers.front().name, layout.name,
                 each.name, layout_of(each.type).name);
        }
    }
    if (std::max(form.tile_rows, form.tile_columns) > longest_tile_side || !is_tile(form, layout.elements)) {
        fail("no such fragment has {} rows and {} columns of {}", form.tile_rows, form.tile_columns, layout.name);
    }
    if (form.columns % form.tile_columns != 0) {
        fail("{} columns are not whole tiles of {}", form.columns, form.tile_columns);
    }
    const std::uint64_t per_row_of_tiles = std::uint64_t{form.tile_rows} * form.columns / fragment_lanes;
    if (registers.size() * layout.elements % per_row_of_tiles != 0) {
        fail("{} of {} do not fill rows of {} columns, which take {} for every {} rows",
             counted(registers.size(), "register"), layout.name, form.columns, per_row_of_tiles / layout.elements,
             form.tile_rows);
    }
}

StageMatrix matrix_of(const StageDump& dump, const StageSample& sample) {
    const MatrixForm& form = dump.matrix.value();
    const ValueType type = dump.registers.at(0).type;
    const ValueLayout& layout = layout_of(type);
    const auto per_lane = static_cast<std::uint32_t>(dump.registers.size() * layout.elements);
    const std::uint32_t rows_per_warp = per_lane * fragment_lanes / form.columns;
    const std::uint64_t warps = round_up(dump.block_shape.volume(), fragment_lanes) / fragment_lanes;
    const std::uint64_t rows = form.fragment == Fragment::elements ? form.tile_rows : warps * rows_per_warp;
    if (rows * form.columns > most_matrix_elements) {
        fail("the matrix of stage {} is too large", dump.name);
    }
    StageMatrix matrix{static_cast<std::uint32_t>(rows), form.columns, type};
    matrix.elements.resize(rows * form.columns);

    const std::uint32_t* words = sample.words.data();
    for (const std::uint32_t thread : sample.threads) {
        if (form.fragment == Fragment::elements) {
            matrix.elements.at(thread) = {layout.element(value_at(words, type), 0)};
            words += layout.words();
            continue;
        }
        const std::uint32_t per_tile = form.tile_rows * form.tile_columns / fragment_lanes;
        const std::uint32_t tiles_across = form.columns / form.tile_columns;
        for (std::uint32_t index = 0; index < per_lane; ++index) {
            const std::uint32_t tile = index / per_tile;
            const TilePlace place = place_in_tile(form, thread % fragment_lanes, index % per_tile, layout.elements);
            const std::size_t row =
                thread / fragment_lanes * rows_per_warp + tile / tiles_across * form.tile_rows + place.row;
            const std::size_t column = tile % tiles_across * form.tile_columns + place.column;
            const ElementSource source{thread, index / layout.elements, index % layout.elements};
            const std::uint64_t value = value_at(words + std::size_t{source.register_index} * layout.words(), type);
            matrix.elements.at(row * form.columns + column) = {layout.element(value, source.part), source};
        }
        words += dump.registers.size() * layout.words();
    }
    return matrix;
}

}  // namespace d4r
