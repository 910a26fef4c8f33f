// Creates the session, gives a forked child its own, and finishes the archive however the process exits.
#include "capture/interposer/process.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bridge.h"
#include "capture/exit_handler.h"
#include "capture/interposer/real_driver.h"

namespace d4r::capture {
namespace {

std::atomic<Session*> process_session = nullptr;
std::atomic<bool> options_are_wrong = false;
// A child of vfork shares this memory and runs no fork handler, so it is told apart by its id.
std::atomic<pid_t> session_process = 0;
std::atomic<pid_t> exit_handlers_for = 0;
std::atomic<ExitHandler> layer_exit_handler = nullptr;
thread_local bool is_inside_hook = false;

Session* session_of_process() noexcept {
    if (process_session != nullptr || options_are_wrong) {
        return process_session;
    }
    try {
        auto created = std::make_unique<Session>(*real_driver(), Settings(Options::from_environment()));
        Session* none = nullptr;
        if (process_session.compare_exchange_strong(none, created.get())) {
            session_process = getpid();
            warn_of_bridge_settings();
            // The parent's session is left as it lies: its locks may be held, and its threads are gone.
            pthread_atfork(nullptr, nullptr, [] { process_session = nullptr; });
            return created.release();
        }
    } catch (const std::exception& error) {
        if (!options_are_wrong.exchange(true)) {
            report(text("nothing will be recorded: {}", error.what()));
        }
    }
    return process_session;
}

Session* session_to_finish() {
    // Inside a hook, this is a signal handler's exit, and what was being recorded is lost.
    return session_process == getpid() && !is_inside_hook ? process_session.load() : nullptr;
}

void end_session() noexcept {
    if (Session* session = session_to_finish()) {
        try {
            session->end_process();
        } catch (const std::exception& error) {
            report(error.what());
        }
    }
}

void end_layer_session() {
    if (const ExitHandler handler = layer_exit_handler) {
        handler();
    }
}

[[noreturn]] void exit_without_handlers(int status) {
    end_layer_session();
    end_session();
    while (true) {
        syscall(SYS_exit_group, status);
    }
}

}  // namespace

HookScope::HookScope() noexcept : is_outermost_(!is_inside_hook) {
    is_inside_hook = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    if (is_outermost_) {
        session_ = session_of_process();
    }
}

HookScope::~HookScope() {
    is_inside_hook = !is_outermost_;
    pthread_setcancelstate(cancel_state_, nullptr);
}

Session* HookScope::recording_session() const {
    return session_ != nullptr && !session_->journal.is_closed() ? session_ : nullptr;
}

bool QuietScope::begin(const void* kernel, StreamArgument stream) noexcept {
    session_ = process_session;
    is_inside_hook_ = &is_inside_hook;
    if (session_ == nullptr || *is_inside_hook_) {
        return false;
    }
    *is_inside_hook_ = true;
    if (session_->journal.is_closed()) {
        return true;
    }
    if (exit_handlers_for != session_process) {
        finish_archive_at_exit();
    }
    return *is_inside_hook_ = session_->quiet_launches.begin(kernel, stream, number_);
}

void QuietScope::end(CUresult result) const noexcept {
    if (number_ != 0) {
        session_->quiet_launches.end(number_, result);
    }
    *is_inside_hook_ = false;
}

Session* session_under_way() noexcept {
    Session* session = process_session;
    return session != nullptr && !session->journal.is_closed() ? session : nullptr;
}

void finish_archive_at_exit() {
    if (const pid_t process = session_process;
        exit_handlers_for != process && exit_handlers_for.exchange(process) != process) {
        std::atexit(end_session);
        std::at_quick_exit(end_session);
    }
}

void finish_archive_before_exec() noexcept {
    end_layer_session();
    if (Session* session = session_to_finish()) {
        session->journal.finish();
    }
}

void note_gap(const std::string& reason) noexcept {
    const HookScope scope;
    if (Session* session = scope.recording_session()) {
        finish_archive_at_exit();
        session->note_gap(reason);
    }
}

}  // namespace d4r::capture

extern "C" [[gnu::visibility("default")]] void d4r_capture_vulkan_at_exit(d4r::capture::ExitHandler handler) {
    d4r::capture::layer_exit_handler = handler;
}

// Forked workers, Python's among them, leave through these and run no exit handler.
extern "C" {
[[gnu::visibility("default")]] void _exit(int status) {
    d4r::capture::exit_without_handlers(status);
}

[[gnu::visibility("default")]] void _Exit(int status) noexcept {
    d4r::capture::exit_without_handlers(status);
}
}
