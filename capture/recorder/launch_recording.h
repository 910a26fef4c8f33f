// Records one kernel launch around the program's own call.
#pragma once

#include "capture/recorder/session.h"

namespace d4r::capture {

// What the three launch entry points have in common.
struct LaunchCall {
    const void* kernel = nullptr;  // a CUfunction or a CUkernel
    LaunchShape shape;
    StreamArgument stream;
    void** parameters = nullptr;
    void** extra = nullptr;
    std::span<const CUlaunchAttribute> attributes;
};

// Nothing if the list names no block. Throws Error for one that is too long.
std::optional<Bytes> argument_block_from_extra(void** extra);

// Calls `launch` exactly once and returns its result, whatever happens to the recording.
CUresult record_launch(Session& session, const LaunchCall& call, const std::function<CUresult()>& launch) noexcept;

}  // namespace d4r::capture
