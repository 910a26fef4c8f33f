// Turns the chunks that changed in resources into archive contents, on worker threads. It knows nothing of drivers.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "formats/archive/recent_ids.h"
#include "formats/archive/writer.h"

namespace d4r::capture {

// A chunk that may differ from what its track holds.
struct SeenChunk {
    std::uint64_t index = 0;
    ChunkId digest;  // lean_digest_of() its bytes, or zero_chunk_id to have that computed where it is needed
    ByteView bytes;  // given the digest, may be empty for what a launch has produced since the last full state
};

enum class Origin {
    outside,   // seen before a launch: an input, or a copy of something produced
    kept,      // written by a launch, and stored
    produced,  // written by a launch, and named by its digest; only in lean archives
};

struct Changes {
    Origin origin = Origin::outside;
    std::vector<SeenChunk> chunks;
    std::shared_ptr<void> keeper;  // of the bytes; let go, on any thread, as soon as they are no longer needed
};

// One resource's state, as a sequence of changes leaves it. The first ones, and the first after each
// full state begins, must be of Origin::outside and cover every chunk.
class Track {
public:
    explicit Track(const Resource& resource);

private:
    friend class StateWriter;
    std::uint64_t size_;
    std::uint32_t element_bytes_;

    // The caller's thread's.
    std::uint64_t full_state_ = 0;
    std::vector<ChunkId> digests_;

    // The writing thread's.
    std::vector<ChunkId> ids_;
    std::optional<Content> content_;
};

// One thread calls, and the archive gets things in the order of its calls. After a failure, such as a full disk, every
// call throws that Error. The threads inherit the signal mask of the one that constructs this.
class StateWriter {
public:
    StateWriter(ArchiveWriter& archive, unsigned workers);
    // Drops what has not been written.
    ~StateWriter();
    StateWriter(const StateWriter&) = delete;
    StateWriter& operator=(const StateWriter&) = delete;

    // Makes the following changes those of a launch of a lean archive, and begins a full state if that launch does.
    void set_lean(const Lean& lean);
    void update(const std::shared_ptr<Track>& track, Changes changes);
    // Runs a step on the writing thread, once all earlier changes are in the archive and before any later one counts.
    void in_order(std::function<void()> step);
    // Only within such a step.
    Content content_of(Track& track);

    void drain();
    // Any thread may ask.
    bool is_idle() const;

private:
    struct Update;
    struct Job {
        std::shared_ptr<Update> update;
        std::size_t first = 0;
        std::size_t count = 0;
    };
    struct Step {
        std::shared_ptr<Update> update;  // which it waits for, if any
        std::function<void()> run;
    };

    // The id of a chunk that a lean archive need not store.
    std::optional<ChunkId> lean_id(ChunkId digest, Origin origin);
    void enqueue(Step step);
    void store_chunks();
    void run_steps();
    void attempt(std::unique_lock<std::mutex>& lock, const std::function<void()>& work);

    ArchiveWriter& archive_;

    // The caller's thread's.
    std::optional<Lean> lean_;
    std::uint64_t full_states_ = 0;
    ChunkId digest_of_zeros_;
    archive::RecentIds produced_;  // since the last full state; a copy of what it has forgotten is merely stored

    mutable std::mutex mutex_;
    std::condition_variable has_job_;
    std::condition_variable has_step_;
    std::condition_variable step_done_;
    std::deque<Job> jobs_;
    std::deque<Step> steps_;         // the front stays until it has run
    std::size_t storing_steps_ = 0;  // those of them that have chunks to store
    std::exception_ptr failure_;
    bool is_stopping_ = false;
    std::vector<std::thread> threads_;
};

}  // namespace d4r::capture
