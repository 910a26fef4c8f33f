// Claims recorded addresses from the operating system, then reserves and maps them through the driver.
#include "replay/cuda/addresses.h"

#include <sys/mman.h>

#include <algorithm>

namespace d4r::replay::cuda {
namespace {

// Linux keeps the first pages, and the last one below 2^47, from every process.
constexpr std::uint64_t lowest_claimable = AddressClaim::block_bytes;
constexpr std::uint64_t highest_claimable = (std::uint64_t{1} << 47) - AddressClaim::block_bytes;

bool is_claimable(const Resource& resource) {
    return resource.kind != ResourceKind::array && resource.size != 0 && raw(resource.address) >= lowest_claimable &&
           fits_within(raw(resource.address), resource.size, highest_claimable);
}

bool hold_exactly(std::uint64_t start, std::uint64_t size) {
    void* wanted = reinterpret_cast<void*>(start);
    void* given =
        mmap(wanted, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (given != wanted && given != MAP_FAILED) {
        munmap(given, size);  // Some kernels take the address as a hint.
    }
    return given == wanted;
}

}  // namespace

// Module globals cannot be put back at their addresses, but with those claimed no new address can equal an old one.
AddressClaim::AddressClaim(const std::vector<Resource>& resources) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> wanted;
    for (const Resource& resource : resources) {
        if (is_claimable(resource)) {
            wanted.emplace_back(raw(resource.address) / block_bytes * block_bytes,
                                round_up(raw(resource.address) + resource.size, block_bytes));
        }
    }
    std::sort(wanted.begin(), wanted.end());
    std::uint64_t done = 0;
    for (const auto& [start, end] : wanted) {
        if (end > done) {
            claim(std::max(start, done), end - std::max(start, done));
            done = end;
        }
    }
}

// Called in ascending order. What cannot be had whole is halved, so that a collision costs only its own blocks.
void AddressClaim::claim(std::uint64_t start, std::uint64_t size) {
    if (hold_exactly(start, size)) {
        const bool continues = !runs_.empty() && runs_.rbegin()->second == start;
        runs_[continues ? runs_.rbegin()->first : start] = start + size;
    } else if (size > block_bytes) {
        const std::uint64_t half = size / block_bytes / 2 * block_bytes;
        claim(start, half);
        claim(start + half, size - half);
    }
}

void AddressClaim::release() {
    if (std::exchange(is_held_, false)) {
        for (const auto& [start, end] : runs_) {
            munmap(reinterpret_cast<void*>(start), end - start);
        }
    }
}

RecordedAddresses::RecordedAddresses(const Driver& driver, CUdevice device, const AddressClaim& claim)
    : driver_(driver),
      pages_{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}} {
    std::size_t granularity = 0;
    const CUresult answer =
        D4R_CALL(driver, cuMemGetAllocationGranularity, &granularity, &pages_, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (answer != CUDA_SUCCESS || granularity == 0 || AddressClaim::block_bytes % granularity != 0) {
        return;
    }
    page_bytes_ = granularity;
    for (const auto& [start, end] : claim.runs()) {
        const std::uint64_t size = end - start;
        CUdeviceptr given = 0;
        if (D4R_CALL(driver, cuMemAddressReserve, &given, size, 0, start, 0) != CUDA_SUCCESS) {
            continue;
        }
        // The driver also reports success when it has moved the range.
        reservations_.try_emplace(given + size, driver, given, size);
        if (given != start) {
            reservations_.erase(given + size);
        }
    }
}

std::shared_ptr<const Mapping> RecordedAddresses::map_pages(std::uint64_t start, std::uint64_t size) {
    CUmemGenericAllocationHandle handle = 0;
    D4R_CHECK(driver_, cuMemCreate, &handle, size, &pages_, 0);
    const OwnedPages pages(driver_, handle);  // The mapping keeps them.
    D4R_CHECK(driver_, cuMemMap, start, size, 0, handle, 0);
    auto mapping = std::make_shared<const Mapping>(driver_, start, size);
    const CUmemAccessDesc access{pages_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    D4R_CHECK(driver_, cuMemSetAccess, start, size, &access, 1);
    mappings_[start + size] = mapping;
    return mapping;
}

bool RecordedAddresses::is_granted(DeviceAddress address, std::uint64_t size) const {
    const auto reservation = reservations_.upper_bound(raw(address));
    return reservation != reservations_.end() && raw(address) >= reservation->second.start() &&
           fits_within(raw(address), size, reservation->second.end());
}

bool RecordedAddresses::has_lost(const Resource& resource) const {
    return page_bytes_ != 0 && is_claimable(resource) && resource.kind != ResourceKind::module_global &&
           !is_granted(resource.address, resource.size);
}

MappingShares RecordedAddresses::map(DeviceAddress address, std::uint64_t size) {
    if (!is_granted(address, size)) {
        return {};
    }
    std::erase_if(mappings_, [](const auto& entry) { return entry.second.expired(); });
    const std::uint64_t end = round_up(raw(address) + size, page_bytes_);
    MappingShares shares;
    for (std::uint64_t page = raw(address) / page_bytes_ * page_bytes_; page < end; page = shares.back()->end()) {
        const auto entry = mappings_.upper_bound(page);
        const std::shared_ptr<const Mapping> next = entry == mappings_.end() ? nullptr : entry->second.lock();
        if (next && next->start() <= page) {
            shares.push_back(next);
        } else {
            shares.push_back(map_pages(page, (next ? std::min<std::uint64_t>(next->start(), end) : end) - page));
        }
    }
    return shares;
}

}  // namespace d4r::replay::cuda
