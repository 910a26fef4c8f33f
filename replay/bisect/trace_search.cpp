// Tries the suspects in the order of their execution: each is given the reference's results, to see if that is the
// cure.
#include "replay/bisect/trace_search.h"

#include <algorithm>

#include "replay/bisect/culprit.h"
#include "replay/bisect/suspects.h"

namespace d4r::replay::bisect {
namespace {

using compare::DivergenceCause;

constexpr unsigned most_trials = 6;
constexpr unsigned most_rounds = 12;
constexpr std::size_t events_in_round = 400'000;
constexpr std::size_t most_watched_bytes = 16;

// Gives one instruction of the replay the results that its partner had in the reference.
class Repair : public Tamperer {
public:
    Repair(const Trace& reference, SiteIndex expected, const Listing& listing, SiteIndex actual)
        : reference_(reference),
          expected_(expected),
          listing_(listing),
          actual_(actual),
          visits_(std::size_t{reference.warp_count()} * cpu::warp_size) {}

    void skipped(SiteIndex site, std::uint32_t warp, LaneMask lanes) override {
        for (const unsigned lane : cpu::Lanes(site == actual_ ? lanes : 0)) {
            ++visits_[warp * cpu::warp_size + lane];
        }
    }

    void ran(SiteIndex site, std::uint32_t warp, const cpu::Execution& execution) override {
        for (const unsigned lane : cpu::Lanes(site == actual_ ? execution.lanes : 0)) {
            const std::uint32_t ordinal = visits_[warp * cpu::warp_size + lane]++;
            const std::span<const EventIndex> visits = reference_.visits(warp, expected_, lane);
            if (ordinal >= visits.size() || !reference_.events[visits[ordinal]].ran) {
                continue;
            }
            const std::vector<SiteOutput>& outputs = listing_[site].outputs;
            const std::size_t parts = std::min(outputs.size(), (*reference_.listing)[expected_].outputs.size());
            for (std::size_t part = 0; part < parts; ++part) {
                const Node node{Node::Kind::value, static_cast<std::uint8_t>(lane), static_cast<std::uint8_t>(part),
                                visits[ordinal]};
                execution.set_value(outputs[part].reg - listing_.routine_of(site).first_register, lane,
                                    reference_.value(node));
            }
        }
    }

private:
    const Trace& reference_;
    SiteIndex expected_;
    const Listing& listing_;
    SiteIndex actual_;
    std::vector<std::uint32_t> visits_;  // by thread
};

class Trial {
public:
    Trial(Model& model, const Pairing& pairing, const Symptom& symptom, std::span<const TracedRun> runs)
        : model_(model),
          symptom_(symptom),
          reference_(runs[expected_side]),
          counterparts_(runs[expected_side].trace, runs[actual_side].trace, pairing),
          suspects_(counterparts_) {}

    Suspects& suspects() { return suspects_; }

    // A difference that is no cause is passed over if a later one proves to be; failing that, the first stands.
    bool find_culprit(compare::FirstDivergence& report) {
        std::optional<Verdict> chosen;
        for (unsigned trial = 0; trial < most_trials; ++trial) {
            const std::optional<NodePair> suspect = suspects_.earliest();
            if (!suspect) {
                break;
            }
            Verdict verdict{culprit_behind(counterparts_, *suspect)};
            if (follows_from_fork(*suspect, verdict.culprit.cause)) {
                continue;
            }
            suspects_.dismiss(*suspect);
            try_repair(*suspect, verdict);
            const bool is_doubtful = !(*suspect)[expected_side] || !(*suspect)[actual_side] ||
                                     verdict.culprit.cause == DivergenceCause::fault;
            const bool stands = verdict.is_cure.value_or(!is_doubtful && (!chosen || is_edit(verdict.culprit.cause)));
            chosen = stands || !chosen ? verdict : chosen;
            if (stands) {
                break;
            }
        }
        if (!chosen) {
            return false;
        }
        describe(counterparts_, chosen->culprit, report);
        report.confirmed = chosen->is_cure;
        if (chosen->leaves_differences) {
            report.notes.emplace_back("Other results of the block still differ then, so this is not the only cause.");
        }
        return true;
    }

    bool find_lone_write(compare::FirstDivergence& report) const {
        const std::optional<Culprit> write =
            symptom_.byte ? lone_write_to(counterparts_, *symptom_.byte) : std::nullopt;
        if (write) {
            describe(counterparts_, *write, report);
        }
        return write.has_value();
    }

private:
    struct Verdict {
        Culprit culprit;
        std::optional<bool> is_cure;
        bool leaves_differences = false;
    };

    static bool is_edit(DivergenceCause cause) {
        return cause != DivergenceCause::result && cause != DivergenceCause::fusion && cause != DivergenceCause::order;
    }

    // After a thread's ways have parted, a visit may be held against another turn of the loop.
    bool follows_from_fork(const NodePair& suspect, DivergenceCause cause) {
        const std::optional<Node>& node = suspect[expected_side];
        if (!node || cause == DivergenceCause::result || cause == DivergenceCause::changed) {
            return false;
        }
        const Fork* const fork = counterparts_.fork_before(expected_side, *node);
        return fork != nullptr && suspects_.follow(*fork);
    }

