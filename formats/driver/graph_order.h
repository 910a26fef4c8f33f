// Orders of a graph's nodes. A node is its position in the order of creation.
#pragma once

#include <cstddef>
#include <vector>

namespace d4r {

struct NodeOutline {
    bool may_wait = false;                  // for an event, a semaphore or a value
    std::vector<std::size_t> dependencies;  // in the order in which they were given
};

// An order in which one stream can run them: that of creation as far as the edges allow, with nodes that may wait put
// off, since a parallel branch may be what releases them. Shorter than the graph if there is a cycle.
std::vector<std::size_t> running_order(const std::vector<NodeOutline>& nodes);

// The order by which cuGraphExecUpdate pairs the nodes of two graphs: from each node without dependants, through the
// dependencies in their order.
std::vector<std::size_t> pairing_order(const std::vector<NodeOutline>& nodes);

}  // namespace d4r
