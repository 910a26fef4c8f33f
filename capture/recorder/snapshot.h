// A copy of one resource, taken in stream order into pinned host memory.
#pragma once

#include "capture/recorder/resources.h"
#include "capture/recorder/timeline.h"

namespace d4r::capture {

class Snapshot {
public:
    // Queues the copy. If that fails, failure() says why. `stream_has_caught_up` is asked only for arrays on drivers
    // that cannot copy them asynchronously.
    Snapshot(const LiveResource& resource, const Stream& stream, const std::function<bool()>& stream_has_caught_up);
    explicit Snapshot(std::string failure) : failure_(std::move(failure)) {}
    // The stream must have passed the copy, or never run again.
    ~Snapshot();
    Snapshot(const Snapshot&) = delete;
    Snapshot& operator=(const Snapshot&) = delete;

    const std::string& failure() const { return failure_; }
    // Valid once the stream has passed the copy.
    ByteView bytes() const { return staging_; }

private:
    std::shared_ptr<RecordingContext> context_;
    MutableByteView staging_;
    std::string failure_;
};

}  // namespace d4r::capture
