// Turns recorded addresses into the device's at proven sites, and refuses those that a shader would find elsewhere.
#pragma once

#include "replay/vulkan/transfers.h"

namespace d4r::replay::vulkan {

// The resources of one plan.
class PlanResources {
public:
    explicit PlanResources(std::vector<DeviceResource*> resources) : resources_(std::move(resources)) {}

    const std::vector<DeviceResource*>& all() const { return resources_; }
    DeviceResource& get(ResourceId id) const;

    // `loads` says where the shader takes addresses from in this block. `name` is "the arguments", for messages.
    Bytes patched(ByteView block, std::span<const Site> sites, const AddressLoads& loads, std::string_view name) const;
    // Reads the holder back, and refuses if a word of it is a recorded address.
    void refuse_stored_addresses(const DeviceResource& holder, Transfers& transfers) const;

private:
    // The resource that holds a recorded address, or else ends at it.
    const DeviceResource* target_of(DeviceAddress address) const;

    std::vector<DeviceResource*> resources_;
};

}  // namespace d4r::replay::vulkan
