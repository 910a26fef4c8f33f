// The keys that a manifest may have, and how their values are inherited and read.
#pragma once

#include <map>
#include <optional>

#include "replay/engine/expression.h"

namespace d4r::replay::engine {

using Keys = std::vector<std::string_view>;

constexpr std::uint32_t largest_offset = 1 << 20;

// The keys that an object may have, by its name under $defs in the schema; "manifest" is the outermost.
const std::map<std::string_view, Keys>& manifest_keys();
// Those of a dispatch that mean something only for source files, and only for shaders.
const Keys& compiler_keys();
const Keys& vulkan_keys();

bool has_key(const Keys& keys, std::string_view key);
// The node, once its keys have been found among those of manifest_keys().at(kind).
const Node& checked(const Node& node, std::string_view kind);
void check_identifier(const Node& member);

// `base` with the members of `over` laid on it.
Node overlaid(Node base, const Node& over);
// The members of an optional object that have not been removed.
std::vector<Node> members_at(const Node& node, std::string_view key);

std::string read_string(const Node& node);
bool read_boolean(const Node& node);
std::uint32_t read_offset(const Node& node);
std::uint64_t read_limit(const Node& node);
double read_amount(const Node& node);
Expression read_expression(const Node& node);

template <typename Item>
std::optional<std::vector<Item>> list_at(const Node& node, std::string_view key, Item (*read)(const Node&)) {
    const Node* found = node.find(key);
    if (found == nullptr) {
        return std::nullopt;
    }
    std::vector<Item> items;
    for (const Node& item : found->items()) {
        items.push_back(read(item));
    }
    return items;
}

template <typename Item>
std::vector<Item> items_at(const Node& node, std::string_view key, Item (*read)(const Node&)) {
    return list_at(node, key, read).value_or(std::vector<Item>{});
}

template <typename Item>
std::optional<Item> value_at(const Node& node, std::string_view key, Item (*read)(const Node&)) {
    const Node* found = node.find(key);
    return found != nullptr ? std::optional(read(*found)) : std::nullopt;
}

}  // namespace d4r::replay::engine
