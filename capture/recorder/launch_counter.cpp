// Applies --frame-start, --frames and --kernel to the sequence of launches.
#include "capture/recorder/launch_counter.h"

#include <utility>

#include "formats/text.h"

namespace d4r::capture {

bool LaunchCounter::advance(const std::string& kernel) {
    const auto [entry, is_new] = matches_.try_emplace(kernel);
    if (is_new) {
        entry->second = {.starts_frame = settings_.frame_start && settings_.frame_start->matches(kernel),
                         .is_selected = settings_.selection.kernel.matches(kernel)};
    }
    ++position_.launch;
    if (entry->second.starts_frame && std::exchange(position_.frame_start_seen, true)) {
        ++position_.frame;
    }
    const bool is_selected = entry->second.is_selected && is_in_selected_frame();
    any_selected_ |= is_selected;
    return is_selected;
}

bool LaunchCounter::pass_over(const std::vector<const std::string*>& kernels) {
    const Position start = position_;
    bool is_wanted = kernels.empty() && is_in_selected_frame();
    for (auto kernel = kernels.begin(); kernel != kernels.end() && !is_wanted; ++kernel) {
        advance(**kernel);
        is_wanted = is_in_selected_frame() || is_past_selection();
    }
    if (is_wanted) {
        position_ = start;
    }
    return !is_wanted;
}

void LaunchCounter::take_back(const Position& before) {
    if (position_.launch == before.launch + 1) {
        position_ = before;
    }
}

std::string LaunchCounter::doubt() const {
    if (position_.launch == 0) {
        return {};
    }
    if (settings_.frame_start && !position_.frame_start_seen) {
        return text("--frame-start {} matched no kernel's whole name, so all {} are in frame 1",
                    settings_.options.frame_start, counted(position_.launch, "launch", "launches"));
    }
    if (!any_selected_) {
        return text("--frames and --kernel selected none of the program's {} in {}",
                    counted(position_.launch, "launch", "launches"), counted(position_.frame, "frame"));
    }
    return {};
}

}  // namespace d4r::capture
