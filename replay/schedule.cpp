// Reads the selected launches' records, and none of their contents.
#include "replay/schedule.h"

namespace d4r::replay {

Schedule::Schedule(const ArchiveReader& archive, const Selection& selection, bool with_flawed)
    : launches(archive.launches(selection)) {
    std::map<ResourceId, std::size_t> resource_ends;
    std::map<ModuleId, std::size_t> module_ends;
    for (std::size_t position = 0; position < launches.size(); ++position) {
        Launch launch;
        std::vector<Resource> reached;
        try {
            launch = archive.launch(launches[position]);
            if (!launch.flaws.empty() && !with_flawed) {
                continue;
            }
            reached = archive.checked_resources(launch);
        } catch (const Error&) {
            // The replay meets the same error when it gets there, and reports it as that launch's.
            continue;
        }
        for (const ModuleId module : modules_needed(launch, reached)) {
            module_ends[module] = position;
        }
        for (const Resource& resource : reached) {
            const bool is_new = resources.try_emplace(resource.id, resource).second;
            if (resource.kind != ResourceKind::module_global) {
                resource_ends[resource.id] = position;
            } else if (is_new) {
                globals[resource.module].push_back(resource);
            }
        }
    }
    for (const auto& [resource, position] : resource_ends) {
        last_resource_uses.emplace(position, resource);
    }
    for (const auto& [module, position] : module_ends) {
        last_module_uses.emplace(position, module);
    }
}

std::vector<ModuleId> modules_needed(const Launch& launch, std::span<const Resource> resources) {
    std::vector<ModuleId> modules = {launch.module};
    for (const Resource& resource : resources) {
        if (resource.kind == ResourceKind::module_global &&
            std::find(modules.begin(), modules.end(), resource.module) == modules.end()) {
            modules.push_back(resource.module);
        }
    }
    return modules;
}

}  // namespace d4r::replay
