// Takes Vulkan's views and formats out of a plan, so that a back end meets only images that CUDA could have made.
#pragma once

#include "formats/image_window.h"
#include "ptx/analysis/provenance.h"
#include "replay/device.h"

namespace d4r::replay {

// A view that the array itself cannot serve gets an array of its own, which is filled before each run. What the run
// writes to it goes back to the recorded array. All but lower() and forget() are for the work that was lowered last.
class StandIns {
public:
    struct Copy {
        ResourceId source{};
        ImageDescription viewed;
        StandIn stand_in;
        Resource resource;
        Snapshot source_state;  // that `state` was made from
        Snapshot state;

        bool is_surface() const { return viewed.kind == ObjectKind::surface; }
    };

    using CodeFinder = std::function<ModuleCode(ModuleId)>;

    explicit StandIns(std::uint32_t compute_capability) : compute_capability_(compute_capability) {}

    // Gives the work itself if it needs no change, and else one that lasts until the next call. Throws Refusal.
    const Work& lower(const Work& work, const CodeFinder& recorded_code);
    std::span<Copy* const> copies() const { return active_; }
    // Where a copy is known not to give a GPU's bits, as phrases for people.
    std::vector<std::string> suspects() const;
    // Returns the copies that were made of this resource.
    std::vector<ResourceId> forget(ResourceId source);

    // These add the copies' states, and take them out again with the changes that they have.
    void add_states(Snapshots& states);
    void fold_states(Snapshots& states) const;
    void fold_footprint(Footprint& footprint) const;

private:
    std::optional<ImageAccess> access_to(ObjectHandle handle, const Work& work, const CodeFinder& recorded_code);
    ImageObject plain_object(const ImageObject& object, const Resource& array, const ImageAccess& access);
    void refuse_stale_copies() const;

    std::uint32_t compute_capability_;
    std::map<std::pair<ModuleId, std::string>, std::optional<ptx::ArgumentProvenance>> flows_;
    std::multimap<ResourceId, Copy> copies_;  // by source
    std::uint64_t copies_made_ = 0;
    std::vector<Copy*> active_;
    Work lowered_;
};

}  // namespace d4r::replay
