// The queue in front of the archive, and the thread that empties it in the order of submission.
#pragma once

#include <thread>

#include "capture/recorder/presented.h"
#include "capture/recorder/run_archive.h"
#include "capture/vulkan/watched_launch.h"

namespace d4r::capture::vulkan {

// The thread takes none of the program's signals or floating-point traps.
std::thread start_quiet_thread(std::function<void()> body);

// Any thread may call. It is never destroyed: its thread runs until the process ends.
class Journal {
public:
    explicit Journal(const Settings& settings) : settings_(settings) {}

    ChunkStore chunks;

    // The first launch starts the thread and creates the archive.
    void add(std::shared_ptr<WatchedLaunch> launch);
    // Says false if there is no archive for it.
    bool add(const PendingPresent& present);
    void add_release(ResourceId resource);
    // Has the index written after what has been added. Unless that is final, more may follow.
    void add_finish(bool is_final);
    // Finishes the archive before it returns. Says false if it cannot, because a device has stopped working on a
    // launch.
    bool finish_now();
    // Marks the launches that are not done, and ends the archive with them.
    void abandon_launches();

    // For when a launch has become done, or a gate has been heard from.
    void notify();
    void note_progress() { ++progress_; }

    // Whether writing has failed, or has got to the end of the selection.
    bool is_closed() const { return is_closed_; }
    // Whether it can free memory without the device.
    bool is_busy();

private:
    struct Entry {
        std::shared_ptr<WatchedLaunch> launch;
        std::function<void(RunArchive&)> step;
    };
    // A resource as one channel's gates have seen it.
    struct Seen {
        std::shared_ptr<Track> track;
        ResourcePointer resource;  // with its address
    };

    // The step runs after all that came before it. Says false if there is no archive for it.
    bool add_step(std::function<void(RunArchive&)> step);
    void run();
    void write(WatchedLaunch& watched);
    void pass_on(Look& look, std::uint64_t channel, Origin origin);
    std::vector<Seen> list_resources(WatchedLaunch& watched);

    const Settings& settings_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Entry> entries_;  // the front stays until it has been written
    std::uint64_t entries_written_ = 0;
    bool is_started_ = false;
    std::atomic<bool> is_closed_ = false;
    std::atomic<std::uint64_t> progress_ = 0;
    std::atomic<const RunArchive*> opened_ = nullptr;

    // The thread's own.
    std::unique_ptr<RunArchive> archive_;
    bool is_finished_ = false;
    std::vector<ResourceId> released_;
    std::map<ResourceId, std::map<std::uint64_t, Seen>> seen_;  // then by channel
};

}  // namespace d4r::capture::vulkan
