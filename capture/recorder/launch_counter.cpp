// Divides the sequence of launches into frames, and applies --frames, the triggers and --kernel to it.
#include "capture/recorder/launch_counter.h"

#include <algorithm>
#include <utility>

#include "capture/frames/frame_marks.h"
#include "formats/text.h"

namespace d4r::capture {

LaunchCounter::LaunchCounter(const Settings& settings) : settings_(settings), triggers_(settings.triggers) {
    position_.is_in_selected_frame = is_listed(1);
    // Listed frames are numbered the same with and without triggers.
    position_.finder = FrameFinder(settings.triggers.any() && !settings.lists_frames());
}

CountedKernel& LaunchCounter::kernel_named(const std::string& name) {
    const auto [entry, is_new] = kernels_.try_emplace(name);
    if (is_new) {
        entry->second = {.name = name,
                         .starts_frame = settings_.frame_start && settings_.frame_start->matches(name),
                         .is_selected = settings_.selection.kernel.matches(name),
                         .rounds = KernelRounds(name)};
    }
    return entry->second;
}

bool LaunchCounter::advance(CountedKernel& kernel) {
    before_last_ = position_;
    last_change_ = {&kernel, kernel.rounds};
    position_.begins_pause = false;
    const std::uint64_t frame = frame_of(kernel);
    if (++position_.launch == 1 || frame != position_.frame) {
        begin_frame(frame);
        if (position_.finder.anchor() == &kernel.rounds) {
            announce_anchor(kernel);
        }
    }
    const bool is_selected = kernel.is_selected && is_in_selected_frame();
    any_selected_ |= is_selected;
    return is_selected;
}

std::uint64_t LaunchCounter::frame_of(CountedKernel& kernel) {
    switch (settings_.frame_source) {
        case FrameSource::kernel:
            return position_.frame + (kernel.starts_frame && std::exchange(position_.frame_start_seen, true) ? 1 : 0);
        case FrameSource::repetition: return position_.finder.frame_of(kernel.rounds, position_.frame);
        case FrameSource::range: return std::max<std::uint64_t>(frame_ranges_begun, 1);
        case FrameSource::present: return frames_presented + 1;
        case FrameSource::none: break;
    }
    return 1;
}

[[gnu::noinline]] void LaunchCounter::begin_frame(std::uint64_t frame) {
    const TriggerSettings& triggers = settings_.triggers;
    const bool was_recording = position_.is_in_selected_frame && position_.launch > 1;
    position_.frame = frame;
    if (triggers.any()) {
        follow_triggers();
    }
    position_.is_in_selected_frame = position_.triggered_frames_left != 0 || is_listed(frame);

    const bool awaits_trigger = triggers.any() && position_.triggers_taken < triggers.limit;
    const bool awaits_listed = settings_.lists_frames() && frame < settings_.selection.frames.last();
    position_.is_past_last_frame = !position_.is_in_selected_frame && !awaits_trigger && !awaits_listed;
    position_.begins_pause = was_recording && !position_.is_in_selected_frame && awaits_trigger;
}

void LaunchCounter::follow_triggers() {
    const TriggerSettings& triggers = settings_.triggers;
    position_.triggered_frames_left -= position_.triggered_frames_left != 0 ? 1 : 0;
    if (position_.triggers_taken == triggers.limit) {
        return;
    }
    constexpr std::uint64_t most_frames_held = 8;
    const std::uint64_t fired = triggers_.count();
    if (fired != position_.triggers_seen && !(are_triggers_held_ && ++frames_held_ <= most_frames_held)) {
        frames_held_ = 0;
        position_.triggers_seen = fired;
        position_.triggered_frames_left = triggers.frames;
        if (++position_.triggers_taken > announced_triggers_) {
            announced_triggers_ = position_.triggers_taken;
            report(text("recording {} from frame {}", counted(triggers.frames, "frame"), position_.frame));
        }
    }
}

// Where frames decide what is recorded, the user must be able to check them.
[[gnu::noinline]] void LaunchCounter::announce_anchor(const CountedKernel& kernel) {
    if (settings_.selects_frames() &&
        std::find(announced_anchors_.begin(), announced_anchors_.end(), &kernel) == announced_anchors_.end()) {
        announced_anchors_.push_back(&kernel);
        report(text("from frame {} on, frames begin at {}, every {} launches; --frame-start overrides that",
                    position_.frame, kernel.name, position_.finder.launches_in_frame()));
    }
}

bool LaunchCounter::is_listed(std::uint64_t frame) const {
    return settings_.lists_frames() && settings_.selection.frames.contains(frame);
}

bool LaunchCounter::is_selection_within(std::uint64_t frames) {
    const auto is_near = [&](const NumberRanges::Range& range) {
        return range.last >= position_.frame && range.first <= position_.frame + frames;
    };
    const std::vector<NumberRanges::Range>& listed = settings_.selection.frames.ranges();
    const TriggerSettings& triggers = settings_.triggers;
    return is_in_selected_frame() || (settings_.lists_frames() && std::any_of(listed.begin(), listed.end(), is_near)) ||
           (triggers.any() && position_.triggers_taken < triggers.limit &&
            triggers_.count() != position_.triggers_seen);
}

bool LaunchCounter::pass_over(const std::vector<const std::string*>& kernels) {
    const Position start = position_;
    std::vector<Change> changes;
    bool is_wanted = kernels.empty() && is_in_selected_frame();
    for (auto kernel = kernels.begin(); kernel != kernels.end() && !is_wanted; ++kernel) {
        advance(**kernel);
        changes.push_back(std::exchange(last_change_, {}));
        is_wanted = needs_recorder();
    }
    if (is_wanted) {
        position_ = start;
        std::for_each(changes.rbegin(), changes.rend(),
                      [](const Change& change) { change.kernel->rounds = change.before; });
    }
    return !is_wanted;
}

void LaunchCounter::take_back(const Position& before) {
    if (position_.launch == before.launch + 1 && last_change_.kernel != nullptr) {
        position_ = before;
        std::exchange(last_change_.kernel, nullptr)->rounds = last_change_.before;
    }
}

void LaunchCounter::take_back_last(std::uint64_t launch) {
    if (position_.launch == launch) {
        take_back(before_last_);
    }
}

std::string LaunchCounter::doubt_about_frames() const {
    const Options& options = settings_.options;
    switch (settings_.frame_source) {
        case FrameSource::kernel:
            return position_.frame_start_seen
                       ? ""
                       : text("--frame-start {} matched no kernel's whole name", options.frame_start);
        case FrameSource::range:
            return frame_ranges_begun != 0
                       ? ""
                       : text("--frame-range {} matched no NVTX range's whole name", options.frame_range);
        case FrameSource::present: return frames_presented != 0 ? "" : "no present was reported";
        case FrameSource::repetition:
            if (position_.frame > 1 || !settings_.selects_frames()) {
                return {};
            }
            return text("no repeating sequence of kernels was found and no {} was given",
                        frames_presented > 1 ? "--frames-by present" : "--frame-start");
        case FrameSource::none: break;
    }
    return {};
}

std::string LaunchCounter::doubt() const {
    if (position_.launch == 0) {
        return {};
    }
    const std::string launches = counted(position_.launch, "launch", "launches");
    if (const std::string cause = doubt_about_frames(); !cause.empty()) {
        return text("{}, so all {} are in frame 1", cause, launches);
    }
    if (any_selected_) {
        return {};
    }
    if (!settings_.lists_frames() && position_.triggers_taken == 0) {
        return text("no trigger came before the last of the program's {}", counted(position_.frame, "frame"));
    }
    return text("--frames and --kernel selected none of the program's {} in {}", launches,
                counted(position_.frame, "frame"));
}

}  // namespace d4r::capture
