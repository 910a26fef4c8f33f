// Hands out device addresses as NVIDIA's driver does, and keeps the bytes behind them.
#include "replay/driver/memory.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "replay/driver/status.h"

namespace d4r::software {
namespace {

// Far from where Linux and AddressSanitizer put anything.
constexpr std::uint64_t usual_first_address = 0x2000'0000'0000;
constexpr std::uint64_t address_limit = std::uint64_t{1} << 47;
constexpr std::uint64_t largest_small_allocation = page_bytes / 2;
constexpr int lazy_anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::uint64_t random_first_address() {
    std::uint32_t number = getpid();
    while (getrandom(&number, sizeof number, 0) < 0 && errno == EINTR) {
    }
    return usual_first_address + (number % (1U << 22)) * page_bytes;
}

SharedBytes host_pages(std::uint64_t size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, lazy_anonymous, -1, 0);
    require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    return {static_cast<std::byte*>(start), [size](std::byte* pages) { munmap(pages, size); }};
}

// The entry of a map by address whose range holds the address, or the end.
template <typename Map>
auto entry_holding(Map& ranges, std::uint64_t address) {
    auto found = ranges.upper_bound(address);
    if (found == ranges.begin()) {
        return ranges.end();
    }
    --found;
    return address - found->first < found->second.size ? found : ranges.end();
}

bool overlaps_any(const std::map<std::uint64_t, Allocation>& allocations, std::uint64_t address, std::uint64_t size) {
    const auto next = allocations.lower_bound(address);
    return entry_holding(allocations, address) != allocations.end() ||
           (next != allocations.end() && next->first - address < size);
}

}  // namespace

SharedBytes zeroed_bytes(std::uint64_t size) {
    void* start = std::calloc(std::max<std::uint64_t>(size, 1), 1);
    require(start != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
    return {static_cast<std::byte*>(start), std::free};
}

SharedBytes offset_into(const SharedBytes& bytes, std::uint64_t offset) {
    return {bytes, bytes.get() + offset};
}

PhysicalMemory::PhysicalMemory(std::uint64_t size)
    : file_(memfd_create("d4r device memory", MFD_CLOEXEC)), size_(size) {
    require(file_ >= 0, CUDA_ERROR_OUT_OF_MEMORY);
    if (ftruncate(file_, static_cast<off_t>(size)) != 0) {
        close(file_);
        throw Status{CUDA_ERROR_OUT_OF_MEMORY};
    }
}

PhysicalMemory::~PhysicalMemory() {
    close(file_);
}

Memory::Memory(bool repeatable_addresses)
    : first_address_(repeatable_addresses ? usual_first_address : random_first_address()),
      total_bytes_(static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)) {}

std::uint64_t Memory::free_bytes() const {
    std::uint64_t used = 0;
    for (const auto& [address, allocation] : allocations_) {
        used += allocation.is_page_locked() ? 0 : allocation.size;
    }
    return total_bytes_ - std::min(used, total_bytes_);
}

bool Memory::take_exactly(std::uint64_t address, std::uint64_t size) {
    void* wanted = reinterpret_cast<void*>(address);
    void* given = mmap(wanted, size, PROT_NONE, lazy_anonymous | MAP_FIXED_NOREPLACE, -1, 0);
    if (given == wanted) {
        taken_[address] = size;
    } else if (given != MAP_FAILED) {
        munmap(given, size);  // Kernels before 4.17 take the address as a hint.
    }
    return given == wanted;
}

