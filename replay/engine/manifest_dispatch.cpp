// Checks a dispatch's keys against each other and against the type of its file.
#include "replay/engine/manifest_dispatch.h"

#include <algorithm>
#include <charconv>

#include "formats/words.h"
#include "replay/engine/manifest_keys.h"
#include "replay/engine/recipe_file.h"
#include "replay/engine/sidecar.h"

namespace d4r::replay::engine {
namespace {

const Keys extensions = {".ptx", ".cubin", ".cu", ".spv", ".comp", ".hsaco", ".hip"};

PackedItem read_packed_item(const Node& node) {
    PackedItem item{.path = node.path};
    if (node.kind == Node::Kind::string) {
        if (words::lower_case(node.spelling) != "recorded") {
            item.value = Expression(node);
        }
        return item;
    }
    item.offset = value_at(checked(node, "item"), "offset", read_offset);
    int contents = 0;
    for (const Node& member : node.members()) {
        if (member.key == "recorded") {
            item.recorded_offset = read_offset(member);
            item.recorded_size = node.at("size").integer(1, largest_offset);
        } else if (member.key != "offset" && member.key != "size") {
            item.value = Expression(member);
            item.type = compare::element_type_named(member.key);
        } else {
            continue;
        }
        ++contents;
    }
    if (contents != 1 || (item.value && node.find("size") != nullptr)) {
        node.reject(R"(expected one of "value", a type such as "u32", or "recorded" with "size")");
    }
    return item;
}

BindingSpec read_binding(const Node& node) {
    const bool is_short = node.kind == Node::Kind::string;
    const Node& place = is_short ? node : checked(node, "binding").at("at");
    BindingSpec binding;
    if (place.string() != "arguments") {
        binding.at = Expression(place);
    }
    if (!is_short) {
        binding.size = value_at(node, "size", read_expression);
        binding.index = value_at(node, "binding", read_offset);
    }
    return binding;
}

WeightsSpec read_weights(const Node& node) {
    return {read_offset(checked(node, "weights").at("argument")), node.at("file").string()};
}

void read_code(const Node& node, DispatchSpec& spec) {
    if (const Node* file = node.find("file")) {
        const std::optional<FileType> type = file_type_of(file->string());
        if (!type) {
            file->reject(text("the type of \"{}\" is unknown{}", file->spelling,
                              suggestion(std::filesystem::path(file->spelling).extension().string(), extensions)));
        }
        spec.file = file->spelling;
        spec.type = *type;
    }
    if (const Node* recipe = node.find("splice")) {
        spec.is_spliced = true;
        if (recipe->kind != Node::Kind::string) {
            recipe_from(*recipe, {});
        }
    }
    spec.build = items_at(node, "build", read_string);
    spec.entry = value_at(node, "entry", read_string).value_or("");
    spec.includes = items_at(node, "includes", read_string);
    spec.options = items_at(node, "options", read_string);
    spec.target = value_at(node, "target", read_string).value_or("");
    for (const Node& define : members_at(node, "defines")) {
        check_identifier(define);
        const bool is_truth = define.kind == Node::Kind::boolean;
        spec.defines.push_back({define.key, is_truth                            ? (define.boolean() ? "1" : "0")
                                            : define.kind == Node::Kind::number ? define.spelling
                                                                                : define.string()});
    }
}

void read_vulkan_settings(const Node& node, DispatchSpec& spec) {
    if (const Node* convention = node.find("convention")) {
        spec.convention = static_cast<Convention>(convention->choice({"ptx2glsl", "rr"}));
    }
    spec.bindings = list_at(node, "bindings", read_binding);
    spec.extra_bindings = list_at(node, "extra_bindings", read_binding);
    spec.push_constants = items_at(node, "push_constants", read_packed_item);
    for (const Node& constant : members_at(node, "constants")) {
        std::uint32_t id = 0;
        const char* end = constant.key.data() + constant.key.size();
        const auto [after, error] = std::from_chars(constant.key.data(), end, id);
        if (after != end || error != std::errc{}) {
            constant.reject("a specialisation constant is named by its constant_id, such as \"0\"");
        }
        spec.constants.emplace_back(id, Expression(constant));
    }
    if (const Node* size = node.find("subgroup_size")) {
        spec.subgroup_size = static_cast<std::uint32_t>(size->integer(1, 128));
        if (!std::has_single_bit(spec.subgroup_size)) {
            size->reject("expected a power of two, such as 32 or 64");
        }
    }
    spec.optimize = value_at(node, "optimize", read_boolean).value_or(true);
}

// What runs is the spliced PTX, or what the build command makes of it, whatever the file is.
void settle_splice(const Node& node, DispatchSpec& spec) {
    if (node.find("build") != nullptr && (!spec.is_spliced || spec.type != FileType::hip || spec.build.empty())) {
        node.at("build").reject(
            R"(expected a program and its arguments, beside a "splice" and a "file" of HIP source)");
    }
    if (spec.is_spliced && spec.build.empty() && spec.type != FileType::ptx && spec.type != FileType::cuda) {
        node.at("file").reject(R"(a splice links .ptx and .cu; HIP source needs a "build" command)");
    }
    if (spec.is_spliced) {
        spec.type = spec.build.empty() ? FileType::ptx : FileType::hsaco;
    }
}

// An inherited key may be meant for other files, but one that stands beside the file is a mistake.
void drop_keys(Node& node, const Keys& keys, const std::string& reason) {
    const std::string& file_path = node.at(node.find("file") != nullptr ? "file" : "splice").path;
    const std::string owner = file_path.substr(0, file_path.rfind('.') + 1);
    for (const std::string_view key : keys) {
        const Node* member = node.find(key);
        if (member != nullptr && member->path == node.path + "." + member->key && owner == node.path + ".") {
            member->reject(reason);
        }
        node.erase(key);
    }
}

}  // namespace

std::optional<FileType> file_type_of(const std::filesystem::path& file) {
    const std::string extension = words::lower_case(file.extension().string());
    const auto found = std::find(extensions.begin(), extensions.end(), extension);
    return found != extensions.end() ? std::optional(static_cast<FileType>(found - extensions.begin())) : std::nullopt;
}

std::vector<std::string> backends_for(FileType type) {
    switch (type) {
        case FileType::cubin: return {"cuda"};
        case FileType::spirv:
        case FileType::glsl: return {"vulkan"};
        case FileType::hsaco:
        case FileType::hip: return {"hip"};
        default: return std::vector<std::string>{"cuda", "cpu"};
    }
}

DispatchSpec read_dispatch_keys(const Node& node) {
    DispatchSpec spec{node};
    read_code(node, spec);
    read_vulkan_settings(node, spec);
    if (const Node* launch = node.find("launch")) {
        spec.launch = launch->integer(1, largest_offset);
    }
    value_at(node, "description", read_string);
    spec.when = value_at(node, "when", read_expression);
    for (const char* key : {"grid", "block"}) {
        if (const Node* sides = node.find(key); sides != nullptr && sides->items().size() - 1 > 2) {
            sides->reject("expected one to three sizes");
        }
    }
    spec.grid = items_at(node, "grid", read_expression);
    spec.block = items_at(node, "block", read_expression);
    spec.shared_bytes = value_at(node, "shared_bytes", read_expression);
    spec.arguments = list_at(node, "arguments", read_packed_item);
    spec.weights_argument = value_at(node, "weights_argument", read_offset);
    if (const Node* weights = node.find("weights"); weights != nullptr && weights->kind != Node::Kind::string) {
        spec.weights = items_at(node, "weights", read_weights);
    }
    if (const Node* sites = node.find("sites")) {
        spec.sites = {list_at(checked(*sites, "sites"), "addresses", read_offset),
                      list_at(*sites, "textures", read_offset), list_at(*sites, "surfaces", read_offset)};
    }
    spec.share_globals = value_at(node, "share_globals", read_boolean).value_or(true);
    return spec;
}

DispatchSpec read_dispatch(Node node, const Entry& entry, Manifest& manifest) {
    const std::string file =
        node.find("file") == nullptr && node.find("splice") != nullptr ? "the spliced PTX" : node.at("file").string();
    const DispatchSpec given = read_dispatch_keys(node);
    if (given.type != FileType::cuda && given.type != FileType::glsl && given.type != FileType::hip) {
        drop_keys(node, compiler_keys(), text("{} is not compiled from source, so this key has no effect", file));
    }
    std::error_code ignored;
    if (!given.is_shader()) {
        drop_keys(node, vulkan_keys(), text("this key is for Vulkan, and {} is no shader", file));
    } else if (const auto path = sidecar_path(entry.locate(file));
               given.convention == Convention::rr && path && !equivalent(*path, manifest.path, ignored)) {
        node = overlaid(read_sidecar(*path).keys, node);
        manifest.other_files.push_back(*path);
    }
    DispatchSpec spec = read_dispatch_keys(node);
    settle_splice(node, spec);
    constexpr std::uint32_t rr_weights_argument = 40;
    if (spec.convention == Convention::rr && !spec.weights_argument) {
        spec.weights_argument = rr_weights_argument;
    }
    if (const Node* weights = node.find("weights"); weights != nullptr && weights->kind == Node::Kind::string) {
        if (!spec.weights_argument) {
            weights->reject("say which pointer it replaces: set \"weights_argument\" to that pointer's byte offset");
        }
        spec.weights = {{*spec.weights_argument, weights->spelling}};
    }
    return spec;
}

}  // namespace d4r::replay::engine
