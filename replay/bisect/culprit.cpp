// Compares a suspect's two instructions operand by operand.
#include "replay/bisect/culprit.h"

#include <algorithm>

#include "ptx/analysis/alignment.h"
#include "replay/bisect/dependencies.h"

namespace d4r::replay::bisect {
namespace {

using compare::DivergenceCause;

constexpr std::uint32_t context_reach = 8;

// One operand of both instructions, with what gave it its value.
struct OperandPair {
    std::array<const SiteInput*, 2> inputs{};
    NodePair producers;
    std::array<std::optional<std::uint64_t>, 2> values;
    unsigned lane = 0;
    bool counts = true;  // toward the result at hand

    bool differs() const {
        return counts && inputs[expected_side] != nullptr && inputs[actual_side] != nullptr && values[0] != values[1];
    }
};

// Of the lanes that the instruction takes the operand from: one where it differs, or else the thread's own.
void read_operand(const Counterparts& counterparts, const NodePair& nodes, OperandPair& operand) {
    const auto read = [&](unsigned lane) {
        operand.lane = lane;
        for (const Side side : both_sides) {
            const std::optional<Node>& node = nodes[side];
            const Trace& trace = counterparts.trace(side);
            const std::optional<Node> producer = node && operand.inputs[side] != nullptr
                                                     ? trace.producer(node->event, operand.inputs[side]->reg, lane)
                                                     : std::nullopt;
            operand.producers[side] = producer;
            operand.values[side] = producer ? std::optional(trace.value(*producer)) : std::nullopt;
        }
    };
    const Side first = operand.inputs[expected_side] != nullptr ? expected_side : actual_side;
    const Node node = nodes[first].value_or(Node());
    const LaneMask lanes = lanes_taken(counterparts.trace(first), node, *operand.inputs[first]);
    operand.counts = lanes != 0;
    for (const unsigned lane : cpu::Lanes(lanes)) {
        read(lane);
        if (operand.differs()) {
            return;
        }
    }
    read(std::has_single_bit(lanes) ? *cpu::Lanes(lanes) : node.lane);
}

std::vector<OperandPair> paired_operands(const Counterparts& counterparts, const NodePair& nodes, bool crossed) {
    std::vector<OperandPair> operands;
    for (const Side side : both_sides) {
        const std::optional<Node>& node = nodes[side];
        const Trace& trace = counterparts.trace(side);
        for (const SiteInput& input :
             node ? std::span(trace.site_of(node->event).inputs) : std::span<const SiteInput>()) {
            const unsigned place =
                crossed && (input.operand == 1 || input.operand == 2) ? 3 - input.operand : input.operand;
            auto pair = std::find_if(operands.begin(), operands.end(), [&](const OperandPair& known) {
                const SiteInput* const first = known.inputs[expected_side];
                return side == actual_side && known.inputs[actual_side] == nullptr && first->role == input.role &&
                       first->operand == place && first->element == input.element;
            });
            pair = pair != operands.end() ? pair : operands.emplace(operands.end());
            pair->inputs[side] = &input;
        }
    }
    for (OperandPair& operand : operands) {
        read_operand(counterparts, nodes, operand);
    }
    return operands;
}

std::vector<OperandPair> operands_of(const Counterparts& counterparts, const NodePair& nodes) {
    std::vector<OperandPair> straight = paired_operands(counterparts, nodes, false);
    const std::optional<Node>& node = nodes[expected_side];
    if (!node || !ptx::commutes(*counterparts.trace(expected_side).site_of(node->event).instruction)) {
        return straight;
    }
    const auto unequal = [](const std::vector<OperandPair>& operands) {
        return std::ranges::count_if(operands,
                                     [](const OperandPair& pair) { return pair.values[0] != pair.values[1]; });
    };
    std::vector<OperandPair> crossed = paired_operands(counterparts, nodes, true);
    return unequal(crossed) < unequal(straight) ? crossed : straight;
}

bool has_no_partner(const Counterparts& counterparts, Side side, const Node& node) {
    return counterparts.pairing().partner(side, counterparts.site_of(side, node)) == no_index;
}

// Not if the other side has unpaired writes of its own, since then the write may only have been split or rewritten.
bool is_lone_write(const Counterparts& counterparts, Side side, const Node& write) {
    const Trace& other = counterparts.trace(1 - side);
    return has_no_partner(counterparts, side, write) && std::ranges::none_of(other.accesses, [&](const Access& access) {
               return access.writes() &&
                      counterparts.pairing().partner(1 - side, other.events[access.event].site) == no_index;
           });
}

class Inquest {
public:
    explicit Inquest(const Counterparts& counterparts) : counterparts_(counterparts) {}

