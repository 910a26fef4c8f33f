// Keeps each resource's latest state, so that one launch's result is the next one's start.
#include "tests/support/recording.h"

namespace d4r::test {

Recording::Recording(const std::string& path, std::string_view code) : writer(path) {
    writer.write(Provenance{"0.1.0", {"game"}, 1, "NVIDIA H100", 90, 132, DriverKind::nvidia, "libcuda.so.1", 13000});
    writer.write(Module{ModuleId{1}, writer.store(bytes_of(code))});
}

ResourceId Recording::add(Resource resource, ByteView contents) {
    resource.id = ResourceId{resources_.size() + 1};
    resource.size = contents.size();
    if (resource.kind != ResourceKind::array && resource.address == DeviceAddress{}) {
        resource.address = next_address_;
        next_address_ = next_address_ + round_up(contents.size() + 1, 4 << 20);
    }
    writer.write(resource);
    resources_[resource.id] = resource;
    overwrite(resource.id, contents);
    return resource.id;
}

ResourceId Recording::buffer(ByteView contents) {
    return add({}, contents);
}

ResourceId Recording::image(const ImageShape& shape) {
    return add({.kind = ResourceKind::array, .shape = shape}, Bytes(shape.byte_size()));
}

ResourceId Recording::global(const std::string& name, ByteView contents) {
    return add({.kind = ResourceKind::module_global, .module = ModuleId{1}, .name = name}, contents);
}

Launch Recording::next(const std::string& kernel, const std::vector<Effect>& effects) {
    Launch launch{++launches_, frame, kernel, ModuleId{1}};
    for (const Effect& effect : effects) {
        const Resource& resource = resources_.at(effect.resource);
        ResourceUse use{.resource = resource.id, .route = Route::module, .before = states_.at(resource.id)};
        if (!effect.after.empty()) {
            overwrite(resource.id, effect.after);
        }
        use.after = states_.at(resource.id);
        std::uint64_t word = raw(resource.address);
        if (resource.kind == ResourceKind::array) {
            word = launch.objects.size() + 1;
            launch.objects.push_back({ObjectHandle{word}, resource.id, 0, {ObjectKind::surface, {}, resource.shape}});
        }
        if (resource.kind != ResourceKind::module_global) {
            use.route = Route::argument;
            use.route_offset = launch.arguments.size();
            launch.parameters.push_back({static_cast<std::uint32_t>(use.route_offset), sizeof word});
            launch.arguments.resize(use.route_offset + sizeof word);
            write_at(launch.arguments, use.route_offset, word);
        }
        launch.resources.push_back(use);
    }
    return launch;
}

}  // namespace d4r::test
