// Lays both sides' elements over each other, as compare_stage() does.
#include "viewer/stage_tables.h"

#include <algorithm>

#include "compare/misplacement.h"
#include "compare/stage_difference.h"

namespace d4r::viewer {
namespace {

constexpr std::size_t most_shown_values = 32;
constexpr std::size_t most_cells = 65536;
constexpr std::size_t most_listed_samples = 4096;
constexpr std::uint32_t warp_rows = 32;

using Element = StageMatrix::Element;

// In a lane table a row is a thread, and a column is one element of a register.
class TablePair {
public:
    TablePair(const StageDump& dump, StageMatrix expected, std::optional<StageMatrix> actual)
        : dump_(dump),
          expected_(std::move(expected)),
          actual_(std::move(actual)),
          rows_(std::max(expected_.rows, actual_ ? actual_->rows : 0)),
          columns_(std::max(expected_.columns, actual_ ? actual_->columns : 0)) {}

    Json json(bool is_matrix, bool with_values) const {
        const auto [first_row, rows] = rows_to_show();
        std::vector<std::string> row_names;
        std::vector<std::string> column_names;
        for (std::uint32_t row = first_row; row < first_row + rows; ++row) {
            row_names.push_back(text("{}", row));
        }
        for (std::uint32_t column = 0; column < columns_; ++column) {
            column_names.push_back(is_matrix ? text("{}", column) : register_name(column));
        }
        Json ulps = Json::array();
        Json reference = Json::array();
        Json replay = Json::array();
        Json magnitudes = Json::array();
        std::size_t shown = 0;
        // Threads are drawn across, so a lane table is sent transposed.
        for (std::size_t cell = 0; cell < std::size_t{rows} * columns_; ++cell) {
            const std::uint32_t row = first_row + (is_matrix ? cell / columns_ : cell % rows);
            const std::uint32_t column = is_matrix ? cell % columns_ : cell / rows;
            const Element* left = element_at(expected_, row, column);
            const Element* right = actual_ ? element_at(*actual_, row, column) : nullptr;
            const ValueType type = left != nullptr ? type_of(*left) : expected_.type;
            const bool is_shown = with_values || (differs(row, column) && shown++ < most_shown_values);
            const auto text_of = [&](const Element* element) {
                return is_shown && element != nullptr ? Json(element_text(type, element->bits)) : Json();
            };
            ulps.add(distance(type, left, right));
            reference.add(text_of(left));
            replay.add(text_of(right));
            magnitudes.add(with_values && left != nullptr ? Json(layout_of(type).number(left->bits)) : Json());
        }
        return Json::object({{"name", is_matrix ? "Matrix" : "Registers by threads"},
                             {"row_names", Json::array_of(is_matrix ? row_names : column_names)},
                             {"column_names", Json::array_of(is_matrix ? column_names : row_names)},
                             {"part", rows == rows_ ? Json() : Json(text("{} of {}", rows, rows_))},
                             {"ulps", ulps},
                             {"reference", reference},
                             {"replay", replay},
                             {"magnitudes", magnitudes}});
    }

private:
    static const Element* element_at(const StageMatrix& table, std::uint32_t row, std::uint32_t column) {
        if (row >= table.rows || column >= table.columns) {
            return nullptr;
        }
        const std::optional<Element>& element = table.elements[std::size_t{row} * table.columns + column];
        return element ? &*element : nullptr;
    }

    ValueType type_of(const Element& element) const { return dump_.registers.at(element.source.register_index).type; }

    bool differs(std::uint32_t row, std::uint32_t column) const {
        const Element* left = element_at(expected_, row, column);
        const Element* right = actual_ ? element_at(*actual_, row, column) : left;
        return left != right && (left == nullptr || right == nullptr || left->bits != right->bits);
    }

    Json distance(ValueType type, const Element* left, const Element* right) const {
        if (left == nullptr && right == nullptr) {
            return {};
        }
        if (!actual_ || (left != nullptr && right != nullptr && left->bits == right->bits)) {
            return 0;
        }
        const std::uint64_t steps = left == nullptr || right == nullptr
                                        ? 0
                                        : compare::steps_between(layout_of(type), left->bits, right->bits).value_or(0);
        return steps == 0 ? Json(-1) : Json(steps);
    }

