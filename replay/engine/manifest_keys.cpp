// The one table of a manifest's keys, which a test holds against the schema.
#include "replay/engine/manifest_keys.h"

#include <algorithm>

namespace d4r::replay::engine {
namespace {

const Keys number_keys = {"u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"};
const Keys merged_keys = {"defines", "constants", "buffers", "sites", "gate"};

Keys joined(std::initializer_list<Keys> lists) {
    Keys all;
    for (const Keys& list : lists) {
        all.insert(all.end(), list.begin(), list.end());
    }
    return all;
}

}  // namespace

const Keys& compiler_keys() {
    static const Keys keys = {"includes", "defines", "options", "target"};
    return keys;
}

const Keys& vulkan_keys() {
    static const Keys keys = {"convention", "bindings",      "extra_bindings", "push_constants",
                              "constants",  "subgroup_size", "optimize"};
    return keys;
}

const std::map<std::string_view, Keys>& manifest_keys() {
    static const Keys dispatch =
        joined({{"file", "entry", "grid", "block", "shared_bytes", "arguments", "weights", "weights_argument", "sites",
                 "share_globals", "splice", "build", "launch", "when", "description"},
                compiler_keys(),
                vulkan_keys()});
    static const std::map<std::string_view, Keys> keys = {
        {"manifest", {"kernels", "extends", "defaults", "presets", "version", "description", "$schema"}},
        {"entry", joined({{"match", "run", "use", "ptx_hash", "optional", "fallback", "stand_in", "stages", "backend",
                           "before", "after", "dispatches", "buffers", "outputs", "types", "ignore", "gate"},
                          dispatch})},
        {"dispatch", dispatch},
        {"item", joined({{"value", "recorded", "size", "offset"}, number_keys})},
        {"weights", {"argument", "file"}},
        {"sites", {"addresses", "textures", "surfaces"}},
        {"binding", {"at", "size", "binding"}},
        {"buffer", {"size", "file", "lasting"}},
        {"output", {"at", "size"}},
        {"type", {"at", "size", "type", "channels", "ignore_channels"}},
        {"ignored", {"at", "size", "channels"}},
        {"gate",
         {"min_psnr", "max_ulps", "max_error", "max_differing_share", "max_registers", "max_shared_bytes",
          "max_spill_bytes"}}};
    return keys;
}

bool has_key(const Keys& keys, std::string_view key) {
    return std::find(keys.begin(), keys.end(), key) != keys.end();
}

const Node& checked(const Node& node, std::string_view kind) {
    node.allow_keys(manifest_keys().at(kind));
    return node;
}

Node overlaid(Node base, const Node& over) {
    for (const Node& member : over.members()) {
        const Node* inherited = base.find(member.key);
        const bool merges = has_key(merged_keys, member.key) && inherited != nullptr && member.kind != Node::Kind::null;
        base.set(member.key, merges ? overlaid(*inherited, member) : member);
    }
    base.path = over.path;
    return base;
}

std::vector<Node> members_at(const Node& node, std::string_view key) {
    const Node* found = node.find(key);
    std::vector<Node> members = found != nullptr ? found->members() : std::vector<Node>{};
    std::erase_if(members, [](const Node& member) { return member.kind == Node::Kind::null; });
    return members;
}

void check_identifier(const Node& member) {
    const auto is_letter = [](unsigned char character) { return std::isalnum(character) != 0 || character == '_'; };
    if (member.key.empty() || !std::all_of(member.key.begin(), member.key.end(), is_letter) ||
        std::isdigit(static_cast<unsigned char>(member.key[0])) != 0) {
        member.reject("a name must be of letters, digits and underscores");
    }
}

std::string read_string(const Node& node) {
    return node.string();
}

bool read_boolean(const Node& node) {
    return node.boolean();
}

std::uint32_t read_offset(const Node& node) {
    return static_cast<std::uint32_t>(node.integer(0, largest_offset));
}

std::uint64_t read_limit(const Node& node) {
    return node.integer(0, std::uint64_t{1} << 53);
}

double read_amount(const Node& node) {
    return node.number(0, 1e300);
}

Expression read_expression(const Node& node) {
    return Expression(node);
}

}  // namespace d4r::replay::engine