    Culprit examine(const NodePair& nodes) const {
        const auto& [expected, actual] = nodes;
        if (!expected || !actual) {
            return {nodes, expected ? DivergenceCause::removed : DivergenceCause::branch};
        }
        const Site& one = counterparts_.trace(expected_side).site_of(expected->event);
        const Site& other = counterparts_.trace(actual_side).site_of(actual->event);
        const std::vector<OperandPair> operands = operands_of(counterparts_, nodes);
        const bool is_alike = one.instruction->opcode == other.instruction->opcode;
        for (const OperandPair& operand : operands) {
            if (const std::optional<Culprit> behind =
                    is_alike && operand.differs() ? blame_unpaired(nodes, operand) : std::nullopt) {
                return *behind;
            }
        }
        const bool is_changed = counterparts_.pairing().is_changed(counterparts_.site_of(expected_side, *expected),
                                                                   counterparts_.site_of(actual_side, *actual));
        const bool misreads =
            std::ranges::any_of(operands, [this](const OperandPair& operand) { return operand.differs(); });
        if (expected->kind == Node::Kind::decision) {
            return {nodes, cause_of_decision(*expected, *actual)};
        }
        if (expected->kind == Node::Kind::placed) {
            return {nodes, DivergenceCause::address};
        }
        if (is_changed || misreads) {
            return {nodes, is_changed ? DivergenceCause::changed : DivergenceCause::operand};
        }
        const NodePair carries = {carry_into(expected_side, *expected), carry_into(actual_side, *actual)};
        if (is_unpaired(expected_side, carries[expected_side]) && is_unpaired(actual_side, carries[actual_side])) {
            return examine(carries);
        }
        const bool one_fuses = is_fused(expected_side, *expected);
        const bool other_fuses = is_fused(actual_side, *actual);
        if (const std::optional<Culprit> product = one_fuses || other_fuses ? blame_product(*expected) : std::nullopt) {
            return *product;
        }
        if (one_fuses != other_fuses) {
            return {nodes, DivergenceCause::fusion};
        }
        const bool loads = !readings_of(counterparts_.trace(expected_side), *expected).empty();
        if (const std::optional<Culprit> write = loads ? blame_write(nodes) : std::nullopt) {
            return *write;
        }
        return {nodes, loads && one.instruction->family != ptx::Family::atomic ? DivergenceCause::order
                                                                               : DivergenceCause::result};
    }

private:
    bool is_fused(Side side, const Node& node) const {
        return counterparts_.trace(side).fused[counterparts_.site_of(side, node)];
    }
    bool is_unpaired(Side side, const std::optional<Node>& node) const {
        return node && has_no_partner(counterparts_, side, *node);
    }

    // A changed sum of which only the carry is used has no partner, since the alignment follows registers.
    std::optional<Node> carry_into(Side side, const Node& node) const {
        const Trace& trace = counterparts_.trace(side);
        const ptx::Opcode opcode = trace.site_of(node.event).instruction->opcode;
        if (opcode != ptx::Opcode::addc && opcode != ptx::Opcode::subc && opcode != ptx::Opcode::madc) {
            return std::nullopt;
        }
        std::vector<Dependency> inputs;
        find_dependencies(trace, node, inputs);
        const bool has_carry =
            !inputs.empty() && trace.site_of(inputs.back().node.event).instruction->has(ptx::Modifier::cc);
        return has_carry ? std::optional(inputs.back().node) : std::nullopt;
    }

    std::optional<Node> behind_unpaired_copies(Side side, std::optional<Node> node) const {
        const Trace& trace = counterparts_.trace(side);
        while (node && is_unpaired(side, node) && ptx::is_plain_copy(*trace.site_of(node->event).instruction)) {
            node = trace.producer(node->event, trace.site_of(node->event).inputs.front().reg, node->lane);
        }
        return node;
    }

    // Whether the replay takes, in place of an instruction's result, what went into that instruction.
    bool is_bypassed(const std::optional<Node>& skipped, const std::optional<Node>& taken) const {
        if (!skipped || !taken) {
            return false;
        }
        const std::optional<Node> twin = counterparts_.compare(actual_side, *taken).nodes[expected_side];
        bool is_input = false;
        walk_back(counterparts_.trace(expected_side), {*skipped}, [&](const Node& node) {
            is_input = is_input || (twin && node.event == twin->event);
            return is_unpaired(expected_side, node);
        });
        return is_input;
    }

