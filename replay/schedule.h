// The selected launches in order, and how long each module and resource has to stay on the device.
#pragma once

#include <map>

#include "formats/archive/reader.h"

namespace d4r::replay {

struct Schedule {
    // Launches that are damaged or that will be skipped keep their places, but need nothing.
    Schedule(const ArchiveReader& archive, const Selection& selection, bool with_flawed);

    std::vector<LaunchEntry> launches;
    std::map<ResourceId, Resource> resources;
    // By position in `launches`. A module's globals stay for as long as it does, and are not listed here.
    std::multimap<std::size_t, ResourceId> last_resource_uses;
    std::multimap<std::size_t, ModuleId> last_module_uses;
    std::map<ModuleId, std::vector<Resource>> globals;
};

// The kernel's module, and those whose globals the launch reaches.
std::vector<ModuleId> modules_needed(const Launch& launch, std::span<const Resource> resources);

}  // namespace d4r::replay
