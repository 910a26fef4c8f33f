// Finds frames in the order of a program's launches, as they come and in constant time for each.
#pragma once

#include <cstdint>
#include <string_view>

namespace d4r::capture {

// What is remembered of one kernel. Its *round* is what was launched from one of its launches up to the next.
struct KernelRounds {
    KernelRounds() = default;
    explicit KernelRounds(std::string_view kernel);

    std::uint64_t weight = 0;  // rounds are compared by the sum of these, so threads may interleave
    std::uint64_t launches = 0;
    std::uint64_t last_launch = 0;
    std::uint64_t boundaries_at_last = 0;
    std::uint64_t sum_before_last = 0;
    std::uint64_t last_round = 0;
};

// Frames begin at the *anchor*: the first kernel to have two equal rounds running, with other kernels in them.
class FrameFinder {
public:
    FrameFinder() = default;
    // A long run of a single kernel is as often a program clearing its buffers. But a trigger would wait for ever in a
    // program that does nothing else, so each launch of such a run can count as a frame until better ones are found.
    explicit FrameFinder(bool accepts_single_kernel) : accepts_single_kernel_(accepts_single_kernel) {}

    // The frame of the next launch, given that of the one before.
    std::uint64_t frame_of(KernelRounds& kernel, std::uint64_t frame);

    // Null while there is none.
    const KernelRounds* anchor() const { return anchor_; }
    std::uint64_t launches_in_frame() const { return period_; }

private:
    bool should_give_way(const KernelRounds& kernel) const;

    const KernelRounds* anchor_ = nullptr;
    std::uint64_t period_ = 0;
    std::uint64_t launches_ = 0;
    std::uint64_t boundaries_ = 0;  // frame numbers can leap
    std::uint64_t sum_ = 0;
    bool accepts_single_kernel_ = false;
    bool is_confirmed_ = false;
    bool any_kernel_repeated_ = false;
};

}  // namespace d4r::capture
