// Frame boundaries that reach this process from outside the CUDA driver. Any thread may add one, at any time.
#pragma once

#include <atomic>
#include <cstdint>

namespace d4r::capture {

// NVTX ranges and marks that --frame-range matches. Each begins a frame.
inline std::atomic<std::uint64_t> frame_ranges_begun = 0;
// Calls of vkQueuePresentKHR, or of d4r_capture_present(). Each ends a frame.
inline std::atomic<std::uint64_t> frames_presented = 0;

}  // namespace d4r::capture
