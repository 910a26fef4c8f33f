// Makes the mirrors of a run, and finds out afterwards whether they were as good as the globals.
#include "replay/cuda/mirrors.h"

#include <algorithm>

namespace d4r::replay::cuda {

bool GlobalMirrors::can_serve(std::span<const Placement> placements, const RecordedAddresses& addresses) {
    const auto is_served = [&](const Placement& placement) {
        const Resource& resource = *placement.resource;
        return !placement.has_moved() ||
               (resource.kind == ResourceKind::module_global && addresses.is_granted(resource.address, resource.size));
    };
    return std::any_of(placements.begin(), placements.end(), std::mem_fn(&Placement::has_moved)) &&
           std::all_of(placements.begin(), placements.end(), is_served);
}

GlobalMirrors::GlobalMirrors(const Driver& driver, std::span<const Placement> placements, RecordedAddresses& addresses)
    : driver_(driver) {
    for (const Placement& placement : placements) {
        if (const Resource& global = *placement.resource; placement.has_moved()) {
            mirrors_.push_back(
                {placement, addresses.map(global.address, global.size), read(placement.address, global.size)});
            D4R_CHECK(driver, cuMemcpyDtoD_v2, raw(global.address), raw(placement.address), global.size);
        }
    }
}

Bytes GlobalMirrors::read(DeviceAddress address, std::uint64_t size) const {
    Bytes bytes(size);
    D4R_CHECK(driver_, cuMemcpyDtoH_v2, bytes.data(), raw(address), size);
    return bytes;
}

bool GlobalMirrors::settle(const Plan& plan) const {
    for (const Mirror& mirror : mirrors_) {
        const Resource& global = *mirror.global.resource;
        if (read(mirror.global.address, global.size) != mirror.before) {
            return false;
        }
        const Bytes after = read(global.address, global.size);
        if (after == mirror.before) {
            continue;
        }
        if (std::any_of(plan.dispatches.begin(), plan.dispatches.end(),
                        [&](const Dispatch& dispatch) { return dispatch.module == global.module; })) {
            return false;
        }
        D4R_CHECK(driver_, cuMemcpyHtoD_v2, raw(mirror.global.address), after.data(), after.size());
    }
    return true;
}

}  // namespace d4r::replay::cuda
