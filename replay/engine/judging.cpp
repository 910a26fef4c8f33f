// Finds the recorded bytes that each of an entry's ranges stands for.
#include "replay/engine/judging.h"

#include "formats/image_window.h"

namespace d4r::replay::engine {
namespace {

struct FoundRange {
    const Resource* resource = nullptr;  // null for a null pointer or handle
    const ImageObject* object = nullptr;
    compare::ByteRange range;
};

// Of a Vulkan view that has only some layers, everything from its first texel to its last.
compare::ByteRange range_of_object(const ImageObject& object, const Resource& resource) {
    const ImageDescription& description = object.description;
    if (!window_of(description)) {
        return {object.offset, description.byte_size()};
    }
    ImageDescription by_bytes = description;
    by_bytes.kind = ObjectKind::surface;
    const StandIn stand_in(by_bytes, resource.shape, {.formatted = false});
    const std::uint64_t first = stand_in.origin_of(0);
    return {first, stand_in.origin_of(description.byte_size() - 1) + 1 - first};
}

FoundRange find_range(const RangeSpec& spec, RunScope& scope) {
    const Value place = spec.at.place(scope);
    if (place.resource == ResourceId{}) {
        return {};
    }
    if (raw(place.resource) >= first_engine_id) {
        spec.at.reject("the engine's own buffers are never compared");
    }
    FoundRange found{&scope.resource_of(place)};
    if (place.kind == Value::Kind::address) {
        try {
            found.range.offset = scope.offset_of(place);
        } catch (const Error& error) {
            spec.at.reject(error.what());
        }
    } else {
        found.object = &scope.object_of(place);
        found.range = range_of_object(*found.object, *found.resource);
    }
    if (spec.size) {
        found.range.size = spec.size->count(scope, 0, INT64_MAX);
    }
    return found;
}

// An image that lies in a buffer is compared as numbers of its channels' type.
compare::ElementType channel_type(const RangeSpec& spec, TexelFormat texel) {
    const ChannelKind kind = texel.kind();
    const bool is_signed = kind == ChannelKind::signed_integer || kind == ChannelKind::snorm;
    const auto type = compare::element_type_named(text("{}{}",
                                                       kind == ChannelKind::floating ? 'f'
                                                       : is_signed                   ? 'i'
                                                                                     : 'u',
                                                       texel.channel_bits()));
    if (!type) {
        spec.at.reject(text("channels of {} cannot be ignored in a buffer", texel.name()));
    }
    return *type;
}

void ignore(const RangeSpec& spec, const FoundRange& found, compare::ResourceRule& rule) {
    if (spec.ignored_channels == 0) {
        rule.ignored.push_back(found.range);
        return;
    }
    if (found.object == nullptr || spec.size) {
        spec.at.reject(R"("channels" is for a whole image; for a buffer, give "ignore_channels" in "types")");
    }
    const TexelFormat texel = found.object->description.shape.texel;
    if (spec.ignored_channels >> texel.channels != 0) {
        spec.at.reject(text("the image is {}, which has {}", texel.name(), counted(texel.channels, "channel")));
    }
    if (found.resource->kind == ResourceKind::array) {
        rule.ignored_channels |= spec.ignored_channels;
    } else {
        rule.types.push_back({found.range, channel_type(spec, texel), texel.channels, spec.ignored_channels});
    }
}

}  // namespace

void plan_judging(const Entry& entry, RunScope& scope, Substitution& substitution) {
    scope.enter(nullptr);
    substitution.tolerance = entry.tolerance;
    for (const RangeSpec& spec : entry.outputs) {
        if (const FoundRange found = find_range(spec, scope); found.resource != nullptr && found.range.size != 0) {
            substitution.outputs.push_back({found.resource->id, found.range});
        }
    }
    for (const RangeSpec& spec : entry.types) {
        const FoundRange found = find_range(spec, scope);
        if (found.resource == nullptr) {
            continue;
        }
        if (found.resource->kind == ResourceKind::array) {
            spec.at.reject("an image has its own format; types are for buffers");
        }
        if (found.range.offset % compare::size_of(spec.type) != 0) {
            spec.at.reject(text("byte {} is not aligned for {}", found.range.offset, compare::name_of(spec.type)));
        }
        substitution.rules[found.resource->id].types.push_back(
            {found.range, spec.type, spec.channels, spec.ignored_channels});
    }
    for (const RangeSpec& spec : entry.ignored) {
        if (const FoundRange found = find_range(spec, scope); found.resource != nullptr) {
            ignore(spec, found, substitution.rules[found.resource->id]);
        }
    }
}

}  // namespace d4r::replay::engine
