// Probes the values that the earliest wrong one so far was made from, until all of those are known to be right.
#include "replay/bisect/probe_search.h"

#include <algorithm>

#include "replay/bisect/culprit.h"
#include "replay/bisect/dependencies.h"
#include "replay/probe/probed_run.h"

namespace d4r::replay::bisect {
namespace {

// Each takes NVIDIA's driver about 2 ms to compile.
constexpr std::size_t most_points = 768;
constexpr std::uint64_t most_log_bytes = 128'000'000;
constexpr unsigned most_probed_runs = 16;

// The registers that one side's probes have logged so far.
class Readings {
public:
    Readings(const ArchiveReader& archive, const LiveSide& side, const Trace& trace)
        : side_(side),
          trace_(trace),
          prober_(archive, side.device, side.work),
          places_(trace.listing->sites().size()),
          logged_(trace.listing->sites().size()) {
        for (const auto& [index, function] : prober_.kernel().functions()) {
            const std::vector<SiteIndex> sites = trace.listing->sites_as_run(function);
            for (std::uint32_t instruction = 0; instruction < sites.size(); ++instruction) {
                if (sites[instruction] != no_index) {
                    places_[sites[instruction]] = {index, instruction};
                }
            }
        }
    }

    bool can_probe(SiteIndex site) const { return places_[site].function != no_index; }
    bool fuses(SiteIndex site) const {
        return prober_.kernel().function(places_[site].function).instructions[places_[site].instruction].opcode ==
                   ptx::Opcode::fma &&
               is_fusable_sum(*(*trace_.listing)[site].instruction);
    }

    // Takes each site with the number of its executions that matter.
    const probe::ProbedRun& probe(const std::map<SiteIndex, std::uint32_t>& wanted) {
        std::vector<ptx::ProbePoint> points;
        std::uint64_t words = 2;
        for (const auto& [site, executions] : wanted) {
            ptx::ProbePoint& point = points.emplace_back();
            point.function = places_[site].function;
            point.place = {places_[site].instruction, true};
            point.executions.last = executions;
            for (const SiteOutput& output : (*trace_.listing)[site].outputs) {
                point.registers.push_back(output.reg - trace_.listing->routine_of(site).first_register);
            }
            words += std::uint64_t{executions} * ((*trace_.listing)[site].rows + 2);
        }
        const auto guess = static_cast<std::uint32_t>(std::min<std::uint64_t>(words, UINT32_MAX / 2));
        Round& round =
            rounds_.emplace_back(Round{prober_.run(points, trace_.blocks, side_.start, {guess, most_log_bytes})});
        for (std::uint32_t thread = 0; thread < trace_.block_shape.volume(); ++thread) {
            std::vector<probe::Visit>& visits = round.visits.emplace_back(round.run.log.visits(0, thread));
            std::sort(visits.begin(), visits.end(), is_earlier);
        }
        std::uint32_t point = 0;
        for (const auto& [site, executions] : wanted) {
            logged_[site] = {&round, point++, executions};
        }
        return round.run;
    }

    bool has_probed(const Node& node) const {
        return trace_.ordinal(node.event, node.lane) < logged_[trace_.events[node.event].site].executions;
    }

    // Nothing if the thread did not get there.
    std::optional<std::uint64_t> value(const Node& node) const {
        const Logged& logged = logged_[trace_.events[node.event].site];
        if (logged.round == nullptr) {
            return std::nullopt;
        }
        const std::vector<probe::Visit>& visits = logged.round->visits[trace_.thread_number(node)];
        const probe::Visit sought{logged.point, trace_.ordinal(node.event, node.lane) + 1};
        const auto found = std::lower_bound(visits.begin(), visits.end(), sought, is_earlier);
        if (found == visits.end() || is_earlier(sought, *found)) {
            return std::nullopt;
        }
        const SiteOutput& output = trace_.site_of(node.event).outputs[node.part];
        const std::uint64_t low = found->words[output.row];
        return output.bits > 32 ? low | std::uint64_t{found->words[output.row + 1]} << 32
                                : low & ((std::uint64_t{1} << output.bits) - 1);
    }

private:
    struct Place {
        ptx::FunctionIndex function = no_index;
        std::uint32_t instruction = 0;
    };
    struct Round {
        probe::ProbedRun run;
        std::vector<std::vector<probe::Visit>> visits;  // by thread
    };
    struct Logged {
        const Round* round = nullptr;
        std::uint32_t point = 0;
        std::uint32_t executions = 0;
    };

    static bool is_earlier(const probe::Visit& one, const probe::Visit& other) {
        return std::tie(one.point, one.execution) < std::tie(other.point, other.execution);
    }

