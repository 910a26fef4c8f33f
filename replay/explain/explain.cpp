// Walks back through the archive, and through its copies, to the launch that wrote a byte; then through its trace.
#include "replay/explain/explain.h"

#include <algorithm>

#include "formats/archive/lean_archive.h"
#include "replay/bisect/culprit.h"
#include "replay/bisect/dependencies.h"
#include "replay/bisect/recorder.h"
#include "replay/explain/place.h"
#include "replay/launch_as_run.h"

namespace d4r::replay {
namespace {

using bisect::Dependency;
using bisect::Location;
using bisect::Node;

constexpr std::size_t most_steps = 5000;

// Where in the transfer's source the byte came from; nothing if the transfer does not write it.
std::optional<std::uint64_t> source_offset(const Transfer& transfer, Location byte) {
    const TransferEnd& to = transfer.destination;
    if (to.resource != byte.resource || byte.offset < to.offset) {
        return std::nullopt;
    }
    std::uint64_t rest = byte.offset - to.offset;
    const std::uint64_t slice = transfer.slices > 1 && to.slice_pitch != 0 ? rest / to.slice_pitch : 0;
    rest -= slice * to.slice_pitch;
    const std::uint64_t row = transfer.rows > 1 && to.row_pitch != 0 ? rest / to.row_pitch : 0;
    rest -= row * to.row_pitch;
    if (slice >= transfer.slices || row >= transfer.rows || rest >= transfer.row_bytes) {
        return std::nullopt;
    }
    return transfer.source.offset + slice * transfer.source.slice_pitch + row * transfer.source.row_pitch + rest;
}

class Explainer {
public:
    Explainer(const ReplayOptions& options, std::string_view place, unsigned depth)
        : options_(options),
          archive_(options.archive),
          states_(archive_),
          workers_(options.threads),
          depth_(depth),
          byte_(find_byte(archive_, place)),
          explanation_{options.archive, place_of(byte_)} {}

    compare::Explanation run() {
        if (is_lean(archive_)) {
            fail("a lean archive lacks the states to trace from; d4r-archive expand writes one that has them");
        }
        const std::vector<LaunchEntry> selected = archive_.launches(options_.selection);
        if (selected.empty()) {
            fail("no launch is selected");
        }
        std::vector<LaunchEntry> launches = archive_.launches();
        std::erase_if(launches, [&](const LaunchEntry& entry) { return entry.index > selected.back().index; });
        std::vector<std::pair<std::uint64_t, Transfer>> transfers = archive_.transfers();
        std::erase_if(transfers, [&](const auto& transfer) { return transfer.first > selected.back().offset; });
        for (; !launches.empty(); launches.pop_back()) {
            for (; !transfers.empty() && transfers.back().first > launches.back().offset; transfers.pop_back()) {
                step_over(transfers.back().second, text("after launch {}", launches.back().index));
            }
            if (is_written_by(launches.back())) {
                return std::move(explanation_);
            }
        }
        for (; !transfers.empty(); transfers.pop_back()) {
            step_over(transfers.back().second, "before the first launch");
        }
        fail("no recorded launch up to launch {} writes {}", selected.back().index, place_of(byte_));
    }

private:
    std::string place_of(Location byte) const {
        return compare::place_text(archive_.resource(byte.resource), byte.offset);
    }

    void step_over(const Transfer& transfer, const std::string& when) {
        const std::optional<std::uint64_t> offset = source_offset(transfer, byte_);
        if (!offset) {
            return;
        }
        if (transfer.kind != TransferKind::copy) {
            fail("{} was last written by {} {}, and not by a launch", place_of(byte_),
                 transfer.kind == TransferKind::upload ? "an upload" : "a clear", when);
        }
        byte_ = {transfer.source.resource, *offset};
        explanation_.notes.push_back(text("It came there by a copy {}, from {}.", when, place_of(byte_)));
    }

    bool is_written_by(const LaunchEntry& entry) {
        const Launch launch = launch_as_run(archive_, entry);
        const auto use = std::ranges::find(launch.resources, byte_.resource, &ResourceUse::resource);
        if (use == launch.resources.end()) {
            return false;
        }
        const std::byte left = bisect::byte_at({{byte_.resource, states_.of(use->after)}}, byte_);
        if (value_.value_or(left) != left) {
            fail("{} was last written behind the driver's back, or by a launch that was not recorded, after launch {}",
                 place_of(byte_), launch.index);
        }
        value_ = left;
        if (use->before == use->after) {
            return false;
        }
        try {
            return explain_in(launch);
        } catch (const Error& error) {
            fail("launch {} may have written it, but cannot be traced: {}", launch.index, error.what());
        }
    }

