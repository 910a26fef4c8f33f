// Turns a sidecar's lists into a dispatch's sites and extra bindings.
#include "replay/engine/sidecar.h"
#include "formats/text_files.h"

namespace d4r::replay::engine {
namespace {

// Each item is an offset, or a list that starts with one.
Node leading_offsets(const Node& list) {
    Node offsets = Node::array();
    for (const Node& item : list.items()) {
        offsets.children.push_back(Node::of((item.children.empty() ? item : item.children[0]).integer(0, 1 << 20)));
    }
    return offsets;
}

Sidecar sidecar_from(const Node& root) {
    Sidecar sidecar{root.find("kernel") != nullptr ? root.at("kernel").string() : "", Node::object()};
    Node sites = Node::object();
    for (const char* key : {"addresses", "textures", "surfaces"}) {
        if (const Node* list = root.find(key)) {
            sites.set(key, leading_offsets(*list));
        }
    }
    sidecar.keys.set("sites", sites);

    Node extras = Node::array();
    if (const Node* buffers = root.find("buffers")) {
        for (const Node& offset : leading_offsets(*buffers).children) {
            extras.children.push_back(Node::of(text("pointer({})", offset.spelling)));
        }
    }
    if (const Node* globals = root.find("globals"); globals != nullptr && globals->kind == Node::Kind::array) {
        for (const Node& name : globals->items()) {
            extras.children.push_back(Node::of(text("global({})", name.string())));
        }
    }
    // A word for each probe and thread, in as large a workgroup as there can be.
    if (const Node* probes = root.find("probes"); probes != nullptr && !probes->items().empty()) {
        extras.children.push_back(Node::of(text("zeros({} * 1024 * 4)", probes->items().size())));
    }
    if (!extras.children.empty()) {
        sidecar.keys.set("extra_bindings", extras);
    }
    if (const Node* argument = root.find("weights_argument")) {
        sidecar.keys.set("weights_argument", Node::of(argument->integer(0, 1 << 20)));
    }
    return sidecar;
}

}  // namespace

std::optional<std::filesystem::path> sidecar_path(const std::filesystem::path& shader) {
    for (const char* extension : {".json", ".generated.json"}) {
        std::filesystem::path path = shader;
        std::error_code ignored;
        if (is_regular_file(path.replace_extension(extension), ignored)) {
            return path;
        }
    }
    return std::nullopt;
}

Sidecar read_sidecar(const std::filesystem::path& path) {
    const std::string source = read_text_file(path);
    try {
        return sidecar_from(parse_document(source));
    } catch (const Error& error) {
        fail("{}: {}", path.filename().string(), error.what());
    }
}

}  // namespace d4r::replay::engine