    // Only a register can be mended: not a carry, nor a product that a sum takes unrounded.
    void try_repair(const NodePair& suspect, Verdict& verdict) {
        const auto& [expected, actual] = suspect;
        const Trace& replay = counterparts_.trace(actual_side);
        const bool sees_all = !model_.needs_whole_grid() || replay.blocks.size() == model_.shape().grid.volume();
        if (!expected || !actual || actual->kind != Node::Kind::value || verdict.culprit.nodes != suspect ||
            !sees_all || reference_.trace.is_cut_short || (replay.is_cut_short && !symptom_.byte)) {
            return;
        }
        Repair repair(reference_.trace, counterparts_.site_of(expected_side, *expected), model_.listing(),
                      counterparts_.site_of(actual_side, *actual));
        const RunEnd end = run_tampered(model_, replay.blocks, repair);
        const ptx::Instruction& instruction = *replay.site_of(actual->event).instruction;
        const bool may_be_fused = std::ranges::count(replay.fused, true) != 0 &&
                                  (is_fusable_product(instruction) || instruction.opcode == ptx::Opcode::neg ||
                                   instruction.opcode == ptx::Opcode::mov);
        const bool may_be_bypassed = may_be_fused || instruction.has(ptx::Modifier::cc);
        if (symptom_.is_shown_by(expected_side, end)) {
            verdict.is_cure = true;
            verdict.leaves_differences = !may_be_bypassed && leaves_differences(end);
        } else if (!may_be_bypassed) {
            verdict.is_cure = false;
        }
    }

    bool leaves_differences(const RunEnd& end) const {
        const std::optional<Snapshots>& expected = reference_.end.after;
        return expected && end.after && std::ranges::any_of(*expected, [&](const auto& state) {
                   const auto mended = end.after->find(state.first);
                   return mended != end.after->end() && mended->second != state.second;
               });
    }

    Model& model_;
    const Symptom& symptom_;
    const TracedRun& reference_;
    Counterparts counterparts_;
    Suspects suspects_;
};

// The last blocks of a grid are the ones at its edge, so they go in early too.
std::vector<Dimensions> take_batch(std::vector<Dimensions>& pending, std::size_t count) {
    std::vector<Dimensions> batch;
    while (batch.size() < count && !pending.empty()) {
        const auto next = batch.size() % 2 == 0 ? pending.begin() : pending.end() - 1;
        batch.push_back(*next);
        pending.erase(next);
    }
    std::sort(batch.begin(), batch.end(), comes_before);
    return batch;
}

}  // namespace

bool Symptom::is_shown_by(Side side, const RunEnd& end) const {
    if (!byte) {
        return side == expected_side ? end.after.has_value() : !end.fault.empty();
    }
    return end.after && byte_at(*end.after, *byte) == values[side];
}

bool search_traces(const std::array<Model*, 2>& models, const Pairing& pairing, const Symptom& symptom,
                   std::vector<TracedRun> runs, std::vector<Dimensions> pending, compare::FirstDivergence& report) {
    std::vector<Location> watched(symptom.bytes().begin(), symptom.bytes().end());
    for (unsigned round = 0; round < most_rounds; ++round) {
        const Trace& trace = runs[actual_side].trace;
        const bool is_cut_short = trace.is_cut_short || runs[expected_side].trace.is_cut_short;
        if (is_cut_short && round == 0) {
            report.notes.emplace_back(
                "The block runs too long to be traced to its end, so only its first part was searched.");
        }
        const std::size_t known = watched.size();
        {
            Trial trial(*models[actual_side], pairing, symptom, runs);
            trial.suspects().follow(watched);
            if (trial.find_culprit(report)) {
                return true;
            }
            for (const Location& byte : trial.suspects().foreign_bytes()) {
                if (watched.size() < most_watched_bytes && std::ranges::count(watched, byte) == 0) {
                    watched.push_back(byte);
                }
            }
            const bool is_last = round + 1 == most_rounds || !models[actual_side]->needs_whole_grid() ||
                                 (pending.empty() && watched.size() == known);
            if (is_last) {
                if (!is_cut_short && trial.find_lone_write(report)) {
                    return true;
                }
                trial.suspects().follow_anything();
                const bool found = trial.find_culprit(report);
                if (found && !is_cut_short && symptom.byte && report.confirmed != true) {
                    report.notes.emplace_back(
                        "This is the block's first difference; no chain of wrong values leads from it to the symptom.");
                }
                return found;
            }
        }
        for (const Side side : both_sides) {
            const std::span<const Location> added = std::span(watched).subspan(known);
            for (const Dimensions& block :
                 added.empty() ? std::vector<Dimensions>() : models[side]->writers_of(added, false).blocks) {
                pending.push_back(block);
            }
        }
        std::sort(pending.begin(), pending.end(), comes_before);
        pending.erase(std::unique(pending.begin(), pending.end()), pending.end());
        const std::size_t block_events =
            std::max(trace.events.size() / trace.blocks.size(), trace.listing->sites().size() * trace.warps_per_block);
        const std::vector<Dimensions> batch =
            take_batch(pending, std::max<std::size_t>(events_in_round / (block_events + 1), 1));
        if (batch.empty()) {
            return false;
        }
        runs.clear();
        for (Model* const model : models) {
            runs.push_back(record(*model, batch, watched));
        }
    }
    return false;
}

}  // namespace d4r::replay::bisect
