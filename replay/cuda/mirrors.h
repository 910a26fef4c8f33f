// Copies of module globals at their recorded addresses, for a launch whose pointers to them cannot be patched. XLA
// hands its constants to kernels without PTX in this way, and stale bytes in an argument block can look like such a
// pointer.
#pragma once

#include "replay/cuda/addresses.h"
#include "replay/cuda/relocation.h"

namespace d4r::replay::cuda {

// Lasts for one run. The functions that copy throw DriverError.
class GlobalMirrors {
public:
    // Whether something has moved, and all that has is a global whose recorded address can be had.
    static bool can_serve(std::span<const Placement> placements, const RecordedAddresses& addresses);

    GlobalMirrors(const Driver& driver, std::span<const Placement> placements, RecordedAddresses& addresses);

    // After the run, carries what was written to a mirror over to its global. False if a kernel could have reached
    // written bytes under both addresses, since it has then not seen its own stores.
    bool settle(const Plan& plan) const;

private:
    struct Mirror {
        Placement global;
        MappingShares pages;
        Bytes before;
    };

    Bytes read(DeviceAddress address, std::uint64_t size) const;

    const Driver& driver_;
    std::vector<Mirror> mirrors_;
};

}  // namespace d4r::replay::cuda
