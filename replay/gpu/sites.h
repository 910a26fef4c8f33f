// Puts a device's own addresses and handles at the sites of a native kernel's arguments.
#pragma once

#include <functional>

#include "formats/launch.h"
#include "replay/native.h"

namespace d4r::replay::gpu {

// A resource that is not an array, and where it is now.
struct Placement {
    const Resource* resource = nullptr;
    DeviceAddress address{};

    bool has_moved() const { return address != resource->address; }
};

// `size` is 4 or 8. Throws Refusal if the handle needs more.
void write_handle(MutableByteView block, std::uint32_t offset, std::uint32_t size, ObjectHandle handle);

// By the rules that stand beside Site. `handle_for` gives the device's handle for a recorded one that is not zero.
// Throws Refusal for a site outside the block, or relative to a resource that is not placed.
Bytes patch_sites(ByteView block, std::span<const Site> sites, std::span<const Placement> placements,
                  const std::function<ObjectHandle(ObjectHandle)>& handle_for);

}  // namespace d4r::replay::gpu
