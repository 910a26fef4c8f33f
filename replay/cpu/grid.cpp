// Hands out blocks to workers, keeps waiting blocks alive beside new ones, and gathers the results in block order.
#include "replay/cpu/grid.h"

#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <map>
#include <mutex>
#include <thread>

#include "replay/cpu/block.h"

namespace d4r::cpu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t no_block = UINT64_MAX;
constexpr std::uint64_t threads_per_multiprocessor = 2048;
constexpr std::uint64_t blocks_per_multiprocessor = 32;

// Games run with flush-to-zero set, and the caller's rounding mode and exception flags are none of a kernel's business.
class DefaultFloatEnvironment {
public:
    DefaultFloatEnvironment() {
        std::fegetenv(&saved_);
        std::fesetenv(FE_DFL_ENV);
#ifdef __SSE2__
        _mm_setcsr(_MM_MASK_MASK);
#endif
    }
    ~DefaultFloatEnvironment() {
        std::fesetenv(&saved_);
    }
    DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
    DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

private:
    std::fenv_t saved_{};
};

unsigned usable_processors() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

class GridRun {
public:
    explicit GridRun(LaunchState& launch);
    RunResult run();

private:
    // One thread's part. Blocks are numbered by their place in the launch's order.
    struct Worker {
        std::vector<std::unique_ptr<Block>> resident;
        std::vector<std::unique_ptr<Block>> spare;
        std::uint64_t next = 0;  // [next, end) are claimed but not started
        std::uint64_t end = 0;
        std::uint64_t instructions = 0;
        std::uint64_t seen_progress = UINT64_MAX;
        Clock::time_point stalled_since;
        bool gave_up = false;
    };

    void work();
    bool start_block(Worker& worker);
    Block::Status run_block(Block& block);
    void run_resident(Worker& worker);
    void wait_for_others(Worker& worker);
    void collect(Worker& worker, Block& block);
    void record_failure(std::uint64_t number, std::exception_ptr failure);

    LaunchState& launch_;
    const RunOptions& options_;
    std::uint64_t block_count_;
    unsigned thread_count_;
    std::uint64_t batch_;
    std::uint64_t most_waiting_;
    Clock::time_point start_ = Clock::now();

    alignas(64) std::atomic<std::uint64_t> next_block_{0};
    alignas(64) std::atomic<std::uint64_t> failed_block_{no_block};
    std::atomic<bool> anyone_stalled_{false};
    std::atomic<bool> timed_out_{false};
    alignas(64) std::atomic<std::uint64_t> progress_{0};  // counts only once anyone has stalled
    std::atomic<std::uint64_t> waiting_blocks_{0};        // those that share a thread with an earlier one

    std::mutex mutex_;  // for all that follows
    unsigned working_ = 0;
    unsigned given_up_ = 0;
    std::uint64_t given_up_at_ = 0;  // the progress that given_up_ speaks of
    std::exception_ptr failure_;
    std::uint64_t instructions_ = 0;
    std::map<std::uint64_t, std::string> printed_;
    std::map<std::pair<std::uint32_t, Finding::Kind>, std::pair<std::uint64_t, Finding>> findings_;
};

GridRun::GridRun(LaunchState& launch)
    : launch_(launch),
      options_(launch.options),
      block_count_(options_.only_blocks.empty() ? launch.shape.grid.volume() : options_.only_blocks.size()),
      thread_count_(
          std::min<std::uint64_t>(options_.threads == 0 ? usable_processors() : options_.threads, block_count_)),
      batch_(std::clamp<std::uint64_t>(block_count_ / thread_count_ / 64, 1, 16)) {
    const std::uint64_t per_multiprocessor = std::min(
        blocks_per_multiprocessor, threads_per_multiprocessor / round_up(launch.shape.block.volume(), warp_size));
    most_waiting_ = launch.shape.cooperative ? block_count_ : per_multiprocessor * options_.multiprocessors;
}

RunResult GridRun::run() {
    std::vector<std::thread> helpers;
    helpers.reserve(thread_count_);
    working_ = thread_count_;
    for (unsigned index = 1; index < thread_count_; ++index) {
        try {
            helpers.emplace_back([this] { work(); });
        } catch (const std::system_error&) {
            // The results do not depend on how many threads there are.
            const std::lock_guard lock(mutex_);
            --working_;
        }
    }
    work();
    for (std::thread& helper : helpers) {
        helper.join();
    }

    for (const auto& [number, printed] : printed_) {
        if (number <= failed_block_ && options_.print) {
            options_.print(printed);
        }
    }
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    RunResult result{.warp_instructions = instructions_};
    for (auto& [key, found] : findings_) {
        result.findings.push_back(std::move(found.second));
    }
    return result;
}

void GridRun::work() {
    const DefaultFloatEnvironment environment;
    Worker worker;
    try {
        while (!worker.resident.empty() || start_block(worker)) {
            run_resident(worker);
        }
    } catch (...) {
        record_failure(worker.next, std::current_exception());
    }
    const std::lock_guard lock(mutex_);
    instructions_ += worker.instructions;
    --working_;
    ++progress_;
}

