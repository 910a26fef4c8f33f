// Writes the lines of rr.txt in both of its formats; rr_model.cpp reads them.
#include "replay/engine/rr_export.h"

#include "replay/engine/dispatch.h"
#include "replay/engine/rr_model.h"

namespace d4r::replay::engine {

std::optional<RrExtras> rr_extras(const Entry& entry) {
    const DispatchSpec& spec = entry.dispatches.front();
    if (entry.dispatches.size() != 1 || entry.run.size() != 1 || spec.convention != Convention::rr || spec.arguments ||
        spec.bindings || !spec.grid.empty() || !spec.push_constants.empty() || !spec.constants.empty() ||
        spec.weights.size() > 1 || !(spec.entry.empty() || spec.entry == "main")) {
        return std::nullopt;
    }
    RrExtras extras;
    for (const Node& item : spec.extra_bindings ? spec.source.at("extra_bindings").items() : std::vector<Node>{}) {
        const std::size_t open = item.spelling.find('(');
        const std::string inside = item.spelling.substr(open + 1, item.spelling.find(')') - open - 1);
        const auto offset = static_cast<std::uint32_t>(std::strtoul(inside.c_str(), nullptr, 10));
        if (item.spelling == text("global({})", inside)) {
            extras.globals.children.push_back(Node::of(inside));
        } else if (item.spelling == text("pointer({})", offset) && extras.globals.children.empty()) {
            extras.buffers.push_back(offset);
        } else {
            return std::nullopt;
        }
    }
    return extras;
}

void RrExport::add_stage(const ModelStage& stage, const ArgumentSites& sites, std::uint32_t weights_argument,
                         std::string weights_file, const DispatchSpec* spec, RrExtras extras) {
    const RecordedLaunch& recorded = stage.recorded;
    const auto listed = [](const std::string& items) { return items.empty() ? "-" : items; };
    const Resource* arena = arena_of(recorded, sites.addresses, weights_argument);
    std::string pointers;
    for (const std::uint32_t offset : sites.addresses) {
        const Resource* target = offset != weights_argument ? recorded.target(offset) : nullptr;
        if (target != nullptr && target == arena) {
            constexpr double arena_units = 3152;
            const auto start = static_cast<double>(recorded.word(offset) - raw(arena->address));
            pointers += text("{}{}:{}", pointers.empty() ? "" : ",", offset,
                             start * arena_units / static_cast<double>(std::max<std::uint64_t>(arena->size, 1)));
        } else if (target != nullptr && (spec == nullptr || !spec->extra_bindings)) {
            extras.buffers.push_back(offset);
        }
    }
    std::string surfaces;
    Node surface_list = Node::array();
    for (const std::uint32_t offset : sites.surfaces) {
        const std::string format = glsl_format(recorded.object(offset, ObjectKind::surface));
        surfaces += text("{}{}:{}", surfaces.empty() ? "" : ",", offset, format);
        surface_list.children.push_back(Node::array({Node::of(offset), Node::of(format)}));
    }
    files_[stage.name + ".json"] = document_text(Node::object({{"kernel", Node::of(recorded.launch.kernel)},
                                                               {"block", dimensions_node(recorded.launch.shape.block)},
                                                               {"textures", offsets_node(sites.textures)},
                                                               {"surfaces", surface_list},
                                                               {"buffers", offsets_node(extras.buffers)},
                                                               {"globals", extras.globals},
                                                               {"weights_argument", Node::of(weights_argument)}}));

    // The first format has no way to say that a stage has no weights.
    if (preset_ != 6 && weights_file == "-" && !has_offset(sites.addresses, weights_argument)) {
        weights_file = text("weights-{}-none.bin", stage.name);
        files_[weights_file] = std::string(16, '\0');
    }
    const std::uint32_t subgroup = spec != nullptr && spec->subgroup_size != 0 ? spec->subgroup_size : 32;
    const std::string images = text("{} {}", listed(offsets_text(sites.textures, ",")), listed(surfaces));
    const std::string lists = preset_ == 6 ? text("{}.args {} {} {}", stage.name, images,
                                                  listed(offsets_text(extras.buffers, ",")), listed(pointers))
                                           : images;
    lines_[stage.name] = text("stage {0} {0}.spv {1} {2} {3}{4}\n", stage.name, subgroup, weights_file, lists,
                              spec != nullptr && !spec->optimize ? " noopt" : "");
}

std::map<std::string, std::string> RrExport::files() const {
    const auto line_of = [this](std::string_view stage) {
        const auto found = lines_.find(stage);
        return found == lines_.end() ? std::string() : found->second;
    };
    std::string contents = text("D4RR000{}\npreset {}\n", preset_ == 6 ? 2 : 1, preset_);
    for (const std::string_view name : rr_stage_names(preset_)) {
        contents += line_of(name);
    }
    contents += line_of("downp");
    for (const char* name : {"enc0", "hkpn"}) {
        contents += preset_ != 6 && lines_.contains(name) ? text("template {0} {0}.args\n", name) : "";
    }
    std::map<std::string, std::string> all = files_;
    all["rr.txt"] = contents;
    return all;
}

std::string RrExport::what_is_missing() const {
    std::string missing;
    for (const std::string_view name : rr_stage_names(preset_)) {
        missing += lines_.contains(name) ? "" : text("{}, ", name);
    }
    return text("to run rr.txt in a game, d4r also needs {}{}", missing.empty() ? "" : "the stages " + missing + "and ",
                preset_ == 6 ? "its own exposure_f0.spv, exposure_f1.spv and enc0-aux.bin"
                             : "its own exposure_rr0.spv and exposure_rr1.spv");
}

}  // namespace d4r::replay::engine
