// Tries the usual slips one by one. Each must explain every element of the sample.
#include "compare/misplacement.h"

#include <algorithm>
#include <functional>
#include <map>

namespace d4r::compare {
namespace {

using Cell = std::optional<std::uint64_t>;
using Coordinates = std::pair<std::uint32_t, std::uint32_t>;
using Namer = std::function<std::string(std::uint32_t)>;

constexpr std::uint32_t lanes_of_a_warp = 32;

Cell cell_of(const StageMatrix& table, std::uint32_t row, std::uint32_t column) {
    if (row >= table.rows || column >= table.columns) {
        return std::nullopt;
    }
    const auto& element = table.elements[std::size_t{row} * table.columns + column];
    return element ? Cell(element->bits) : std::nullopt;
}

struct TablePair {
    StageMatrix expected;
    StageMatrix actual;

    std::uint32_t rows() const { return std::max(expected.rows, actual.rows); }
    std::uint32_t columns() const { return std::max(expected.columns, actual.columns); }

    // Whether each place holds what belongs at `origin` of that place.
    bool is_moved(const std::function<Coordinates(std::uint32_t, std::uint32_t)>& origin) const {
        for (std::uint32_t row = 0; row < rows(); ++row) {
            for (std::uint32_t column = 0; column < columns(); ++column) {
                const auto [from_row, from_column] = origin(row, column);
                if (cell_of(actual, row, column) != cell_of(expected, from_row, from_column)) {
                    return false;
                }
            }
        }
        return true;
    }

    std::vector<std::vector<Cell>> lines_of(const StageMatrix& table, bool by_row) const {
        std::vector<std::vector<Cell>> lines(by_row ? rows() : columns());
        for (std::uint32_t row = 0; row < rows(); ++row) {
            for (std::uint32_t column = 0; column < columns(); ++column) {
                lines[by_row ? row : column].push_back(cell_of(table, row, column));
            }
        }
        return lines;
    }

    // "row 1 holds row 2's values, ...", if whole rows or whole columns have changed places.
    std::string permutation(bool by_row, const Namer& name) const {
        constexpr unsigned examples = 3;
        const std::vector<std::vector<Cell>> wanted = lines_of(expected, by_row);
        const std::vector<std::vector<Cell>> found = lines_of(actual, by_row);
        std::multimap<std::vector<Cell>, std::uint32_t> displaced;
        for (std::uint32_t line = 0; line < wanted.size(); ++line) {
            if (wanted[line] != found[line]) {
                displaced.emplace(wanted[line], line);
            }
        }
        std::string list;
        unsigned moved = 0;
        for (std::uint32_t line = 0; line < wanted.size(); ++line) {
            if (wanted[line] == found[line]) {
                continue;
            }
            const auto origin = displaced.lower_bound(found[line]);
            if (origin == displaced.end() || origin->first != found[line]) {
                return {};
            }
            if (moved++ < examples) {
                list += text("{}{} has those of {}", list.empty() ? "" : ", ", name(line), name(origin->second));
            }
            displaced.erase(origin);
        }
        return moved > examples ? text("{}, and {} more", list, moved - examples) : list;
    }

