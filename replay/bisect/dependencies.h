// What each node of a trace was made from, across lanes, warps and memory.
#pragma once

#include "replay/bisect/trace.h"

namespace d4r::replay::bisect {

struct Dependency {
    enum class Kind : std::uint8_t {
        data,
        address,
        guard,
        product,  // which the sum took unrounded, so the sum can differ although this does not
        memory,
    };

    Node node;
    Kind kind = Kind::data;
    std::int64_t shift = 0;  // for memory: from the start of the write to that of the read
};

// Some bytes of one access.
struct Reading {
    const Access* access = nullptr;
    unsigned begin = 0;
    unsigned end = 0;
};

// The parts of memory that went into a loaded value, or into what an atomic or a copy wrote.
std::vector<Reading> readings_of(const Trace& trace, const Node& node);

// The lanes whose copy of an operand went into the node: none, if it had no part in it.
LaneMask lanes_taken(const Trace& trace, const Node& node, const SiteInput& input);

// Replaces the contents of `found`. A register that nothing wrote, and memory that no traced block wrote, add nothing.
void find_dependencies(const Trace& trace, const Node& node, std::vector<Dependency>& found);

// Calls visit(Node) once for each of the starts and for all that they were made from. If it returns false, the walk
// does not go past that node.
template <typename Visit>
void walk_back(const Trace& trace, std::vector<Node> pending, const Visit& visit) {
    NodeSet seen(trace);
    std::erase_if(pending, [&](const Node& node) { return !seen.insert(node); });
    std::vector<Dependency> dependencies;
    while (!pending.empty()) {
        const Node node = pending.back();
        pending.pop_back();
        if (!visit(node)) {
            continue;
        }
        find_dependencies(trace, node, dependencies);
        for (const Dependency& dependency : dependencies) {
            if (seen.insert(dependency.node)) {
                pending.push_back(dependency.node);
            }
        }
    }
}

}  // namespace d4r::replay::bisect
