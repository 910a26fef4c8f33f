// Records a copy or a clear around the program's own call.
#pragma once

#include "capture/recorder/session.h"

namespace d4r::capture {

// One end of a transfer, as a call names it.
struct Place {
    CUdeviceptr address = 0;  // host or device: under unified addressing the value tells which
    CUarray array = nullptr;
    std::uint64_t x_bytes = 0;
    std::uint64_t y = 0;
    std::uint64_t z = 0;
    std::uint64_t row_pitch = 0;   // addresses only
    std::uint64_t slice_rows = 0;  // addresses only
};

struct TransferCall {
    CUstream stream = nullptr;
    Place destination;
    Place source;  // unless there is a pattern
    std::uint64_t row_bytes = 0;
    std::uint64_t rows = 1;
    std::uint64_t slices = 1;
    std::uint32_t pattern = 0;
    std::uint32_t pattern_bytes = 0;
};

// These call `work` exactly once and return its result, whatever happens to the recording.
CUresult record_transfer(Session& session, const TransferCall& call, bool null_is_per_thread,
                         const std::function<CUresult()>& work) noexcept;
// For work that is not recorded and may touch anything: it only keeps it apart from recorded launches.
CUresult keep_apart(Session& session, StreamArgument stream, const char* description,
                    const std::function<CUresult()>& work) noexcept;

}  // namespace d4r::capture
