// Runs a launch again until all that differs has been seen to vary.
#include "replay/variation.h"

namespace d4r::replay {

void skip_if_varying(compare::LaunchResult& result, const Snapshots& first,
                     const std::function<Snapshots()>& run_again) {
    constexpr unsigned most_runs = 32;
    std::vector<ResourceId> steady;
    for (const compare::ResourceResult& resource : result.resources) {
        if (resource.verdict == compare::LaunchVerdict::different) {
            steady.push_back(resource.use.resource);
        }
    }
    const std::size_t differing = steady.size();
    for (unsigned run = 2; run <= most_runs && differing != 0; ++run) {
        const Snapshots again = run_again();
        std::erase_if(steady, [&](ResourceId resource) { return again.at(resource) != first.at(resource); });
        if (steady.empty()) {
            result.verdict = compare::LaunchVerdict::skipped;
            result.message =
                text("it varies from run to run on this GPU: {} replays disagree on the {} from the recording", run,
                     counted(differing, "resource that differs", "resources that differ"));
            result.resources.clear();
            return;
        }
    }
}

}  // namespace d4r::replay
