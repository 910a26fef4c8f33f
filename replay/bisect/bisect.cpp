// Finds, for each side, something that shows its registers: the CPU executor where that gives the side's results, and
// else probes on the side's own device. Then it hands them to the search that suits them.
#include "replay/bisect/bisect.h"

#include <algorithm>

#include "replay/bisect/culprit.h"
#include "replay/bisect/parties.h"
#include "replay/bisect/probe_search.h"
#include "replay/bisect/refusion.h"

namespace d4r::replay::bisect {
namespace {

using compare::BisectDepth;
using compare::FirstDivergence;

constexpr std::size_t most_first_blocks = 8;

class Bisection {
public:
    Bisection(const Evidence& evidence, FirstDivergence& report)
        : evidence_(evidence),
          setup_(evidence.setup),
          workshop_{setup_.archive, setup_.schedule, evidence.workers, setup_.options.threads, setup_.options.timeout},
          report_(report) {}

    void run() {
        choose_symptom();
        if (const std::optional<FirstDivergence> staged = divergence_of_stages(evidence_)) {
            report_ = *staged;
            if (evidence_.whole.launches.size() > 1 || !symptom_.byte) {
                return;
            }
        }
        if (evidence_.whole.launches.size() > 1) {
            note("One plan stands for several launches, so only stages can tell more: list some in the manifest.");
            return;
        }
        parties_ = parties_in(evidence_);
        if (!is_staged()) {
            report_.expected_from = parties_[expected_side].name;
            report_.actual_from = parties_[actual_side].name;
        }
        if (parties_[expected_side].work.plan.dispatches.size() != 1) {
            note("The reference is no single kernel; compare with the recording instead.");
            return;
        }
        parties_[expected_side].model = model_of(parties_[expected_side], parties_[expected_side].numerics);
        if (!pair_kernels()) {
            stop_at_block();
            return;
        }
        if (!find_blocks()) {
            return;
        }
        search();
    }

private:
    Model& model(Side side) const { return *parties_[side].model; }
    bool is_staged() const { return report_.depth == BisectDepth::stage; }
    void note(std::string sentence) { report_.notes.push_back(std::move(sentence)); }

    std::unique_ptr<Model> model_of(const Party& party, cpu::Numerics numerics) const {
        return std::make_unique<Model>(workshop_, party.work, party.start, numerics);
    }

    void take_symptom(const Resource& resource, const compare::Difference& difference) {
        symptom_ = {Location{resource.id, difference.first_offset},
                    {std::byte{difference.first_expected}, std::byte{difference.first_actual}}};
        report_.symptom = compare::place_text(resource, difference.first_offset);
    }

    void choose_symptom() {
        const compare::ResourceResult* worst = nullptr;
        for (const compare::ResourceResult& result : evidence_.result.resources) {
            if (result.difference && (worst == nullptr || result.verdict > worst->verdict)) {
                worst = &result;
            }
        }
        if (worst != nullptr && worst->difference) {
            take_symptom(evidence_.whole.find(worst->use.resource)->resource, *worst->difference);
        } else if (evidence_.replayed.empty()) {
            report_.symptom = "the fault";
        }
    }

    // False if the replay's kernel is no copy of the reference's.
    bool pair_kernels() {
        Party& replay = parties_[actual_side];
        const std::vector<Dispatch>& dispatches = replay.work.plan.dispatches;
        if (dispatches.size() != 1 || dispatches.front().shape.grid != model(expected_side).shape().grid ||
            dispatches.front().shape.block != model(expected_side).shape().block) {
            return false;
        }
        try {
            replay.model = model_of(replay, replay.numerics);
        } catch (const Refusal&) {
            if (!replay.job->step->is_native()) {
                throw;
            }
            return false;
        }
        pairing_.emplace(model(expected_side).listing(), model(actual_side).listing());
        if (!pairing_->is_plausible()) {
            return false;
        }
        if (is_staged()) {
            report_ = {.expected_from = parties_[expected_side].name, .actual_from = replay.name};
            choose_symptom();
        }
        if (!model(expected_side).listing().has_same_text(model(actual_side).listing())) {
            report_.edited_file = replay.job->step->is_native() ? replay.job->step->coverage.entry : "the captured PTX";
        }
        if (model(expected_side).needs_whole_grid() || model(actual_side).needs_whole_grid()) {
            model(expected_side).insist_on_whole_grid();
            model(actual_side).insist_on_whole_grid();
        }
        return true;
    }

