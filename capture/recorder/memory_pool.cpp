// First fit over each slab's free runs.
#include "capture/recorder/memory_pool.h"

#include <algorithm>
#include <utility>

#include "capture/writing/timings.h"

namespace d4r::capture {
namespace {

// Pinning is slow, so slabs start small and double.
constexpr std::uint64_t smallest_slab = 2 << 20;
constexpr std::uint64_t usual_slab = 32 << 20;

}  // namespace

PoolBlock::PoolBlock(PoolBlock&& other) noexcept
    : pool_(std::move(other.pool_)), address_(other.address_), size_(std::exchange(other.size_, 0)) {}

void PoolBlock::shrink(std::uint64_t size) {
    size = round_up(size, MemoryPool::alignment);
    if (size < size_) {
        pool_->give_back(address_ + size, std::exchange(size_, size) - size);
    }
}

std::uint64_t MemoryPool::missing_units(std::uint64_t unit_bytes, std::uint64_t count) const {
    for (const auto& [address, slab] : slabs_) {
        for (auto run = slab.free_runs.begin(); count != 0 && run != slab.free_runs.end(); ++run) {
            count -= std::min(count, run->second / unit_bytes);
        }
    }
    return count;
}

std::vector<PoolBlock> MemoryPool::take(std::uint64_t unit_bytes, std::uint64_t count, Limit limit) {
    unit_bytes = round_up(std::max<std::uint64_t>(unit_bytes, 1), alignment);
    std::vector<PoolBlock> blocks;
    std::unique_lock lock(mutex_);
    while (const std::uint64_t missing = missing_units(unit_bytes, count) * unit_bytes) {
        const std::uint64_t room = limit_ - std::min(limit_, slab_bytes_);
        if (missing > room && limit == Limit::kept) {
            return blocks;
        }
        const std::uint64_t usual = std::clamp(slab_bytes_, smallest_slab, usual_slab);
        const std::uint64_t size = std::max(missing, missing > room ? usual : std::min(usual, room));
        lock.unlock();
        const Stopwatch stopwatch(Cost::allocating);
        const std::uint64_t address = allocate_(size);
        lock.lock();
        slabs_[address] = {size, {{address, size}}};
        slab_bytes_ += size;
    }

    for (auto& [address, slab] : slabs_) {
        for (auto run = slab.free_runs.begin(); count != 0 && run != slab.free_runs.end();) {
            const auto [start, run_size] = *run;
            const std::uint64_t taken = std::min(count, run_size / unit_bytes) * unit_bytes;
            if (taken == 0) {
                ++run;
                continue;
            }
            run = slab.free_runs.erase(run);
            if (run_size > taken) {
                slab.free_runs.emplace_hint(run, start + taken, run_size - taken);
            }
            blocks.emplace_back(shared_from_this(), start, taken);
            used_bytes_ += taken;
            count -= taken / unit_bytes;
        }
    }
    return blocks;
}

void MemoryPool::give_back(std::uint64_t address, std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    used_bytes_ -= size;
    auto& runs = std::prev(slabs_.upper_bound(address))->second.free_runs;
    const auto join_with_next = [&runs](auto run) {
        const auto next = std::next(run);
        if (next != runs.end() && run->first + run->second == next->first) {
            run->second += next->second;
            runs.erase(next);
        }
    };
    const auto run = runs.emplace(address, size).first;
    join_with_next(run);
    if (run != runs.begin()) {
        join_with_next(std::prev(run));
    }
}

bool MemoryPool::owns(std::uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto next = slabs_.upper_bound(address);
    return next != slabs_.begin() && address - std::prev(next)->first < std::prev(next)->second.size;
}

}  // namespace d4r::capture
