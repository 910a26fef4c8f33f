// What the recorder owns inside one of the program's contexts: events, pinned staging memory and bounce buffers.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "formats/driver/driver.h"

namespace d4r::capture {

// Its objects are pooled and never given back to the driver: freeing synchronises the device, which may be waiting for
// the program. They end with the context. Any thread may call, but only with the context current may it allocate.
class RecordingContext {
public:
    RecordingContext(const Driver& driver, CUcontext handle);

    const Driver& driver() const { return driver_; }
    CUcontext handle() const { return handle_; }
    const Provenance& device() const { return device_; }

    // These throw DriverError.
    CUevent take_event();
    MutableByteView take_staging(std::uint64_t size);
    CUdeviceptr bounce_buffer(std::uint64_t stream_number);
    static constexpr std::uint64_t bounce_bytes = 2 << 20;

    void give_back(CUevent event);
    void give_back(MutableByteView staging);
    // Whether the address is in staging memory or a bounce buffer.
    bool owns(CUdeviceptr address);
    std::uint64_t staged_bytes() const { return staged_bytes_; }

    // Held shared by threads other than the program's callers while they use the context's objects, and exclusively
    // while the program may be destroying it.
    std::shared_mutex& lifetime() { return lifetime_; }
    bool is_destroyed() const { return destroyed_; }
    void mark_destroyed() { destroyed_ = true; }

private:
    struct Slab {
        MutableByteView bytes;
        std::map<std::byte*, std::uint64_t> free_runs;
    };

    const Driver& driver_;
    CUcontext handle_;
    Provenance device_;
    std::shared_mutex lifetime_;
    std::atomic<bool> destroyed_ = false;
    std::atomic<std::uint64_t> staged_bytes_ = 0;

    std::mutex mutex_;
    std::vector<CUevent> spare_events_;
    std::vector<Slab> slabs_;
    std::map<std::uint64_t, CUdeviceptr> bounce_buffers_;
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
