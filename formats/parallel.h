// Spreads a loop over threads that wait between loops.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace d4r {

// The processors that this process may use.
unsigned processor_count();

// One thread at a time may use a pool, and not across a fork.
class WorkerPool {
public:
    // 0: one for each processor. The caller's thread is one of them.
    explicit WorkerPool(unsigned threads = 0);
    ~WorkerPool();
    WorkerPool(const WorkerPool&) = delete;
    WorkerPool& operator=(const WorkerPool&) = delete;

    // Calls work(0) to work(count - 1). If some throw, later ones may be left out, and the lowest one's exception is
    // rethrown.
    void for_each(std::uint64_t count, const std::function<void(std::uint64_t)>& work);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace d4r
