// Patching an argument block for resources and image objects that are not where they were recorded.
#pragma once

#include "ptx/analysis/provenance.h"
#include "replay/backend.h"
#include "replay/gpu/resource_name.h"
#include "replay/gpu/sites.h"

namespace d4r::replay::cuda {

using gpu::name_of;
using gpu::Placement;

struct MovedObject {
    ObjectHandle recorded{};
    ObjectHandle handle{};
};

// Empty, with the reason, where the kernel's data flow cannot be followed.
struct KernelFlow {
    std::optional<ptx::ArgumentProvenance> provenance;
    std::string obstacle;  // "the module has no PTX"
};

// A word whose value points to something that moved is only a candidate. It is patched if the kernel provably uses it
// as an address or handle, and left alone if it provably does not. Anything else throws Refusal.
Bytes relocate_arguments(const Dispatch& dispatch, const KernelFlow& flow, std::span<const Placement> placements,
                         std::span<const MovedObject> objects);

// Whether relocate_arguments has anything to decide, so that the analysis can be spared where it has not.
bool has_candidates(const Dispatch& dispatch, std::span<const Placement> placements,
                    std::span<const MovedObject> objects);

// Why the kernel might follow a pointer that is stored in memory, if it might.
std::optional<std::string> reason_to_follow_stored_pointers(const KernelFlow& flow);

}  // namespace d4r::replay::cuda
