// The rules that decoded records must keep before anything acts on them. Each function throws Error for a broken one.
#pragma once

#include "formats/launch.h"

namespace d4r::archive {

void validate(const Module& module);
// `resources` are those of launch.resources, in that order.
void validate(const Launch& launch, std::span<const Resource> resources);

}  // namespace d4r::archive
