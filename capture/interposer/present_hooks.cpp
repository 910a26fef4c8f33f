// The exports through which presents end frames: one for the program, and one for the Vulkan layer.
#include "capture/frames/frame_marks.h"
#include "capture/interposer/process.h"

namespace d4r::capture {
namespace {

std::atomic<bool> program_reports_presents = false;

bool take_presented(const std::shared_ptr<PresentedCopy>& copy) noexcept {
    Session* session = session_under_way();
    if (session == nullptr) {
        return false;
    }
    try {
        const std::lock_guard lock(session->mutex);
        const std::optional<std::uint64_t> frame = session->presents.claim(session->counter);
        if (frame) {
            session->add_to_journal(PendingPresent{copy, *frame});
        }
        return frame.has_value();
    } catch (const std::exception& error) {
        report(error.what());
        return false;
    }
}

}  // namespace

extern "C" {

// Ends a frame under --frames-by present. The program finds it with dlsym(RTLD_DEFAULT, ...).
[[gnu::visibility("default")]] void d4r_capture_present() noexcept {
    // A first call that follows a present of Vulkan's reports that same one.
    if (program_reports_presents.exchange(true) || frames_presented == 0) {
        ++frames_presented;
    }
}

// A PresentListener, for this build's layer alone.
[[gnu::visibility("default")]] bool d4r_capture_vulkan_present(const std::shared_ptr<PresentedCopy>& copy) noexcept {
    const bool is_taken = copy && take_presented(copy);
    frames_presented += program_reports_presents ? 0 : 1;
    return is_taken;
}
}

}  // namespace d4r::capture
