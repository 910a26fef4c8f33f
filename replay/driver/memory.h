// The software device's memory: which addresses are taken, and the host bytes behind them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "replay/cpu/address_space.h"

namespace d4r::software {

struct Context;

// Queued work shares the bytes that it uses, so freeing them too early cannot harm the process.
using SharedBytes = std::shared_ptr<std::byte>;

SharedBytes zeroed_bytes(std::uint64_t size);
SharedBytes offset_into(const SharedBytes& bytes, std::uint64_t offset);

constexpr std::uint64_t page_bytes = std::uint64_t{2} << 20;
constexpr std::uint64_t allocation_alignment = 512;

enum class MemoryKind {
    device,
    internal,  // device memory that the program cannot free: module globals and object records
    graph,     // of an allocation node: it outlasts every free
    mapped,    // placed by cuMemMap
    managed,
    host,
    registered,
};

struct Allocation {
    MemoryKind kind = MemoryKind::device;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    SharedBytes bytes;
    const Context* owner = nullptr;  // null for what outlives every context
    unsigned flags = 0;              // as given to cuMemHostAlloc or cuMemHostRegister
    unsigned access = 3;             // CUmemAccess_flags
    std::uint64_t id = 0;

    bool is_page_locked() const { return kind == MemoryKind::host || kind == MemoryKind::registered; }
    bool is_host_accessible() const { return is_page_locked() || kind == MemoryKind::managed; }
};

// What cuMemCreate makes: pages that can appear at several addresses.
class PhysicalMemory {
public:
    explicit PhysicalMemory(std::uint64_t size);
    ~PhysicalMemory();
    PhysicalMemory(const PhysicalMemory&) = delete;
    PhysicalMemory& operator=(const PhysicalMemory&) = delete;

    int file() const { return file_; }
    std::uint64_t size() const { return size_; }

private:
    int file_;
    std::uint64_t size_;
};

// As on a GPU, device addresses are reserved in the host's address space too, and the host faults if it uses one.
// Failures throw Status. The device's lock guards it.
class Memory {
public:
    explicit Memory(bool repeatable_addresses);

    std::uint64_t total_bytes() const { return total_bytes_; }
    std::uint64_t free_bytes() const;
    // Changes whenever the set of bytes that kernels can reach does.
    std::uint64_t version() const { return version_; }
    const std::map<std::uint64_t, Allocation>& allocations() const { return allocations_; }

    const Allocation& allocate(MemoryKind kind, std::uint64_t size, const Context* owner, unsigned flags = 0,
                               std::uint64_t alignment = allocation_alignment);
    // Gives a device address to bytes that exist already.
    std::uint64_t adopt(SharedBytes bytes, std::uint64_t size, const Context* owner);
    void register_host(void* start, std::uint64_t size, const Context* owner, unsigned flags);
    void free(std::uint64_t address);
    void free_all_of(const Context* owner);

    // Takes the wanted address if it is free, and another one if not.
    std::uint64_t reserve(std::uint64_t size, std::uint64_t alignment, std::uint64_t wanted);
    void free_reservation(std::uint64_t address, std::uint64_t size);
    void map(std::uint64_t address, std::uint64_t size, const PhysicalMemory& physical);
    void unmap(std::uint64_t address, std::uint64_t size);
    void set_access(std::uint64_t address, std::uint64_t size, unsigned access);

    // Null where nothing is allocated.
    const Allocation* find(std::uint64_t address) const;
    // Whether the address is the device's, allocated or not, so that the host must not touch it.
    bool is_reserved(std::uint64_t address) const;
    // The range must lie in one allocation, or in adjacent mappings of one reservation.
    SharedBytes bytes_at(std::uint64_t address, std::uint64_t size) const;

private:
    struct Reservation {
        std::uint64_t size = 0;
        SharedBytes shadow;  // where its mappings' bytes lie side by side
    };

    std::uint64_t take_addresses(std::uint64_t size, std::uint64_t alignment);
    bool take_exactly(std::uint64_t address, std::uint64_t size);
    void give_back_addresses(std::uint64_t address);
    std::uint64_t place_small(std::uint64_t size, std::uint64_t alignment);
    const Allocation& add(Allocation allocation);
    void require_whole_mappings(std::uint64_t address, std::uint64_t size) const;

    std::uint64_t first_address_;
    std::uint64_t total_bytes_;
    std::uint64_t version_ = 0;
    std::map<std::uint64_t, std::uint64_t> taken_;         // sizes, by address
    std::map<std::uint64_t, std::uint64_t> shared_pages_;  // bytes in use, for each page of small allocations
    std::map<std::uint64_t, Reservation> reservations_;
    std::map<std::uint64_t, Allocation> allocations_;
};

}  // namespace d4r::software