    std::optional<Culprit> blame_unpaired(const NodePair& reader, const OperandPair& operand) const {
        const std::optional<Node> one = behind_unpaired_copies(expected_side, operand.producers[expected_side]);
        const std::optional<Node> other = behind_unpaired_copies(actual_side, operand.producers[actual_side]);
        if (is_unpaired(expected_side, one) && (is_unpaired(actual_side, other) || is_bypassed(one, other))) {
            return examine({one, is_unpaired(actual_side, other) ? other : std::nullopt});
        }
        if (is_unpaired(actual_side, other)) {
            return Culprit{reader, DivergenceCause::inserted, other};
        }
        // The copy reads the register that the missing instruction would have written.
        const auto register_name = [&](Side side) {
            return counterparts_.trace(side).listing->name_of(operand.inputs[side]->reg);
        };
        if (is_unpaired(expected_side, operand.producers[expected_side]) &&
            !is_unpaired(actual_side, operand.producers[actual_side]) &&
            register_name(expected_side) == register_name(actual_side)) {
            return Culprit{{operand.producers[expected_side], std::nullopt}, DivergenceCause::removed};
        }
        // Both read one register, so the reader is innocent: the alignment has looked through a copy that is wrong.
        if (operand.producers[expected_side] && is_unpaired(actual_side, operand.producers[actual_side]) &&
            register_name(expected_side) == register_name(actual_side)) {
            return Culprit{operand.producers, DivergenceCause::changed};
        }
        return std::nullopt;
    }

    // A load finds other bytes if only one side has the write that it reads.
    std::optional<Culprit> blame_write(const NodePair& load) const {
        std::vector<Dependency> inputs;
        for (const Side side : {actual_side, expected_side}) {
            find_dependencies(counterparts_.trace(side), load[side].value_or(Node()), inputs);
            for (const Dependency& input : inputs) {
                if (input.kind == Dependency::Kind::memory && is_lone_write(counterparts_, side, input.node)) {
                    return side == actual_side ? Culprit{load, DivergenceCause::inserted, input.node}
                                               : Culprit{{input.node, std::nullopt}, DivergenceCause::removed};
                }
            }
        }
        return std::nullopt;
    }

    // A changed product can round to what it was, and still change the sum that takes it unrounded.
    std::optional<Culprit> blame_product(const Node& reader) const {
        const Trace& trace = counterparts_.trace(expected_side);
        for (const SiteInput& input : trace.site_of(reader.event).inputs) {
            const std::optional<Node> producer = trace.producer(reader.event, input.reg, reader.lane);
            if (!producer) {
                continue;
            }
            const ptx::Opcode opcode = trace.site_of(producer->event).instruction->opcode;
            const NodePair nodes = counterparts_.compare(expected_side, *producer).nodes;
            if (opcode == ptx::Opcode::mov || opcode == ptx::Opcode::neg) {
                if (const std::optional<Culprit> product = blame_product(*producer)) {
                    return product;
                }
            } else if ((opcode == ptx::Opcode::mul || opcode == ptx::Opcode::div) && nodes[actual_side]) {
                const Culprit product = examine(nodes);
                if (product.cause == DivergenceCause::changed || product.cause == DivergenceCause::operand) {
                    return product;
                }
            }
        }
        return std::nullopt;
    }

    DivergenceCause cause_of_decision(const Node& expected, const Node& actual) const {
        const Event& one = counterparts_.trace(expected_side).events[expected.event];
        const Event& other = counterparts_.trace(actual_side).events[actual.event];
        if (counterparts_.trace(expected_side).site_of(expected.event).instruction->family == ptx::Family::control) {
            return DivergenceCause::branch;
        }
        if (one.ran != other.ran) {
            return DivergenceCause::guard;
        }
        return one.completed != other.completed ? DivergenceCause::fault : DivergenceCause::address;
    }