    void stop_at_block() {
        if (is_staged()) {
            return;
        }
        const std::vector<Dimensions> writers =
            symptom_.byte ? model(expected_side).writers_of(symptom_.bytes(), true).blocks : std::vector<Dimensions>();
        if (!writers.empty()) {
            report_.depth = BisectDepth::block;
            report_.block = writers.front();
        } else if (symptom_.byte) {
            note("The reference does not write that byte.");
        }
        const auto is_compared = [](const compare::StageOutcome& stage) {
            return stage.verdict == compare::StageVerdict::identical;
        };
        const std::optional<compare::ProbeReport>& probes = evidence_.result.probes;
        if (!probes) {
            note(
                "The replacement is no copy of the PTX. Give its entry \"stages\", and emit them, to find the first "
                "that differs.");
        } else if (std::none_of(probes->stages.begin(), probes->stages.end(), is_compared)) {
            note(
                "No stage could be compared. Emit them in the replacement with D4R_PROBE, to find the first that "
                "differs.");
        } else {
            note(
                "No stage differs, so the fault lies after the last one that both sides emit, or in a value that none "
                "holds.");
        }
    }

    // Few launches need more than the first block that writes the byte, and finding that takes a part of one run.
    bool find_blocks() {
        const bool is_apart = !model(actual_side).needs_whole_grid();
        if (symptom_.byte && is_apart) {
            const bool reference_wrote =
                byte_at(parties_[expected_side].start, *symptom_.byte) != symptom_.values[expected_side];
            trace(model(reference_wrote ? expected_side : actual_side).writers_of(symptom_.bytes(), true).blocks);
            if (!runs_.empty() && is_accounted_for(expected_side) && is_accounted_for(actual_side)) {
                return true;
            }
        }
        std::vector<Dimensions> blocks;
        for (const Side side : both_sides) {
            Writers writers = model(side).writers_of(symptom_.bytes(), false);
            blocks.insert(blocks.end(), writers.blocks.begin(), writers.blocks.end());
            if (writers.faulting_block && side == actual_side) {
                blocks.push_back(*writers.faulting_block);
            }
            whole_runs_[side] = std::move(writers.end);
        }
        if (const bool is_seen = symptom_.is_shown_by(expected_side, whole_runs_[expected_side]) &&
                                 symptom_.is_shown_by(actual_side, whole_runs_[actual_side]);
            !is_seen && !report_.edited_file.empty() && take_symptom_of_models()) {
            return find_blocks();
        }
        if (blocks.empty()) {
            note(symptom_.byte ? "On the CPU no block writes that byte: it differed before the launch, or a GPU wrote "
                                 "out of bounds."
                               : "The kernel does not fault on the CPU; --check may find what a GPU trips over.");
            return false;
        }
        std::sort(blocks.begin(), blocks.end(), comes_before);
        blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
        const auto middle = blocks.begin() + static_cast<std::ptrdiff_t>(std::min(blocks.size(), most_first_blocks));
        pending_.assign(middle, blocks.end());
        trace({blocks.begin(), middle});
        // A block can read what another wrote without any atomic, if the kernel has a race.
        const auto needs_others = [&](Side side) {
            return symptom_.is_shown_by(side, whole_runs_[side]) && !is_accounted_for(side);
        };
        if (is_apart && (needs_others(expected_side) || needs_others(actual_side))) {
            model(expected_side).insist_on_whole_grid();
            model(actual_side).insist_on_whole_grid();
            trace({blocks.begin(), middle});
        }
        return true;
    }

