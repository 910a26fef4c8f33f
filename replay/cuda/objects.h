// Owners of driver objects. All work goes to the null stream, and so runs in order.
#pragma once

#include <utility>

#include "formats/driver/driver.h"

namespace d4r::replay::cuda {

// Calls the entry point `release` on its handle in the end. A failure there is ignored: after a fault every call fails.
template <typename Handle, EntryPoint release>
class Owned {
public:
    Owned() = default;
    Owned(const Driver& driver, Handle handle) : driver_(&driver), handle_(handle) {}
    Owned(Owned&& other) noexcept : driver_(std::exchange(other.driver_, nullptr)), handle_(other.handle_) {}
    Owned& operator=(Owned&& other) noexcept {
        Owned previous(std::move(other));
        std::swap(driver_, previous.driver_);
        std::swap(handle_, previous.handle_);
        return *this;
    }
    ~Owned() {
        if (driver_ != nullptr) {
            driver_->call<CUresult(Handle)>(release, handle_);
        }
    }

    explicit operator bool() const { return driver_ != nullptr; }
    Handle get() const { return handle_; }

private:
    const Driver* driver_ = nullptr;
    Handle handle_{};
};

using OwnedContext = Owned<CUcontext, EntryPoint::cuCtxDestroy_v2>;
using OwnedBuffer = Owned<CUdeviceptr, EntryPoint::cuMemFree_v2>;
using OwnedPinned = Owned<void*, EntryPoint::cuMemFreeHost>;
using OwnedPages = Owned<CUmemGenericAllocationHandle, EntryPoint::cuMemRelease>;
using OwnedArray = Owned<CUarray, EntryPoint::cuArrayDestroy>;
using OwnedMipmappedArray = Owned<CUmipmappedArray, EntryPoint::cuMipmappedArrayDestroy>;
using OwnedTexture = Owned<CUtexObject, EntryPoint::cuTexObjectDestroy>;
using OwnedSurface = Owned<CUsurfObject, EntryPoint::cuSurfObjectDestroy>;
using OwnedModule = Owned<CUmodule, EntryPoint::cuModuleUnload>;
using OwnedLink = Owned<CUlinkState, EntryPoint::cuLinkDestroy>;
using OwnedEvent = Owned<CUevent, EntryPoint::cuEventDestroy_v2>;

// The same for a range of addresses, which the driver releases by its start and size.
template <EntryPoint release>
class OwnedRange {
public:
    OwnedRange(const Driver& driver, CUdeviceptr start, std::uint64_t size)
        : driver_(driver), start_(start), size_(size) {}
    OwnedRange(const OwnedRange&) = delete;
    OwnedRange& operator=(const OwnedRange&) = delete;
    ~OwnedRange() { driver_.call<CUresult(CUdeviceptr, std::size_t)>(release, start_, size_); }

    CUdeviceptr start() const { return start_; }
    CUdeviceptr end() const { return start_ + size_; }

private:
    const Driver& driver_;
    CUdeviceptr start_;
    std::uint64_t size_;
};

using Reservation = OwnedRange<EntryPoint::cuMemAddressFree>;
using Mapping = OwnedRange<EntryPoint::cuMemUnmap>;

inline OwnedBuffer allocate_buffer(const Driver& driver, std::uint64_t size) {
    CUdeviceptr address = 0;
    D4R_CHECK(driver, cuMemAlloc_v2, &address, size);
    return {driver, address};
}

inline OwnedEvent create_event(const Driver& driver, unsigned flags) {
    CUevent event = nullptr;
    D4R_CHECK(driver, cuEventCreate, &event, flags);
    return {driver, event};
}

// The `extra` argument of a launch, for a block that outlives it.
class ExtraArguments {
public:
    explicit ExtraArguments(ByteView block)
        : size_(block.size()),
          list_{CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(block.data()), CU_LAUNCH_PARAM_BUFFER_SIZE,
                &size_, CU_LAUNCH_PARAM_END} {}
    ExtraArguments(const ExtraArguments&) = delete;
    ExtraArguments& operator=(const ExtraArguments&) = delete;

    void** get() { return size_ == 0 ? nullptr : list_.data(); }

private:
    std::size_t size_;
    std::array<void*, 5> list_;
};

}  // namespace d4r::replay::cuda
