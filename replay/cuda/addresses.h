// Getting the recorded device addresses again, and putting memory behind them.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "replay/cuda/objects.h"

namespace d4r::replay::cuda {

// Device addresses are host addresses too. This holds the recorded ones with no driver, so that the process does not
// take them while it loads one.
class AddressClaim {
public:
    // NVIDIA's driver grants a wanted address only for a range that is aligned to this.
    static constexpr std::uint64_t block_bytes = std::uint64_t{32} << 20;

    explicit AddressClaim(const std::vector<Resource>& resources);
    ~AddressClaim() { release(); }
    AddressClaim(const AddressClaim&) = delete;
    AddressClaim& operator=(const AddressClaim&) = delete;

    // The ends of the runs of blocks that were free, by their starts.
    const std::map<std::uint64_t, std::uint64_t>& runs() const { return runs_; }
    // Lets go of them. NVIDIA's driver notes what is mapped during cuInit and never grants that, so this comes first.
    void release();

private:
    void claim(std::uint64_t start, std::uint64_t size);

    std::map<std::uint64_t, std::uint64_t> runs_;
    bool is_held_ = true;
};

// Small resources share pages, so each holds a share of every mapping that it touches.
using MappingShares = std::vector<std::shared_ptr<const Mapping>>;

// The claimed addresses that the driver granted. It must outlive the mappings that it makes.
class RecordedAddresses {
public:
    // Best made straight after cuInit, before a context takes addresses of its own.
    RecordedAddresses(const Driver& driver, CUdevice device, const AddressClaim& claim);

    // Whether a process that is laid out differently might get an address that this one did not.
    bool has_lost(const Resource& resource) const;
    bool is_granted(DeviceAddress address, std::uint64_t size) const;
    // Backs the range with device memory. Empty if those addresses were not granted.
    MappingShares map(DeviceAddress address, std::uint64_t size);

private:
    std::shared_ptr<const Mapping> map_pages(std::uint64_t start, std::uint64_t size);

    const Driver& driver_;
    CUmemAllocationProp pages_;
    std::uint64_t page_bytes_ = 0;
    std::map<std::uint64_t, Reservation> reservations_;               // by end
    std::map<std::uint64_t, std::weak_ptr<const Mapping>> mappings_;  // by end
};

}  // namespace d4r::replay::cuda
