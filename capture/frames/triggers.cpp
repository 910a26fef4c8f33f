// Counts signals in memory that a run's processes share, and looks for the trigger file without a thread.
#include "capture/frames/triggers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "formats/files.h"

namespace d4r::capture {
namespace {

struct SignalCount {
    std::atomic<std::uint64_t> sent = 0;
    std::atomic<std::uint64_t> seen = 0;  // by any process
};

constexpr std::chrono::milliseconds time_between_looks{2};

SignalCount own_signal_count;
std::atomic<SignalCount*> signal_count = &own_signal_count;

std::filesystem::path signal_count_path(const std::filesystem::path& run_folder) {
    return run_folder / "signals";
}

// The mapping stays for good, since a handler may run at any time.
bool share_signal_count(const std::filesystem::path& run_folder) {
    const int file = open(signal_count_path(run_folder).c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    void* memory = mmap(nullptr, sizeof(SignalCount), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory != MAP_FAILED) {
        signal_count = static_cast<SignalCount*>(memory);
    }
    return memory != MAP_FAILED;
}

void count_signal(int /*signal*/) {
    ++signal_count.load()->sent;
}

void start_counting(int signal) {
    struct sigaction action {};
    action.sa_handler = count_signal;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

std::chrono::nanoseconds duration_of(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void count_signals_for_run(int signal, const std::filesystem::path& run_folder) {
    write_file(signal_count_path(run_folder), Bytes(sizeof(SignalCount)));
    if (!share_signal_count(run_folder)) {
        fail("cannot map {}: {}; set TMPDIR to another folder", signal_count_path(run_folder).string(),
             std::strerror(errno));
    }
    start_counting(signal);
}

Triggers::Triggers(const TriggerSettings& settings) : settings_(settings) {
    if (settings.signal == 0) {
        return;
    }
    const char* run_folder = std::getenv(run_folder_variable);
    const bool is_shared = run_folder != nullptr && share_signal_count(run_folder);
    // A signal that came while the program was loading still counts. One that another process has answered does not.
    earlier_signals_ = signals_ = signal_count.load()->seen;
    struct sigaction present {};
    sigaction(settings.signal, nullptr, &present);
    if (present.sa_handler == SIG_DFL) {
        start_counting(settings.signal);
    } else if (!is_shared && present.sa_handler != count_signal) {
        report(
            "the program has its own use for the trigger signal, and is out of d4r-capture's reach; use "
            "--trigger-file");
    }
}

std::uint64_t Triggers::count() {
    if (!settings_.file.empty()) {
        timespec now{};
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        if (duration_of(now) >= next_look_) {
            next_look_ = duration_of(now) + time_between_looks;
            look_at_file();
        }
    }
    SignalCount& shared = *signal_count.load();
    if (const std::uint64_t sent = shared.sent; sent != signals_) {
        shared.seen = signals_ = sent;
    }
    return touches_ + signals_ - earlier_signals_;
}

// Only an empty file is removed, so naming the wrong one loses nothing.
void Triggers::look_at_file() {
    struct stat status {};
    if (stat(settings_.file.c_str(), &status) != 0) {
        return;
    }
    const bool is_removed = S_ISREG(status.st_mode) && status.st_size == 0 && unlink(settings_.file.c_str()) == 0;
    const std::chrono::nanoseconds change = duration_of(status.st_mtim);
    if (is_removed || std::exchange(counted_change_, change) != change) {
        ++touches_;
    }
}

}  // namespace d4r::capture
