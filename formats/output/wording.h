// Parts of the recorded model in words and in JSON, shared by every report. The single words are also JSON values.
#pragma once

#include "formats/launch.h"
#include "formats/output/json.h"

namespace d4r {

// Each gives "unknown" for a value from a later version.
std::string_view name_of(DriverKind kind);
std::string_view name_of(ResourceKind kind);
std::string_view name_of(Route route);
std::string_view name_of(FlawKind kind);

// "4.1 kB buffer", "1280x720 rgba16f", "global weights"
std::string description_of(const Resource& resource);
// "argument byte 16", "resource 3, byte 8", "module"
std::string route_text(const ResourceUse& use);
// "NVIDIA H100 (sm_90, NVIDIA's driver, CUDA 13.0)"
std::string device_text(const Provenance& provenance);
// "8x4", leaving out trailing ones
std::string dimensions_text(Dimensions dimensions);

// Addresses are hexadecimal strings, since many JSON readers round large numbers.
Json json_of(const Provenance& provenance);
Json json_of(const Resource& resource);
Json json_of(const ImageShape& shape);
Json json_of(const Flaw& flaw);
Json json_of(Dimensions dimensions);
// The resource, with its route and whether the recorded launch changed it.
Json json_of(const Resource& resource, const ResourceUse& use);

}  // namespace d4r
