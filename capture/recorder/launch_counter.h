// Numbers launches and frames, and decides which launches are recorded.
#pragma once

#include <unordered_map>

#include "capture/frames/frame_finder.h"
#include "capture/frames/triggers.h"
#include "capture/settings.h"

namespace d4r::capture {

// What the counter knows of the kernels of one name. It lasts as long as the counter.
struct CountedKernel {
    std::string name;
    bool starts_frame = false;
    bool is_selected = false;
    KernelRounds rounds;
};

class LaunchCounter {
public:
    // All that taking a launch back restores.
    struct Position {
        std::uint64_t launch = 0;
        std::uint64_t frame = 1;  // launches before the first frame's start belong to it
        FrameFinder finder;
        std::uint64_t triggers_seen = 0;
        std::uint64_t triggers_taken = 0;
        std::uint64_t triggered_frames_left = 0;  // with this one
        bool frame_start_seen = false;
        bool is_in_selected_frame = false;
        bool is_past_last_frame = false;
        bool begins_pause = false;
    };

    explicit LaunchCounter(const Settings& settings);

    CountedKernel& kernel_named(const std::string& name);
    // Counts a launch, and says whether it is selected.
    bool advance(CountedKernel& kernel);
    bool advance(const std::string& kernel) { return advance(kernel_named(kernel)); }
    // Counts a graph's launches if nothing of it is to be recorded. If something is, it counts none and says false.
    bool pass_over(const std::vector<const std::string*>& kernels);
    // Takes back a launch that the driver refused, unless another has been counted since.
    void take_back(const Position& before);
    void take_back_last(std::uint64_t launch);

    const Position& position() const { return position_; }
    bool is_in_selected_frame() const { return position_.is_in_selected_frame; }
    // If nothing was selected, counting goes on, so that doubt() can say what there was.
    bool is_past_selection() const { return any_selected_ && position_.is_past_last_frame; }
    // Whether the last launch is the first after recorded frames, with a trigger that may yet ask for more.
    bool begins_pause() const { return position_.begins_pause; }
    // Whether counting the last launch is not all that must be done for it.
    bool needs_recorder() const { return is_in_selected_frame() || is_past_selection() || begins_pause(); }
    // For launches that are counted later than they are made: whether one of the next frames may be selected.
    bool is_selection_within(std::uint64_t frames);
    // While this is on, a trigger that has fired waits, for a few frames at most.
    void hold_triggers(bool is_held) { are_triggers_held_ = is_held; }
    // Why the options may not have done what the user meant; empty if they did.
    std::string doubt() const;

private:
    struct Change {
        CountedKernel* kernel = nullptr;
        KernelRounds before;
    };

    std::uint64_t frame_of(CountedKernel& kernel);
    void begin_frame(std::uint64_t frame);
    void follow_triggers();
    void announce_anchor(const CountedKernel& kernel);
    bool is_listed(std::uint64_t frame) const;
    std::string doubt_about_frames() const;

    const Settings& settings_;
    Triggers triggers_;
    Position position_;
    Position before_last_;
    Change last_change_;
    bool any_selected_ = false;
    bool are_triggers_held_ = false;
    std::uint64_t frames_held_ = 0;
    std::unordered_map<std::string, CountedKernel> kernels_;
    // Not part of the position, so that a launch that is counted again is not announced again.
    std::uint64_t announced_triggers_ = 0;
    std::vector<const CountedKernel*> announced_anchors_;
};

}  // namespace d4r::capture
