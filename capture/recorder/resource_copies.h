// The driver calls that copy each kind of resource without making the host wait. All throw Error.
#pragma once

#include "capture/recorder/resources.h"
#include "capture/recorder/timeline.h"

namespace d4r::capture {

// A source in host memory needs `bounce`, device memory to pass through: the driver makes a copy from host to host on
// the calling thread, after waiting for the stream. For any other it is null.
void copy_buffer_to_host(CUdeviceptr source, const PoolBlock* bounce, MutableByteView staging, const Stream& stream);

// `destination` is in pinned or in device memory. `stream_has_caught_up` is asked only on drivers that cannot copy
// arrays asynchronously.
void copy_array(const LiveResource& array, CUmemorytype memory, std::uint64_t destination, const Stream& stream,
                const std::function<bool()>& stream_has_caught_up);

// Waits, with a bound, for the current context's legacy stream, which waits for every blocking stream, held or not.
// It is only asked: an event recorded in it would make those streams wait for each other.
bool legacy_stream_falls_idle(const Driver& driver);

}  // namespace d4r::capture
