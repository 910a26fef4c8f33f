// Patches sites, and searches for the addresses that are not at one.
#include "replay/vulkan/addresses.h"

#include <algorithm>
#include <numeric>

#include "replay/gpu/sites.h"

namespace d4r::replay::vulkan {

DeviceResource& PlanResources::get(ResourceId id) const {
    for (DeviceResource* each : resources_) {
        if (each->resource().id == id) {
            return *each;
        }
    }
    refuse("it names resource {}, which the launch does not reach", raw(id));
}

const DeviceResource* PlanResources::target_of(DeviceAddress address) const {
    const DeviceResource* ending_there = nullptr;
    for (const DeviceResource* each : resources_) {
        const Resource& resource = each->resource();
        if (resource.kind != ResourceKind::array && address != DeviceAddress{}) {
            if (address - resource.address < resource.size) {
                return each;
            }
            ending_there = address - resource.address == resource.size ? each : ending_there;
        }
    }
    return ending_there;
}

Bytes PlanResources::patched(ByteView block, std::span<const Site> sites, const AddressLoads& loads,
                             std::string_view name) const {
    std::vector<gpu::Placement> placements;
    for (const DeviceResource* each : resources_) {
        if (each->resource().kind != ResourceKind::array) {
            placements.push_back({&each->resource(), each->buffer().address()});
        }
    }
    Bytes result = gpu::patch_sites(block, sites, placements, [](ObjectHandle recorded) { return recorded; });
    for (const std::uint64_t offset : loads.offsets) {
        const bool is_site = std::any_of(sites.begin(), sites.end(), [&](const Site& site) {
            return site.offset < offset + sizeof(DeviceAddress) && offset < site.offset + site.size;
        });
        if (is_site || !fits_within(offset, sizeof(DeviceAddress), block.size())) {
            continue;
        }
        if (const DeviceResource* const target = target_of(read_at<DeviceAddress>(block, offset))) {
            refuse(
                "the shader follows offset {} of {}, which points into {} but is not proven to be an address; "
                "list it under \"sites\" in the manifest",
                offset, name, name_of(target->resource()));
        }
    }
    return result;
}

void PlanResources::refuse_stored_addresses(const DeviceResource& holder, Transfers& transfers) const {
    std::vector<std::uint64_t> chunks(chunk_count(holder.resource().size));
    std::iota(chunks.begin(), chunks.end(), 0);
    transfers.download(holder, chunks, [&](std::span<const ChunkView> batch) {
        for (const auto& [index, bytes] : batch) {
            for (std::uint64_t offset = 0; offset + sizeof(DeviceAddress) <= bytes.size();
                 offset += sizeof(DeviceAddress)) {
                if (const DeviceResource* const target = target_of(read_at<DeviceAddress>(bytes, offset))) {
                    refuse(
                        "the shader follows pointers that it loads from memory, and offset {} of {} points into {}, "
                        "which Vulkan cannot place at its recorded address; pass that pointer as an argument",
                        index * chunk_bytes + offset, name_of(holder.resource()), name_of(target->resource()));
                }
            }
        }
    });
}

}  // namespace d4r::replay::vulkan
