// Shows a launch as it is stored, consistent or not, since the flawed ones are those that people need to look at.
#include "formats/inspect/launch_detail.h"

#include "formats/image_window.h"
#include "formats/names.h"
#include "formats/output/hex.h"
#include "formats/output/terminal.h"
#include "formats/output/wording.h"

namespace d4r::inspect {
namespace {

template <typename Enum, std::size_t count>
std::string_view word_for(Enum value, const std::array<const char*, count>& words) {
    return raw(value) < count ? words[raw(value)] : "unknown";
}

std::string_view address_mode_name(AddressMode mode) {
    return word_for(mode, std::array{"wrap", "clamp", "mirror", "border"});
}

std::string_view filter_name(FilterMode mode) {
    return word_for(mode, std::array{"point", "linear"});
}

std::string_view object_kind_name(ObjectKind kind) {
    return word_for(kind, std::array{"unknown", "texture", "surface"});
}

Json sampler_json(const Sampler& sampler) {
    return Json::object({{"address_modes", Json::array_of(sampler.address_modes, address_mode_name)},
                         {"filter", filter_name(sampler.filter)},
                         {"flags", sampler.flags},
                         {"max_anisotropy", sampler.max_anisotropy},
                         {"mip_filter", filter_name(sampler.mip_filter)},
                         {"mip_bias", double{sampler.mip_bias}},
                         {"min_mip_level", double{sampler.min_mip_level}},
                         {"max_mip_level", double{sampler.max_mip_level}},
                         {"border_bits", Json::array_of(sampler.border_bits, std::identity{})}});
}

// "rg01"
std::string components_text(const ImageWindow& window) {
    std::string letters;
    for (const Component component : window.components) {
        letters += "rgba01?"[std::min(raw(component), 6U)];
    }
    return letters;
}

std::string image_text(const ImageDescription& description) {
    const std::optional<ImageWindow> window = window_of(description);
    std::string name = description.shape.name();
    if (window && (window->first_level != 0 || window->first_layer != 0)) {
        name += text(", from level {} and layer {}", window->first_level, window->first_layer);
    }
    return window && description.kind == ObjectKind::texture ? text("{}, as {}", name, components_text(*window)) : name;
}

Json object_json(const ImageObject& object) {
    const ImageDescription& description = object.description;
    Json json = Json::object(
        {{"handle", text("{:#x}", raw(object.handle))},
         {"kind", object_kind_name(description.kind)},
         {"resource", raw(object.resource)},
         {"offset", object.offset},
         {"storage", word_for(description.storage, std::array{"array", "array_level", "linear", "pitched"})},
         {"image", json_of(description.shape)},
         {"row_pitch", description.row_pitch}});
    if (description.kind == ObjectKind::texture) {
        json.set("sampler", sampler_json(description.sampler));
    }
    if (const std::optional<ImageWindow> window = window_of(description)) {
        json.set("vulkan_view", Json::object({{"first_level", window->first_level},
                                              {"first_layer", window->first_layer},
                                              {"components", components_text(*window)}}));
    } else if (const auto& view = description.view) {
        json.set("view", Json::object({{"format", view->format},
                                       {"width", view->width},
                                       {"height", view->height},
                                       {"depth", view->depth},
                                       {"first_level", view->first_level},
                                       {"last_level", view->last_level},
                                       {"first_layer", view->first_layer},
                                       {"last_layer", view->last_layer}}));
    }
    return json;
}

std::string sampler_text(const ImageDescription& description) {
    const Sampler& sampler = description.sampler;
    if (description.kind != ObjectKind::texture) {
        return {};
    }
    return text("{}, {}/{}/{}{}", filter_name(sampler.filter), address_mode_name(sampler.address_modes[0]),
                address_mode_name(sampler.address_modes[1]), address_mode_name(sampler.address_modes[2]),
                (sampler.flags & Sampler::normalized_coordinates) != 0 ? ", normalized" : "");
}

// Goes by values, as the recorder does: a small integer can look like a handle.
std::string word_meaning(std::uint64_t word, const Launch& launch, std::span<const Resource> resources) {
    for (const Resource& resource : resources) {
        if (resource.kind != ResourceKind::array && word - raw(resource.address) < resource.size) {
            return text("resource {} + {}", raw(resource.id), word - raw(resource.address));
        }
    }
    for (const ImageObject& object : launch.objects) {
        if (word == raw(object.handle)) {
            return text("{} over resource {}", object_kind_name(object.description.kind), raw(object.resource));
        }
    }
    return {};
}

// Vulkan's handles may have only 32 bits. Those of CUDA are such small numbers that halves would match all the time.
std::string halves_meaning(std::uint64_t word, const Launch& launch) {
    const auto is_vulkan = [](const ImageObject& object) { return raw(object.handle) >> 20 != 0; };
    std::string meaning;
    for (const unsigned offset : {0U, 4U}) {
        const std::string half = word_meaning(word >> 8 * offset & UINT32_MAX, launch, {});
        meaning += half.empty() ? "" : text("{}+{}: {}", meaning.empty() ? "" : "; ", offset, half);
    }
    return std::ranges::any_of(launch.objects, is_vulkan) ? meaning : "";
}

std::string argument_table(const Launch& launch, std::span<const Resource> resources) {
    Table table({{"offset", Table::Align::right}, {"argument words"}, {"may be"}});
    for (std::size_t offset = 0; offset < launch.arguments.size(); offset += sizeof(std::uint64_t)) {
        std::uint64_t word = 0;
        const std::size_t size = std::min(sizeof word, launch.arguments.size() - offset);
        std::memcpy(&word, &launch.arguments[offset], size);
        std::string words = text("{:08x}", word & UINT32_MAX);
        if (size > sizeof(std::uint32_t)) {
            words += text(" {:08x}", word >> 32);
        }
        const std::string meaning = size == sizeof word ? word_meaning(word, launch, resources) : "";
        table.add_row({text("{}", offset), words, meaning.empty() ? halves_meaning(word, launch) : meaning});
    }
    return table.render();
}

}  // namespace

std::string launch_text(const ArchiveReader& archive, const Launch& launch) {
    std::string output =
        text("launch {}, frame {}: {}\n", launch.index, launch.frame, printable(demangled(launch.kernel)));
    output += text("  module {}, stream {}, grid {}, block {}, {} of dynamic shared memory{}\n", raw(launch.module),
                   launch.stream, dimensions_text(launch.shape.grid), dimensions_text(launch.shape.block),
                   byte_count_text(launch.shape.dynamic_shared_bytes), launch.shape.cooperative ? ", cooperative" : "");
    for (const LaunchAttribute& attribute : launch.attributes) {
        output += text("  launch attribute {}: bytes {}\n", attribute.id, hex_text(attribute.value));
    }
    for (const Setting& attribute : launch.function_attributes) {
        output += text("  function attribute {}: {}\n", attribute.id, attribute.value);
    }
    if (launch.lean) {
        const std::string& reason = launch.lean->kept_because;
        output += text("  lean, since the full state at launch {}; its results are {}\n", launch.lean->full_state,
                       reason.empty() ? "digests" : "kept: " + printable(reason));
    }
    for (const Flaw& flaw : launch.flaws) {
        output += text("  {}: {}\n", name_of(flaw.kind), printable(flaw.reason));
    }

    std::vector<Resource> resources;
    Table reach({{"resource", Table::Align::right}, {"what"}, {"address"}, {"found from"}, {"written"}});
    for (const ResourceUse& use : launch.resources) {
        const Resource& resource = resources.emplace_back(archive.resource(use.resource));
        reach.add_row({text("{}", raw(resource.id)), description_of(resource),
                       resource.kind == ResourceKind::array ? "" : text("{:#x}", raw(resource.address)),
                       route_text(use), use.before == use.after ? "no" : "yes"});
    }
    Table objects(
        {{"handle", Table::Align::right}, {"object"}, {"resource", Table::Align::right}, {"image"}, {"sampler"}});
    for (const ImageObject& object : launch.objects) {
        objects.add_row({text("{:#x}", raw(object.handle)), std::string(object_kind_name(object.description.kind)),
                         text("{}", raw(object.resource)), image_text(object.description),
                         sampler_text(object.description)});
    }
    output += launch.resources.empty() ? "" : '\n' + reach.render();
    output += launch.objects.empty() ? "" : '\n' + objects.render();
    output += launch.arguments.empty() ? "" : '\n' + argument_table(launch, resources);
    return output;
}

Json launch_json(const ArchiveReader& archive, const Launch& launch,
                 const std::function<void(const Resource&, const ResourceUse&, Json&)>& extend) {
    Json json = Json::object({{"index", launch.index},
                              {"frame", launch.frame},
                              {"kernel", launch.kernel},
                              {"module", raw(launch.module)},
                              {"stream", launch.stream},
                              {"grid", json_of(launch.shape.grid)},
                              {"block", json_of(launch.shape.block)},
                              {"dynamic_shared_bytes", launch.shape.dynamic_shared_bytes},
                              {"cooperative", launch.shape.cooperative},
                              {"arguments", hex_text(launch.arguments)}});
    json.set("parameters", Json::array_of(launch.parameters, [](Parameter parameter) {
                 return Json::object({{"offset", parameter.offset}, {"size", parameter.size}});
             }));
    json.set("attributes", Json::array_of(launch.attributes, [](const LaunchAttribute& attribute) {
                 return Json::object({{"id", attribute.id}, {"value", hex_text(attribute.value)}});
             }));
    json.set("function_attributes", Json::array_of(launch.function_attributes, [](Setting attribute) {
                 return Json::object({{"id", attribute.id}, {"value", attribute.value}});
             }));
    json.set("resources", Json::array_of(launch.resources, [&](const ResourceUse& use) {
                 const Resource resource = archive.resource(use.resource);
                 Json item = json_of(resource, use);
                 if (extend) {
                     extend(resource, use, item);
                 }
                 return item;
             }));
    if (launch.lean) {
        json.set("lean",
                 Json::object({{"full_state", launch.lean->full_state}, {"kept_because", launch.lean->kept_because}}));
    }
    json.set("objects", Json::array_of(launch.objects, object_json));
    json.set("flaws", Json::array_of(launch.flaws, [](const Flaw& flaw) { return json_of(flaw); }));
    return json;
}

}  // namespace d4r::inspect
