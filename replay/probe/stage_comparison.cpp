// Blocks are probed in batches, each of which takes every Nth block of the grid.
#include "replay/probe/stage_comparison.h"

#include <algorithm>

namespace d4r::replay::probe {
namespace {

constexpr std::uint64_t batch_bytes = 1 << 26;
constexpr std::uint64_t largest_dump_bytes = 1 << 29;

bool have_same_bytes(const Snapshot& left, const Snapshot& right) {
    ChunkBuffer left_buffer;
    ChunkBuffer right_buffer;
    for (std::uint64_t index = 0; index < left.count(); ++index) {
        if (left[index].id != right[index].id &&
            !std::ranges::equal(left.view(index, left_buffer), right.view(index, right_buffer))) {
            return false;
        }
    }
    return true;
}

Dumps dump_side(const StagedLaunch& staged, Side& side, bool is_reference, std::span<const Dimensions> blocks,
                std::uint64_t limit_bytes, compare::ProbeReport& report) {
    Dumps dumps = side.dump(blocks, limit_bytes);
    for (std::optional<StageDump>& stage : dumps.stages) {
        if (stage) {
            stage->launch = staged.launch->index;
            stage->source = side.name();
            stage->is_reference = is_reference;
        }
    }
    report.notes.insert(report.notes.end(), dumps.notes.begin(), dumps.notes.end());
    for (const auto& [resource, state] : side.unprobed()) {
        if (!have_same_bytes(state, dumps.after.at(resource))) {
            report.changed_result = true;
            report.notes.push_back(
                text("with probes, {} leaves other bytes in {} than {}, so its stages may mislead", side.name(),
                     raw(resource) < first_engine_id ? text("resource {}", raw(resource)) : "a buffer of the engine",
                     side.is_recording ? "the recording has" : "without"));
            break;
        }
    }
    return dumps;
}

std::uint32_t first_step_of(const std::optional<StageDump>& dump) {
    std::uint32_t step = UINT32_MAX;
    for (const StageSample& sample : dump ? std::span(dump->samples) : std::span<const StageSample>()) {
        step = std::min(step, sample.step);
    }
    return step;
}

compare::StageOutcome outcome_of(const StageDump& form, const std::optional<StageDump>& actual,
                                 const std::optional<StageDump>* expected) {
    if (actual && (expected == nullptr || *expected)) {
        return expected != nullptr ? compare::compare_stage(**expected, *actual) : compare::describe_stage(*actual);
    }
    const bool is_reached = expected == nullptr || !*expected || !(*expected)->samples.empty();
    return {form.name, form.place, form.line,
            is_reached ? compare::StageVerdict::not_emitted : compare::StageVerdict::not_reached};
}

StageFindings compare_batch(const StagedLaunch& staged, Side& replay, Side* reference,
                            std::span<const Dimensions> blocks, std::uint64_t limit_bytes) {
    StageFindings findings{{reference != nullptr ? reference->name() : "", replay.name()}};
    Dumps expected =
        reference != nullptr ? dump_side(staged, *reference, true, blocks, limit_bytes, findings.report) : Dumps();
    Dumps actual = dump_side(staged, replay, false, blocks, limit_bytes, findings.report);
    std::multimap<std::pair<std::uint32_t, std::uint32_t>, std::size_t> order;
    for (std::size_t index = 0; index < staged.stages.size(); ++index) {
        const std::uint32_t step = first_step_of((reference != nullptr ? expected : actual).stages[index]);
        order.emplace(std::pair(step, staged.stages[index].form.line), index);
    }
    for (const auto& [place, index] : order) {
        findings.report.stages.push_back(outcome_of(staged.stages[index].form, actual.stages[index],
                                                    reference != nullptr ? &expected.stages[index] : nullptr));
        for (Dumps* side : {&expected, &actual}) {
            if (index < side->stages.size() && side->stages[index]) {
                findings.dumps.push_back(std::move(side->stages[index]).value());
            }
        }
    }
    return findings;
}

bool has_compared(const compare::ProbeReport& report) {
    return std::ranges::any_of(report.stages, [](const compare::StageOutcome& stage) {
        return stage.verdict == compare::StageVerdict::identical;
    });
}

}  // namespace

StageFindings compare_stages(const StagedLaunch& staged, Side& replay, Side* reference,
                             std::span<const Dimensions> blocks, bool sweeps) {
    if (!blocks.empty()) {
        return compare_batch(staged, replay, reference, blocks, largest_dump_bytes);
    }
    const auto& [grid, block_shape, shared_bytes, cooperative] = staged.launch->shape;
    const std::uint64_t total = std::min<std::uint64_t>(grid.volume(), 1 << 22);
    std::uint64_t block_bytes = 4 * block_shape.volume();
    for (const PlacedStage& stage : staged.stages) {
        block_bytes += 4 * block_shape.volume() * (2 + stage.form.words_per_thread());
    }
    // Half of the limit is left for loops.
    std::uint64_t batches = std::min(total, 1 + total * block_bytes * 2 / batch_bytes);
    std::optional<StageFindings> findings;
    std::uint64_t probed = 0;
    for (std::uint64_t batch = 0; batch < batches;) {
        std::vector<Dimensions> chosen;
        for (std::uint64_t number = batch; number < total; number += batches) {
            chosen.push_back(block_numbered(number, grid));
        }
        try {
            StageFindings found =
                compare_batch(staged, replay, reference, chosen, chosen.size() == 1 ? largest_dump_bytes : batch_bytes);
            const bool ends = !sweeps || !has_compared(found.report) || found.report.first_different() != nullptr;
            if (!findings || found.report.first_different() != nullptr) {
                findings = std::move(found);
            }
            probed += chosen.size();
            batch = ends ? batches : batch + 1;
        } catch (const LogOverflow& overflow) {
            if (chosen.size() == 1) {
                throw;
            }
            batches = std::min(total, batches * (2 + overflow.needed_bytes() / batch_bytes));
            batch = 0;
            probed = 0;
        }
    }
    if (batches > 1) {
        findings.value().report.notes.push_back(
            text("{} of {} blocks were probed, in batches that take one in {}; --blocks chooses others", probed,
                 grid.volume(), batches));
    }
    return std::move(findings).value();
}

StageFindings compare_slots(const StagedLaunch& staged, const Slots& slots, Side& reference,
                            const std::optional<Bytes>& stored, const std::string& source) {
    StageFindings findings{{stored ? reference.name() : "", stored ? "the slots of " + source : reference.name()}};
    const Dumps dumps =
        dump_side(staged, reference, stored.has_value(), slots.blocks(), largest_dump_bytes, findings.report);
    if (!dumps.stages[0]) {
        fail("{} does not have stage {}", reference.name(), staged.specs[0].name);
    }
    const StageDump expected = slots.storable_part(dumps.stages[0].value());
    findings.dumps.push_back(expected);
    if (!stored) {
        findings.report.stages.push_back(compare::describe_stage(expected));
        return findings;
    }
    StageDump& actual = findings.dumps.emplace_back(slots.read(*stored, expected));
    actual.source = findings.report.replay;
    actual.is_reference = false;
    actual.matrix = staged.stages[0].native_matrix;
    findings.report.stages.push_back(compare::compare_stage(expected, actual));
    return findings;
}

}  // namespace d4r::replay::probe
