// The queue in front of the archive, and the thread that empties it in the order of submission.
#pragma once

#include <thread>

#include "capture/recorder/presented.h"
#include "capture/recorder/run_archive.h"
#include "capture/vulkan/watched_launch.h"

namespace d4r::capture::vulkan {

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
    // Finishes the archive before it returns, unless a device has stopped working on a launch. At the end of the
    // process, it then marks the launches that are not done. It takes no lock, since a signal handler may be exiting.
    void finish_now(bool is_process_ending);

    // For when a launch has become done, or a gate has been heard from.
    void notify();
    void note_progress() { ++progress_; }

    // Whether writing has failed, or has got to the end of the selection.
    bool is_closed() const { return is_closed_; }
    // Whether the process is ending with launches held, so that the driver may be gone at any moment.
    bool has_abandoned() const { return has_abandoned_; }
    // Whether it can free memory without the device.
    bool is_busy();

private:
    struct Entry {
        std::shared_ptr<WatchedLaunch> launch;
        std::function<void(RunArchive&)> step;
        std::uint64_t finish_number = 0;  // of the call of finish_now() that waits for this

        bool is_ready() const { return !launch || launch->is_done; }
    };
    // A resource as one channel's gates have seen it.
    struct Seen {
        std::shared_ptr<Track> track;
        ResourcePointer resource;  // with its address
    };

    // The step runs after all that came before it. Says false if there is no archive for it.
    bool add_step(std::function<void(RunArchive&)> step);
    Entry finishing(bool is_final);
    void run();
    void write(const Entry& entry);
    void abandon_launches(const std::deque<Entry>& waiting);
    void write(WatchedLaunch& watched);
    void pass_on(Look& look, std::uint64_t channel, Origin origin);
    std::vector<Seen> list_resources(WatchedLaunch& watched);

    const Settings& settings_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Entry> entries_;  // the front stays until it has been written
    std::atomic<bool> is_started_ = false;
    std::atomic<bool> is_process_ending_ = false;
    std::atomic<bool> has_abandoned_ = false;
    std::atomic<std::uint64_t> finishes_asked_ = 0;
    std::atomic<std::uint64_t> finishes_done_ = 0;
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
