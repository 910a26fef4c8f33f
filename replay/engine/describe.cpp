// Names images as GLSL does, and writes sites as a manifest does.
#include "replay/engine/describe.h"

#include <array>

#include "formats/image_window.h"

namespace d4r::replay::engine {

std::string literal_pattern(std::string_view name) {
    std::string pattern;
    for (const char character : name) {
        pattern += std::string_view(R"(\^$.|?*+()[{)").find(character) != std::string_view::npos ? "\\" : "";
        pattern += character;
    }
    return pattern;
}

ArgumentSites likely_sites(const RecordedLaunch& recorded, RecordedCode& code, const SiteLists& given,
                           Convention convention) {
    ArgumentSites sites = recorded.sites(code, given, convention);
    sites.addresses.insert(sites.addresses.end(), sites.doubtful_addresses.begin(), sites.doubtful_addresses.end());
    for (const std::uint32_t offset : sites.doubtful_handles) {
        (recorded.object(offset, ObjectKind::texture) != nullptr ? sites.textures : sites.surfaces).push_back(offset);
    }
    for (Offsets* offsets : {&sites.addresses, &sites.textures, &sites.surfaces}) {
        std::sort(offsets->begin(), offsets->end());
    }
    return sites;
}

Node offsets_node(const Offsets& offsets) {
    Node list = Node::array();
    for (const std::uint32_t offset : offsets) {
        list.children.push_back(Node::of(offset));
    }
    return list;
}

Node dimensions_node(Dimensions sides) {
    return offsets_node({sides.x, sides.y, sides.z});
}

Node sites_node(const ArgumentSites& sites) {
    return Node::object({{"addresses", offsets_node(sites.addresses)},
                         {"textures", offsets_node(sites.textures)},
                         {"surfaces", offsets_node(sites.surfaces)}});
}

std::string glsl_format(const ImageObject* object) {
    if (object == nullptr || !object->description.shape.texel.is_known()) {
        return "rgba16f";
    }
    const TexelFormat texel = holding_format(object->description.shape.texel);
    constexpr std::array<std::string_view, 5> suffixes = {"ui", "i", "f", "", "_snorm"};
    return texel.format == ChannelFormat::unorm10_10_10_2 ? "rgb10_a2"
                                                          : text("{}{}{}", std::string_view("rgba", texel.channels),
                                                                 texel.channel_bits(), suffixes.at(raw(texel.kind())));
}

std::string glsl_image_type(const ImageObject* object, ObjectKind kind) {
    const std::string_view family = kind == ObjectKind::texture ? "sampler" : "image";
    if (object == nullptr) {
        return text("{}2D", family);
    }
    const ImageDescription& description = object->description;
    const ImageShape& shape = description.shape;
    std::string_view prefix;
    // A texture gives narrow integers as fractions, unless it is told not to.
    if (shape.texel.is_known() && (kind == ObjectKind::surface || shape.texel.channel_bits() == 32 ||
                                   (description.sampler.flags & Sampler::read_as_integer) != 0)) {
        const ChannelKind channels = shape.texel.kind();
        prefix = channels == ChannelKind::unsigned_integer ? "u" : channels == ChannelKind::signed_integer ? "i" : "";
    }
    const bool is_layered = (shape.flags & ImageShape::layered) != 0;
    const std::string_view dimension = description.storage == ImageStorage::linear ? "Buffer"
                                       : (shape.flags & ImageShape::cubemap) != 0  ? "Cube"
                                       : !is_layered && shape.depth != 0           ? "3D"
                                       : shape.height != 0                         ? "2D"
                                                                                   : "1D";
    return text("{}{}{}{}", prefix, family, dimension, is_layered ? "Array" : "");
}

std::string image_text(const ImageObject* object) {
    if (object == nullptr) {
        return "unbound in this launch";
    }
    const ImageDescription& description = object->description;
    if (description.kind == ObjectKind::surface) {
        return description.shape.name();
    }
    constexpr std::array<std::string_view, 4> modes = {"wrap", "clamp", "mirror", "border"};
    const Sampler& sampler = description.sampler;
    return text("{}, {}, {}, {} coordinates", description.shape.name(),
                sampler.filter == FilterMode::linear ? "linear" : "nearest",
                modes[raw(sampler.address_modes[0]) % modes.size()],
                (sampler.flags & Sampler::normalized_coordinates) != 0 ? "normalised" : "texel");
}

}  // namespace d4r::replay::engine