    const LiveSide& side_;
    const Trace& trace_;
    probe::Prober prober_;
    std::vector<Place> places_;  // by site
    std::vector<Logged> logged_;
    std::deque<Round> rounds_;
};

class ProbeSearch {
public:
    ProbeSearch(const ArchiveReader& archive, const Trace& trace, const std::array<const LiveSide*, 2>& sides,
                const Symptom& symptom, compare::FirstDivergence& report)
        : trace_(trace), sides_(sides), symptom_(symptom), report_(report) {
        for (const Side side : both_sides) {
            if (sides[side] != nullptr) {
                readings_[side] = std::make_unique<Readings>(archive, *sides[side], trace);
            }
        }
    }

    ProbeOutcome run(SiteIndex& site) {
        if (trace_.last_writes.empty() && !trace_.is_cut_short) {
            return ProbeOutcome::nothing;
        }
        if (!trace_.last_writes.empty()) {
            target_ = trace_.node_of(trace_.last_writes.begin()->second);
        }
        std::size_t budget = most_points;
        for (unsigned runs = 0; runs < most_probed_runs && budget > 0; ++runs) {
            const std::vector<Node> unknown = narrow();
            if (unknown.empty()) {
                return conclude(site);
            }
            try {
                if (!probe(choose(unknown, budget))) {
                    return ProbeOutcome::vanished;
                }
            } catch (const probe::LogOverflow&) {
                budget /= 4;
            }
        }
        report_.notes.emplace_back("Not all of its operands could be probed, so the cause may lie earlier.");
        return conclude(site);
    }

private:
    // Each back end has addresses of its own.
    bool is_comparable(const Node& node) const {
        if (node.kind != Node::Kind::value) {
            return false;
        }
        const SiteIndex site = trace_.events[node.event].site;
        const Site& described = (*trace_.listing)[site];
        const Routine& routine = trace_.listing->routine_of(site);
        return std::ranges::all_of(readings_, [site](const auto& side) { return !side || side->can_probe(site); }) &&
               std::ranges::all_of(described.outputs,
                                   [&](const SiteOutput& output) {
                                       return routine.function->registers[output.reg - routine.first_register].type !=
                                              ptx::Type::b128;
                                   }) &&
               layout_of(trace_.listing->type_of(described.outputs[node.part].reg)).kind != ValueLayout::Kind::address;
    }

    std::optional<std::uint64_t> value(Side side, const Node& node) const {
        return readings_[side] ? readings_[side]->value(node) : trace_.value(node);
    }

    // What the target was made from, and the decisions that led its thread there.
    std::vector<Node> starts() const {
        std::vector<Node> nodes;
        const EventIndex end = target_ ? target_->event : static_cast<EventIndex>(trace_.events.size());
        for (EventIndex index = 0; index < end; ++index) {
            const Event& event = trace_.events[index];
            const Site& site = trace_.site_of(index);
            if (!target_ && event.ran && event.completed && !site.outputs.empty()) {
                nodes.push_back({Node::Kind::value, static_cast<std::uint8_t>(*cpu::Lanes(event.lanes)), 0, index});
            } else if (target_ && event.warp == trace_.events[end].warp &&
                       (event.lanes & cpu::lane_bit(target_->lane)) != 0 &&
                       (!event.ran || site.instruction->family == ptx::Family::control)) {
                nodes.push_back({Node::Kind::decision, target_->lane, 0, index});
            }
        }
        if (target_) {
            std::vector<Dependency> inputs;
            find_dependencies(trace_, *target_, inputs);
            std::ranges::transform(inputs, std::back_inserter(nodes), &Dependency::node);
        }
        if (target_ && target_->kind == Node::Kind::stored) {
            nodes.push_back(trace_.node_of({target_->access}, Node::Kind::placed));
        }
        return nodes;
    }

    // Moves the target to the earliest value that is known to be wrong. Returns what is not known of its making.
    std::vector<Node> narrow() {
        while (true) {
            std::optional<Node> earliest;
            std::vector<Node> unknown;
            walk_back(trace_, starts(), [&](const Node& node) {
                if (!is_comparable(node)) {
                    return true;
                }
                if (!(readings_[actual_side] ? readings_[actual_side] : readings_[expected_side])->has_probed(node)) {
                    if (unknown.empty() || unknown.back().event != node.event) {
                        unknown.push_back(node);
                    }
                    return true;
                }
                const std::optional<std::uint64_t> expected = value(expected_side, node);
                const std::optional<std::uint64_t> actual = value(actual_side, node);
                if (expected && actual && expected != actual &&
                    (!earliest || std::tie(node.event, node.lane) < std::tie(earliest->event, earliest->lane))) {
                    earliest = node;
                }
                return !expected || expected != actual;
            });
            if (!earliest) {
                return unknown;
            }
            target_ = earliest;
        }
    }

