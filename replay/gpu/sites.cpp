// Finds the resource that each site refers to.
#include "replay/gpu/sites.h"

#include "replay/backend.h"

namespace d4r::replay::gpu {
namespace {

const Placement* target_of(const Site& site, DeviceAddress recorded, std::span<const Placement> placements) {
    const Placement* ending_there = nullptr;
    for (const Placement& placement : placements) {
        const Resource& resource = *placement.resource;
        if (site.resource == ResourceId{} ? recorded - resource.address < resource.size
                                          : site.resource == resource.id) {
            return &placement;
        }
        if (recorded - resource.address == resource.size) {
            ending_there = &placement;
        }
    }
    if (site.resource != ResourceId{}) {
        throw Refusal(text("the address at offset {} is relative to resource {}, which the launch does not reach",
                           site.offset, raw(site.resource)));
    }
    return ending_there;
}

}  // namespace

void write_handle(MutableByteView block, std::uint32_t offset, std::uint32_t size, ObjectHandle handle) {
    if (size == sizeof handle) {
        write_at(block, offset, handle);
    } else if (raw(handle) <= UINT32_MAX) {
        write_at(block, offset, static_cast<std::uint32_t>(raw(handle)));
    } else {
        throw Refusal(
            text("the handle at offset {} has 32 bits, and this driver's have 64; give the kernel a replacement that "
                 "takes texture({}) or surface({}) in its \"arguments\"",
                 offset, offset, offset));
    }
}

Bytes patch_sites(ByteView block, std::span<const Site> sites, std::span<const Placement> placements,
                  const std::function<ObjectHandle(ObjectHandle)>& handle_for) {
    Bytes patched = copy_of(block);
    for (const Site& site : sites) {
        if (!fits_within(site.offset, site.size, block.size())) {
            throw Refusal(text("offset {} is named as an address or a handle, but the arguments have {} bytes",
                               site.offset, block.size()));
        }
        const auto recorded = site.size == 4 ? DeviceAddress{read_at<std::uint32_t>(block, site.offset)}
                                             : read_at<DeviceAddress>(block, site.offset);
        if (recorded == DeviceAddress{}) {
            continue;
        }
        if (site.kind != SiteKind::address) {
            write_handle(patched, site.offset, site.size, handle_for(ObjectHandle{raw(recorded)}));
            continue;
        }
        const Placement* target = target_of(site, recorded, placements);
        write_at(patched, site.offset,
                 target == nullptr ? DeviceAddress{} : target->address + (recorded - target->resource->address));
    }
    return patched;
}

}  // namespace d4r::replay::gpu
