// Numbers launches and frames, and decides which launches are recorded.
#pragma once

#include <unordered_map>

#include "capture/settings.h"

namespace d4r::capture {

class LaunchCounter {
public:
    struct Position {
        std::uint64_t launch = 0;
        std::uint64_t frame = 1;  // launches before the first frame's start belong to it
        bool frame_start_seen = false;
    };

    explicit LaunchCounter(const Settings& settings) : settings_(settings) {}

    // Counts a launch, and says whether it is selected.
    bool advance(const std::string& kernel);
    // Counts a graph's launches if nothing of it is to be recorded. If something is, it counts none and says false.
    bool pass_over(const std::vector<const std::string*>& kernels);
    // Takes back a launch that the driver refused, unless another has been counted since.
    void take_back(const Position& before);
    const Position& position() const { return position_; }
    bool is_in_selected_frame() const { return settings_.selection.frames.contains(position_.frame); }
    // If nothing was selected, counting goes on, so that doubt() can say what there was.
    bool is_past_selection() const { return any_selected_ && position_.frame > settings_.selection.frames.last(); }
    // Why the options may not have done what the user meant; empty if they did.
    std::string doubt() const;

private:
    struct Matches {
        bool starts_frame = false;
        bool is_selected = false;
    };

    const Settings& settings_;
    Position position_;
    bool any_selected_ = false;
    std::unordered_map<std::string, Matches> matches_;
};

}  // namespace d4r::capture
