// The recording session of this process, across fork and up to its end.
#pragma once

#include "capture/recorder/session.h"

namespace d4r::capture {

// Marks the thread as being inside a hook. A driver that calls its own exported symbols reaches the hooks again; the
// inner call is then only forwarded. pthread_cancel waits for the hook's end, since no hook can be unwound.
class HookScope {
public:
    HookScope() noexcept;
    ~HookScope();
    HookScope(const HookScope&) = delete;
    HookScope& operator=(const HookScope&) = delete;

    // Null in an inner call, and if the options in the environment are wrong.
    Session* session() const { return session_; }
    // Also null once nothing more will be recorded.
    Session* recording_session() const;

private:
    bool is_outermost_;
    int cancel_state_ = 0;
    Session* session_ = nullptr;
};

// The short way through a launch hook, in place of a HookScope. It has no destructor, so that a cancelled thread can
// unwind through the hook as it would through the bare driver.
class QuietScope {
public:
    // False if the launch must go the long way. Otherwise the caller makes it, and then calls end().
    bool begin(const void* kernel, StreamArgument stream) noexcept;
    void end(CUresult result) const noexcept;
    const Driver& driver() const { return session_->driver; }

private:
    Session* session_ = nullptr;
    bool* is_inside_hook_ = nullptr;
    std::uint64_t number_ = 0;  // 0 if launches are no longer counted
};

// Null until the program has called the driver, and once nothing more will be recorded.
Session* session_under_way() noexcept;

// To be called before anything is recorded, and after the driver has set up its own exit handlers: this one must run
// first, while the driver still works.
void finish_archive_at_exit();

// Recording goes on if the exec fails.
void finish_archive_before_exec() noexcept;

// Marks the archive incomplete, from outside a hook.
void note_gap(const std::string& reason) noexcept;

}  // namespace d4r::capture
