// Gathers small parts, and queues large ones for the thread or writes them at once.
#include "formats/archive/output_queue.h"

#include <system_error>
#include <utility>

#include "formats/error.h"

namespace d4r::archive {
namespace {

constexpr std::size_t most_gathered_bytes = 16 << 10;
// A millisecond or two of writing: enough to bridge the waking of a thread, and short for a launch that waits behind
// it.
constexpr std::size_t most_queued_bytes = 6 << 20;

}  // namespace

OutputQueue::OutputQueue(const std::filesystem::path& path) try : path_(path), file_(path) {
} catch (const Error& error) {
    fail("cannot write {}: {}", path.string(), error.what());
}

OutputQueue::~OutputQueue() {
    if (thread_.joinable()) {
        Lock lock(mutex_);
        is_stopping_ = true;
        lock.unlock();
        has_work_.notify_one();
        thread_.join();
    }
}

void OutputQueue::start_thread() {
    const Lock lock(mutex_);
    try {
        if (!thread_.joinable()) {
            thread_ = std::thread([this] { run(); });
        }
    } catch (const std::system_error&) {
        return;  // The callers go on writing for themselves.
    }
}

void OutputQueue::append(ByteView bytes) {
    const Lock lock(mutex_);
    check_sound();
    const bool fits = gathered_.size() + bytes.size() <= most_gathered_bytes;
    if (!fits && !thread_.joinable()) {
        failure_ = write(gathered_, bytes);
        gathered_.clear();
        check_sound();
        return;
    }
    gathered_.insert(gathered_.end(), bytes.begin(), bytes.end());
    if (!fits) {
        queue(gathered_);
    }
}

void OutputQueue::take(Bytes& bytes) {
    Lock lock(mutex_);
    if (!thread_.joinable() || bytes.size() <= most_gathered_bytes) {
        lock.unlock();
        append(bytes);
        bytes.clear();
        return;
    }
    check_sound();
    queue(gathered_);
    queue(bytes);
    if (!spares_.empty()) {
        bytes = std::move(spares_.back());
        spares_.pop_back();
    }
}

void OutputQueue::wait_for_room() {
    Lock lock(mutex_);
    has_room_.wait(lock, [this] { return queued_bytes_ < most_queued_bytes; });
    check_sound();
}

void OutputQueue::flush(std::uint64_t size) {
    Lock lock(mutex_);
    check_sound();
    if (thread_.joinable()) {
        queue(gathered_);
        has_written_.wait(lock, [&] { return written_ >= size || !failure_.empty(); });
    } else {
        failure_ = write(gathered_);
        gathered_.clear();
    }
    if (written_ < size) {
        check_sound();
    }
}

void OutputQueue::queue(Bytes& bytes) {
    if (!bytes.empty()) {
        queued_bytes_ += bytes.size();
        queued_.push_back(std::exchange(bytes, {}));
        has_work_.notify_one();
    }
}

void OutputQueue::run() {
    Lock lock(mutex_);
    while (true) {
        has_work_.wait(lock, [this] { return is_stopping_ || !queued_.empty(); });
        if (is_stopping_) {
            return;
        }
        Bytes bytes = std::move(queued_.front());
        queued_.pop_front();
        if (failure_.empty()) {
            lock.unlock();
            std::string failure = write(bytes);
            lock.lock();
            failure_ = std::move(failure);
        }
        queued_bytes_ -= bytes.size();
        // A fresh buffer of this size would come from the system, page by page.
        constexpr std::size_t most_spares = 16;
        if (bytes.capacity() > 4 * most_gathered_bytes && spares_.size() < most_spares) {
            bytes.clear();
            spares_.push_back(std::move(bytes));
        }
        has_written_.notify_all();
        // Waking a worker after each write would keep this thread from its next one.
        if (queued_bytes_ <= most_queued_bytes / 2) {
            has_room_.notify_all();
        }
    }
}

// Gives the cause of a failure, or nothing.
std::string OutputQueue::write(ByteView first, ByteView second) {
    const auto began = std::chrono::steady_clock::now();
    std::string failure;
    try {
        while (!first.empty() || !second.empty()) {
            const std::size_t count = file_.append(first, second);
            const std::size_t from_first = std::min(count, first.size());
            first = first.subspan(from_first);
            second = second.subspan(count - from_first);
            written_ += count;
        }
    } catch (const std::exception& error) {
        failure = error.what();
    }
    nanoseconds_writing_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
    return failure;
}

void OutputQueue::check_sound() const {
    if (!failure_.empty()) {
        fail("cannot write {}: {}", path_, failure_);
    }
}

}  // namespace d4r::archive
