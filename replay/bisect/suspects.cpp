// The walk back from a symptom, on both sides at once.
#include "replay/bisect/suspects.h"

#include <algorithm>

namespace d4r::replay::bisect {
namespace {

bool is_from_memory(const Dependency& dependency) {
    return dependency.kind == Dependency::Kind::memory;
}

bool holds(const Access& access, const Location& byte) {
    return access.location.resource == byte.resource && byte.offset - access.location.offset < access.size;
}

Written element_with(const Trace& trace, const Access& access, const Location& byte) {
    return {trace.index_of(access),
            static_cast<std::uint8_t>((byte.offset - access.location.offset) / access.element_bytes)};
}

std::vector<Node> nodes_at(const Trace& trace, EventIndex event) {
    std::vector<Node> nodes;
    const Event& visit = trace.events[event];
    const std::size_t outputs = visit.ran && visit.completed ? trace.site_of(event).outputs.size() : 0;
    for (const unsigned lane : cpu::Lanes(visit.lanes)) {
        for (std::size_t part = 0; part < outputs; ++part) {
            nodes.push_back(
                {Node::Kind::value, static_cast<std::uint8_t>(lane), static_cast<std::uint8_t>(part), event});
        }
        if (!visit.completed || trace.site_of(event).instruction->family == ptx::Family::barrier) {
            nodes.push_back({Node::Kind::decision, static_cast<std::uint8_t>(lane), 0, event});
        }
    }
    for (const Access& access : trace.accesses_of(event)) {
        for (std::uint8_t element = 0; access.writes() && element * access.element_bytes < access.size; ++element) {
            nodes.push_back(trace.node_of({trace.index_of(access), element}));
            nodes.push_back(trace.node_of({trace.index_of(access)}, Node::Kind::placed));
        }
    }
    return nodes;
}

}  // namespace

Suspects::Suspects(const Counterparts& counterparts)
    : counterparts_(counterparts),
      seen_{NodeSet(counterparts.trace(expected_side)), NodeSet(counterparts.trace(actual_side))},
      seen_products_(seen_) {}

void Suspects::follow(std::span<const Location> bytes) {
    std::vector<Lead> leads;
    for (const Side side : both_sides) {
        const Trace& trace = counterparts_.trace(side);
        for (const auto& [location, written] : trace.last_writes) {
            add_write_leads(side, trace.node_of(written), leads);
        }
        // Blocks that are not traced break the chain from one atomic to the next.
        for (const Access& access : trace.accesses) {
            for (const Location& byte : access.intent == cpu::Intent::atomic ? bytes : bytes.first(0)) {
                if (holds(access, byte)) {
                    add_write_leads(side, trace.node_of(element_with(trace, access, byte)), leads);
                }
            }
        }
        if (!trace.events.empty() && !trace.events.back().completed) {
            for (const Node& node : nodes_at(trace, static_cast<EventIndex>(trace.events.size() - 1))) {
                leads.push_back({side, node});
            }
        }
    }
    explore(std::move(leads));
}

void Suspects::follow_anything() {
    constexpr std::size_t enough = 1024;
    std::vector<Lead> leads;
    const Trace& trace = counterparts_.trace(actual_side);
    for (EventIndex event = 0; event < trace.events.size() && leads.size() < enough; ++event) {
        for (const Node& node : nodes_at(trace, event)) {
            if (counterparts_.compare(actual_side, node).verdict == Compared::Verdict::differs) {
                leads.push_back({actual_side, node});
            }
        }
    }
    for (std::uint32_t thread = 0; thread < trace.warp_count() * cpu::warp_size; ++thread) {
        if (const Fork* fork = counterparts_.fork_of(thread / cpu::warp_size, thread % cpu::warp_size)) {
            leads.push_back({.fork = fork});
        }
    }
    explore(std::move(leads));
}

bool Suspects::follow(const Fork& fork) {
    if (seen_forks_.contains(&fork)) {
        return false;
    }
    explore({{.fork = &fork}});
    return true;
}

void Suspects::add_write_leads(Side side, const Node& stored, std::vector<Lead>& leads) const {
    leads.push_back({side, stored});
    leads.push_back({side, counterparts_.trace(side).node_of({stored.access}, Node::Kind::placed)});
}

void Suspects::explore(std::vector<Lead> leads) {
    while (!leads.empty()) {
        const Lead lead = leads.back();
        leads.pop_back();
        const bool is_new = lead.fork != nullptr
                                ? seen_forks_.insert(lead.fork).second
                                : (lead.is_product ? seen_products_ : seen_)[lead.side].insert(lead.node);
        const std::optional<Wrong> wrong = is_new ? examine(lead, leads) : std::nullopt;
        if (!wrong) {
            continue;
        }
        for (const Side side : both_sides) {
            if (const std::optional<Node>& node = wrong->nodes[side]) {
                seen_[side].insert(*node);
            }
        }
        wrong_.push_back(*wrong);
        is_sorted_ = false;
        add_leads(wrong->nodes, leads);
    }
}

// Returns the pair if it is wrong. If that cannot be told, adds what the lead was made from.
std::optional<Suspects::Wrong> Suspects::examine(const Lead& lead, std::vector<Lead>& further) {
    if (lead.fork != nullptr) {
        const std::optional<Node>& branch = lead.fork->branch[expected_side];
        return Wrong{branch ? branch->event : lead.fork->since[expected_side], lead.fork->branch};
    }
    const Compared compared = counterparts_.compare(lead.side, lead.node);
    if (compared.verdict == Compared::Verdict::differs) {
        // A wrong register matters only if the replay reads it, and then the replay's own leads come to it.
        if (lead.side == expected_side && compared.nodes[expected_side].value_or(Node()).kind == Node::Kind::value) {
            return std::nullopt;
        }
        return Wrong{compared.nodes[expected_side].value_or(Node()).event, compared.nodes};
    }
    if (compared.verdict == Compared::Verdict::same && !lead.is_product) {
        return std::nullopt;
    }
    const Trace& trace = counterparts_.trace(lead.side);
    const bool passes_product = lead.is_product && !is_fusable_product(*trace.site_of(lead.node.event).instruction);
    find_dependencies(trace, lead.node, dependencies_[0]);
    for (const Dependency& input : dependencies_[0]) {
        further.push_back({lead.side, input.node, nullptr, passes_product || input.kind == Dependency::Kind::product});
    }
    if (compared.verdict == Compared::Verdict::unreached) {
        if (const Fork* fork = counterparts_.fork_before(lead.side, lead.node)) {
            further.push_back({.fork = fork});
        }
    }
    return std::nullopt;
}

// If a load reads the same writes on both sides, then its address does not matter: an edit may have moved the data.
void Suspects::add_leads(const NodePair& pair, std::vector<Lead>& leads) {
    for (const Side side : both_sides) {
        dependencies_[side].clear();
        if (const std::optional<Node>& node = pair[side]) {
            find_dependencies(counterparts_.trace(side), *node, dependencies_[side]);
        }
    }
    const bool same_sources = have_same_sources();
    for (const Side side : both_sides) {
        for (const Dependency& input : dependencies_[side]) {
            if (is_from_memory(input) && !same_sources) {
                add_write_leads(side, input.node, leads);
                if (const Fork* fork = counterparts_.fork_before(side, input.node)) {
                    leads.push_back({.fork = fork});
                }
            } else if (input.kind != Dependency::Kind::address || !same_sources) {
                leads.push_back({side, input.node, nullptr, input.kind == Dependency::Kind::product});
            }
        }
    }
}

bool Suspects::have_same_sources() const {
    const auto& [expected, actual] = dependencies_;
    const auto first = std::find_if(expected.begin(), expected.end(), is_from_memory);
    return first != expected.end() &&
           std::equal(first, expected.end(), std::find_if(actual.begin(), actual.end(), is_from_memory), actual.end(),
                      [this](const Dependency& one, const Dependency& other) {
                          return one.shift == other.shift &&
                                 counterparts_.compare(expected_side, one.node).nodes[actual_side] == other.node;
                      });
}

bool Suspects::has_wrong_input(const NodePair& pair) {
    std::vector<Lead> leads;
    add_leads(pair, leads);
    std::set<std::tuple<Side, Node, bool>> passed;
    while (!leads.empty()) {
        const Lead lead = leads.back();
        leads.pop_back();
        const std::size_t pending = leads.size();
        if (const std::optional<Wrong> wrong = examine(lead, leads); wrong && wrong->nodes != pair) {
            return true;
        }
        if (leads.size() > pending && !passed.emplace(lead.side, lead.node, lead.is_product).second) {
            leads.resize(pending);
        }
    }
    return false;
}

bool Suspects::reads_foreign_bytes(const NodePair& pair) {
    const auto& [expected, actual] = pair;
    if (!expected || !actual) {
        return false;
    }
    const Trace& one = counterparts_.trace(expected_side);
    const Trace& other = counterparts_.trace(actual_side);
    const std::vector<Reading> readings = readings_of(one, *expected);
    const std::vector<Reading> twins = readings_of(other, *actual);
    for (std::size_t index = 0; index < std::min(readings.size(), twins.size()); ++index) {
        const Access& access = *readings[index].access;
        const Access& twin = *twins[index].access;
        const auto is_traced = [](const Trace& trace, const Access& read, unsigned byte) {
            return std::ranges::any_of(trace.sources_of(read), [byte](const Source& source) {
                return source.begin <= byte && byte < source.end;
            });
        };
        const bool is_comparable = access.keeps_read_bytes() && twin.location == access.location;
        for (unsigned byte = readings[index].begin;
             is_comparable && byte < std::min<unsigned>(readings[index].end, twin.size); ++byte) {
            if (one.read_bytes(access)[byte] != other.read_bytes(twin)[byte] && !is_traced(one, access, byte) &&
                !is_traced(other, twin, byte)) {
                foreign_bytes_.insert({access.location.resource, access.location.offset + byte});
                return true;
            }
        }
    }
    return false;
}

std::array<SiteIndex, 2> Suspects::sites_of(const NodePair& pair) const {
    std::array<SiteIndex, 2> sites{};
    for (const Side side : both_sides) {
        const std::optional<Node>& node = pair[side];
        sites[side] = node ? counterparts_.site_of(side, *node) : no_index;
    }
    return sites;
}

std::optional<NodePair> Suspects::earliest() {
    if (!std::exchange(is_sorted_, true)) {
        std::sort(wrong_.begin(), wrong_.end(), [](const Wrong& one, const Wrong& other) {
            return std::tie(one.time, one.nodes) < std::tie(other.time, other.nodes);
        });
    }
    for (Wrong& wrong : wrong_) {
        if (wrong.is_explained || dismissed_.contains(sites_of(wrong.nodes))) {
            continue;
        }
        wrong.is_explained = has_wrong_input(wrong.nodes) || reads_foreign_bytes(wrong.nodes);
        if (!wrong.is_explained) {
            return wrong.nodes;
        }
    }
    return std::nullopt;
}

}  // namespace d4r::replay::bisect
