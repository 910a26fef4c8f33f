// A recorded launch in the terms of manifests and shaders, for the commands that write those.
#pragma once

#include "replay/engine/recorded.h"

namespace d4r::replay::engine {

// A regular expression that matches only this name.
std::string literal_pattern(std::string_view name);

// With every doubtful word taken for what it looks like. Its doubts stay listed.
ArgumentSites likely_sites(const RecordedLaunch& recorded, RecordedCode& code, const SiteLists& given = {},
                           Convention convention = Convention::ptx2glsl);

Node offsets_node(const Offsets& offsets);
Node dimensions_node(Dimensions sides);
Node sites_node(const ArgumentSites& sites);

// "rgba16f", "r32ui". A surface that the launch leaves unbound counts as rgba16f.
std::string glsl_format(const ImageObject* object);
// "sampler2D", "uimage3D"
std::string glsl_image_type(const ImageObject* object, ObjectKind kind);
// "1280x720 rgba16f, linear, clamp, normalised coordinates"
std::string image_text(const ImageObject* object);

}  // namespace d4r::replay::engine
