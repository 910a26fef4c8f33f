// What the recorder owns inside one of the program's contexts: events, memory, the scan kernel and its trackers.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "capture/recorder/memory_pool.h"
#include "capture/recorder/pinned_memory.h"
#include "capture/settings.h"
#include "formats/driver/driver.h"

namespace d4r::capture {

class Trackers;

// Its objects are pooled and never given back to the driver: freeing synchronises the device, which may be waiting for
// the program. They end with the context. Any thread may call, but only with the context current may it allocate.
class RecordingContext {
public:
    // Loads the scan kernel, which may wait for the device as any module load may.
    RecordingContext(const Driver& driver, CUcontext handle, const Settings& settings);
    ~RecordingContext();
    RecordingContext(const RecordingContext&) = delete;
    RecordingContext& operator=(const RecordingContext&) = delete;

    const Driver& driver() const { return driver_; }
    CUcontext handle() const { return handle_; }
    const Provenance& device() const { return device_; }
    // Null where changes are found on the host.
    CUfunction scan_kernel() const { return scan_kernel_; }
    // Only these drivers are known to read any format's bytes sixteen at a time.
    bool scans_surfaces() const {
        return device_.driver_kind == DriverKind::nvidia || device_.driver_kind == DriverKind::software;
    }
    // A driver's compiler is not trusted with the digest until it has agreed with the host a few times.
    bool should_check_digest() const { return digests_agreed_ < 8; }
    void note_agreed_digest() { ++digests_agreed_; }

    MemoryPool& staging() const { return *staging_; }
    MemoryPool& device_memory() const { return *device_memory_; }
    Trackers& trackers() const { return *trackers_; }

    // Throws DriverError.
    CUevent take_event();
    void give_back(CUevent event);
    // Whether the address is in memory of the recorder's.
    bool owns(CUdeviceptr address) const { return staging_->owns(address) || device_memory_->owns(address); }

    // Held shared by threads other than the program's callers while they use the context's objects, and exclusively
    // while the program may be destroying it.
    std::shared_mutex& lifetime() { return lifetime_; }
    // Lets any thread read staging memory for as long as the token lives. Needs the shared lock.
    std::shared_ptr<void> reading_token() const { return reading_token_; }
    // Needs the exclusive lock.
    void wait_for_readers() const;
    bool is_destroyed() const { return destroyed_; }
    void mark_destroyed();

private:
    void load_scan_kernel(CUdevice device);

    const Driver& driver_;
    CUcontext handle_;
    Provenance device_;
    CUfunction scan_kernel_ = nullptr;
    std::atomic<std::uint64_t> digests_agreed_ = 0;
    PinnedMemory pinned_{driver_};
    std::shared_ptr<MemoryPool> staging_;
    std::shared_ptr<MemoryPool> device_memory_;
    std::unique_ptr<Trackers> trackers_;

    std::shared_mutex lifetime_;
    std::shared_ptr<void> reading_token_ = std::make_shared<bool>();
    std::atomic<bool> destroyed_ = false;

    std::mutex mutex_;
    std::vector<CUevent> spare_events_;
};

// While a thread captures a graph in the default mode, a query or an allocation on any thread ruins the graph, unless
// the calling thread has declared itself unrelated. This declares it for a scope.
class GraphSafeScope {
public:
    explicit GraphSafeScope(const Driver& driver);
    ~GraphSafeScope();
    GraphSafeScope(const GraphSafeScope&) = delete;
    GraphSafeScope& operator=(const GraphSafeScope&) = delete;

private:
    const Driver& driver_;
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool exchanged_;
};

}  // namespace d4r::capture