    // An edit can be followed on the CPU even where that does not give a side's very bytes.
    bool take_symptom_of_models() {
        const auto& [expected, actual] = whole_runs_;
        if (!expected.after || !actual.after || std::exchange(compares_models_, true)) {
            return false;
        }
        for (const auto& [resource, use] : evidence_.whole.resources) {
            const auto difference =
                difference_between({parties_[expected_side].start.at(resource.id), expected.after->at(resource.id)},
                                   {parties_[actual_side].start.at(resource.id), actual.after->at(resource.id)},
                                   resource, evidence_.criteria, false, evidence_.workers);
            if (difference) {
                take_symptom(resource, *difference);
                report_.expected_from = cpu_name(model(expected_side).numerics());
                report_.actual_from = text("{} on {}", report_.edited_file, cpu_name(model(actual_side).numerics()));
                note(
                    "The CPU does not give both sides' bytes exactly, so this compares the two kernels on the CPU "
                    "alone.");
                return true;
            }
        }
        compares_models_ = false;
        return false;
    }

    void trace(const std::vector<Dimensions>& blocks) {
        runs_.clear();
        for (const Side side : both_sides) {
            if (!blocks.empty()) {
                runs_.push_back(record(model(side), blocks, symptom_.bytes()));
                report_.depth = BisectDepth::block;
                report_.block = blocks.front();
            }
        }
    }

    bool is_reproduced(Side side) const {
        return runs_[side].trace.is_cut_short || symptom_.is_shown_by(side, runs_[side].end);
    }
    bool is_accounted_for(Side side) const { return parties_[side].is_on_gpu() || is_reproduced(side); }
    std::string& name_in_report(Side side) {
        return side == expected_side ? report_.expected_from : report_.actual_from;
    }

    // A recording may come from another kind of device than it says, or through a translator.
    bool try_other_numerics(Side side) {
        Party& party = parties_[side];
        for (std::size_t index = 0; index < numerics_names().size() && party.job == nullptr; ++index) {
            const auto numerics = static_cast<cpu::Numerics>(index);
            std::unique_ptr<Model> other = numerics == party.numerics ? nullptr : model_of(party, numerics);
            if (other && !runs_[side].trace.last_writes.empty() &&
                agrees_with_all_writes(*other, runs_[side].trace, party.after)) {
                runs_[side] = record(*other, std::vector(runs_[side].trace.blocks), symptom_.bytes());
                party.model = std::move(other);
                pairing_.emplace(model(expected_side).listing(), model(actual_side).listing());
                return true;
            }
        }
        return false;
    }

    bool try_other_fusion(Side side) {
        std::optional<TracedRun> changed =
            symptom_.byte ? trace_with_other_fusion(model(side), runs_[side], *symptom_.byte, parties_[side].after)
                          : std::nullopt;
        if (changed) {
            runs_[side] = std::move(*changed);
            name_in_report(side) +=
                text(", as {} gives it with one product fused the other way", cpu_name(model(side).numerics()));
        }
        return changed.has_value();
    }

