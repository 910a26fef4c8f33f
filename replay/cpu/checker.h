// What --check keeps for a block: who last touched each byte of shared memory, and which threads have synchronised.
#pragma once

#include <set>

#include "replay/cpu/block.h"
#include "replay/cpu/resolve.h"

namespace d4r::cpu {

// Threads are numbered within the block. Two accesses race if one writes, they are not both strong, and no chain of
// synchronisation orders them. Across warps that order is kept for whole warps, which can hide a race but never
// invents one.
class Checker {
public:
    Checker(Block& block, std::uint32_t shared_end);

    void start_block();
    std::vector<Finding> take_findings();

    bool has_found(Finding::Kind kind, const Operation& operation) const;
    void report(Finding::Kind kind, const Operation& operation, unsigned thread, const std::string& what);
    // Zeros that stand in for the memory of a rejected access.
    std::byte* scratch(std::uint32_t size);

    // Called before the access takes place.
    void note_access(const Operation& operation, unsigned thread, const Access& access, const Resolved& resolved);
    // Once the writes that have been noted have taken place, reports those that conflict and changed something.
    void judge_suspects();
    // Turns the write that was noted last into a cp.async, which no thread may touch until it has been waited for.
    void note_async_copy(unsigned thread);
    void commit_async_copies(unsigned thread);
    // Completes all but the newest groups; if `uncommitted`, the copies that are in no group yet too.
    void wait_for_async_copies(unsigned thread, std::size_t groups_left, bool uncommitted);

    void synchronise_lanes(const Warp& warp, LaneMask lanes);
    void arrive_at_barrier(const WarpState& state, unsigned number);
    void release_barrier(const std::vector<WarpState>& warps, unsigned number, std::uint32_t waiting, bool is_everyone);
    // The active lanes have stored something in this step.
    void note_work(const Warp& warp, std::uint32_t step);

private:
    using Time = std::uint64_t;
    // For each warp, or each lane of one, the time before which its accesses are known to be complete.
    using Clock = std::array<Time, warp_size>;
    static constexpr Time in_flight = UINT64_MAX;

    struct Touch {
        Time time = 0;
        std::uint32_t operation = 0;
        std::uint16_t thread = 0;
        bool strong = false;
    };
    struct History {
        Touch write;
        std::array<Touch, 2> reads;  // by different threads, and of different warps if there are any
    };
    struct Span {
        std::uint32_t address = 0;
        std::uint32_t size = 0;
    };
    // A write that conflicts with an earlier access, and is harmless if it turns out to leave the bytes as they were.
    struct Suspect {
        Touch earlier;
        Touch write;
        bool earlier_wrote = false;
        std::uint32_t address = 0;
        std::byte before{};
    };
    // Steps, or no_index.
    struct Path {
        std::uint32_t last_barrier = ptx::no_index;
        std::uint32_t last_work = ptx::no_index;  // since that barrier
    };
    struct AsyncCopies {
        std::vector<Span> uncommitted;
        std::deque<std::vector<Span>> groups;
    };

    void report_at(Finding::Kind kind, std::uint32_t line, unsigned thread, const std::string& what);
    std::uint32_t line_of(const Touch& touch) const;
    bool conflicts(const Touch& earlier, const Touch& touch) const;
    void note_shared(const Touch& touch, const Access& access, Span span);
    void report_race(const Touch& earlier, bool earlier_wrote, const Touch& touch, bool writes, std::uint32_t address);
    void publish(unsigned warp, Clock& object);
    void learn(unsigned warp, const Clock& object);
    void check_divergence(const std::vector<WarpState>& warps, std::uint32_t waiting);
    const std::vector<bool>& steps_after(std::uint32_t step);

    Block& block_;
    Time now_ = 1;
    Time block_start_ = 1;
    Time last_full_barrier_ = 1;
    std::vector<History> histories_;  // by shared address
    std::vector<Clock> warp_clocks_;  // by warp: what all its lanes know of each warp
    std::vector<Clock> lane_clocks_;  // by thread: what it knows of each lane of its own warp
    std::array<Clock, 16> barrier_clocks_{};
    std::unordered_map<const std::byte*, Clock> word_clocks_;  // of the words that have had strong accesses
    std::vector<Suspect> suspects_;
    Span last_write_;
    std::vector<AsyncCopies> async_copies_;  // by thread
    std::vector<Path> paths_;                // by thread
    std::unordered_map<std::uint32_t, std::vector<bool>> steps_after_;
    Bytes scratch_;
    std::set<std::pair<std::uint32_t, Finding::Kind>> found_;
    std::vector<Finding> findings_;
};

}  // namespace d4r::cpu