    // If not all fit: the latest, which close the target in; the earliest, since back ends that differ at all tend to
    // differ early; and an even sample of the rest.
    std::map<SiteIndex, std::uint32_t> choose(std::vector<Node> unknown, std::size_t budget) const {
        std::sort(unknown.begin(), unknown.end(),
                  [](const Node& one, const Node& other) { return one.event > other.event; });
        std::map<SiteIndex, std::uint32_t> executions;
        std::vector<SiteIndex> latest_first;
        for (const Node& node : unknown) {
            const Event& event = trace_.events[node.event];
            const auto [known, is_new] = executions.try_emplace(event.site);
            for (const unsigned lane : cpu::Lanes(event.lanes)) {
                known->second = std::max(known->second, trace_.ordinal(node.event, lane) + 1);
            }
            if (is_new) {
                latest_first.push_back(event.site);
            }
        }
        const std::size_t third = (budget + 2) / 3;
        const std::size_t stride = latest_first.size() <= budget ? 1 : latest_first.size() / third + 1;
        for (std::size_t index = third; index + third < latest_first.size(); ++index) {
            if (index % stride != 0) {
                executions.erase(latest_first[index]);
            }
        }
        return executions;
    }

    // False if the symptom is gone.
    bool probe(const std::map<SiteIndex, std::uint32_t>& wanted) {
        std::array<std::byte, 2> values = symptom_.values;
        for (const Side side : both_sides) {
            if (!readings_[side]) {
                continue;
            }
            const probe::ProbedRun& run = readings_[side]->probe(wanted);
            report_.compile_seconds += run.compile_seconds;
            values[side] = byte_at(run.after, symptom_.byte.value_or(Location()));
            const bool changes_result = std::ranges::any_of(
                sides_[side]->after, [&](const auto& state) { return run.after.at(state.first) != state.second; });
            if (changes_result && !std::exchange(has_warned_, true)) {
                report_.notes.emplace_back(
                    "With probes the launch's results are not quite the same: its blocks race, or the driver fuses "
                    "other multiply-adds than the probed code has written out.");
            }
        }
        return values[expected_side] != values[actual_side];
    }

    ProbeOutcome conclude(SiteIndex& site) {
        if (!target_) {
            return ProbeOutcome::nothing;
        }
        const Node node = *target_;
        site = trace_.events[node.event].site;
        describe_instruction(*trace_.listing, site, report_);
        describe_thread(trace_, node, report_);
        const auto fuses = [&](Side side) {
            return readings_[side] ? readings_[side]->can_probe(site) && readings_[side]->fuses(site)
                                   : trace_.fused[site];
        };
        report_.cause = fuses(expected_side) != fuses(actual_side) ? compare::DivergenceCause::fusion
                                                                   : compare::DivergenceCause::result;
        if (node.kind == Node::Kind::value) {
            report_.result = sided(node);
            report_.register_name = report_.result.name;
        } else {
            report_.result = {"stored byte", ValueType::u8x4, raw(symptom_.values[0]), raw(symptom_.values[1]), true};
            report_.notes.emplace_back("All that it stores is right, so the store differs, or a later write does.");
        }
        for (const SiteInput& input : trace_.site_of(node.event).inputs) {
            const std::optional<Node> producer = trace_.producer(node.event, input.reg, node.lane);
            if (const compare::SidedValue operand = producer ? sided(*producer) : compare::SidedValue();
                operand.expected && operand.actual) {
                report_.operands.push_back(operand);
            }
        }
        return ProbeOutcome::found;
    }

    compare::SidedValue sided(const Node& node) const {
        compare::SidedValue shown = named_value(trace_, node);
        shown.expected = value(expected_side, node);
        shown.actual = value(actual_side, node);
        return shown;
    }

    const Trace& trace_;
    const std::array<const LiveSide*, 2>& sides_;
    const Symptom& symptom_;
    compare::FirstDivergence& report_;
    std::array<std::unique_ptr<Readings>, 2> readings_;
    std::optional<Node> target_;  // the earliest that is known to be wrong
    bool has_warned_ = false;
};

}  // namespace

ProbeOutcome search_with_probes(const ArchiveReader& archive, const Trace& trace,
                                const std::array<const LiveSide*, 2>& sides, const Symptom& symptom,
                                compare::FirstDivergence& report, SiteIndex& site) {
    return ProbeSearch(archive, trace, sides, symptom, report).run(site);
}

}  // namespace d4r::replay::bisect
