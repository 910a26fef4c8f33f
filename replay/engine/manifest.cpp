// Applies a manifest's defaults and presets, and checks all that can be checked without an archive.
#include "replay/engine/manifest.h"

#include <algorithm>
#include <charconv>

#include "formats/text_files.h"
#include "formats/words.h"
#include "replay/engine/growth.h"
#include "replay/engine/manifest_dispatch.h"
#include "replay/engine/manifest_keys.h"

namespace d4r::replay::engine {
namespace {

KernelPattern read_pattern(const Node& node) {
    return {node.string(), node.path + ":", KernelPattern::Extent::whole_name};
}

std::uint64_t read_hash(const Node& node) {
    const std::string& digits = node.string();
    std::uint64_t hash = 0;
    if (digits.size() != 16 || std::from_chars(digits.data(), digits.data() + 16, hash, 16).ptr != digits.data() + 16) {
        node.reject("expected 16 hexadecimal digits");
    }
    return hash;
}

std::uint32_t read_channels(const Node& node) {
    std::uint32_t mask = 0;
    if (node.kind != Node::Kind::string) {
        for (const Node& channel : node.items()) {
            mask |= 1U << channel.integer(0, 31);
        }
    }
    for (const char letter : words::lower_case(node.spelling)) {
        const std::size_t channel = std::string_view("rgba").find(letter);
        if (channel == std::string_view::npos) {
            node.reject("expected letters of \"rgba\", or a list of numbers from 0");
        }
        mask |= 1U << channel;
    }
    if (mask == 0) {
        node.reject("names no channel");
    }
    return mask;
}

RangeSpec read_range(const Node& node, std::string_view kind) {
    if (node.kind == Node::Kind::string) {
        return {Expression(node)};
    }
    return {Expression(checked(node, kind).at("at")), value_at(node, "size", read_expression)};
}

RangeSpec read_output(const Node& node) {
    return read_range(node, "output");
}

RangeSpec read_ignored(const Node& node) {
    RangeSpec range = read_range(node, "ignored");
    if (node.kind == Node::Kind::object) {
        range.ignored_channels = value_at(node, "channels", read_channels).value_or(0);
    }
    return range;
}

RangeSpec read_typed(const Node& node) {
    RangeSpec range = read_range(checked(node, "type"), "type");
    range.type = static_cast<compare::ElementType>(node.at("type").choice(compare::element_type_names()));
    if (const Node* channels = node.find("channels")) {
        range.channels = static_cast<std::uint32_t>(channels->integer(1, 32));
    }
    range.ignored_channels = value_at(node, "ignore_channels", read_channels).value_or(0);
    if (std::uint64_t{range.ignored_channels} >> range.channels != 0) {
        node.at("ignore_channels")
            .reject(text("the range has {}; set \"channels\"", counted(range.channels, "channel")));
    }
    return range;
}

void read_gate(const Node& gate, Entry& entry) {
    compare::Tolerance tolerance{value_at(checked(gate, "gate"), "min_psnr", read_amount),
                                 value_at(gate, "max_ulps", read_limit), value_at(gate, "max_error", read_amount)};
    if (const Node* share = gate.find("max_differing_share")) {
        tolerance.max_differing_share = share->number(0, 1);
    }
    entry.caps = {value_at(gate, "max_registers", read_limit), value_at(gate, "max_shared_bytes", read_limit),
                  value_at(gate, "max_spill_bytes", read_limit)};
    // An empty gate asks for byte identity, whatever the command line allows.
    if (!tolerance.is_exact() || !entry.caps.any()) {
        entry.tolerance = tolerance;
    }
}

// As read_dispatch_keys, for the keys that only an entry has.
Entry read_entry_keys(const Node& node) {
    Entry entry{checked(node, "entry")};
    entry.run = items_at(node, "run", read_pattern);
    if (const Node* match = node.find("match")) {
        if (!entry.run.empty()) {
            match->reject(R"(an entry has either "match" or "run")");
        }
        entry.run = {read_pattern(*match)};
    }
    entry.when = read_dispatch_keys(node).when;
    entry.ptx_hashes = items_at(node, "ptx_hash", read_hash);
    entry.optional = value_at(node, "optional", read_boolean).value_or(false);
    entry.fallback = value_at(node, "fallback", read_string);
    entry.stand_in = value_at(node, "stand_in", read_string).value_or("");
    entry.stages = value_at(node, "stages", read_string).value_or("");
    if (const Node* backend = node.find("backend")) {
        backend->choice({"cuda", "cpu"});
    }
    for (const char* key : {"before", "dispatches", "after"}) {
        items_at(
            node, key, +[](const Node& item) { return read_dispatch_keys(checked(item, "dispatch")); });
    }
    for (const Node& buffer : members_at(node, "buffers")) {
        check_identifier(checked(buffer, "buffer"));
        const BufferSpec spec{value_at(buffer, "size", read_expression),
                              value_at(buffer, "file", read_string).value_or(""),
                              value_at(buffer, "lasting", read_boolean).value_or(false)};
        if (!spec.size && spec.file.empty()) {
            buffer.reject(R"(a buffer needs a "size" or a "file")");
        }
        if (spec.size && !spec.size->buffers().empty()) {
            spec.size->reject("a buffer's size cannot depend on a buffer");
        }
        entry.buffers.emplace(buffer.key, spec);
    }
    entry.outputs = items_at(node, "outputs", read_output);
    for (const char* key : {"run", "dispatches", "outputs"}) {
        if (const Node* list = node.find(key); list != nullptr && list->items().empty()) {
            list->reject("the list is empty");
        }
    }
    entry.types = items_at(node, "types", read_typed);
    entry.ignored = items_at(node, "ignore", read_ignored);
    if (const Node* gate = node.find("gate")) {
        read_gate(*gate, entry);
    }
    return entry;
}

void read_dispatches(Entry& entry, Manifest& manifest, Growth& growth) {
    Node own = entry.source;
    std::erase_if(own.children, [](const Node& member) {
        return !has_key(manifest_keys().at("dispatch"), member.key) || member.key == "when";
    });
    for (const std::string_view key : {"before", "dispatches", "after"}) {
        const Node* list = entry.source.find(key);
        if (list == nullptr && key == "dispatches") {
            entry.dispatches.push_back(read_dispatch(own, entry, manifest));
        }
        for (const Node& item : list != nullptr ? list->items() : std::vector<Node>{}) {
            growth.count_copy(own, item);
            Node inherited = own;
            if (item.find("file") != nullptr) {
                for (const char* const of_other_code : {"entry", "splice", "build"}) {
                    inherited.erase(of_other_code);
                }
            }
            entry.dispatches.push_back(read_dispatch(overlaid(inherited, item), entry, manifest));
        }
    }

    entry.backends = backends_for(entry.dispatches.front().type);
    const auto keep_only = [&entry](const std::vector<std::string>& allowed, const Node& cause) {
        const std::string needed = entry.backends.front();
        std::erase_if(entry.backends, [&](const std::string& name) {
            return std::find(allowed.begin(), allowed.end(), name) == allowed.end();
        });
        if (entry.backends.empty()) {
            cause.reject(text("an entry runs on one back end, and {} needs {}", entry.dispatches.front().file, needed));
        }
    };
    for (const DispatchSpec& dispatch : entry.dispatches) {
        keep_only(backends_for(dispatch.type), dispatch.source.at(dispatch.is_spliced ? "splice" : "file"));
        if (dispatch.launch > entry.run.size()) {
            dispatch.source.at("launch").reject(
                text("the entry covers {}", counted(entry.run.size(), "launch", "launches")));
        }
    }
    const Node* backend = entry.source.find("backend");
    if (backend != nullptr && (entry.backends.size() > 1 || backend->path.starts_with(entry.source.path))) {
        keep_only({words::lower_case(backend->spelling)}, *backend);
    }
}

// `depth` stops presets that use each other, and `uses` a chain in which each uses the last one twice.
Node with_presets(Node base, const Node& node, const Node& presets, Growth& growth, int depth, unsigned& uses) {
    if (const Node* use = node.find("use")) {
        Keys names;
        for (const Node& preset : presets.members()) {
            names.emplace_back(preset.key);
        }
        for (const Node& name : use->kind == Node::Kind::string ? std::vector{*use} : use->items()) {
            if (depth > static_cast<int>(names.size())) {
                name.reject("these presets use each other in a circle");
            }
            if (constexpr unsigned most_uses = 256; ++uses > most_uses) {
                name.reject(text("one entry uses presets more than {} times", most_uses));
            }
            const Node& preset = presets.children[name.choice(names)];
            growth.count_copy(preset, name);
            base = with_presets(std::move(base), preset, presets, growth, depth + 1, uses);
        }
    }
    base = overlaid(std::move(base), node);
    base.erase("use");
    return base;
}

Node with_presets(Node base, const Node& node, const Node& presets, Growth& growth) {
    unsigned uses = 0;
    return with_presets(std::move(base), node, presets, growth, 0, uses);
}

}  // namespace

std::string with_kernel(std::string pattern, const std::string& kernel) {
    return words::replaced(std::move(pattern), "{kernel}", kernel);
}

std::filesystem::path Entry::locate(const std::string& given, const std::string& kernel) const {
    // A kernel's name comes from the archive, and must not lead to another folder.
    std::string part = kernel.empty() ? "{kernel}" : kernel;
    std::replace(part.begin(), part.end(), '/', '_');
    std::replace(part.begin(), part.end(), '\\', '_');
    std::string relative = with_kernel(given, part == ".." ? "__" : part);
    std::replace(relative.begin(), relative.end(), '\\', '/');
    return manifest.parent_path() / relative;
}

Manifest manifest_from(const Node& root, const std::filesystem::path& path, int depth) {
    if (const Node* version = root.find("version"); version != nullptr && read_limit(*version) != 1) {
        version->reject("this release reads version 1; use a later one");
    }
    const Node empty = Node::object();
    const Node& presets = checked(root, "manifest").find("presets") != nullptr ? root.at("presets") : empty;
    Growth growth;
    growth.count_patterns(root);
    for (const Node& preset : presets.members()) {
        read_entry_keys(with_presets(empty, preset, presets, growth));
    }
    const Node defaults =
        root.find("defaults") != nullptr ? with_presets(empty, root.at("defaults"), presets, growth) : empty;
    read_entry_keys(defaults);

    Manifest manifest{path};
    for (const Node& item : root.at("kernels").items()) {
        growth.count_copy(defaults, item);
        Entry entry = read_entry_keys(with_presets(defaults, item, presets, growth));
        std::string patterns;
        const Node* run = entry.source.find("run");
        for (const Node& pattern : run != nullptr ? run->items() : std::vector{entry.source.at("match")}) {
            patterns += text("{}\"{}\"", patterns.empty() ? "" : ", ", pattern.spelling);
        }
        entry.name = item.path.empty() ? patterns : text("{} ({})", item.path, patterns);
        entry.manifest = path;
        if (!entry.fallback) {
            read_dispatches(entry, manifest, growth);
        }
        manifest.entries.push_back(std::move(entry));
    }
    if (manifest.entries.empty()) {
        root.at("kernels").reject("the list is empty");
    }
    if (const Node* extends = root.find("extends")) {
        constexpr int deepest = 8;
        if (depth == deepest) {
            extends->reject(text("these manifests extend each other in a circle, or more than {} deep", deepest));
        }
        const std::filesystem::path base_path = manifest.entries.front().locate(extends->string());
        Manifest base = read_manifest(base_path, depth + 1);
        for (Entry& entry : base.entries) {
            entry.name = entry.inherited ? entry.name : text("{} of {}", entry.name, extends->spelling);
            entry.inherited = true;
            manifest.entries.push_back(std::move(entry));
        }
        manifest.other_files.push_back(base_path);
        manifest.other_files.insert(manifest.other_files.end(), base.other_files.begin(), base.other_files.end());
    }
    return manifest;
}

Manifest read_manifest(const std::filesystem::path& path, int depth) {
    const std::string source = read_text_file(path);
    try {
        return manifest_from(parse_document(source), path, depth);
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

}  // namespace d4r::replay::engine
