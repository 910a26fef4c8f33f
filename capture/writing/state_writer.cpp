// Workers hash, compress and append chunks in any order; one more thread applies their ids in the order of the calls.
#include "capture/writing/state_writer.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <system_error>

#include "capture/writing/timings.h"
#include "formats/lean.h"

namespace d4r::capture {
namespace {

// Enough to repay the tables that are made for them, and few enough that one image keeps several workers busy.
constexpr std::size_t chunks_in_job = 32;
// Steps hold no staging memory, whose lack is what otherwise makes the program wait for a slow disk.
constexpr std::size_t most_waiting_steps = 1024;
// Chunks that are stored far ahead of their launches' records could take all that is left of a disk, and leave no whole
// launch. This still gives every worker something to do.
constexpr std::size_t most_storing_steps = 32;

}  // namespace

Track::Track(const Resource& resource)
    : size_(resource.size),
      element_bytes_(resource.kind == ResourceKind::array ? resource.shape.texel.texel_bytes() : 0),
      ids_(chunk_count(resource.size)) {}

struct StateWriter::Update {
    std::vector<std::pair<std::uint64_t, ChunkId>> named;  // chunks that need no storing

    std::uint32_t element_bytes = 0;
    std::vector<std::uint64_t> indices;
    std::vector<ByteView> bytes;
    std::vector<ChunkId> ids;
    std::shared_ptr<void> keeper;
    std::size_t unfinished_jobs = 0;  // under the writer's lock
};

StateWriter::StateWriter(ArchiveWriter& archive, unsigned workers) : archive_(archive) {
    // Without the first two this cannot work; any number of further workers do the same job.
    try {
        threads_.emplace_back([this] { run_steps(); });
        while (threads_.size() <= workers) {
            threads_.emplace_back([this] { store_chunks(); });
        }
    } catch (const std::system_error& error) {
        if (threads_.size() < 2) {
            const std::lock_guard lock(mutex_);
            failure_ = std::make_exception_ptr(Error(text("cannot start a thread: {}", error.what())));
        }
    }
}

StateWriter::~StateWriter() {
    {
        const std::lock_guard lock(mutex_);
        is_stopping_ = true;
    }
    has_job_.notify_all();
    has_step_.notify_all();
    for (std::thread& thread : threads_) {
        thread.join();
    }
}

void StateWriter::set_lean(const Lean& lean) {
    if (!lean_ || lean_->full_state != lean.full_state || lean_->seed != lean.seed) {
        ++full_states_;
        produced_.clear();
        digest_of_zeros_ = lean_digest_of(Bytes(chunk_bytes), lean.seed);
    }
    lean_ = lean;
}

std::optional<ChunkId> StateWriter::lean_id(ChunkId digest, Origin origin) {
    if (digest == digest_of_zeros_) {
        return zero_chunk_id;
    }
    if (origin == Origin::produced) {
        produced_.insert(digest);
        return digest;
    }
    return origin == Origin::outside && produced_.contains(digest) ? std::optional(digest) : std::nullopt;
}

void StateWriter::update(const std::shared_ptr<Track>& track, Changes changes) {
    if (lean_ && std::exchange(track->full_state_, full_states_) != full_states_) {
        track->digests_.assign(chunk_count(track->size_), zero_chunk_id);
    }
    auto update = std::make_shared<Update>();
    for (const SeenChunk& chunk : changes.chunks) {
        if (lean_) {
            const ChunkId digest = is_constant(chunk.digest) ? lean_digest_of(chunk.bytes, lean_->seed) : chunk.digest;
            if (std::exchange(track->digests_.at(chunk.index), digest) == digest) {
                continue;
            }
            if (const std::optional<ChunkId> id =
                    lean_id(digest, chunk.bytes.empty() ? Origin::produced : changes.origin)) {
                update->named.emplace_back(chunk.index, *id);
                continue;
            }
        }
        update->indices.push_back(chunk.index);
        update->bytes.push_back(chunk.bytes);
    }
    if (update->indices.empty() && update->named.empty()) {
        return;
    }
    if (!update->indices.empty()) {
        update->element_bytes = track->element_bytes_;
        update->ids.resize(update->indices.size());
        update->keeper = std::move(changes.keeper);
    }
    enqueue({update, [track, &applied = *update] {
                 const auto apply = [&](std::uint64_t index, ChunkId id) {
                     if (std::exchange(track->ids_.at(index), id) != id) {
                         track->content_.reset();
                     }
                 };
                 for (const auto& [index, id] : applied.named) {
                     apply(index, id);
                 }
                 for (std::size_t item = 0; item < applied.ids.size(); ++item) {
                     apply(applied.indices[item], applied.ids[item]);
                 }
             }});
}

void StateWriter::in_order(std::function<void()> step) {
    enqueue({nullptr, std::move(step)});
}

Content StateWriter::content_of(Track& track) {
    if (!track.content_) {
        track.content_ = archive_.store_tree(track.ids_, track.size_);
    }
    return *track.content_;
}

void StateWriter::enqueue(Step step) {
    std::unique_lock lock(mutex_);
    step_done_.wait(lock, [this] { return steps_.size() < most_waiting_steps && storing_steps_ < most_storing_steps; });
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    const std::size_t chunks = step.update ? step.update->indices.size() : 0;
    for (std::size_t first = 0; first < chunks; first += chunks_in_job) {
        jobs_.push_back({step.update, first, std::min(chunks_in_job, chunks - first)});
        ++step.update->unfinished_jobs;
    }
    storing_steps_ += chunks != 0 ? 1 : 0;
    steps_.push_back(std::move(step));
    const bool is_next = steps_.size() == 1;
    lock.unlock();
    for (std::size_t first = 0; first < chunks; first += chunks_in_job) {
        has_job_.notify_one();
    }
    if (chunks == 0 && is_next) {
        has_step_.notify_one();
    }
}

void StateWriter::drain() {
    std::unique_lock lock(mutex_);
    step_done_.wait(lock, [this] { return steps_.empty(); });
    if (failure_) {
        std::rethrow_exception(failure_);
    }
}

bool StateWriter::is_idle() const {
    const std::lock_guard lock(mutex_);
    return steps_.empty();
}

// After a failure the queues are still emptied, which gives the staging memory back.
void StateWriter::attempt(std::unique_lock<std::mutex>& lock, const std::function<void()>& work) {
    if (failure_) {
        return;
    }
    std::exception_ptr failure;
    lock.unlock();
    try {
        work();
    } catch (...) {
        failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) {
        failure_ = failure;
    }
}

void StateWriter::store_chunks() {
    // The program's own threads come first; it waits for these when it has to. On Linux this sets one thread's
    // priority.
    constexpr int politeness = 5;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + politeness);
    // Nor does one that wakes push another thread off its processor.
    const sched_param no_priority{};
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
    std::unique_lock lock(mutex_);
    while (true) {
        has_job_.wait(lock, [this] { return is_stopping_ || !jobs_.empty(); });
        if (is_stopping_) {
            return;
        }
        const Job job = std::move(jobs_.front());
        jobs_.pop_front();
        const bool is_behind = !jobs_.empty() || job.first != 0;
        Update& update = *job.update;
        attempt(lock, [&] {
            const Stopwatch stopwatch(Cost::storing_chunks);
            // One at a time, chunks are packed with more care.
            const std::size_t together = is_behind ? job.count : 1;
            for (std::size_t first = job.first; first < job.first + job.count; first += together) {
                archive_.store_chunks(std::span(update.bytes).subspan(first, together), update.element_bytes,
                                      std::span(update.ids).subspan(first, together));
            }
        });
        if (--update.unfinished_jobs == 0) {
            update.keeper.reset();
            has_step_.notify_one();
        }
    }
}

void StateWriter::run_steps() {
    const auto is_ready = [](const Step& step) { return !step.update || step.update->unfinished_jobs == 0; };
    std::unique_lock lock(mutex_);
    while (true) {
        has_step_.wait(lock, [&] { return is_stopping_ || (!steps_.empty() && is_ready(steps_.front())); });
        if (is_stopping_) {
            return;
        }
        attempt(lock, [&step = steps_.front()] {
            const Stopwatch stopwatch(Cost::writing_records);
            std::exchange(step.run, nullptr)();
        });
        storing_steps_ -= steps_.front().update && !steps_.front().update->indices.empty() ? 1 : 0;
        steps_.pop_front();
        step_done_.notify_all();
    }
}

}  // namespace d4r::capture
