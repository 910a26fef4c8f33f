// Compares each file's time and size with those that it had.
#include "commands/watch.h"

#include <thread>
#include <utility>

namespace d4r {

Watch::Stamp Watch::stamp_of(const std::filesystem::path& file) {
    std::error_code ignored;
    return {std::filesystem::last_write_time(file, ignored), std::filesystem::file_size(file, ignored)};
}

void Watch::add(const std::filesystem::path& file) {
    if (!file.empty()) {
        const Stamp stamp = stamp_of(file);
        const bool is_fresh = stamp.first >= since_ && stamp.first <= std::filesystem::file_time_type::clock::now();
        stamps_.try_emplace(std::filesystem::absolute(file).lexically_normal(), is_fresh ? Stamp{} : stamp);
    }
}

std::filesystem::path Watch::take_change() {
    std::filesystem::path changed;
    for (auto& [file, stamp] : stamps_) {
        if (const Stamp now = stamp_of(file); std::exchange(stamp, now) != now) {
            changed = file;
        }
    }
    return changed;
}

std::filesystem::path Watch::wait_for_change() {
    constexpr std::chrono::milliseconds interval{100};
    std::filesystem::path changed;
    while (true) {
        std::filesystem::path latest = take_change();
        if (latest.empty() && !changed.empty()) {
            since_ = std::filesystem::file_time_type::clock::now();
            return changed;
        }
        changed = std::move(latest);
        std::this_thread::sleep_for(interval);
    }
}

}  // namespace d4r