// The lowest free range, so that freed addresses are recycled.
std::uint64_t Memory::take_addresses(std::uint64_t size, std::uint64_t alignment) {
    std::uint64_t stride = alignment;
    std::uint64_t address = round_up(first_address_, alignment);
    auto next = taken_.lower_bound(first_address_);
    while (fits_within(address, size, address_limit)) {
        if (next != taken_.end() && next->first < address + size) {
            address = std::max(address, round_up(next->first + next->second, alignment));
            ++next;
        } else if (take_exactly(address, size)) {
            return address;
        } else {
            address += stride;  // Something of the host's, of unknown length, is in the way.
            stride *= 2;
        }
    }
    // ThreadSanitizer keeps nearly all addresses for itself, so the system is left to choose.
    void* spare = mmap(nullptr, size + alignment, PROT_NONE, lazy_anonymous, -1, 0);
    require(spare != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    munmap(spare, size + alignment);
    address = round_up(reinterpret_cast<std::uint64_t>(spare), alignment);
    require(take_exactly(address, size), CUDA_ERROR_OUT_OF_MEMORY);
    return address;
}

void Memory::give_back_addresses(std::uint64_t address) {
    munmap(reinterpret_cast<void*>(address), taken_.at(address));
    taken_.erase(address);
}

std::uint64_t Memory::place_small(std::uint64_t size, std::uint64_t alignment) {
    for (auto& [page, used] : shared_pages_) {
        if (page_bytes - used < size) {
            continue;
        }
        std::uint64_t address = page;
        for (auto next = allocations_.lower_bound(page); address + size <= page + page_bytes; ++next) {
            if (next == allocations_.end() || next->first >= address + size) {
                used += size;
                return address;
            }
            address = round_up(next->first + next->second.size, std::max(alignment, allocation_alignment));
        }
    }
    const std::uint64_t page = take_addresses(page_bytes, page_bytes);
    shared_pages_[page] = size;
    return page;
}

const Allocation& Memory::add(Allocation allocation) {
    allocation.id = ++version_;
    return allocations_[allocation.address] = std::move(allocation);
}

const Allocation& Memory::allocate(MemoryKind kind, std::uint64_t size, const Context* owner, unsigned flags,
                                   std::uint64_t alignment) {
    require(size != 0 && alignment <= page_bytes);
    require(size <= (size <= largest_small_allocation ? total_bytes_ : free_bytes()), CUDA_ERROR_OUT_OF_MEMORY);
    Allocation allocation{.kind = kind, .size = size, .owner = owner, .flags = flags};
    if (allocation.is_host_accessible()) {
        allocation.bytes = host_pages(size);
        allocation.address = reinterpret_cast<std::uint64_t>(allocation.bytes.get());
    } else {
        allocation.bytes = zeroed_bytes(size);
        allocation.address = size <= largest_small_allocation
                                 ? place_small(round_up(size, allocation_alignment), alignment)
                                 : take_addresses(round_up(size, page_bytes), page_bytes);
    }
    return add(std::move(allocation));
}

std::uint64_t Memory::adopt(SharedBytes bytes, std::uint64_t size, const Context* owner) {
    const std::uint64_t address = allocate(MemoryKind::device, size, owner).address;
    allocations_.at(address).bytes = std::move(bytes);
    return address;
}

void Memory::register_host(void* start, std::uint64_t size, const Context* owner, unsigned flags) {
    const auto address = reinterpret_cast<std::uint64_t>(start);
    require(start != nullptr && size != 0 && fits_within(address, size, address_limit));
    require(!overlaps_any(allocations_, address, size), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    add({.kind = MemoryKind::registered,
         .address = address,
         .size = size,
         .bytes = SharedBytes(SharedBytes(), static_cast<std::byte*>(start)),
         .owner = owner,
         .flags = flags});
}

void Memory::free(std::uint64_t address) {
    const auto found = allocations_.find(address);
    require(found != allocations_.end());
    const Allocation& allocation = found->second;
    if (!allocation.is_host_accessible()) {
        const std::uint64_t page = address / page_bytes * page_bytes;
        if (allocation.size > largest_small_allocation) {
            give_back_addresses(address);
        } else if ((shared_pages_.at(page) -= round_up(allocation.size, allocation_alignment)) == 0) {
            shared_pages_.erase(page);
            give_back_addresses(page);
        }
    }
    allocations_.erase(found);
    ++version_;
}

void Memory::free_all_of(const Context* owner) {
    for (auto next = allocations_.begin(); next != allocations_.end();) {
        const Allocation& allocation = (next++)->second;
        if (allocation.owner == owner) {
            free(allocation.address);
        }
    }
}

std::uint64_t Memory::reserve(std::uint64_t size, std::uint64_t alignment, std::uint64_t wanted) {
    require(size != 0 && size % page_bytes == 0 && wanted % page_bytes == 0 && (alignment & (alignment - 1)) == 0);
    require(size < address_limit && alignment < address_limit, CUDA_ERROR_OUT_OF_MEMORY);
    alignment = std::max(alignment, page_bytes);
    SharedBytes shadow = host_pages(size);
    const bool granted = wanted != 0 && wanted % alignment == 0 && take_exactly(wanted, size);
    const std::uint64_t address = granted ? wanted : take_addresses(size, alignment);
    reservations_[address] = {size, std::move(shadow)};
    return address;
}

void Memory::free_reservation(std::uint64_t address, std::uint64_t size) {
    const auto found = reservations_.find(address);
    require(found != reservations_.end() && found->second.size == size && !overlaps_any(allocations_, address, size));
    reservations_.erase(found);
    give_back_addresses(address);
}

void Memory::map(std::uint64_t address, std::uint64_t size, const PhysicalMemory& physical) {
    const auto reservation = entry_holding(reservations_, address);
    require(reservation != reservations_.end() && address % page_bytes == 0 && size % page_bytes == 0 && size != 0);
    const std::uint64_t offset = address - reservation->first;
    require(size <= physical.size() && fits_within(offset, size, reservation->second.size));
    require(!overlaps_any(allocations_, address, size));
    SharedBytes bytes = offset_into(reservation->second.shadow, offset);
    require(mmap(bytes.get(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical.file(), 0) != MAP_FAILED,
            CUDA_ERROR_OUT_OF_MEMORY);
    add({.kind = MemoryKind::mapped, .address = address, .size = size, .bytes = std::move(bytes), .access = 0});
}

void Memory::require_whole_mappings(std::uint64_t address, std::uint64_t size) const {
    require(size != 0);
    for (std::uint64_t covered = 0; covered < size;) {
        const auto found = allocations_.find(address + covered);
        require(found != allocations_.end() && found->second.kind == MemoryKind::mapped);
        covered += found->second.size;
        require(covered <= size);
    }
}

void Memory::unmap(std::uint64_t address, std::uint64_t size) {
    require_whole_mappings(address, size);
    for (auto next = allocations_.find(address); next != allocations_.end() && next->first - address < size;) {
        // Fresh pages and not a hole, since queued work may still touch them.
        const Allocation& mapping = next->second;
        require(mmap(mapping.bytes.get(), mapping.size, PROT_READ | PROT_WRITE, lazy_anonymous | MAP_FIXED, -1, 0) !=
                    MAP_FAILED,
                CUDA_ERROR_OUT_OF_MEMORY);
        next = allocations_.erase(next);
        ++version_;
    }
}

void Memory::set_access(std::uint64_t address, std::uint64_t size, unsigned access) {
    require_whole_mappings(address, size);
    for (auto next = allocations_.find(address); next != allocations_.end() && next->first - address < size; ++next) {
        next->second.access = access;
    }
    ++version_;
}

const Allocation* Memory::find(std::uint64_t address) const {
    const auto found = entry_holding(allocations_, address);
    return found == allocations_.end() ? nullptr : &found->second;
}

bool Memory::is_reserved(std::uint64_t address) const {
    const auto next = taken_.upper_bound(address);
    return next != taken_.begin() && address - std::prev(next)->first < std::prev(next)->second;
}

SharedBytes Memory::bytes_at(std::uint64_t address, std::uint64_t size) const {
    const Allocation* first = find(address);
    require(first != nullptr && first->access != 0 && size < address_limit);
    for (const Allocation* last = first; address + size > last->address + last->size;) {
        const Allocation* next = find(last->address + last->size);
        require(last->kind == MemoryKind::mapped && next != nullptr && next->access != 0 &&
                next->bytes.get() == last->bytes.get() + last->size);
        last = next;
    }
    return offset_into(first->bytes, address - first->address);
}

}  // namespace d4r::software
