// The queue between the hooks and the archive, and the thread that empties it in the order of the calls.
#pragma once

#include <condition_variable>
#include <variant>

#include "capture/recorder/archive_sink.h"

namespace d4r::capture {

struct Gap {
    std::string reason;
};

// The last selected frame is over. Games are often killed and not closed, so the index does not wait for the exit.
struct EndOfSelection {
    bool is_final = true;  // if not, a trigger may add frames
};

// A ResourceId stands for that resource's release.
using JournalEntry =
    std::variant<std::shared_ptr<PendingLaunch>, PendingTransfer, PendingPresent, ResourceId, Gap, EndOfSelection>;

// Any thread may call. It is never destroyed: its thread runs until the process ends.
class Journal {
public:
    Journal(const Driver& driver, const Settings& settings, Timeline& timeline)
        : driver_(driver), settings_(settings), timeline_(timeline) {}

    // The first entry starts the thread, and the first launch or gap creates the archive.
    void add(JournalEntry entry);
    // Whether writing has failed, or has got to the end of the selection. Nothing more is stored then.
    bool is_closed() const { return closed_; }

    // Lets the thread have harvested pieces of a launch without waiting for its end.
    void pass_on_early(PendingLaunch& pending, const std::vector<std::shared_ptr<Piece>>& pieces);
    // Waits until `is_enough`, or until all is written up to an entry that the GPU has not finished.
    void wait_for_writing(const std::function<bool()>& is_enough);
    // The same, but no longer than it takes to pass on the entries that there are now, and one more.
    void wait_for_earlier_entries();
    // Staging memory holds back only launches that send data. This does it for the others, and for transfers. The
    // caller must hold no lock.
    void wait_for_room();
    // Writes all that can still finish, and then the index. Later entries need another call.
    void finish();

private:
    void run();
    bool is_ready(const JournalEntry& entry);
    // The front entry's, if it has any. Needs the lock.
    PendingLaunch* launch_with_early_pieces() const;
    void write(const JournalEntry& entry);
    void write(const std::shared_ptr<PendingLaunch>& pending);
    void attempt(const std::function<void()>& writing);
    ArchiveSink& open_sink();

    const Driver& driver_;
    const Settings& settings_;
    Timeline& timeline_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<JournalEntry> entries_;  // the front stays until it has been written
    bool is_writing_early_pieces_ = false;
    std::atomic<const ArchiveSink*> opened_sink_ = nullptr;
    std::atomic<bool> started_ = false;
    std::atomic<bool> closed_ = false;
    std::atomic<std::uint64_t> finishes_asked_ = 0;
    std::atomic<std::uint64_t> finishes_done_ = 0;
    std::atomic<std::uint64_t> entries_added_ = 0;
    std::atomic<std::uint64_t> entries_written_ = 0;

    // The thread's own.
    std::unique_ptr<ArchiveSink> sink_;
    std::vector<std::shared_ptr<PendingLaunch>> abandoned_;  // their copies may yet land in their staging memory
};

}  // namespace d4r::capture
