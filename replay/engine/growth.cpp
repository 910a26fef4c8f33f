// Estimates memory, and counts time as a byte for each step.
#include "replay/engine/growth.h"

#include "formats/pattern_cost.h"

namespace d4r::replay::engine {

void Growth::count_copy(const Node& shared, const Node& place) {
    constexpr std::uint64_t bytes_of_entry = 2048;
    bytes_ += bytes_of_entry;
    add(shared, place, true);
}

void Growth::add(const Node& node, const Node& place, bool is_copy, bool is_pattern) {
    constexpr std::uint64_t most_bytes = 256 << 20;
    constexpr std::uint64_t bytes_of_character = 64;  // once it is part of an expression or a pattern
    is_pattern = is_pattern || node.key == "match" || node.key == "run" || node.key == "kernel";
    bytes_ += is_pattern ? cost_of_pattern(node.spelling).growth : 0;
    if (is_copy) {
        // Objects are merged by comparing each key with every other.
        const std::uint64_t keys = node.kind == Node::Kind::object ? node.children.size() : 0;
        bytes_ +=
            sizeof node + node.key.size() + node.path.size() + bytes_of_character * node.spelling.size() + keys * keys;
    }
    if (bytes_ > most_bytes) {
        place.reject(
            "the file stands for more than 256 MiB, once its patterns are compiled and what it shares is copied");
    }
    for (const Node& child : node.children) {
        add(child, place, is_copy, is_pattern);
    }
}

}  // namespace d4r::replay::engine
