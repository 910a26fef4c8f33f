// The journal's thread, and the waits for it.
#include "capture/recorder/journal.h"

#include "capture/quiet_thread.h"

namespace d4r::capture {

using namespace std::chrono_literals;

void Journal::add(JournalEntry entry) {
    const std::lock_guard lock(mutex_);
    if (!started_) {
        start_quiet_thread([this] { run(); }).detach();
        started_ = true;
    }
    entries_.push_back(std::move(entry));
    ++entries_added_;
    // With entries, the thread is polling anyway, and waking it would cost the program a system call.
    if (entries_.size() == 1) {
        changed_.notify_all();
    }
}

void Journal::pass_on_early(PendingLaunch& pending, const std::vector<std::shared_ptr<Piece>>& pieces) {
    const std::lock_guard lock(mutex_);
    pending.early_pieces.insert(pending.early_pieces.end(), pieces.begin(), pieces.end());
    changed_.notify_all();
}

PendingLaunch* Journal::launch_with_early_pieces() const {
    const auto* pending = entries_.empty() ? nullptr : std::get_if<std::shared_ptr<PendingLaunch>>(&entries_.front());
    return pending != nullptr && !(*pending)->early_pieces.empty() ? pending->get() : nullptr;
}

void Journal::wait_for_writing(const std::function<bool()>& is_enough) {
    while (!is_enough()) {
        std::unique_lock lock(mutex_);
        const ArchiveSink* sink = opened_sink_;
        if (!is_writing_early_pieces_ && launch_with_early_pieces() == nullptr &&
            (entries_.empty() || !is_ready(entries_.front())) && (sink == nullptr || sink->is_idle())) {
            return;
        }
        changed_.wait_for(lock, 200us);
    }
}

void Journal::wait_for_earlier_entries() {
    // The writer never falls idle beside a thread that launches faster than the disk takes it.
    const std::uint64_t earlier = entries_added_;
    wait_for_writing([&] { return entries_written_ > earlier; });
}

void Journal::wait_for_room() {
    constexpr std::uint64_t most_waiting_entries = 4096;
    wait_for_writing([this] { return entries_added_ < entries_written_ + most_waiting_entries; });
}

void Journal::finish() {
    // A signal handler can get here through _exit, with any lock held, so this only watches the thread, and not for
    // ever.
    constexpr auto patience = 120s;
    const std::uint64_t asked = ++finishes_asked_;
    changed_.notify_all();  // Without the lock this can be missed, which only costs the thread's next poll.
    auto deadline = std::chrono::steady_clock::now() + patience;
    for (std::uint64_t written = entries_written_; started_ && finishes_done_ < asked;) {
        const auto now = std::chrono::steady_clock::now();
        if (const std::uint64_t progress = entries_written_; progress != written) {
            written = progress;
            deadline = now + patience;
        } else if (now > deadline) {
            report("the archive could not be finished, because writing has stalled");
            return;
        }
        std::this_thread::sleep_for(200us);
    }
}

void Journal::run() {
    const GraphSafeScope graph_safe(driver_);
    std::unique_lock lock(mutex_);
    while (true) {
        const std::uint64_t asked = finishes_asked_;
        const bool finishing = asked > finishes_done_;
        if (PendingLaunch* pending = launch_with_early_pieces()) {
            const std::vector<std::shared_ptr<Piece>> pieces = std::exchange(pending->early_pieces, {});
            is_writing_early_pieces_ = true;
            lock.unlock();
            attempt([&] { open_sink().write_early(*pending, pieces); });
            lock.lock();
            is_writing_early_pieces_ = false;
            changed_.notify_all();
        } else if (!entries_.empty() && (finishing || is_ready(entries_.front()))) {
            const JournalEntry& entry = entries_.front();
            lock.unlock();
            attempt([&] { write(entry); });
            lock.lock();
            entries_.pop_front();
            ++entries_written_;
            changed_.notify_all();
        } else if (finishing) {
            lock.unlock();
            attempt([&] {
                if (sink_) {
                    sink_->finish();
                }
            });
            finishes_done_ = asked;
            lock.lock();
        } else {
            // The GPU cannot signal.
            changed_.wait_for(lock, entries_.empty() ? 20'000us : 200us);
        }
    }
}

bool Journal::is_ready(const JournalEntry& entry) {
    if (const auto* present = std::get_if<PendingPresent>(&entry)) {
        return closed_ || present->copy->is_ready();
    }
    const auto* pending = std::get_if<std::shared_ptr<PendingLaunch>>(&entry);
    return pending == nullptr || ((*pending)->state != PendingLaunch::State::being_queued &&
                                  timeline_.status_of(*(*pending)->activity) != CUDA_ERROR_NOT_READY);
}

void Journal::attempt(const std::function<void()>& writing) {
    try {
        if (!closed_) {
            writing();
        }
    } catch (const std::exception& error) {
        closed_ = true;
        report(text("recording has stopped, and the archive keeps the launches that are whole: {}", error.what()));
    }
}

void Journal::write(const JournalEntry& entry) {
    if (const auto* pending = std::get_if<std::shared_ptr<PendingLaunch>>(&entry)) {
        if (!is_ready(entry)) {
            timeline_.wait_for_recorded();
        }
        write(*pending);
    } else if (const auto* gap = std::get_if<Gap>(&entry)) {
        open_sink().write_gap(gap->reason);
    } else if (const auto* end = std::get_if<EndOfSelection>(&entry)) {
        if (sink_) {
            sink_->finish();
        }
        closed_ = end->is_final;
    } else if (const auto* transfer = std::get_if<PendingTransfer>(&entry); transfer != nullptr && sink_) {
        sink_->write(*transfer);
    } else if (const auto* present = std::get_if<PendingPresent>(&entry); present != nullptr && sink_) {
        sink_->write(*present, settings_.workers);
    } else if (const auto* released = std::get_if<ResourceId>(&entry); released != nullptr && sink_) {
        sink_->write_release(*released);
    }
}

void Journal::write(const std::shared_ptr<PendingLaunch>& pending) {
    const PendingLaunch::State state = pending->state;
    if (state == PendingLaunch::State::being_queued) {
        open_sink().write_gap("the program ended while another thread was launching a kernel");
        return;
    }
    const CUresult status = timeline_.status_of(*pending->activity);
    if (status == CUDA_ERROR_NOT_READY) {
        abandoned_.push_back(pending);
    }
    if (state == PendingLaunch::State::queued) {
        open_sink().write(*pending, status, timeline_);
    }
}

ArchiveSink& Journal::open_sink() {
    if (!sink_) {
        sink_ = std::make_unique<ArchiveSink>(settings_);
        opened_sink_ = sink_.get();
    }
    return *sink_;
}

}  // namespace d4r::capture
