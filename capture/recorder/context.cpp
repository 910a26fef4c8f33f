// The pools of a recording context.
#include "capture/recorder/context.h"

#include <algorithm>

namespace d4r::capture {
namespace {

constexpr std::uint64_t staging_alignment = 256;
constexpr std::uint64_t smallest_slab = 4 << 20;
constexpr std::uint64_t usual_slab = 128 << 20;

}  // namespace

RecordingContext::RecordingContext(const Driver& driver, CUcontext handle) : driver_(driver), handle_(handle) {
    CUdevice device = 0;
    D4R_CHECK(driver, cuCtxGetDevice, &device);
    describe_device(driver, device, device_);
}

CUevent RecordingContext::take_event() {
    const std::lock_guard lock(mutex_);
    CUevent event = nullptr;
    if (spare_events_.empty()) {
        D4R_CHECK(driver_, cuEventCreate, &event, CU_EVENT_DEFAULT);
    } else {
        event = spare_events_.back();
        spare_events_.pop_back();
    }
    return event;
}

void RecordingContext::give_back(CUevent event) {
    const std::lock_guard lock(mutex_);
    spare_events_.push_back(event);
}

MutableByteView RecordingContext::take_staging(std::uint64_t size) {
    const std::uint64_t rounded = round_up(size, staging_alignment);
    const auto take = [&](Slab& slab, std::byte* start, std::uint64_t run_size) {
        slab.free_runs.erase(start);
        if (run_size > rounded) {
            slab.free_runs.emplace(start + rounded, run_size - rounded);
        }
        staged_bytes_ += rounded;
        return MutableByteView(start, size);
    };

    const std::lock_guard lock(mutex_);
    std::uint64_t pooled = 0;
    for (Slab& slab : slabs_) {
        pooled += slab.bytes.size();
        for (const auto& [start, run_size] : slab.free_runs) {
            if (run_size >= rounded) {
                return take(slab, start, run_size);
            }
        }
    }
    // Pinning is slow, so slabs start small and double.
    const std::uint64_t slab_size = std::max(rounded, std::clamp(pooled, smallest_slab, usual_slab));
    void* memory = nullptr;
    D4R_CHECK(driver_, cuMemHostAlloc, &memory, slab_size, 0);
    Slab& slab = slabs_.emplace_back(Slab{.bytes = {static_cast<std::byte*>(memory), slab_size}});
    return take(slab, slab.bytes.data(), slab_size);
}

void RecordingContext::give_back(MutableByteView staging) {
    const std::uint64_t rounded = round_up(staging.size(), staging_alignment);
    const std::lock_guard lock(mutex_);
    staged_bytes_ -= rounded;
    auto& runs = std::find_if(slabs_.begin(), slabs_.end(), [&](const Slab& slab) {
                     return std::less_equal()(slab.bytes.data(), staging.data()) &&
                            std::less()(staging.data(), slab.bytes.data() + slab.bytes.size());
                 })->free_runs;
    const auto join_with_next = [&runs](auto run) {
        const auto next = std::next(run);
        if (next != runs.end() && run->first + run->second == next->first) {
            run->second += next->second;
            runs.erase(next);
        }
    };
    const auto run = runs.emplace(staging.data(), rounded).first;
    join_with_next(run);
    if (run != runs.begin()) {
        join_with_next(std::prev(run));
    }
}

CUdeviceptr RecordingContext::bounce_buffer(std::uint64_t stream_number) {
    const std::lock_guard lock(mutex_);
    CUdeviceptr& buffer = bounce_buffers_[stream_number];
    if (buffer == 0) {
        D4R_CHECK(driver_, cuMemAlloc_v2, &buffer, bounce_bytes);
    }
    return buffer;
}

bool RecordingContext::owns(CUdeviceptr address) {
    const auto is_in_slab = [address](const Slab& slab) {
        return address - reinterpret_cast<CUdeviceptr>(slab.bytes.data()) < slab.bytes.size();
    };
    const auto is_in_bounce_buffer = [address](const auto& entry) { return address - entry.second < bounce_bytes; };
    const std::lock_guard lock(mutex_);
    return std::any_of(slabs_.begin(), slabs_.end(), is_in_slab) ||
           std::any_of(bounce_buffers_.begin(), bounce_buffers_.end(), is_in_bounce_buffer);
}

GraphSafeScope::GraphSafeScope(const Driver& driver)
    : driver_(driver), exchanged_(D4R_CALL(driver, cuThreadExchangeStreamCaptureMode, &mode_) == CUDA_SUCCESS) {}

GraphSafeScope::~GraphSafeScope() {
    if (exchanged_) {
        D4R_CALL(driver_, cuThreadExchangeStreamCaptureMode, &mode_);
    }
}

}  // namespace d4r::capture
