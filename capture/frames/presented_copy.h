// A presented image on its way from the GPU, which the Vulkan layer offers to whichever recorder counts the frames.
#pragma once

#include <memory>

#include "formats/presented.h"

namespace d4r::capture {

// It passes between the layer and the interposer, which each have their own C++ runtime, so nothing here throws.
// Any thread may call.
class PresentedCopy {
public:
    virtual ~PresentedCopy() = default;

    // All but the frame and the texels.
    virtual PresentedImage description() const noexcept = 0;
    // Whether read() would not wait.
    virtual bool is_ready() noexcept = 0;
    // Waits, with a bound, and fills in the texels of the description's shape. False if they never came.
    virtual bool read(MutableByteView texels) noexcept = 0;
};

// A copy and the frame that it shows.
struct PendingPresent {
    std::shared_ptr<PresentedCopy> copy;
    std::uint64_t frame = 0;
};

// The interposer's export for the layer. It counts a present, and says whether it took the copy, which may be null.
// The layer makes only copies that were taken.
using PresentListener = bool (*)(const std::shared_ptr<PresentedCopy>& copy) noexcept;
inline constexpr const char* present_listener_name = "d4r_capture_vulkan_present";

}  // namespace d4r::capture