    // Returns whether that settles the search.
    bool search_on_devices() {
        const bool is_same_text = report_.edited_file.empty();
        std::array<std::optional<LiveSide>, 2> live;
        std::array<const LiveSide*, 2> sides{};
        for (const Side side : both_sides) {
            const Party& party = parties_[side];
            if (party.is_on_gpu() && (is_same_text || !is_reproduced(side))) {
                sides[side] =
                    &live[side].emplace(LiveSide{*party.job->device, party.job->work, party.start, party.after});
            }
        }
        if (!symptom_.byte || sides == std::array<const LiveSide*, 2>{} || compares_models_) {
            return false;
        }
        // With an edit that does not explain the symptom, one kernel is held against itself on the CPU.
        const Side probed = sides[actual_side] != nullptr ? actual_side : expected_side;
        const Side traced = is_same_text ? 1 - probed : probed;
        if (!is_same_text) {
            sides[1 - probed] = nullptr;
            name_in_report(1 - probed) = text("the same kernel on {}", cpu_name(model(probed).numerics()));
        } else if (sides[traced] == nullptr && !is_reproduced(traced)) {
            return false;
        }
        if (runs_[traced].trace.blocks.size() > 1) {
            trace({runs_[traced].trace.blocks.back()});
        }
        SiteIndex site = no_index;
        const ProbeOutcome outcome =
            search_with_probes(setup_.archive, runs_[traced].trace, sides, symptom_, report_, site);
        if (outcome == ProbeOutcome::found && traced == actual_side && !is_same_text) {
            report_.edited = report_.instruction;
            if (const SiteIndex partner = pairing_->partner(actual_side, site); partner != no_index) {
                describe_instruction(model(expected_side).listing(), partner, report_);
            }
        }
        if (outcome == ProbeOutcome::found) {
            name_in_report(probed) += ", through probes";
        }
        return outcome == ProbeOutcome::found;
    }

    void search() {
        std::array<bool, 2> is_traced = {is_reproduced(expected_side), is_reproduced(actual_side)};
        if (parties_[expected_side].job == nullptr && !compares_models_) {
            if (is_traced[expected_side] || try_other_numerics(expected_side)) {
                is_traced[expected_side] = true;
                report_.expected_from += text(", as {} reproduces it", cpu_name(model(expected_side).numerics()));
            } else {
                is_traced[expected_side] = try_other_fusion(expected_side);
            }
        }
        if (search_on_devices()) {
            return;
        }
        for (const Side side : both_sides) {
            if (parties_[side].is_on_gpu() && is_traced[side] && !compares_models_) {
                name_in_report(side) += text(", as {} reproduces it", cpu_name(model(side).numerics()));
            } else if (parties_[side].is_on_gpu() && !is_traced[side]) {
                is_traced[side] = try_other_fusion(side);
            }
        }
        // Blocks that meet in memory end differently from run to run, so there any difference of the traces will do.
        const bool may_search =
            (is_traced[expected_side] && is_traced[actual_side]) || model(actual_side).needs_whole_grid();
        if (may_search && search_traces({&model(expected_side), &model(actual_side)}, *pairing_, symptom_,
                                        std::move(runs_), std::move(pending_), report_)) {
            return;
        }
        if (model(actual_side).needs_whole_grid()) {
            note(
                "With its blocks in one order, both sides compute the same. The result may depend on the order of "
                "atomics.");
        } else if (!is_traced[expected_side] && parties_[expected_side].job == nullptr) {
            note(
                "The CPU does not reproduce the reference here, and a recording has no registers to look at. On the "
                "GPU that made it, add --reference cuda.");
        } else {
            note(
                "No instruction of the block differs, so the two sides started from other bytes, or the kernel has a "
                "race.");
        }
    }

    const Evidence& evidence_;
    const Setup& setup_;
    Workshop workshop_;
    FirstDivergence& report_;
    Symptom symptom_;
    std::array<Party, 2> parties_;
    std::optional<Pairing> pairing_;
    std::vector<TracedRun> runs_;  // by side
    std::array<RunEnd, 2> whole_runs_;
    std::vector<Dimensions> pending_;
    bool compares_models_ = false;
};

}  // namespace
}  // namespace d4r::replay::bisect

namespace d4r::replay {

compare::FirstDivergence bisect_stage(const Evidence& evidence) {
    const auto start = std::chrono::steady_clock::now();
    compare::FirstDivergence report;
    try {
        bisect::Bisection(evidence, report).run();
    } catch (const LaunchFault& fault) {
        if (fault.poisons_process()) {
            throw;
        }
        report.notes.push_back(text("A probed run faulted: {}", fault.what()));
    } catch (const Error& error) {
        report.notes.push_back(text("The search could go no further: {}", error.what()));
    }
    report.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() - report.compile_seconds;
    return report;
}

}  // namespace d4r::replay