    const Counterparts& counterparts_;
};

}  // namespace

Culprit culprit_behind(const Counterparts& counterparts, const NodePair& suspect) {
    return Inquest(counterparts).examine(suspect);
}

std::optional<Culprit> lone_write_to(const Counterparts& counterparts, const Location& byte) {
    for (const Side side : {actual_side, expected_side}) {
        const Trace& trace = counterparts.trace(side);
        const auto last = trace.last_writes.find(byte);
        if (last != trace.last_writes.end() && is_lone_write(counterparts, side, trace.node_of(last->second))) {
            Culprit culprit{{}, side == actual_side ? DivergenceCause::inserted : DivergenceCause::removed};
            culprit.nodes[side] = trace.node_of(last->second);
            return culprit;
        }
    }
    return std::nullopt;
}

void describe_instruction(const Listing& listing, SiteIndex site, compare::FirstDivergence& report) {
    report.depth = compare::BisectDepth::instruction;
    report.function = listing.routine_of(site).function->name;
    report.instruction = listing.line_of(site);
    report.source = listing.source_of(site);
    report.context = listing.lines_around(site, context_reach);
}

void describe_thread(const Trace& trace, const Node& node, compare::FirstDivergence& report) {
    report.block = trace.block_of(node);
    report.thread = trace.thread_of(node);
    report.thread_number = trace.thread_number(node);
    report.execution = trace.ordinal(node.event, node.lane) + 1;
}

compare::SidedValue named_value(const Trace& trace, const Node& node) {
    const Site& site = trace.site_of(node.event);
    switch (node.kind) {
        case Node::Kind::decision: return {"executed", ValueType::pred};
        case Node::Kind::placed:
            return {trace.accesses[node.access].location.resource == ResourceId{} ? "address" : "offset",
                    ValueType::u64};
        case Node::Kind::value: {
            const RegisterId reg = site.outputs[node.part].reg;
            return {trace.listing->name_of(reg), trace.listing->type_of(reg)};
        }
        case Node::Kind::stored: break;
    }
    const std::size_t bits = 8 * trace.written_bytes(node).size();
    for (const SiteInput& input : site.inputs) {
        const ValueType type = trace.listing->type_of(input.reg);
        if (input.role == Role::data && input.element == node.part && layout_of(type).bits() == bits) {
            return {"stored", type};
        }
    }
    return {"stored", bits <= 16 ? ValueType::b16 : bits <= 32 ? ValueType::b32 : ValueType::b64};
}

void describe(const Counterparts& counterparts, const Culprit& culprit, compare::FirstDivergence& report) {
    const Trace& reference = counterparts.trace(expected_side);
    const Trace& replay = counterparts.trace(actual_side);
    const auto& [expected, actual] = culprit.nodes;
    const Trace& shown = expected ? reference : replay;
    const Node node = expected.value_or(actual.value_or(Node()));
    report.cause = culprit.cause;
    describe_thread(shown, node, report);
    if (expected) {
        describe_instruction(*reference.listing, reference.events[node.event].site, report);
    } else {
        // An inserted branch or write: the nearest instruction before it stands for its place in the captured text.
        SiteIndex site = replay.events[node.event].site;
        while (site > 0 && counterparts.pairing().partner(actual_side, site) == no_index) {
            --site;
        }
        const SiteIndex partner = counterparts.pairing().partner(actual_side, site);
        describe_instruction(*reference.listing, partner == no_index ? 0 : partner, report);
        report.notes.push_back(text("Only the edited copy has the {}, after this line.",
                                    node.kind == Node::Kind::stored ? "write" : "branch"));
    }
    if (const std::optional<Node> edited = culprit.inserted ? culprit.inserted : actual;
        edited && !report.edited_file.empty()) {
        report.edited = replay.listing->line_of(replay.events[edited->event].site);
    }

    report.result = named_value(shown, node);
    report.register_name = node.kind == Node::Kind::value ? report.result.name : "";
    report.result.expected = expected ? std::optional(reference.value(*expected)) : std::nullopt;
    report.result.actual = actual ? std::optional(replay.value(*actual)) : std::nullopt;
    for (const OperandPair& operand : operands_of(counterparts, culprit.nodes)) {
        const Side side = operand.inputs[expected_side] != nullptr ? expected_side : actual_side;
        const Listing& listing = *counterparts.trace(side).listing;
        const RegisterId reg = operand.inputs[side]->reg;
        const std::string lane = operand.lane == node.lane ? "" : text(" of lane {}", operand.lane);
        report.operands.push_back(
            {listing.name_of(reg) + lane, listing.type_of(reg), operand.values[0], operand.values[1]});
    }
}

}  // namespace d4r::replay::bisect
