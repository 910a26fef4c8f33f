// Chooses the kernel that begins each frame, and changes it when the program shows a better one.
#include "capture/frames/frame_finder.h"

#include <algorithm>
#include <functional>

namespace d4r::capture {
namespace {

constexpr std::uint64_t shortest_frame = 2;
constexpr std::uint64_t fewest_launches_of_single_kernel = 64;
constexpr std::uint64_t shortest_guessed_frame = 3;
// Fewer launches around a loop are taken for a chore that is done every so many frames.
constexpr std::uint64_t fewest_launches_around_loop = 3;

}  // namespace

KernelRounds::KernelRounds(std::string_view kernel) : weight(std::hash<std::string_view>()(kernel)) {}

std::uint64_t FrameFinder::frame_of(KernelRounds& kernel, std::uint64_t frame) {
    const std::uint64_t previous_frame = frame;
    const std::uint64_t length = ++launches_ - kernel.last_launch;
    const std::uint64_t round = sum_ - kernel.sum_before_last;
    const bool is_single_kernel =
        accepts_single_kernel_ && anchor_ == nullptr && kernel.launches >= fewest_launches_of_single_kernel;
    const bool is_regular =
        kernel.launches >= 2 && round == kernel.last_round && (length >= shortest_frame || is_single_kernel);

    if (is_regular && (&kernel == anchor_ || should_give_way(kernel))) {
        // The rounds that it took to find the first anchor are counted, as --frame-start would have.
        frame = is_confirmed_ ? frame + 1 : std::max(frame, kernel.launches) + 1;
        anchor_ = &kernel;
        period_ = length;
        is_confirmed_ = true;
    } else if (&kernel == anchor_ && is_confirmed_) {
        ++frame;
    } else if (&kernel == anchor_) {
        anchor_ = nullptr;
    } else if (kernel.last_launch == 1 && !any_kernel_repeated_ && length >= shortest_guessed_frame) {
        // A pipeline of different kernels is back at its start. That is too likely a frame to wait for proof.
        anchor_ = &kernel;
        period_ = length;
        ++frame;
    }

    boundaries_ += frame != previous_frame ? 1 : 0;
    any_kernel_repeated_ |= kernel.launches != 0;
    ++kernel.launches;
    kernel.last_launch = launches_;
    kernel.boundaries_at_last = boundaries_;
    kernel.sum_before_last = sum_;
    kernel.last_round = round;
    sum_ += kernel.weight;
    return frame;
}

bool FrameFinder::should_give_way(const KernelRounds& kernel) const {
    if (anchor_ == nullptr) {
        return true;
    }
    const std::uint64_t frames_in_round = boundaries_ - kernel.boundaries_at_last;
    if (frames_in_round == 0) {
        return launches_ - anchor_->last_launch > 2 * period_;  // The program has gone on to other work.
    }
    // What passed for frames may be a loop inside one, such as the layers of a network.
    const std::uint64_t length = launches_ - kernel.last_launch;
    const std::uint64_t looped = frames_in_round * period_;
    return frames_in_round >= 2 && std::max(length, looped) - std::min(length, looped) >= fewest_launches_around_loop;
}

}  // namespace d4r::capture
