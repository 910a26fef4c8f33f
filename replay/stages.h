// Cuts the selected launches into the pieces that are run and compared together.
#pragma once

#include "replay/substitution.h"

namespace d4r::replay {

// The launches that one plan runs, by their positions in the schedule.
struct Step {
    std::size_t first = 0;
    std::size_t count = 1;
    Coverage coverage;
    std::string backend;
    std::string obstacle;  // why it cannot run at all

    bool is_native() const { return !coverage.entry.empty(); }
};

// The fewest launches at whose end both the replay and a reference that is computed have a result.
struct Stage {
    std::size_t first = 0;
    std::size_t count = 0;
    std::vector<Step> steps;
    std::vector<Step> reference_steps;
    std::string fallback;  // the back end of Inspection::fallback, if there is one
};

// With no engine, each launch is a step. The back ends are left for the caller to choose.
std::vector<Step> steps_for(std::span<const LaunchEntry> launches, Engine* engine);

// `reference_steps` are none, or cover the same launches.
std::vector<Stage> stages_for(std::span<const Step> steps, std::span<const Step> reference_steps);

}  // namespace d4r::replay
