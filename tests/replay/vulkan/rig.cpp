// Keeps a host copy of each resource, which learns only what the back end hands over.
#include "tests/replay/vulkan/rig.h"

#include <numeric>

#include "formats/files.h"
#include "replay/vulkan/backend.h"
#include "replay/vulkan/glsl.h"

namespace d4r::replay::vulkan {

BackendOptions lavapipe_options() {
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
    setenv("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT", 1);
    return {.device = "llvmpipe"};
}

Binding buffer_at(std::uint32_t index, ResourceId resource, std::uint64_t offset, std::uint64_t size) {
    return {index, BindingKind::buffer, resource, offset, size};
}

std::unique_ptr<Rig> Rig::on_lavapipe() {
    return std::make_unique<Rig>(make_vulkan_backend(lavapipe_options()));
}

std::unique_ptr<Rig> Rig::on_gpu() {
    for (const char* maker : {"NVIDIA", "AMD", "Intel"}) {
        try {
            return std::make_unique<Rig>(make_vulkan_backend({.device = maker}));
        } catch (const Error& error) {
            EXPECT_THAT(error.what(),
                        testing::ContainsRegex("no Vulkan device|does not start|loader cannot be opened"));
        }
    }
    return nullptr;
}

ResourceId Rig::add(Resource resource, const Bytes& contents) {
    resource.id = ResourceId{resources_.size() + 1};
    resources_[resource.id] = resource;
    contents_[resource.id].resize(resource.size);
    backend->create_resource(resource);
    overwrite(resource.id, contents);
    return resource.id;
}

ResourceId Rig::buffer(const Bytes& contents) {
    return add({.size = contents.size(), .address = DeviceAddress{0x5000'0000'0000 + (resources_.size() << 32)}},
               contents);
}

ResourceId Rig::array(const ImageShape& shape, const Bytes& contents) {
    return add({.kind = ResourceKind::array, .size = shape.byte_size(), .shape = shape}, contents);
}

void Rig::overwrite(ResourceId resource, const Bytes& contents) {
    Bytes& held = contents_.at(resource);
    ASSERT_LE(contents.size(), held.size());
    std::copy(contents.begin(), contents.end(), held.begin());
    std::vector<std::uint64_t> chunks(chunk_count(contents.size()));
    std::iota(chunks.begin(), chunks.end(), 0);
    backend->upload(resource, chunks, [&](std::span<const ChunkSlot> slots) {
        for (const ChunkSlot& slot : slots) {
            std::memcpy(slot.bytes.data(), chunk_of(ByteView(held), slot.index).data(), slot.bytes.size());
        }
    });
}

Binding Rig::object_at(std::uint32_t index, ResourceId resource, ImageDescription description, std::uint64_t offset) {
    if (description.shape.width == 0) {
        description.shape = resources_.at(resource).shape;
    }
    objects_.push_back({ObjectHandle{objects_.size() + 1}, resource, offset, description});
    return {.index = index,
            .kind = description.kind == ObjectKind::texture ? BindingKind::texture : BindingKind::surface,
            .object = objects_.back().handle};
}

Binding Rig::texture_at(std::uint32_t index, ResourceId resource, const Sampler& sampler) {
    return object_at(index, resource, {.sampler = sampler});
}

Binding Rig::surface_at(std::uint32_t index, ResourceId resource) {
    return object_at(index, resource, {.kind = ObjectKind::surface});
}

Bytes Rig::compile(const std::string& source) const {
    std::string whole = "#version 460\n";
    for (const char* extension : {"EXT_buffer_reference", "EXT_buffer_reference_uvec2", "EXT_scalar_block_layout",
                                  "EXT_shader_explicit_arithmetic_types", "KHR_shader_subgroup_arithmetic"}) {
        whole += text("#extension GL_{} : require\n", extension);
    }
    whole += source;
    if (source.find("local_size") == std::string::npos) {
        whole += "\nlayout(local_size_x = 1) in;\n";
    }
    write_file(folder_ / "test.comp", bytes_of(whole));
    return compile_glsl({.source = folder_ / "test.comp"}).image;
}

Dispatch Rig::dispatch_of(const Bytes& spirv, std::vector<Binding> bindings) {
    const ModuleId module{++modules_};
    backend->load_module({module, spirv});
    return {.module = module, .kernel = "main", .native = NativeSettings{.bindings = std::move(bindings)}};
}

Dispatch Rig::dispatch(const std::string& source, std::vector<Binding> bindings) {
    return dispatch_of(compile(source), std::move(bindings));
}

Plan Rig::plan(std::vector<Dispatch> dispatches) const {
    Plan made{.dispatches = std::move(dispatches), .objects = objects_};
    for (const auto& [id, resource] : resources_) {
        made.resources.push_back(id);
    }
    return made;
}

PlanOutcome Rig::run(std::vector<Dispatch> dispatches) {
    const Plan made = plan(std::move(dispatches));
    backend->prepare(made);
    return backend->run(made);
}

std::string Rig::refusal_of(const Dispatch& dispatch) {
    return message_of<Refusal>([&] { run({dispatch}); });
}

std::vector<std::uint64_t> Rig::changes(ResourceId resource) {
    std::vector<std::uint64_t> changed;
    backend->download_changes(resource, [&](std::span<const ChunkView> chunks) {
        for (const ChunkView& chunk : chunks) {
            const MutableByteView held = chunk_of(MutableByteView(contents_.at(resource)), chunk.index);
            ASSERT_EQ(chunk.bytes.size(), held.size());
            std::memcpy(held.data(), chunk.bytes.data(), held.size());
            changed.push_back(chunk.index);
        }
    });
    return changed;
}

}  // namespace d4r::replay::vulkan
