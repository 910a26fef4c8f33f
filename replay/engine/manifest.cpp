// Applies a manifest's defaults and presets, and checks all that can be checked without an archive.
#include "replay/engine/manifest.h"

#include <algorithm>
#include <charconv>

#include "replay/engine/sidecar.h"

namespace d4r::replay::engine {
namespace {

using Keys = std::vector<std::string_view>;

constexpr std::uint32_t largest_offset = 1 << 20;
const Keys extensions = {".ptx", ".cubin", ".cu", ".spv", ".comp", ".hsaco", ".hip"};
const Keys number_keys = {"u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"};
const Keys compiler_keys = {"includes", "defines", "options", "target"};
const Keys vulkan_keys = {"convention", "bindings",      "extra_bindings", "push_constants",
                          "constants",  "subgroup_size", "optimize"};
const Keys merged_keys = {"defines", "constants", "buffers", "sites", "gate"};

Keys joined(std::initializer_list<Keys> lists) {
    Keys all;
    for (const Keys& list : lists) {
        all.insert(all.end(), list.begin(), list.end());
    }
    return all;
}

bool has_key(const Keys& keys, std::string_view key) {
    return std::find(keys.begin(), keys.end(), key) != keys.end();
}

const Node& checked(const Node& node, std::string_view kind) {
    node.allow_keys(manifest_keys().at(kind));
    return node;
}

// `base` with the members of `over` laid on it.
Node overlaid(Node base, const Node& over) {
    for (const Node& member : over.members()) {
        const Node* inherited = base.find(member.key);
        const bool merges = has_key(merged_keys, member.key) && inherited != nullptr && member.kind != Node::Kind::null;
        base.set(member.key, merges ? overlaid(*inherited, member) : member);
    }
    base.path = over.path;
    return base;
}

// The members of an optional object that have not been removed.
std::vector<Node> members_at(const Node& node, std::string_view key) {
    const Node* found = node.find(key);
    std::vector<Node> members = found != nullptr ? found->members() : std::vector<Node>{};
    std::erase_if(members, [](const Node& member) { return member.kind == Node::Kind::null; });
    return members;
}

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
    for (const char letter : node.spelling) {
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

PackedItem read_packed_item(const Node& node) {
    PackedItem item{.path = node.path};
    if (node.kind == Node::Kind::string) {
        if (node.spelling != "recorded") {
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

void check_identifier(const Node& member) {
    const auto is_letter = [](unsigned char character) { return std::isalnum(character) != 0 || character == '_'; };
    if (member.key.empty() || !std::all_of(member.key.begin(), member.key.end(), is_letter) ||
        std::isdigit(static_cast<unsigned char>(member.key[0])) != 0) {
        member.reject("a name must be of letters, digits and underscores");
    }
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

// Reads what is there, and asks for nothing that is not, so that it can check a preset too.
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

// An inherited key may be meant for other files, but one that stands beside the file is a mistake.
void drop_keys(Node& node, const Keys& keys, const std::string& reason) {
    const std::string& file_path = node.at("file").path;
    const std::string owner = file_path.substr(0, file_path.rfind('.') + 1);
    for (const std::string_view key : keys) {
        const Node* member = node.find(key);
        if (member != nullptr && member->path == node.path + "." + member->key && owner == node.path + ".") {
            member->reject(reason);
        }
        node.erase(key);
    }
}

DispatchSpec read_dispatch(Node node, const Entry& entry, Manifest& manifest) {
    const std::string file = node.at("file").string();
    const DispatchSpec given = read_dispatch_keys(node);
    if (given.type != FileType::cuda && given.type != FileType::glsl && given.type != FileType::hip) {
        drop_keys(node, compiler_keys, text("{} is not compiled from source, so this key has no effect", file));
    }
    std::error_code ignored;
    if (!given.is_shader()) {
        drop_keys(node, vulkan_keys, text("this key is for Vulkan, and {} is no shader", file));
    } else if (const auto path = sidecar_path(entry.locate(file));
               given.convention == Convention::rr && path && !equivalent(*path, manifest.path, ignored)) {
        node = overlaid(read_sidecar(*path).keys, node);
        manifest.other_files.push_back(*path);
    }
    DispatchSpec spec = read_dispatch_keys(node);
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

void read_dispatches(Entry& entry, Manifest& manifest) {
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
            Node inherited = own;
            if (item.find("file") != nullptr) {
                inherited.erase("entry");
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
        keep_only(backends_for(dispatch.type), dispatch.source.at("file"));
        if (dispatch.launch > entry.run.size()) {
            dispatch.source.at("launch").reject(
                text("the entry covers {}", counted(entry.run.size(), "launch", "launches")));
        }
    }
    const Node* backend = entry.source.find("backend");
    if (backend != nullptr && (entry.backends.size() > 1 || backend->path.starts_with(entry.source.path))) {
        keep_only({backend->spelling}, *backend);
    }
}

// `depth` stops presets that use each other.
Node with_presets(Node base, const Node& node, const Node& presets, int depth = 0) {
    if (const Node* use = node.find("use")) {
        Keys names;
        for (const Node& preset : presets.members()) {
            names.emplace_back(preset.key);
        }
        for (const Node& name : use->kind == Node::Kind::string ? std::vector{*use} : use->items()) {
            if (depth > static_cast<int>(names.size())) {
                name.reject("these presets use each other in a circle");
            }
            base = with_presets(std::move(base), presets.children[name.choice(names)], presets, depth + 1);
        }
    }
    base = overlaid(std::move(base), node);
    base.erase("use");
    return base;
}

}  // namespace

const std::map<std::string_view, Keys>& manifest_keys() {
    static const Keys dispatch =
        joined({{"file", "entry", "grid", "block", "shared_bytes", "arguments", "weights", "weights_argument", "sites",
                 "share_globals", "launch", "when", "description"},
                compiler_keys,
                vulkan_keys});
    static const std::map<std::string_view, Keys> keys = {
        {"manifest", {"kernels", "extends", "defaults", "presets", "version", "description", "$schema"}},
        {"entry", joined({{"match", "run", "use", "ptx_hash", "optional", "fallback", "backend", "before", "after",
                           "dispatches", "buffers", "outputs", "types", "ignore", "gate"},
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

std::optional<FileType> file_type_of(const std::filesystem::path& file) {
    std::string extension = file.extension();
    for (char& letter : extension) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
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

std::string with_kernel(std::string pattern, const std::string& kernel) {
    constexpr std::string_view mark = "{kernel}";
    for (std::size_t place = 0; (place = pattern.find(mark, place)) != std::string::npos; place += kernel.size()) {
        pattern.replace(place, mark.size(), kernel);
    }
    return pattern;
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
    for (const Node& preset : presets.members()) {
        read_entry_keys(with_presets(empty, preset, presets));
    }
    const Node defaults = root.find("defaults") != nullptr ? with_presets(empty, root.at("defaults"), presets) : empty;
    read_entry_keys(defaults);

    Manifest manifest{path};
    for (const Node& item : root.at("kernels").items()) {
        Entry entry = read_entry_keys(with_presets(defaults, item, presets));
        std::string patterns;
        const Node* run = entry.source.find("run");
        for (const Node& pattern : run != nullptr ? run->items() : std::vector{entry.source.at("match")}) {
            patterns += text("{}\"{}\"", patterns.empty() ? "" : ", ", pattern.spelling);
        }
        entry.name = item.path.empty() ? patterns : text("{} ({})", item.path, patterns);
        entry.manifest = path;
        if (!entry.fallback) {
            read_dispatches(entry, manifest);
        }
        manifest.entries.push_back(std::move(entry));
    }
    if (manifest.entries.empty()) {
        root.at("kernels").reject("the list is empty");
    }
    if (const Node* extends = root.find("extends")) {
        constexpr int deepest = 8;
        if (depth == deepest) {
            extends->reject("these manifests extend each other in a circle");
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
