// Reads and checks the launches' records.
#include "replay/excerpt.h"

#include "formats/archive/lean_archive.h"
#include "formats/missing_states.h"
#include "replay/backend.h"
#include "replay/launch_as_run.h"

namespace d4r::replay {
namespace {

// What a launch lacks is damage, unless its recorder has said so.
std::vector<Resource> resources_to_replay(const ArchiveReader& archive, const Launch& launch, bool allow_flawed) {
    if (launch.flaws.empty()) {
        return archive.checked_resources(launch);
    }
    for (const Flaw& flaw : launch.flaws) {
        if (is_regeneration_flaw(flaw)) {
            throw Error(flaw.reason);
        }
    }
    if (launch.module == ModuleId{}) {
        throw Refusal("its module was not recorded");
    }
    if (!allow_flawed) {
        throw Refusal("it was not recorded cleanly; --allow-flawed replays it anyway");
    }
    try {
        return archive.checked_resources(launch);
    } catch (const Error& error) {
        throw Refusal(error.what());
    }
}

}  // namespace

Excerpt::Excerpt(const ArchiveReader& archive, std::span<const LaunchEntry> selected, bool allow_flawed)
    : entries(selected.begin(), selected.end()) {
    for (const LaunchEntry& entry : entries) {
        const Launch& launch = launches.emplace_back(launch_as_run(archive, entry));
        std::vector<Resource> reached = resources_to_replay(archive, launch, allow_flawed);
        for (std::size_t index = 0; index < reached.size(); ++index) {
            const ResourceUse& use = launch.resources[index];
            const auto [place, is_new] = places_.try_emplace(use.resource, resources.size());
            if (is_new) {
                resources.push_back({std::move(reached[index]), use});
            }
            resources[place->second].use.after = use.after;
        }
    }
}

void Excerpt::require_results() const {
    for (const Launch& launch : launches) {
        for (const ResourceUse& use : launch.resources) {
            if (lacks_state(launch, use.resource, StateMoment::after)) {
                throw Refusal("its results were not recorded; --reference cpu or cuda computes them");
            }
        }
    }
}

const Reached* Excerpt::find(ResourceId resource) const {
    const auto place = places_.find(resource);
    return place == places_.end() ? nullptr : &resources[place->second];
}

}  // namespace d4r::replay
