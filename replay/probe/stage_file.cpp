// Reads and writes stage files with the manifest's reader, so they may have comments and trailing commas too.
#include "replay/probe/stage_file.h"

#include <set>

#include "formats/selection.h"
#include "formats/text_files.h"
#include "replay/engine/document.h"
#include "replay/engine/growth.h"
#include "replay/probe/registers.h"

namespace d4r::replay::probe {
namespace {

using engine::Node;

const std::vector<std::string_view> fragment_names = {"a", "b", "c", "rdna3", "rdna4"};

// A string, or a number as it was written.
const std::string& word_of(const Node& node) {
    return node.kind == Node::Kind::number ? node.spelling : node.string();
}

// Gives an error in a notation the key at which it stands.
template <typename Parse>
auto parsed_at(const Node& node, const Parse& parse) {
    const std::string& word = word_of(node);
    try {
        return parse(word);
    } catch (const Error& error) {
        node.reject(error.what());
    }
}

std::span<const Node> one_or_many(const Node& node) {
    return node.kind == Node::Kind::array ? std::span(node.items()) : std::span(&node, 1);
}

std::string kernel_pattern_at(const Node& node) {
    return parsed_at(node, [](const std::string& pattern) {
        const KernelPattern compiles(pattern, "kernel");
        return pattern;
    });
}

MatrixSpec read_matrix(const Node& node) {
    node.allow_keys(stage_file_keys().at("matrix"));
    MatrixSpec matrix;
    if (node.find("fragment") != nullptr || node.find("shape") != nullptr) {
        const auto fragment = static_cast<Fragment>(node.at("fragment").choice({"a", "b", "c"}));
        matrix.tile =
            parsed_at(node.at("shape"), [&](const std::string& shape) { return tile_of(fragment, lower_case(shape)); });
    }
    if (const Node* columns = node.find("columns")) {
        matrix.columns = static_cast<std::uint32_t>(columns->integer(1, 0xfffe));
    }
    if (const Node* native = node.find("native")) {
        matrix.native = native->choice({"rdna3", "rdna4"}) == 0 ? Fragment::rdna3_c : Fragment::rdna4_c;
    }
    return matrix;
}

StageSpec read_stage(const Node& node, const std::string& kernel) {
    node.allow_keys(stage_file_keys().at("stage"));
    StageSpec stage{.name = node.at("name").string(), .kernel = kernel, .place = word_of(node.at("at"))};
    parsed_at(node.at("name"), check_stage_name);
    if (const Node* own = node.find("kernel")) {
        stage.kernel = kernel_pattern_at(*own);
    }
    if (const Node* registers = node.find("registers")) {
        for (const Node& item : one_or_many(*registers)) {
            const std::vector<std::string> names = split_list(item.string(), ",");
            stage.registers.insert(stage.registers.end(), names.begin(), names.end());
        }
        if (stage.registers.empty()) {
            registers->reject("it names no register");
        }
    }
    if (const Node* type = node.find("type")) {
        stage.type = parsed_at(*type, parse_value_type);
    }
    if (const Node* executions = node.find("executions")) {
        stage.executions = parsed_at(*executions, parse_executions);
    }
    if (const Node* matrix = node.find("matrix")) {
        stage.matrix = read_matrix(*matrix);
    }
    return stage;
}

SlotLayout read_slots(const Node& node, const std::filesystem::path& path) {
    node.allow_keys(slot_keys());
    SlotLayout slots;
    for (const Node& member : node.members()) {
        parsed_at(member, [&](const std::string& value) { set_slot_key(slots, member.key, value); });
    }
    if (!slots.from.empty() && slots.from != "replay" && slots.from != "recording") {
        slots.from = path.parent_path() / slots.from;
    }
    return slots;
}

StageSet stage_set_from(const Node& root, const std::filesystem::path& path) {
    root.allow_keys(stage_file_keys().at("file"));
    StageSet set;
    const Node* kernel = root.find("kernel");
    std::set<std::pair<std::string, std::string>> names;
    engine::Growth growth;
    growth.count_patterns(root);
    for (const Node& item : root.at("stages").items()) {
        if (kernel != nullptr) {
            growth.count_copy(*kernel, item);
        }
        const StageSpec& stage =
            set.stages.emplace_back(read_stage(item, kernel != nullptr ? kernel_pattern_at(*kernel) : ""));
        if (!names.emplace(stage.kernel, stage.name).second) {
            item.at("name").reject(text("an earlier stage is named {} too", stage.name));
        }
    }
    if (set.stages.empty()) {
        root.at("stages").reject("there are none");
    }
    if (const Node* blocks = root.find("blocks")) {
        for (const Node& item : one_or_many(*blocks)) {
            const std::vector<BlockRange> ranges = parsed_at(item, parse_blocks);
            set.blocks.insert(set.blocks.end(), ranges.begin(), ranges.end());
        }
    }
    if (const Node* slots = root.find("slots")) {
        set.slots = read_slots(*slots, path);
    }
    return set;
}

std::string executions_text(const ptx::Executions& executions) {
    return executions.only_final           ? "last"
           : executions.last == UINT32_MAX ? text("{}-", executions.first)
                                           : text("{}-{}", executions.first, executions.last);
}

Node node_of(const MatrixSpec& matrix) {
    Node node = Node::object();
    if (const std::optional<MatrixForm>& tile = matrix.tile) {
        const bool is_b = tile->fragment == Fragment::mma_b;
        const std::uint32_t k = is_b ? tile->tile_rows : tile->fragment == Fragment::mma_a ? tile->tile_columns : 16;
        node.set("fragment", Node::of(std::string(fragment_names.at(raw(tile->fragment)))));
        node.set("shape", Node::of(text("m{}n8k{}", is_b ? 16 : tile->tile_rows, k)));
    }
    if (matrix.columns != 0) {
        node.set("columns", Node::of(matrix.columns));
    }
    if (matrix.native) {
        node.set("native", Node::of(std::string(fragment_names.at(raw(*matrix.native)))));
    }
    return node;
}

Node node_of(const StageSpec& stage) {
    Node node = Node::object({{"name", Node::of(stage.name)}});
    if (!stage.kernel.empty()) {
        node.set("kernel", Node::of(stage.kernel));
    }
    node.set("at", Node::of(stage.place));
    std::string registers;
    for (const std::string& item : stage.registers) {
        registers += (registers.empty() ? "" : ", ") + item;
    }
    if (!registers.empty()) {
        node.set("registers", Node::of(registers));
    }
    if (stage.type) {
        node.set("type", Node::of(std::string(layout_of(*stage.type).name)));
    }
    if (!stage.executions.is_all()) {
        node.set("executions", Node::of(executions_text(stage.executions)));
    }
    if (stage.matrix) {
        node.set("matrix", node_of(*stage.matrix));
    }
    return node;
}

}  // namespace

const std::map<std::string_view, std::vector<std::string_view>>& stage_file_keys() {
    static const std::map<std::string_view, std::vector<std::string_view>> keys = {
        {"file", {"stages", "kernel", "blocks", "slots", "description", "$schema"}},
        {"stage", {"name", "at", "registers", "type", "executions", "kernel", "matrix", "description"}},
        {"matrix", {"fragment", "shape", "columns", "native"}},
        {"slots", slot_keys()}};
    return keys;
}

StageSet read_stage_file(const std::filesystem::path& path) {
    const std::string source = read_text_file(path);
    try {
        return stage_set_from(engine::parse_document(source), path);
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

std::string stage_file_text(std::span<const StageSpec> stages) {
    std::vector<Node> items;
    for (const StageSpec& stage : stages) {
        items.push_back(node_of(stage));
    }
    return engine::document_text(Node::object({{"stages", Node::array(std::move(items))}}));
}

}  // namespace d4r::replay::probe
