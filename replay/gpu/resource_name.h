// How the GPU back ends' messages speak of a resource.
#pragma once

#include "formats/error.h"
#include "formats/launch.h"

namespace d4r::replay::gpu {

// "module global table", "the allocation at 0x7f0000"
inline std::string name_of(const Resource& resource) {
    if (resource.kind == ResourceKind::array) {
        return text("the {} array", resource.shape.name());
    }
    return resource.kind == ResourceKind::module_global ? text("module global {}", resource.name)
                                                        : text("the allocation at {:#x}", raw(resource.address));
}

}  // namespace d4r::replay::gpu