    bool has_same_values() const {
        const auto sorted = [](const StageMatrix& table) {
            std::vector<std::uint64_t> values;
            for (const auto& element : table.elements) {
                if (element) {
                    values.push_back(element->bits);
                }
            }
            std::sort(values.begin(), values.end());
            return values;
        };
        return sorted(expected) == sorted(actual);
    }
};

// One for each column of a lane table.
std::vector<ElementSource> lane_columns(const StageDump& dump) {
    std::vector<ElementSource> columns;
    for (std::uint32_t index = 0; index < dump.registers.size(); ++index) {
        const ValueLayout& layout = layout_of(dump.registers[index].type);
        for (std::uint32_t part = 0; part < layout.elements && layout.kind != ValueLayout::Kind::address; ++part) {
            columns.push_back({0, index, part});
        }
    }
    return columns;
}

std::string slip_within_registers(const TablePair& tables, const StageDump& dump) {
    const std::vector<ElementSource> columns = lane_columns(dump);
    for (const bool reversed : {false, true}) {
        const bool fits = tables.is_moved([&](std::uint32_t row, std::uint32_t column) {
            const ElementSource& source = columns[column];
            const unsigned elements = layout_of(dump.registers[source.register_index].type).elements;
            return Coordinates(row, column - source.part + (source.part ^ (reversed ? elements - 1 : elements / 2)));
        });
        if (fits) {
            return reversed ? "the bytes of each register are in reverse order"
                            : "the halves of each register are swapped";
        }
    }
    return {};
}

std::string slip_between_lanes(const TablePair& tables, const StageDump& dump) {
    for (std::uint32_t by = 1; by < lanes_of_a_warp; ++by) {
        if (tables.is_moved([by](std::uint32_t row, std::uint32_t column) { return Coordinates(row ^ by, column); })) {
            return by == lanes_of_a_warp / 2
                       ? "the halves of each warp are swapped"
                       : text("the lanes are permuted: lane L has the values of lane L xor {}", by);
        }
        const auto rotated = [by](std::uint32_t row, std::uint32_t column) {
            return Coordinates(row - row % lanes_of_a_warp + (row + by) % lanes_of_a_warp, column);
        };
        if (tables.is_moved(rotated)) {
            return text("the lanes are permuted: lane L has the values of lane (L + {}) mod 32", by);
        }
    }
    const Namer thread_name = [](std::uint32_t thread) { return text("thread {}", thread); };
    if (const std::string list = tables.permutation(true, thread_name); !list.empty()) {
        return "the lanes are permuted: " + list;
    }
    const std::vector<ElementSource> columns = lane_columns(dump);
    const std::string list = tables.permutation(false, [&](std::uint32_t column) {
        const StageRegister& each = dump.registers[columns[column].register_index];
        return layout_of(each.type).elements == 1 ? each.name : text("{}[{}]", each.name, columns[column].part);
    });
    return list.empty() ? "" : "the registers are in another order: " + list;
}

std::string transposition(const TablePair& tables) {
    if (tables.is_moved([](std::uint32_t row, std::uint32_t column) { return Coordinates(column, row); })) {
        return "the matrix is transposed";
    }
    for (const std::uint32_t side : {64, 32, 16, 8}) {
        const auto within_tiles = [side](std::uint32_t row, std::uint32_t column) {
            return Coordinates(row - row % side + column % side, column - column % side + row % side);
        };
        if (tables.is_moved(within_tiles)) {
            return text("each {0}x{0} tile is transposed", side);
        }
    }
    const auto in_column_order = [&](std::uint32_t row, std::uint32_t column) {
        const std::uint32_t index = row * tables.columns() + column;
        return Coordinates(index % tables.rows(), index / tables.rows());
    };
    return tables.is_moved(in_column_order) ? "the matrix is transposed: it is laid out column by column" : "";
}

std::string slip_in_matrix(const TablePair& tables) {
    for (const bool by_row : {true, false}) {
        const std::string_view noun = by_row ? "row" : "column";
        const std::string list =
            tables.permutation(by_row, [noun](std::uint32_t line) { return text("{} {}", noun, line); });
        if (!list.empty()) {
            return text("the {}s are permuted: {}", noun, list);
        }
    }
    return {};
}

}  // namespace

StageMatrix lane_table_of(const StageDump& dump, const StageSample& sample) {
    const std::vector<ElementSource> columns = lane_columns(dump);
    std::vector<std::uint32_t> offsets = {0};
    for (const StageRegister& each : dump.registers) {
        offsets.push_back(offsets.back() + layout_of(each.type).words());
    }
    StageMatrix table{sample.threads.empty() ? 0 : sample.threads.back() + 1,
                      static_cast<std::uint32_t>(columns.size())};
    table.elements.resize(std::size_t{table.rows} * table.columns);
    const std::uint32_t* words = sample.words.data();
    for (const std::uint32_t thread : sample.threads) {
        std::size_t place = std::size_t{thread} * table.columns;
        for (const ElementSource& column : columns) {
            const ValueType type = dump.registers[column.register_index].type;
            const std::uint64_t value = value_at(words + offsets[column.register_index], type);
            table.elements[place++] = {layout_of(type).element(value, column.part),
                                       {thread, column.register_index, column.part}};
        }
        words += offsets.back();
    }
    return table;
}

std::string misplacement_of(const StageDump& expected, const StageSample& expected_sample, const StageDump& actual,
                            const StageSample& actual_sample) {
    std::optional<TablePair> lanes;
    std::optional<TablePair> matrices;
    if (expected.matrix && actual.matrix) {
        matrices = {matrix_of(expected, expected_sample), matrix_of(actual, actual_sample)};
    }
    if (!matrices || (expected.matrix == actual.matrix && expected.matrix->fragment != Fragment::elements &&
                      expected.registers == actual.registers)) {
        lanes = {lane_table_of(expected, expected_sample), lane_table_of(actual, actual_sample)};
    }
    if (!(matrices ? *matrices : lanes.value()).has_same_values()) {
        return {};
    }
    std::string slip = lanes ? slip_within_registers(*lanes, expected) : "";
    slip = slip.empty() && matrices ? transposition(*matrices) : slip;
    slip = slip.empty() && lanes ? slip_between_lanes(*lanes, expected) : slip;
    slip = slip.empty() && matrices ? slip_in_matrix(*matrices) : slip;
    return slip.empty() ? "they are in another order" : slip;
}

}  // namespace d4r::compare