bool GridRun::start_block(Worker& worker) {
    if (worker.next == worker.end) {
        if (next_block_.load(std::memory_order_relaxed) >= block_count_) {
            return false;
        }
        worker.next = std::min(next_block_.fetch_add(batch_, std::memory_order_relaxed), block_count_);
        worker.end = std::min(worker.next + batch_, block_count_);
    }
    if (worker.next == worker.end || worker.next > failed_block_.load(std::memory_order_relaxed) || timed_out_) {
        return false;
    }
    if (worker.spare.empty()) {
        worker.spare.push_back(std::make_unique<Block>(launch_));
    }
    const std::uint64_t number = worker.next++;
    const Dimensions& grid = launch_.shape.grid;
    const Dimensions position = options_.only_blocks.empty()
                                    ? Dimensions{static_cast<std::uint32_t>(number % grid.x),
                                                 static_cast<std::uint32_t>(number / grid.x % grid.y),
                                                 static_cast<std::uint32_t>(number / grid.x / grid.y)}
                                    : options_.only_blocks[number];
    worker.resident.push_back(std::move(worker.spare.back()));
    worker.spare.pop_back();
    worker.resident.back()->start(number, position);
    return true;
}

// A block that fails, or that no longer matters because another has, counts as finished.
Block::Status GridRun::run_block(Block& block) {
    if (block.number() > failed_block_.load(std::memory_order_relaxed) || timed_out_) {
        return Block::Status::finished;
    }
    try {
        const Block::Status status = block.run();
        if (options_.timeout.count() > 0 && Clock::now() - start_ > options_.timeout &&
            (status != Block::Status::finished || block.number() + 1 < block_count_)) {
            timed_out_ = true;
            block.fault_where_running(
                KernelFault::Kind::timeout,
                text("the kernel was still running after {} ms; raise --timeout if it needs longer",
                     options_.timeout.count()));
        }
        // It may be waiting for the block that failed.
        const bool waits = status == Block::Status::polling || status == Block::Status::stalled;
        return waits && failed_block_ != no_block ? Block::Status::finished : status;
    } catch (...) {
        record_failure(block.number(), std::current_exception());
        return Block::Status::finished;
    }
}

// Gives each of the worker's blocks a turn. If they all wait, it may be for a block that has not started.
void GridRun::run_resident(Worker& worker) {
    bool any_works = false;
    bool all_stalled = true;
    const std::size_t before = worker.resident.size();
    for (std::unique_ptr<Block>& block : worker.resident) {
        const Block::Status status = run_block(*block);
        any_works |= status == Block::Status::finished || status == Block::Status::working;
        all_stalled &= status == Block::Status::stalled;
        if (status == Block::Status::finished) {
            collect(worker, *block);
            worker.spare.push_back(std::move(block));
        }
    }
    std::erase(worker.resident, nullptr);
    if (before > 1) {
        waiting_blocks_ -= before - std::max<std::size_t>(worker.resident.size(), 1);
    }
    if (!any_works) {
        // Doubling keeps the turns that a grid-wide barrier takes in proportion to the blocks.
        std::size_t wanted = all_stalled ? before : 1;
        for (; wanted > 0 && waiting_blocks_ < most_waiting_ && start_block(worker); --wanted) {
            ++waiting_blocks_;
        }
    }
    if (all_stalled && worker.resident.size() == before) {
        wait_for_others(worker);
    } else if (anyone_stalled_.load(std::memory_order_relaxed)) {
        ++progress_;
    }
}

// It is a deadlock once every worker has seen nothing move, anywhere, for the whole of its patience.
void GridRun::wait_for_others(Worker& worker) {
    anyone_stalled_ = true;
    const std::uint64_t progress = progress_;
    const Clock::time_point now = Clock::now();
    if (progress != worker.seen_progress) {
        worker.seen_progress = progress;
        worker.stalled_since = now;
        worker.gave_up = false;
    }
    if (now - worker.stalled_since < std::chrono::milliseconds(1)) {
        std::this_thread::yield();
        return;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (options_.patience.count() == 0 || now - worker.stalled_since < options_.patience) {
        return;
    }
    std::unique_lock lock(mutex_);
    if (progress != progress_) {
        return;
    }
    if (std::exchange(given_up_at_, progress) != progress) {
        given_up_ = 0;
    }
    given_up_ += std::exchange(worker.gave_up, true) ? 0 : 1;
    if (given_up_ == working_) {
        lock.unlock();
        const Block& block = *worker.resident.front();
        try {
            block.fault_where_running(KernelFault::Kind::deadlock,
                                      "deadlock: every running thread polls memory that no other will change");
        } catch (const KernelFault&) {
            record_failure(block.number(), std::current_exception());
        }
    }
}

void GridRun::collect(Worker& worker, Block& block) {
    worker.instructions += block.instructions();
    std::vector<Finding> findings = block.take_findings();
    if (block.printed().empty() && findings.empty()) {
        return;
    }
    const std::lock_guard lock(mutex_);
    if (!block.printed().empty()) {
        printed_[block.number()] = std::move(block.printed());
    }
    for (Finding& finding : findings) {
        const auto [found, is_new] = findings_.try_emplace({finding.line, finding.kind});
        if (is_new || block.number() < found->second.first) {
            found->second = {block.number(), std::move(finding)};
        }
    }
}

void GridRun::record_failure(std::uint64_t number, std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    if (number < failed_block_) {
        failed_block_ = number;
        failure_ = std::move(failure);
    }
}

}  // namespace

RunResult run_grid(LaunchState& launch) {
    return GridRun(launch).run();
}

}  // namespace d4r::cpu
