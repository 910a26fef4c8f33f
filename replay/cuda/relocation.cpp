// Decides, word by word, what may be patched in an argument block.
#include "replay/cuda/relocation.h"

#include <algorithm>

namespace d4r::replay::cuda {
namespace {

constexpr std::uint32_t site_bytes = 8;

// A pointer may also stand just past its resource, unless another one starts there.
const Placement* placement_holding(std::span<const Placement> placements, std::uint64_t value) {
    const Placement* ending_there = nullptr;
    for (const Placement& placement : placements) {
        const std::uint64_t offset = DeviceAddress{value} - placement.resource->address;
        if (offset < placement.resource->size) {
            return &placement;
        }
        ending_there = offset == placement.resource->size ? &placement : ending_there;
    }
    return ending_there;
}

const Placement* moved_placement(const Dispatch& dispatch, std::uint32_t offset,
                                 std::span<const Placement> placements) {
    const Placement* target = placement_holding(placements, read_at<std::uint64_t>(dispatch.arguments, offset));
    return target != nullptr && target->has_moved() ? target : nullptr;
}

// Where the layout is known, two small parameters side by side are no pointer.
bool is_within_one_parameter(const Dispatch& dispatch, std::uint32_t offset) {
    return dispatch.parameters.empty() ||
           std::any_of(dispatch.parameters.begin(), dispatch.parameters.end(), [offset](const Parameter& parameter) {
               return offset >= parameter.offset && fits_within(offset - parameter.offset, site_bytes, parameter.size);
           });
}

const MovedObject* moved_object(const Dispatch& dispatch, std::uint32_t offset, std::span<const MovedObject> objects) {
    const auto value = read_at<ObjectHandle>(dispatch.arguments, offset);
    const auto found = std::find_if(objects.begin(), objects.end(),
                                    [value](const MovedObject& object) { return object.recorded == value; });
    return found != objects.end() ? &*found : nullptr;
}

ptx::ArgumentUse use_at(const ptx::ArgumentProvenance& provenance, std::uint32_t offset) {
    const auto found = std::find_if(provenance.uses.begin(), provenance.uses.end(),
                                    [offset](const ptx::ArgumentUse& use) { return use.offset == offset; });
    return found != provenance.uses.end() ? *found : ptx::ArgumentUse{};
}

enum class SiteKind { address, handle };

[[noreturn]] void refuse_to_patch(std::uint32_t offset, const std::string& target, const std::string& reason) {
    throw Refusal(
        text("the argument at offset {} looks like {}, which is not where it was recorded, and it cannot "
             "be patched because {}; use --backend cpu, which keeps every address",
             offset, target, reason));
}

std::string lost_flow(const ptx::ArgumentProvenance& provenance) {
    return text("the arguments' flow is lost at PTX line {}", provenance.untracked_line);
}

// An aligned word, or two halves that the kernel joins into an address or a handle, as in a packed struct.
bool is_site(const Dispatch& dispatch, const KernelFlow& flow, std::uint32_t offset) {
    if (offset % site_bytes == 0 && is_within_one_parameter(dispatch, offset)) {
        return true;
    }
    const ptx::ArgumentUse use = flow.provenance ? use_at(*flow.provenance, offset) : ptx::ArgumentUse{};
    return use.address || use.maybe_address || use.texture || use.surface;
}

// For bytes that are no site. Only a flow that is known in full shows that the kernel makes no pointer of them.
void refuse_if_packed(const Dispatch& dispatch, const KernelFlow& flow, std::uint32_t offset,
                      const std::string& target) {
    if (flow.provenance ? flow.provenance->untracked_line != 0 : is_within_one_parameter(dispatch, offset)) {
        refuse_to_patch(offset, target, flow.provenance ? lost_flow(*flow.provenance) : flow.obstacle);
    }
}

// Whether to patch a candidate. `target` says what its value points to.
bool is_proven(const KernelFlow& flow, std::uint32_t offset, SiteKind kind, const std::string& target) {
    if (!flow.provenance) {
        refuse_to_patch(offset, target, flow.obstacle);
    }
    const ptx::ArgumentProvenance& provenance = *flow.provenance;
    const ptx::ArgumentUse use = use_at(provenance, offset);
    const bool is_handle = use.texture || use.surface;
    if (kind == SiteKind::address ? use.address : is_handle) {
        if (use.data) {
            refuse_to_patch(offset, target, "its value also reaches the kernel's results");
        }
        return true;
    }
    if (provenance.untracked_line != 0) {
        refuse_to_patch(offset, target, lost_flow(provenance));
    }
    if (kind == SiteKind::address && !is_handle) {
        if (use.maybe_address) {
            refuse_to_patch(offset, target,
                            "the kernel's data flow does not show whether it is an address or an integer");
        }
        if (use.data && provenance.loaded_address_line != 0) {
            refuse_to_patch(offset, target,
                            text("it may be stored, and loaded again for PTX line {}", provenance.loaded_address_line));
        }
    }
    return false;
}

// Vulkan's 32-bit handles, at any multiple of 4 bytes.
void patch_narrow_handles(const Dispatch& dispatch, const ptx::ArgumentProvenance& provenance,
                          std::span<const MovedObject> objects, MutableByteView patched) {
    for (const ptx::HandleUse& use : provenance.handles) {
        if (use.size != 4 || !fits_within(use.offset, use.size, patched.size())) {
            continue;
        }
        const ObjectHandle value{read_at<std::uint32_t>(dispatch.arguments, use.offset)};
        const auto object = std::ranges::find(objects, value, &MovedObject::recorded);
        if (object != objects.end() && use.data) {
            throw Refusal(
                text("the argument at offset {} is the image handle {:#x}, which this driver did not give, and its "
                     "value also reaches the kernel's results; use --backend cpu, which keeps every handle",
                     use.offset, raw(value)));
        }
        if (object != objects.end()) {
            gpu::write_handle(patched, use.offset, use.size, object->handle);
        }
    }
}

}  // namespace

bool has_candidates(const Dispatch& dispatch, std::span<const Placement> placements,
                    std::span<const MovedObject> objects) {
    for (std::uint32_t offset = 0; offset + site_bytes <= dispatch.arguments.size(); ++offset) {
        if (moved_placement(dispatch, offset, placements) != nullptr) {
            return true;
        }
    }
    return !objects.empty();
}

Bytes relocate_arguments(const Dispatch& dispatch, const KernelFlow& flow, std::span<const Placement> placements,
                         std::span<const MovedObject> objects) {
    const auto refuse_handles = [](const std::string& reason) {
        throw Refusal(
            text("this driver did not give the recorded texture and surface handles, and they cannot be "
                 "patched because {}; use --backend cpu, which keeps every handle",
                 reason));
    };
    if (!objects.empty() && (!flow.provenance || flow.provenance->loaded_handle_line != 0)) {
        refuse_handles(flow.provenance ? text("PTX line {} takes one from memory", flow.provenance->loaded_handle_line)
                                       : flow.obstacle);
    }
    Bytes patched = dispatch.arguments;
    for (std::uint32_t offset = 0; offset + site_bytes <= patched.size(); ++offset) {
        const MovedObject* object = moved_object(dispatch, offset, objects);
        const Placement* target = moved_placement(dispatch, offset, placements);
        if (object == nullptr && target == nullptr) {
            continue;
        }
        const std::string pointer = target == nullptr ? "" : "a pointer to " + name_of(*target->resource);
        if (!is_site(dispatch, flow, offset)) {
            if (target != nullptr) {
                refuse_if_packed(dispatch, flow, offset, pointer);
            }
        } else if (object != nullptr &&
                   is_proven(flow, offset, SiteKind::handle, text("the image handle {:#x}", raw(object->recorded)))) {
            write_at(patched, offset, object->handle);
        } else if (target != nullptr && is_proven(flow, offset, SiteKind::address, pointer)) {
            const auto recorded = read_at<DeviceAddress>(dispatch.arguments, offset);
            write_at(patched, offset, target->address + (recorded - target->resource->address));
        }
    }
    if (!objects.empty() && flow.provenance) {
        if (flow.provenance->access_by_any_handle) {
            refuse_handles(text("it is not clear where one comes from (PTX line {})", flow.provenance->untracked_line));
        }
        patch_narrow_handles(dispatch, *flow.provenance, objects, patched);
    }
    return patched;
}

std::optional<std::string> reason_to_follow_stored_pointers(const KernelFlow& flow) {
    if (!flow.provenance) {
        return flow.obstacle;
    }
    const std::uint32_t line = flow.provenance->loaded_address_line;
    return line == 0 ? std::nullopt : std::optional(text("PTX line {} follows a pointer from memory", line));
}

}  // namespace d4r::replay::cuda
