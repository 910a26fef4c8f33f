// Pairs the samples of two dumps, and compares them element by element.
#include "compare/stage_difference.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "compare/misplacement.h"

namespace d4r::compare {
namespace {

constexpr std::size_t most_mismatches = 4;

using BlockKey = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

BlockKey key_of(Dimensions block) {
    return {block.z, block.y, block.x};
}

// A side that never came to the stage there has a sample with no threads.
struct SamplePair {
    const StageSample* expected = nullptr;
    const StageSample* actual = nullptr;
    const StageSample* either = nullptr;
    std::uint32_t step = 0;
};

std::vector<SamplePair> pair_samples(const StageDump& expected, const StageDump& actual) {
    static const StageSample none;
    std::map<std::pair<BlockKey, std::uint32_t>, SamplePair> pairs;
    std::uint32_t last_step = 0;
    for (const StageSample& sample : expected.samples) {
        pairs[{key_of(sample.block), sample.execution}] = {&sample, &none, &sample, sample.step};
        last_step = std::max(last_step, sample.step);
    }
    for (const StageSample& sample : actual.samples) {
        const SamplePair surplus{&none, &sample, &sample, last_step};
        pairs.try_emplace({key_of(sample.block), sample.execution}, surplus).first->second.actual = &sample;
    }
    std::vector<SamplePair> ordered;
    ordered.reserve(pairs.size());
    for (const auto& [key, pair] : pairs) {
        ordered.push_back(pair);
    }
    std::stable_sort(ordered.begin(), ordered.end(),
                     [](const SamplePair& left, const SamplePair& right) { return left.step < right.step; });
    return ordered;
}

std::uint64_t compared_elements(const StageDump& dump) {
    if (dump.matrix && dump.matrix->fragment == Fragment::elements) {
        return 1;
    }
    std::uint64_t elements = 0;
    for (const StageRegister& each : dump.registers) {
        const ValueLayout& layout = layout_of(each.type);
        elements += layout.kind == ValueLayout::Kind::address ? 0 : layout.elements;
    }
    return elements;
}

const StageMatrix::Element* element_at(const StageMatrix& table, std::uint32_t row, std::uint32_t column) {
    if (row >= table.rows || column >= table.columns) {
        return nullptr;
    }
    const auto& element = table.elements[std::size_t{row} * table.columns + column];
    return element ? &*element : nullptr;
}

void compare_samples(const StageDump& expected, const StageDump& actual, const SamplePair& pair,
                     StageOutcome& outcome) {
    const bool as_matrices = expected.matrix && actual.matrix;
    const auto table_of = as_matrices ? matrix_of : lane_table_of;
    const StageMatrix wanted = table_of(expected, *pair.expected);
    const StageMatrix found = table_of(actual, *pair.actual);
    for (std::uint32_t row = 0; row < std::max(wanted.rows, found.rows); ++row) {
        for (std::uint32_t column = 0; column < std::max(wanted.columns, found.columns); ++column) {
            const StageMatrix::Element* left = element_at(wanted, row, column);
            const StageMatrix::Element* right = element_at(found, row, column);
            outcome.values += left != nullptr || right != nullptr ? 1 : 0;
            if (left == right || (left != nullptr && right != nullptr && left->bits == right->bits)) {
                continue;
            }
            const ElementSource& source = (left != nullptr ? left : right)->source;
            const StageRegister& holder = (left != nullptr ? expected : actual).registers[source.register_index];
            const auto ulps = left != nullptr && right != nullptr
                                  ? steps_between(layout_of(holder.type), left->bits, right->bits)
                                  : std::nullopt;
            ++outcome.differing_values;
            outcome.largest_ulps = std::max(outcome.largest_ulps, ulps.value_or(0));
            if (outcome.mismatches.size() < most_mismatches) {
                outcome.mismatches.push_back({pair.either->block, pair.either->execution, pair.step, source.thread,
                                              holder.name, source.part, holder.type,
                                              as_matrices ? std::optional(row) : std::nullopt,
                                              as_matrices ? std::optional(column) : std::nullopt,
                                              left != nullptr ? std::optional(left->bits) : std::nullopt,
                                              right != nullptr ? std::optional(right->bits) : std::nullopt, ulps});
            }
        }
    }
}

StageDump cut_down(const StageDump& dump, const StageSample& sample) {
    StageDump part = without_samples(dump);
    if (!sample.threads.empty()) {
        part.samples.push_back(sample);
    }
    return part;
}

std::vector<std::string> preview_of(const StageDump& dump, const StageSample& sample) {
    constexpr std::size_t most_threads = 4;
    constexpr std::size_t most_registers = 4;
    std::vector<std::string> lines;
    for (std::size_t place = 0; place < std::min(sample.threads.size(), most_threads); ++place) {
        const bool is_element = dump.matrix && dump.matrix->fragment == Fragment::elements;
        const std::uint32_t thread = sample.threads[place];
        std::string line = text("block ({}, {}, {}), ", sample.block.x, sample.block.y, sample.block.z);
        line += is_element ? text("row {}, column {}:", thread / dump.matrix->columns, thread % dump.matrix->columns)
                           : text("thread {}:", thread);
        const std::uint32_t* words = sample.words.data() + place * dump.words_per_thread();
        for (const StageRegister& each :
             std::span(dump.registers).first(std::min(dump.registers.size(), most_registers))) {
            const std::uint64_t value = value_at(words, each.type);
            line +=
                text("  {} {}", each.name, is_element ? element_text(each.type, value) : value_text(each.type, value));
            words += layout_of(each.type).words();
        }
        const std::size_t more = dump.registers.size() - std::min(dump.registers.size(), most_registers);
        lines.push_back(more == 0 ? line : text("{}  and {} more", line, more));
    }
    return lines;
}

}  // namespace

std::optional<std::uint64_t> steps_between(const ValueLayout& layout, std::uint64_t left, std::uint64_t right) {
    const std::uint64_t sign = std::uint64_t{1} << (layout.element_bits - 1);
    if (layout.kind == ValueLayout::Kind::floating) {
        if (!layout.format.is_finite(left) || !layout.format.is_finite(right)) {
            return std::nullopt;
        }
        if (((left ^ right) & sign) != 0) {
            return (left & ~sign) + (right & ~sign);
        }
    } else if (layout.kind == ValueLayout::Kind::signed_integer) {
        left ^= sign;
        right ^= sign;
    } else if (layout.kind != ValueLayout::Kind::unsigned_integer) {
        return std::nullopt;
    }
    return std::max(left, right) - std::min(left, right);
}

StageOutcome describe_stage(const StageDump& dump) {
    StageOutcome outcome{dump.name, dump.place, dump.line, StageVerdict::not_reached};
    std::set<BlockKey> blocks;
    const std::uint64_t elements = compared_elements(dump);
    for (const StageSample& sample : dump.samples) {
        blocks.insert(key_of(sample.block));
        outcome.values += sample.threads.size() * elements;
    }
    outcome.blocks = blocks.size();
    if (!dump.samples.empty()) {
        outcome.verdict = StageVerdict::dumped;
        outcome.preview = preview_of(dump, dump.samples.front());
        outcome.expected_sample = cut_down(dump, dump.samples.front());
    }
    return outcome;
}

StageOutcome compare_stage(const StageDump& expected, const StageDump& actual) {
    StageOutcome outcome{expected.name, expected.place, expected.line, StageVerdict::not_reached};
    const bool are_alike = expected.matrix == actual.matrix && expected.words_per_thread() == actual.words_per_thread();
    if (!(expected.matrix && actual.matrix) &&
        !std::equal(expected.registers.begin(), expected.registers.end(), actual.registers.begin(),
                    actual.registers.end(),
                    [](const auto& left, const auto& right) { return left.type == right.type; })) {
        fail("stage {} has other registers on {} than on {}", expected.name, actual.source, expected.source);
    }
    const std::uint64_t elements = compared_elements(expected);
    std::set<BlockKey> blocks;
    std::set<BlockKey> differing_blocks;
    for (const SamplePair& pair : pair_samples(expected, actual)) {
        blocks.insert(key_of(pair.either->block));
        if (are_alike && pair.expected->threads == pair.actual->threads && pair.expected->words == pair.actual->words) {
            outcome.values += pair.expected->threads.size() * elements;
            continue;
        }
        const std::uint64_t known = outcome.differing_values;
        compare_samples(expected, actual, pair, outcome);
        if (outcome.differing_values != known) {
            differing_blocks.insert(key_of(pair.either->block));
        }
        if (outcome.differing_values != known && known == 0) {
            outcome.misplaced = misplacement_of(expected, *pair.expected, actual, *pair.actual);
            outcome.expected_sample = cut_down(expected, *pair.expected);
            outcome.actual_sample = cut_down(actual, *pair.actual);
        }
    }
    outcome.blocks = blocks.size();
    outcome.differing_blocks = differing_blocks.size();
    if (!blocks.empty()) {
        outcome.verdict = !differing_blocks.empty() ? StageVerdict::different
                          : outcome.values != 0     ? StageVerdict::identical
                                                    : StageVerdict::dumped;
    }
    return outcome;
}

const StageOutcome* ProbeReport::first_different() const {
    const StageOutcome* first = nullptr;
    for (const StageOutcome& stage : stages) {
        if (!stage.mismatches.empty() &&
            (first == nullptr || stage.mismatches.front().step < first->mismatches.front().step)) {
            first = &stage;
        }
    }
    return first;
}

}  // namespace d4r::compare
