// Workers claim one index at a time, since the items of one loop differ widely in cost.
#include "formats/parallel.h"

#include <sched.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace d4r {

unsigned processor_count() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return CPU_COUNT(&allowed);
    }
    return std::max(std::thread::hardware_concurrency(), 1U);
}

struct WorkerPool::State {
    void claim_items() {
        for (std::uint64_t index = next++; index < count; index = next++) {
            try {
                (*work)(index);
            } catch (...) {
                const std::lock_guard lock(mutex);
                next = count;
                if (!failure || index < failed_index) {
                    failure = std::current_exception();
                    failed_index = index;
                }
            }
        }
    }

    void serve() {
        std::unique_lock lock(mutex);
        while (true) {
            started.wait(lock, [this] { return stopping || (work != nullptr && next < count); });
            if (stopping) {
                return;
            }
            ++busy;
            lock.unlock();
            claim_items();
            lock.lock();
            if (--busy == 0) {
                idle.notify_one();
            }
        }
    }

    std::mutex mutex;
    std::condition_variable started;
    std::condition_variable idle;
    const std::function<void(std::uint64_t)>* work = nullptr;
    std::uint64_t count = 0;
    std::atomic<std::uint64_t> next = 0;
    unsigned busy = 0;
    bool stopping = false;
    std::exception_ptr failure;
    std::uint64_t failed_index = 0;
    std::vector<std::thread> threads;
};

WorkerPool::WorkerPool(unsigned threads) : state_(std::make_unique<State>()) {
    const unsigned total = threads == 0 ? processor_count() : threads;
    try {
        while (state_->threads.size() + 1 < total) {
            state_->threads.emplace_back([state = state_.get()] { state->serve(); });
        }
    } catch (const std::system_error&) {
        // The threads that the system did give do the same work.
        return;
    }
}

WorkerPool::~WorkerPool() {
    {
        const std::lock_guard lock(state_->mutex);
        state_->stopping = true;
    }
    state_->started.notify_all();
    for (std::thread& thread : state_->threads) {
        thread.join();
    }
}

void WorkerPool::for_each(std::uint64_t count, const std::function<void(std::uint64_t)>& work) {
    std::unique_lock lock(state_->mutex);
    state_->work = &work;
    state_->count = count;
    state_->next = 0;
    lock.unlock();
    if (count > 1) {
        state_->started.notify_all();
    }
    state_->claim_items();
    lock.lock();
    state_->idle.wait(lock, [this] { return state_->busy == 0; });
    state_->work = nullptr;
    if (state_->failure) {
        std::rethrow_exception(std::exchange(state_->failure, nullptr));
    }
}

}  // namespace d4r