    std::string register_name(std::uint32_t column) const {
        for (std::uint32_t row = 0; row < expected_.rows; ++row) {
            if (const Element* element = element_at(expected_, row, column)) {
                const StageRegister& holder = dump_.registers.at(element->source.register_index);
                return layout_of(holder.type).elements == 1 ? holder.name
                                                            : text("{}[{}]", holder.name, element->source.part);
            }
        }
        return {};
    }

    // All of them, or else whole warps from the first that differs.
    std::pair<std::uint32_t, std::uint32_t> rows_to_show() const {
        const std::uint32_t most =
            std::max<std::uint32_t>(1, most_cells / std::max(columns_, 1U) / warp_rows) * warp_rows;
        for (std::uint32_t row = 0; rows_ > most && row < rows_; ++row) {
            for (std::uint32_t column = 0; column < columns_; ++column) {
                if (differs(row, column)) {
                    return {std::min(row / warp_rows * warp_rows, rows_ - most), most};
                }
            }
        }
        return {0, std::min(rows_, most)};
    }

    const StageDump& dump_;
    StageMatrix expected_;
    std::optional<StageMatrix> actual_;
    std::uint32_t rows_;
    std::uint32_t columns_;
};

std::string sample_name(const StageSample& sample) {
    const Dimensions block = sample.block;
    return text("Block ({}, {}, {}), execution {}", block.x, block.y, block.z, sample.execution);
}

// One with no threads, if that side never came there.
const StageSample& sample_like(const StageDump& dump, Dimensions block, std::uint32_t execution) {
    static const StageSample none;
    const auto found = std::find_if(dump.samples.begin(), dump.samples.end(), [&](const StageSample& sample) {
        return sample.block == block && sample.execution == execution;
    });
    return found == dump.samples.end() ? none : *found;
}

std::size_t first_differing_sample(const StageDump& expected, const StageDump* actual) {
    if (actual == nullptr || expected.samples.size() == 1) {
        return 0;
    }
    const compare::StageOutcome outcome = compare::compare_stage(expected, *actual);
    if (outcome.mismatches.empty()) {
        return 0;
    }
    const compare::StageMismatch& first = outcome.mismatches.front();
    const StageSample& sample = sample_like(expected, first.block, first.execution);
    return sample.threads.empty() ? 0 : &sample - expected.samples.data();
}

}  // namespace

std::string stage_document(const StageDump& expected, const StageDump* actual, std::optional<std::size_t> sample,
                           bool with_values) {
    const std::size_t number = sample ? *sample : first_differing_sample(expected, actual);
    if (number >= expected.samples.size()) {
        fail("The reference did not come to this stage there.");
    }
    const StageSample& left = expected.samples[number];
    const auto pair_of = [&](StageMatrix (*table_of)(const StageDump&, const StageSample&), bool with_actual) {
        std::optional<StageMatrix> right;
        if (with_actual) {
            right = table_of(*actual, sample_like(*actual, left.block, left.execution));
        }
        return TablePair(expected, table_of(expected, left), std::move(right));
    };
    Json tables = Json::array();
    const bool has_lanes = !expected.matrix || expected.matrix->fragment != Fragment::elements;
    // Registers of two lane layouts have nothing to do with each other, and then only the matrices are compared.
    const bool lanes_differ =
        actual != nullptr && expected.matrix && actual->matrix && expected.matrix != actual->matrix;
    if (has_lanes && !lanes_differ) {
        tables.add(pair_of(compare::lane_table_of, actual != nullptr).json(false, with_values));
    }
    if (expected.matrix && (actual == nullptr || actual->matrix)) {
        tables.add(pair_of(matrix_of, actual != nullptr).json(true, with_values));
    }
    const auto listed =
        std::span(expected.samples).first(std::min(expected.samples.size(), std::max(most_listed_samples, number + 1)));
    return Json::object({{"samples", Json::array_of(listed, sample_name)},
                         {"sample", number},
                         {"sides", actual == nullptr ? Json::array({expected.source})
                                                     : Json::array({expected.source, actual->source})},
                         {"withheld", !with_values},
                         {"tables", tables}})
        .document();
}

}  // namespace d4r::viewer
