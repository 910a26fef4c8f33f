// Answers an expression's questions from the recorded launches and the engine's memory.
#include "replay/engine/scope.h"

#include "formats/numbers.h"

namespace d4r::replay::engine {
namespace {

Value address_value(const Resource& resource, DeviceAddress address) {
    return {Value::Kind::address, static_cast<std::int64_t>(raw(address)), 0, resource.id};
}

Value argument_value(const RecordedLaunch& recorded, std::int64_t offset, compare::ElementType type) {
    const std::uint32_t size = compare::size_of(type);
    std::uint64_t bits = 0;
    std::memcpy(&bits, recorded.argument_bytes(offset, size).data(), size);
    const unsigned spare = 64 - 8 * size;
    switch (compare::name_of(type)[0]) {
        case 'f':
            return Value::of_real(decode_float(size == 2 ? f16_format : size == 4 ? f32_format : f64_format, bits));
        case 'i': return Value::of(static_cast<std::int64_t>(bits << spare) >> spare);
        default: return Value::of(bits);
    }
}

Value global_value(const RecordedLaunch& recorded, const std::string& name) {
    std::vector<std::string_view> names;
    for (const Resource& resource : recorded.resources) {
        if (resource.kind == ResourceKind::module_global) {
            if (resource.name == name) {
                return address_value(resource, resource.address);
            }
            names.emplace_back(resource.name);
        }
    }
    fail("{} was recorded with no such global{}", recorded.launch.kernel, suggestion(name, names));
}

Value image_query(const RecordedLaunch& recorded, const Query& query) {
    const bool is_handle = query.name == "texture" || query.name == "surface";
    const bool is_texture = query.name == "texture";
    const ImageObject* object =
        is_handle ? recorded.object(query.operand, is_texture ? ObjectKind::texture : ObjectKind::surface)
                  : recorded.object(query.operand);
    const std::uint64_t word = raw(recorded.handle(query.operand));
    if (object == nullptr && word != 0) {
        fail("the argument at offset {} of {} is {:#x}, which is no {} that the launch reaches", query.operand,
             recorded.launch.kernel, word, is_handle ? query.name : "image");
    }
    if (is_handle) {
        return {is_texture ? Value::Kind::texture : Value::Kind::surface, static_cast<std::int64_t>(word), 0,
                object != nullptr ? object->resource : ResourceId{}};
    }
    const LevelExtent extent = object != nullptr ? object->description.shape.extent(0) : LevelExtent{0, 0, 0};
    return Value::of(query.name == "width" ? extent.width : query.name == "height" ? extent.height : extent.slices);
}

}  // namespace

Value RunScope::answer(const Query& query) {
    if (query.launch > launches_.size()) {
        fail("there is no ${}: the entry covers {}", query.launch, counted(launches_.size(), "launch", "launches"));
    }
    const RecordedLaunch& recorded = query.launch != 0 ? launches_[query.launch - 1] : current();
    const Launch& launch = recorded.launch;
    const std::string& name = query.name;
    if (name.starts_with("grid.") || name.starts_with("block.")) {
        const Dimensions sides = name.starts_with("grid.") ? launch.shape.grid : launch.shape.block;
        return Value::of(name.back() == 'x' ? sides.x : name.back() == 'y' ? sides.y : sides.z);
    }
    for (const auto& [variable, number] : {std::pair<std::string_view, std::uint64_t>{"frame", launch.frame},
                                           {"launch", launch.index},
                                           {"shared_bytes", launch.shape.dynamic_shared_bytes},
                                           {"first_use", is_first_use_ ? 1 : 0}}) {
        if (name == variable) {
            return Value::of(number);
        }
    }
    if (name == "occurrence") {
        return Value::of(code_.occurrence(launch));
    }
    if (const auto type = compare::element_type_named(name)) {
        return argument_value(recorded, query.operand, *type);
    }
    if (name == "global") {
        return global_value(recorded, query.symbol);
    }
    if (name == "buffer") {
        return named_buffer(query.symbol);
    }
    if (name == "zeros") {
        return zeros(query.operand);
    }
    const bool is_of_pointer = name == "pointer" || name == "allocation" || name == "offset" || name == "size";
    return is_of_pointer ? pointer_query(recorded, query) : image_query(recorded, query);
}

Value RunScope::pointer_query(const RecordedLaunch& recorded, const Query& query) {
    const DeviceAddress word{recorded.word(query.operand)};
    std::optional<Value> pointer = &recorded == &current() ? replaced_weights(query.operand) : std::nullopt;
    if (!pointer && raw(word) == 0) {
        return {query.name == "offset" || query.name == "size" ? Value::Kind::integer : Value::Kind::address};
    }
    if (!pointer) {
        const Resource* target = recorded.target(query.operand);
        if (target == nullptr) {
            fail("the argument at offset {} of {} is {:#x}, which points into nothing that the launch reaches",
                 query.operand, recorded.launch.kernel, raw(word));
        }
        pointer = address_value(*target, word);
    }
    const Resource& resource = resource_of(*pointer);
    if (query.name == "offset" || query.name == "size") {
        return Value::of(query.name == "offset" ? offset_of(*pointer) : resource.size - offset_of(*pointer));
    }
    return query.name == "pointer" ? *pointer : address_value(resource, resource.address);
}

std::optional<Value> RunScope::replaced_weights(std::int64_t argument) {
    if (dispatch_ != nullptr) {
        for (const WeightsSpec& weights : dispatch_->weights) {
            if (weights.argument == argument) {
                return start_of(memory_.buffer("", {}, entry_.locate(weights.file, current().launch.kernel), false));
            }
        }
    }
    return std::nullopt;
}

Value RunScope::zeros(std::uint64_t size) {
    if (size == 0 || size > EngineMemory::largest_buffer) {
        fail("a buffer must have from 1 to {} bytes", EngineMemory::largest_buffer);
    }
    return start_of(memory_.buffer(std::to_string(++nameless_buffers_), size, {}, false));
}

Value RunScope::named_buffer(const std::string& name) {
    const auto found = entry_.buffers.find(name);
    if (found == entry_.buffers.end()) {
        std::vector<std::string_view> names;
        for (const auto& [declared, buffer] : entry_.buffers) {
            names.emplace_back(declared);
        }
        fail("\"buffers\" does not declare it{}", suggestion(name, names));
    }
    // Every dispatch must see the same size.
    const BufferSpec& spec = found->second;
    RunScope plain(entry_, launches_, code_, memory_, is_first_use_);
    const auto size =
        spec.size ? std::optional(spec.size->count(plain, 1, EngineMemory::largest_buffer)) : std::nullopt;
    const std::filesystem::path file = spec.file.empty() ? "" : entry_.locate(spec.file, launches_[0].launch.kernel);
    return start_of(memory_.buffer(name, size, file, spec.lasting));
}

Value RunScope::start_of(const EngineResource& buffer) {
    const auto is_it = [&](const EngineResource& used) { return used.resource.id == buffer.resource.id; };
    if (std::none_of(used_.begin(), used_.end(), is_it)) {
        used_.push_back(buffer);
    }
    return address_value(buffer.resource, buffer.resource.address);
}

const Resource& RunScope::resource_of(const Value& place) const {
    for (const EngineResource& buffer : used_) {
        if (buffer.resource.id == place.resource) {
            return buffer.resource;
        }
    }
    for (const RecordedLaunch& recorded : launches_) {
        for (const Resource& resource : recorded.resources) {
            if (resource.id == place.resource) {
                return resource;
            }
        }
    }
    fail("resource {} is not among the launch's", raw(place.resource));
}

const ImageObject& RunScope::object_of(const Value& handle) const {
    const ObjectKind kind = handle.kind == Value::Kind::texture ? ObjectKind::texture : ObjectKind::surface;
    for (const RecordedLaunch& recorded : launches_) {
        for (const ImageObject& object : recorded.launch.objects) {
            if (raw(object.handle) == static_cast<std::uint64_t>(handle.bits) && object.description.kind == kind) {
                return object;
            }
        }
    }
    fail("the handle {:#x} is not among the launch's", handle.bits);
}

std::uint64_t RunScope::offset_of(const Value& address) const {
    const Resource& resource = resource_of(address);
    const std::uint64_t offset = static_cast<std::uint64_t>(address.bits) - raw(resource.address);
    if (offset > resource.size) {
        fail("it is byte {} of an allocation of {} bytes", static_cast<std::int64_t>(offset), resource.size);
    }
    return offset;
}

}  // namespace d4r::replay::engine
