// Chooses each view's stand-in by what the recorded kernels do with it, and carries texels both ways.
#include "replay/stand_ins.h"

#include <algorithm>

#include "formats/packed_formats.h"
#include "ptx/parser.h"
#include "replay/gpu/module_ptx.h"

namespace d4r::replay {
namespace {

// Between those of an archive and those of an engine.
constexpr std::uint64_t first_copy_id = std::uint64_t{1} << 61;

bool has_vulkan_format(const Resource& resource) {
    return resource.kind == ResourceKind::array && is_vulkan_only(resource.shape.texel);
}

std::optional<ptx::ArgumentProvenance> flow_in(const ModuleCode& code, const std::string& kernel,
                                               std::uint32_t compute_capability) {
    try {
        for (const std::string& source : ptx_of(code, compute_capability)) {
            const ptx::Module module = ptx::parse_module(source);
            const ptx::Function* const function = module.find_kernel(kernel);
            if (function != nullptr && !ptx::first_problem(module, *function)) {
                return ptx::trace_arguments(module, *function);
            }
        }
    } catch (const Error&) {
        return std::nullopt;  // A back end that needs the PTX says what is wrong with it.
    }
    return std::nullopt;
}

Bytes bytes_in(const Snapshot& state) {
    Bytes bytes(state.size());
    for (std::uint64_t index = 0; index < state.count(); ++index) {
        state[index].read(chunk_of(MutableByteView(bytes), index));
    }
    return bytes;
}

Snapshot overwritten(const Snapshot& state, ByteView bytes) {
    SnapshotEditor editor(state);
    editor.write(0, bytes);
    return editor.finish();
}

}  // namespace

std::optional<ImageAccess> StandIns::access_to(ObjectHandle handle, const Work& work, const CodeFinder& recorded_code) {
    std::optional<ImageAccess> total;
    for (const Dispatch& dispatch : work.recorded) {
        const std::pair key(dispatch.module, dispatch.kernel);
        if (!flows_.contains(key)) {
            flows_[key] = flow_in(recorded_code(dispatch.module), dispatch.kernel, compute_capability_);
        }
        const std::optional<ptx::ArgumentProvenance>& flow = flows_[key];
        ptx::add_access(total, flow ? flow->access_to(handle, dispatch.arguments) : ImageAccess{});
    }
    return total;
}

ImageObject StandIns::plain_object(const ImageObject& object, const Resource& array, const ImageAccess& access) {
    const StandIn stand_in(object.description, array.shape, access);
    const ImageDescription& plain = stand_in.description();
    if (const std::optional<std::uint64_t> offset = stand_in.offset_in_array()) {
        return {object.handle, array.id, *offset, plain};
    }
    const auto [first, end] = copies_.equal_range(array.id);
    auto copy = std::find_if(first, end, [&](const auto& entry) {
        return entry.second.viewed == object.description && entry.second.stand_in == stand_in;
    });
    if (copy == end) {
        const Resource resource{.id = ResourceId{first_copy_id + ++copies_made_},
                                .kind = ResourceKind::array,
                                .size = plain.byte_size(),
                                .shape = plain.shape};
        copy = copies_.emplace(array.id, Copy{array.id, object.description, stand_in, resource});
    }
    const Resource& resource = copy->second.resource;
    if (std::ranges::count(active_, &copy->second) == 0) {
        active_.push_back(&copy->second);
        lowered_.resources.push_back(resource);
        lowered_.plan.resources.push_back(resource.id);
    }
    return {object.handle, resource.id, 0, plain};
}

const Work& StandIns::lower(const Work& work, const CodeFinder& recorded_code) {
    active_.clear();
    const auto has_window = [](const ImageObject& object) { return window_of(object.description).has_value(); };
    if (std::ranges::none_of(work.plan.objects, has_window) &&
        std::ranges::none_of(work.resources, has_vulkan_format)) {
        return work;
    }
    lowered_ = work;
    lowered_.plan.objects.clear();
    for (Resource& resource : lowered_.resources) {
        resource.shape.texel = storage_format(resource.shape.texel);
    }
    for (const ImageObject& object : work.plan.objects) {
        if (!has_window(object)) {
            lowered_.plan.objects.push_back(object);
            continue;
        }
        const auto array = std::ranges::find(work.resources, object.resource, &Resource::id);
        const std::optional<ImageAccess> access = access_to(object.handle, work, recorded_code);
        try {
            lowered_.plan.objects.push_back(
                plain_object(object, *array, access.value_or(ImageAccess{false, false, false})));
        } catch (const Error& error) {
            // One that the kernel cannot use was recorded because a number looked like its handle.
            if (access) {
                throw Refusal(text("the {} view with handle {:#x} cannot be replayed: {}",
                                   object.description.shape.name(), raw(object.handle), error.what()));
            }
        }
    }
    if (work.plan.dispatches.size() > 1) {
        refuse_stale_copies();
    }
    return lowered_;
}

// Copies are made between plans, so within one a dispatch would not see what another wrote through another view.
void StandIns::refuse_stale_copies() const {
    for (const Copy* copy : active_) {
        const auto is_of_source = [&](ResourceId id) {
            return id == copy->source || std::ranges::any_of(active_, [&](const Copy* other) {
                       return other->resource.id == id && other->source == copy->source;
                   });
        };
        for (const ImageObject& object : lowered_.plan.objects) {
            if (object.resource != copy->resource.id && is_of_source(object.resource) &&
                (copy->is_surface() || object.description.kind == ObjectKind::surface)) {
                throw Refusal(
                    text("resource {} is written, and also used through a Vulkan view ({}) that is replayed on a copy; "
                         "replace these launches one by one, each with one dispatch",
                         raw(copy->source), copy->viewed.shape.name()));
            }
        }
    }
}

std::vector<std::string> StandIns::suspects() const {
    std::vector<std::string> found;
    for (const Copy* copy : active_) {
        const TexelFormat& texel = copy->viewed.shape.texel;
        if (copy->viewed.sampler.filter == FilterMode::linear &&
            (texel.format == vulkan_format::depth24 || texel.format == vulkan_format::rgb9_e5)) {
            found.push_back(text("it filters a {} texture, which a GPU does with fewer bits", texel.name()));
        }
    }
    return found;
}

std::vector<ResourceId> StandIns::forget(ResourceId source) {
    std::vector<ResourceId> forgotten;
    for (auto [copy, end] = copies_.equal_range(source); copy != end; ++copy) {
        forgotten.push_back(copy->second.resource.id);
        std::erase(active_, &copy->second);
    }
    copies_.erase(source);
    return forgotten;
}

void StandIns::add_states(Snapshots& states) {
    for (Copy* copy : active_) {
        if (const Snapshot& source = states.at(copy->source); source != copy->source_state) {
            Bytes texels(copy->resource.size);
            copy->stand_in.fill(bytes_in(source), texels);
            copy->state = overwritten(Snapshot::zeros(texels.size()), texels);
            copy->source_state = source;
        }
        states.insert_or_assign(copy->resource.id, copy->state);
    }
}

void StandIns::fold_states(Snapshots& states) const {
    for (const Copy* copy : active_) {
        if (const Snapshot& after = states.at(copy->resource.id); after != copy->state) {
            Snapshot& source = states.at(copy->source);
            Bytes array = bytes_in(source);
            copy->stand_in.write_back(bytes_in(copy->state), bytes_in(after), array);
            source = overwritten(source, array);
        }
        states.erase(copy->resource.id);
    }
}

void StandIns::fold_footprint(Footprint& footprint) const {
    for (const Copy* copy : active_) {
        const std::uint64_t size = copy->source_state.size();
        for (std::uint64_t offset = 0; offset < size; ++offset) {
            const std::optional<std::uint64_t> place = copy->stand_in.place_of(offset);
            const auto found = place ? footprint.find({copy->resource.id, *place / chunk_bytes}) : footprint.end();
            if (found != footprint.end()) {
                std::vector<Touch>& touches = footprint[{copy->source, offset / chunk_bytes}];
                touches.resize(chunk_size(size, offset / chunk_bytes));
                Touch& touch = touches[offset % chunk_bytes];
                touch = std::max(touch, found->second[*place % chunk_bytes]);
            }
        }
        std::erase_if(footprint, [&](const auto& entry) { return entry.first.first == copy->resource.id; });
    }
}

}  // namespace d4r::replay
