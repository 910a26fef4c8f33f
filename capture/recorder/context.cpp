// The pools of a recording context, and the choice of where its changes are found.
#include "capture/recorder/context.h"

#include <thread>

#include "capture/recorder/trackers.h"
#include "capture/writing/timings.h"

namespace d4r::capture {

RecordingContext::RecordingContext(const Driver& driver, CUcontext handle, const Settings& settings)
    : driver_(driver), handle_(handle), trackers_(std::make_unique<Trackers>()) {
    staging_ = std::make_shared<MemoryPool>(settings.host_memory,
                                            [this](std::uint64_t size) { return pinned_.allocate(size); });
    device_memory_ = std::make_shared<MemoryPool>(settings.device_memory, [&driver](std::uint64_t size) {
        CUdeviceptr memory = 0;
        D4R_CHECK(driver, cuMemAlloc_v2, &memory, size);
        return memory;
    });
    CUdevice device = 0;
    D4R_CHECK(driver, cuCtxGetDevice, &device);
    describe_device(driver, device, device_);
    // The software driver's memory is the host's, and copying it is quicker than running a kernel over it.
    if (settings.scan_place == ScanPlace::device ||
        (settings.scan_place == ScanPlace::automatic && device_.driver_kind != DriverKind::software)) {
        load_scan_kernel(device);
    }
}

RecordingContext::~RecordingContext() = default;

void RecordingContext::load_scan_kernel(CUdevice device) {
    const Stopwatch stopwatch(Cost::loading_scan_kernel);
    const GraphSafeScope graph_safe(driver_);
    try {
        int is_unified = 0;
        D4R_CHECK(driver_, cuDeviceGetAttribute, &is_unified, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, device);
        if (is_unified == 0) {
            fail("its kernels cannot write to the host's memory");
        }
        CUmodule module = nullptr;
        D4R_CHECK(driver_, cuModuleLoadData, &module, scan_kernel_ptx(scans_surfaces()).c_str());
        D4R_CHECK(driver_, cuModuleGetFunction, &scan_kernel_, module, scan_kernel_name);
    } catch (const Error& error) {
        scan_kernel_ = nullptr;
        report(text("changes on {} are found on the host, which is slower: {}", device_.device_name, error.what()));
    }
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

void RecordingContext::wait_for_readers() const {
    while (reading_token_.use_count() > 1) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    std::atomic_thread_fence(std::memory_order_acquire);
}

void RecordingContext::mark_destroyed() {
    destroyed_ = true;
    pinned_.release();
    trackers_->clear();  // Their users' markers keep this object alive.
}

GraphSafeScope::GraphSafeScope(const Driver& driver)
    : driver_(driver), exchanged_(D4R_CALL(driver, cuThreadExchangeStreamCaptureMode, &mode_) == CUDA_SUCCESS) {}

GraphSafeScope::~GraphSafeScope() {
    if (exchanged_) {
        D4R_CALL(driver_, cuThreadExchangeStreamCaptureMode, &mode_);
    }
}

}  // namespace d4r::capture
