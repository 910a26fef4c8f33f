// Asks the engines about each launch in turn, and finds where their answers line up.
#include "replay/stages.h"

namespace d4r::replay {

std::vector<Step> steps_for(std::span<const LaunchEntry> launches, Engine* engine) {
    std::vector<Step> steps;
    std::size_t consecutive_end = 0;
    for (std::size_t position = 0; position < launches.size(); position += steps.back().count) {
        Step& step = steps.emplace_back(Step{position});
        if (engine == nullptr) {
            continue;
        }
        consecutive_end = std::max(consecutive_end, position + 1);
        while (consecutive_end < launches.size() &&
               launches[consecutive_end].index == launches[consecutive_end - 1].index + 1) {
            ++consecutive_end;
        }
        try {
            step.coverage = engine->cover(launches.subspan(position, consecutive_end - position));
        } catch (const Error& error) {
            step.obstacle = error.what();
            continue;
        }
        if (step.is_native()) {
            step.count = std::clamp<std::size_t>(step.coverage.launch_count, 1, consecutive_end - position);
        } else if (step.coverage.reason.empty()) {
            step.coverage.reason = "the engine does not cover it";
        }
    }
    return steps;
}

std::vector<Stage> stages_for(std::span<const Step> steps, std::span<const Step> reference_steps) {
    const auto take = [](std::span<const Step>& from, std::vector<Step>& into) {
        into.push_back(from.front());
        from = from.subspan(1);
        return into.back().first + into.back().count;
    };
    std::vector<Stage> stages;
    while (!steps.empty()) {
        Stage& stage = stages.emplace_back(Stage{steps.front().first});
        std::size_t end = take(steps, stage.steps);
        std::size_t reference_end = reference_steps.empty() ? end : take(reference_steps, stage.reference_steps);
        while (end != reference_end) {
            if (end < reference_end) {
                end = take(steps, stage.steps);
            } else {
                reference_end = take(reference_steps, stage.reference_steps);
            }
        }
        stage.count = end - stage.first;
    }
    return stages;
}

}  // namespace d4r::replay