    bool explain_in(const Launch& launch) {
        const Schedule schedule(archive_, {.launches = {std::to_string(launch.index), "--launch"}}, true);
        Snapshots start;
        for (const ResourceUse& use : launch.resources) {
            start.emplace(use.resource, states_.of(use.before));
        }
        const cpu::Numerics numerics = options_.numerics.value_or(numerics_for(archive_.provenance()));
        bisect::Model model({archive_, schedule, workers_, options_.threads, options_.timeout},
                            work_for(launch, archive_.checked_resources(launch)), start, numerics);
        bisect::Writers writers = model.writers_of(std::span(&byte_, 1), false);
        if (!writers.end.after) {
            fail("{}", writers.end.fault);
        }
        if (writers.blocks.empty()) {
            if (bisect::byte_at(start, byte_) != value_) {
                fail("on the CPU none of its blocks writes there");
            }
            return false;
        }
        if (writers.blocks.size() > 1) {
            explanation_.notes.push_back(
                text("{} blocks write it; this is the last in launch order.", writers.blocks.size()));
        }
        const bisect::TracedRun run = record(model, std::span(&writers.blocks.back(), 1), std::span(&byte_, 1));
        if (!run.end.after || !run.trace.last_writes.contains(byte_)) {
            fail("{}",
                 run.trace.is_cut_short ? "its block runs too long" : "which block writes it depends on their order");
        }
        if (const std::byte computed = bisect::byte_at(*run.end.after, byte_); computed != value_) {
            explanation_.notes.push_back(
                text("The CPU makes {:#04x} of the byte, and the recording has {:#04x}; --bisect looks into that.",
                     raw(computed), raw(value_.value_or(computed))));
        }
        explanation_.launch = launch.index;
        explanation_.frame = launch.frame;
        explanation_.kernel = launch.kernel;
        explanation_.numerics = numerics_names().at(raw(numerics));
        add_steps(run.trace);
        return true;
    }

    // Breadth first, so that each step has its least depth.
    void add_steps(const bisect::Trace& trace) {
        std::vector<compare::ExplanationStep>& steps = explanation_.steps;
        std::vector<Node> nodes = {trace.node_of(trace.last_writes.at(byte_))};
        std::map<Node, std::size_t> numbers = {{nodes.front(), 0}};
        steps.push_back(step_for(trace, nodes.front(), 0));
        std::vector<Dependency> inputs;
        for (std::size_t index = 0; index < nodes.size(); ++index) {
            find_dependencies(trace, Node(nodes[index]), inputs);
            for (const Dependency& input : inputs) {
                if (input.kind == Dependency::Kind::address || input.kind == Dependency::Kind::guard) {
                    const compare::SidedValue operand = named_value(trace, input.node);
                    const std::string shown =
                        text("{} = {}", operand.name, value_text(operand.type, trace.value(input.node)));
                    if (input.node.lane == nodes[index].lane && std::ranges::count(steps[index].operands, shown) == 0) {
                        steps[index].operands.push_back(shown);
                    }
                } else if (steps[index].depth == depth_ || steps.size() == most_steps) {
                    steps[index].has_more = true;
                } else {
                    const auto [known, is_new] = numbers.try_emplace(input.node, nodes.size());
                    if (is_new) {
                        nodes.push_back(input.node);
                        steps.push_back(step_for(trace, input.node, steps[index].depth + 1));
                    }
                    if (std::ranges::count(steps[index].inputs, known->second) == 0) {
                        steps[index].inputs.push_back(known->second);
                    }
                }
            }
        }
        if (steps.size() == most_steps) {
            explanation_.notes.push_back(text("The chain is cut off at {} steps.", most_steps));
        } else if (std::ranges::any_of(steps, &compare::ExplanationStep::has_more)) {
            explanation_.notes.push_back(text("Lines that end in ... go on beyond --explain-depth {}.", depth_));
        }
    }

    compare::ExplanationStep step_for(const bisect::Trace& trace, const Node& node, unsigned depth) const {
        const bisect::SiteIndex site = trace.events[node.event].site;
        const compare::SidedValue named = named_value(trace, node);
        compare::ExplanationStep step{.depth = depth,
                                      .instruction = trace.listing->line_of(site),
                                      .source = trace.listing->source_of(site),
                                      .block = trace.block_of(node),
                                      .thread = trace.thread_of(node),
                                      .thread_number = trace.thread_number(node),
                                      .execution = trace.ordinal(node.event, node.lane) + 1,
                                      .name = named.name,
                                      .type = named.type,
                                      .value = trace.value(node)};
        if (const std::vector<bisect::Reading> readings = readings_of(trace, node); !readings.empty()) {
            step.memory = memory_text(*readings.front().access, readings.front().begin);
        } else if (node.kind == Node::Kind::stored) {
            const bisect::Access& access = trace.accesses[node.access];
            step.memory = memory_text(access, node.part * access.element_bytes);
        }
        if (trace.fused[site]) {
            step.operands.emplace_back("fused with its product");
        }
        return step;
    }

    std::string memory_text(const bisect::Access& access, unsigned byte) const {
        const Location location{access.location.resource, access.location.offset + byte};
        return location.resource != ResourceId{}
                   ? place_of(location)
                   : text("{} address {:#x}", ptx::name_of(access.space), location.offset);
    }

    const ReplayOptions& options_;
    const ArchiveReader archive_;
    RecordedStates states_;
    WorkerPool workers_;
    unsigned depth_;
    Location byte_;
    std::optional<std::byte> value_;  // once a launch has shown it
    compare::Explanation explanation_;
};

}  // namespace

compare::Explanation explain(const ReplayOptions& options, std::string_view place, unsigned depth) {
    return Explainer(options, place, depth).run();
}

}  // namespace d4r::replay
