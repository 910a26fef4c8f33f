// Walks a graph's edges without recursion, since a captured chain can be very long.
#include "formats/driver/graph_order.h"

#include <set>

namespace d4r {
namespace {

std::vector<std::vector<std::size_t>> dependants_of(const std::vector<NodeOutline>& nodes) {
    std::vector<std::vector<std::size_t>> dependants(nodes.size());
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const std::size_t dependency : nodes[node].dependencies) {
            dependants.at(dependency).push_back(node);
        }
    }
    return dependants;
}

}  // namespace

std::vector<std::size_t> running_order(const std::vector<NodeOutline>& nodes) {
    const std::vector<std::vector<std::size_t>> dependants = dependants_of(nodes);
    std::vector<std::size_t> unmet(nodes.size());
    std::set<std::pair<bool, std::size_t>> ready;
    const auto offer = [&](std::size_t node) {
        if (unmet[node] == 0) {
            ready.emplace(nodes[node].may_wait, node);
        }
    };
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        unmet[node] = nodes[node].dependencies.size();
        offer(node);
    }
    std::vector<std::size_t> order;
    while (!ready.empty()) {
        order.push_back(ready.extract(ready.begin()).value().second);
        for (const std::size_t dependant : dependants[order.back()]) {
            --unmet[dependant];
            offer(dependant);
        }
    }
    return order;
}

std::vector<std::size_t> pairing_order(const std::vector<NodeOutline>& nodes) {
    const std::vector<std::vector<std::size_t>> dependants = dependants_of(nodes);
    std::vector<bool> seen(nodes.size());
    std::vector<std::size_t> order;
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        if (dependants[node].empty()) {
            order.push_back(node);
        }
    }
    for (std::size_t next = 0; next < order.size(); ++next) {
        for (const std::size_t dependency : nodes[order[next]].dependencies) {
            if (!seen[dependency]) {
                seen[dependency] = true;
                order.push_back(dependency);
            }
        }
    }
    return order;
}

}  // namespace d4r
