// What hooks need to know of a stream before they record work in it.
#pragma once

#include "capture/interposer/hooks.h"

namespace d4r::capture {

// The stream of a call, as the symbols without _ptsz take it, and never null.
inline CUstream explicit_stream(const DriverCall& call, CUstream stream) {
    return stream != nullptr                        ? stream
           : call.stream(stream).null_is_per_thread ? CU_STREAM_PER_THREAD
                                                    : CU_STREAM_LEGACY;
}

// Null unless the stream is being captured into a graph.
inline CUgraph capturing_graph(const Driver& driver, CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = nullptr;
    D4R_CALL(driver, cuStreamGetCaptureInfo_v2, stream, &status, nullptr, &graph, nullptr, nullptr);
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

// Work goes to its stream's context, whichever is current, if any. This makes that one current for the recorder's own.
class StreamContextScope {
public:
    StreamContextScope(const Driver& driver, CUstream stream) : driver_(driver) {
        CUcontext owner = nullptr;
        CUcontext current = nullptr;
        is_pushed_ = stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD &&
                     D4R_CALL(driver, cuStreamGetCtx, stream, &owner) == CUDA_SUCCESS &&
                     D4R_CALL(driver, cuCtxGetCurrent, &current) == CUDA_SUCCESS && owner != current &&
                     D4R_CALL(driver, cuCtxPushCurrent_v2, owner) == CUDA_SUCCESS;
    }
    ~StreamContextScope() {
        if (CUcontext popped = nullptr; is_pushed_) {
            D4R_CALL(driver_, cuCtxPopCurrent_v2, &popped);
        }
    }
    StreamContextScope(const StreamContextScope&) = delete;
    StreamContextScope& operator=(const StreamContextScope&) = delete;

private:
    const Driver& driver_;
    bool is_pushed_;
};

}  // namespace d4r::capture
