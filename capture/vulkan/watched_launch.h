// A selected launch on its way from its submission to the archive.
#pragma once

#include <set>

#include "capture/recorder/modules.h"
#include "capture/recorder/reach.h"
#include "capture/vulkan/chunk_store.h"
#include "capture/writing/state_writer.h"

namespace d4r::capture::vulkan {

// What one gate has sent of one resource: the chunks that changed since its channel last looked.
struct Sighting {
    ResourcePointer resource;
    DeviceAddress address{};  // which for a module's variable is not known sooner
    std::vector<SeenChunk> chunks;
    std::shared_ptr<ChunkStore::Lease> lease;
};

struct Look {
    std::map<ResourceId, Sighting> sightings;
    bool is_whole = false;
};

// The submitting thread fills it in, then the collector, and once it is done it is the journal's.
struct WatchedLaunch {
    void mark(const std::string& reason) { launch.flaws.push_back({FlawKind::incomplete, reason}); }

    Launch launch;  // without its resources and objects
    std::shared_ptr<const LoadedModule> module;
    std::shared_ptr<const Provenance> device;
    std::uint64_t channel = 0;
    std::optional<Reach> reach;            // none if no gate looks
    std::set<ResourceId> refused;          // in reach, and left out by the gate
    std::vector<std::uint64_t> addresses;  // the values that may be some: its arguments, and those that a gate reports
    Look before;
    Look after;

    // The journal may give up on it when the program ends, so the others hold this while they write.
    std::mutex mutex;
    std::atomic<bool> is_done = false;
};

}  // namespace d4r::capture::vulkan
