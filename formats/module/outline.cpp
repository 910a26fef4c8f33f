// Outlines whichever part of a module image a device would run.
#include "formats/module/outline.h"

#include "formats/module/image.h"

namespace d4r {

ModuleOutline outline_module(ByteView image, std::uint32_t compute_capability) {
    if (const auto cubin = cubin_for(image, compute_capability)) {
        return outline_cubin(*cubin);
    }
    const auto ptx = ptx_for(image, compute_capability);
    return ptx ? outline_ptx(*ptx) : ModuleOutline{};
}

}  // namespace d4r
