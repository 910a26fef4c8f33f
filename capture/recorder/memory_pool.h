// Hands out parts of slabs of pinned or device memory, up to a limit.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "formats/bytes.h"

namespace d4r::capture {

class MemoryPool;

// Gives its memory back when it ends.
class PoolBlock {
public:
    PoolBlock(std::shared_ptr<MemoryPool> pool, std::uint64_t address, std::uint64_t size)
        : pool_(std::move(pool)), address_(address), size_(size) {}
    ~PoolBlock() { shrink(0); }
    PoolBlock(PoolBlock&& other) noexcept;
    PoolBlock& operator=(PoolBlock&&) = delete;

    std::uint64_t address() const { return address_; }
    std::uint64_t size() const { return size_; }
    // Pinned memory only.
    MutableByteView bytes() const { return {reinterpret_cast<std::byte*>(address_), size_}; }
    void shrink(std::uint64_t size);

private:
    std::shared_ptr<MemoryPool> pool_;
    std::uint64_t address_;
    std::uint64_t size_;
};

// Slabs are never freed: that synchronises the device, which may be waiting for the program. Thread-safe.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
public:
    using Allocator = std::function<std::uint64_t(std::uint64_t size)>;
    enum class Limit { kept, exceeded };
    static constexpr std::uint64_t alignment = 256;

    MemoryPool(std::uint64_t limit, Allocator allocate) : limit_(limit), allocate_(std::move(allocate)) {}

    // Blocks that add up to `count` units, none of which is split. Empty if the limit is in the way. Throws what the
    // allocator throws.
    std::vector<PoolBlock> take(std::uint64_t unit_bytes, std::uint64_t count, Limit limit);

    bool owns(std::uint64_t address);
    std::uint64_t limit() const { return limit_; }
    std::uint64_t used_bytes() const { return used_bytes_; }

private:
    friend class PoolBlock;
    struct Slab {
        std::uint64_t size = 0;
        std::map<std::uint64_t, std::uint64_t> free_runs;
    };

    std::uint64_t missing_units(std::uint64_t unit_bytes, std::uint64_t count) const;
    void give_back(std::uint64_t address, std::uint64_t size);

    const std::uint64_t limit_;
    const Allocator allocate_;
    std::atomic<std::uint64_t> used_bytes_ = 0;

    std::mutex mutex_;
    std::uint64_t slab_bytes_ = 0;
    std::map<std::uint64_t, Slab> slabs_;  // by address
};

}  // namespace d4r::capture
