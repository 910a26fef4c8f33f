// Contexts, streams and the order in which their work runs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "formats/driver/cuda_api.h"

namespace d4r::software {

struct Stream;
struct StreamCapture;

// A point in a stream: it is passed once the operations before it have finished.
struct Fence {
    std::shared_ptr<Stream> stream;
    std::uint64_t operations = 0;

    bool is_passed() const;
};

struct Context {
    std::uint64_t id = 0;
    unsigned flags = 0;
    bool active = false;
    std::atomic<bool> closing = false;
    std::atomic<CUresult> fault = CUDA_SUCCESS;  // once set, queued work is dropped and every call returns it
    std::map<CUlimit, std::size_t> limits;
    std::shared_ptr<Stream> legacy_stream;
    std::vector<std::weak_ptr<Stream>> streams;  // destroyed ones too, until their work is done

    // The ends of all its streams.
    std::vector<Fence> pending_work() const;
};

struct Operation {
    std::function<void()> work;  // runs without the device's lock; what it throws becomes the context's fault
    std::vector<Fence> after;
    bool runs_after_fault = false;
};

struct Stream {
    std::shared_ptr<Context> context;
    std::uint64_t id = 0;
    unsigned flags = 0;
    int priority = 0;

    std::shared_ptr<StreamCapture> capture;  // while its work goes to a graph
    std::vector<CUgraphNode> frontier;       // what the next captured node depends on

    std::deque<Operation> queue;
    std::uint64_t submitted = 0;
    std::uint64_t finished = 0;
    bool has_thread = false;
    std::condition_variable work_arrived;
};

// Runs each busy stream on a thread of its own. Callers hold the mutex, which is the device's one lock.
class Scheduler {
public:
    std::mutex& mutex() { return mutex_; }

    std::shared_ptr<Stream> create_stream(const std::shared_ptr<Context>& context, unsigned flags, int priority = 0);
    // Adds the waits that the legacy stream implies, and returns the point after the operation.
    Fence submit(const std::shared_ptr<Stream>& stream, Operation operation);
    // Releases the lock meanwhile.
    void wait(std::unique_lock<std::mutex>& lock, const std::vector<Fence>& fences);

private:
    void drain(Stream& stream);

    std::mutex mutex_;
    std::condition_variable progress_;
    std::uint64_t last_stream_id_ = 0;
};

// What a stream must have done to be idle. The legacy stream answers for all blocking streams.
std::vector<Fence> pending_work_of(const std::shared_ptr<Stream>& stream);
bool all_passed(const std::vector<Fence>& fences);

// Host functions run on these threads, and must not call the driver.
bool on_stream_thread();

}  // namespace d4r::software
