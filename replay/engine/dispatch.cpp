// Packs argument blocks, and numbers Vulkan bindings by d4r's two conventions.
#include "replay/engine/dispatch.h"

#include "formats/numbers.h"

namespace d4r::replay::engine {
namespace {

// Enough for a shader to read one vector from a buffer that the launch does not have.
constexpr std::uint64_t placeholder_bytes = 256;

struct ArgumentBlock {
    // Sites that the new bytes touch no longer hold an address.
    void put(std::uint64_t offset, ByteView contents) {
        bytes.resize(std::max(bytes.size(), offset + contents.size()));
        std::copy(contents.begin(), contents.end(), bytes.begin() + static_cast<std::ptrdiff_t>(offset));
        std::erase_if(sites, [&](const Site& site) {
            return site.offset < offset + contents.size() && offset < site.offset + site.size;
        });
    }

    void put(std::uint32_t offset, const Value& place) {
        put(offset, std::as_bytes(std::span(&place.bits, 1)));
        if (place.kind == Value::Kind::address) {
            sites.push_back({offset, SiteKind::address, place.resource});
        } else {
            sites.push_back({offset, place.kind == Value::Kind::texture ? SiteKind::texture : SiteKind::surface});
        }
    }

    Bytes bytes;
    std::vector<Site> sites;
};

std::uint64_t number_bits(const Expression& expression, compare::ElementType type, Scope& scope) {
    const std::uint32_t size = compare::size_of(type);
    const char family = compare::name_of(type)[0];
    if (family == 'f') {
        return encode_float(size == 2 ? f16_format : size == 4 ? f32_format : f64_format, expression.number(scope));
    }
    const std::int64_t value = expression.integer(scope);
    const std::int64_t rest = size == 8 ? 0 : value >> (8 * size - (family == 'i' ? 1 : 0));
    if (rest != 0 && (family == 'u' || rest != -1)) {
        expression.reject(text("{} does not fit in {}", value, compare::name_of(type)));
    }
    return static_cast<std::uint64_t>(value);
}

Dimensions dimensions_from(const std::vector<Expression>& sides, Dimensions recorded, Scope& scope) {
    if (sides.empty()) {
        return recorded;
    }
    const auto side = [&](std::size_t index) {
        return index < sides.size() ? static_cast<std::uint32_t>(sides[index].count(scope, 1, INT32_MAX)) : 1;
    };
    return {side(0), side(1), side(2)};
}

class DispatchPlanner {
public:
    DispatchPlanner(const DispatchSpec& spec, RunScope& scope, const std::string& backend,
                    std::vector<std::string>& warnings)
        : spec_(spec), scope_(scope), recorded_(scope.current()), backend_(backend), warnings_(warnings) {}

    Dispatch plan() {
        const Launch& launch = recorded_.launch;
        Dispatch dispatch;
        dispatch.shape = launch.shape;
        dispatch.shape.grid = dimensions_from(spec_.grid, launch.shape.grid, scope_);
        dispatch.shape.block = dimensions_from(spec_.block, launch.shape.block, scope_);
        if (spec_.shared_bytes) {
            dispatch.shape.dynamic_shared_bytes = spec_.shared_bytes->count(scope_, 0, INT32_MAX);
        }
        // Clusters and the like were chosen for the recorded shape.
        if (dispatch.shape.grid == launch.shape.grid && dispatch.shape.block == launch.shape.block) {
            dispatch.attributes = launch.attributes;
        } else {
            dispatch.shape.cooperative = false;
        }
        constexpr std::uint32_t dynamic_shared_limit = 8;  // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        if (dispatch.shape.dynamic_shared_bytes != 0) {
            dispatch.function_attributes = {{dynamic_shared_limit, dispatch.shape.dynamic_shared_bytes}};
        }

        check_weights();
        ArgumentBlock block = spec_.arguments ? pack(*spec_.arguments) : recorded_block(0, launch.arguments.size());
        dispatch.arguments = std::move(block.bytes);
        NativeSettings native{std::move(block.sites)};
        if (spec_.is_shader()) {
            ArgumentBlock constants = pack(spec_.push_constants);
            native.push_constants = std::move(constants.bytes);
            native.push_constants.resize(round_up(native.push_constants.size(), 4));
            native.push_sites = std::move(constants.sites);
            plan_bindings();
            native.bindings = bindings_;
            for (const auto& [id, value] : spec_.constants) {
                native.specializations.push_back({id, value.number(scope_)});
            }
            native.subgroup_size = spec_.subgroup_size;
            native.optimize = spec_.optimize;
        }
        dispatch.native = std::move(native);
        return dispatch;
    }

private:
    bool is_rr() const { return spec_.convention == Convention::rr; }

    const ArgumentSites& sites() {
        if (!sites_) {
            sites_ = recorded_.sites(scope_.code(), spec_.sites, spec_.convention);
        }
        return *sites_;
    }

    // With RR, a stage that has no such pointer still gets the file at binding 1.
    void check_weights() const {
        for (const WeightsSpec& weights : spec_.weights) {
            if (!is_rr() && recorded_.word(weights.argument) != 0 && recorded_.target(weights.argument) == nullptr) {
                spec_.source.at("weights").reject(
                    text("the argument at offset {} of {} is no pointer", weights.argument, recorded_.launch.kernel));
            }
        }
    }

    // cpu keeps every address, and cuda nearly always does.
    void settle(Offsets doubtful, std::string_view what, std::uint64_t start, std::uint64_t end) {
        std::erase_if(doubtful, [&](std::uint32_t offset) { return offset < start || offset >= end; });
        if (doubtful.empty() || backend_ == "cpu") {
            return;
        }
        const std::string message =
            text("the arguments of {} at offsets {} look like {}, but {}; list those that are in \"sites\"",
                 recorded_.launch.kernel, offsets_text(doubtful), what, sites().doubt);
        if (backend_ != "cuda") {
            throw Error(message);
        }
        warnings_.push_back(message);
    }

    // The whole recorded block, of which the caller is going to take the given part.
    ArgumentBlock recorded_block(std::uint64_t start, std::uint64_t end) {
        settle(sites().doubtful_addresses, "addresses", start, end);
        if (!spec_.is_shader() || is_rr()) {
            settle(sites().doubtful_handles, "texture or surface handles", start, end);
        }
        if (sites().stored_pointer_line != 0 && (backend_ == "vulkan" || backend_ == "hip")) {
            fail(
                "{} follows a pointer or handle that is stored in a buffer (PTX line {}), which cannot be patched on "
                "{}; if the replacement does not, list its \"addresses\" in \"sites\"",
                recorded_.launch.kernel, sites().stored_pointer_line, backend_);
        }
        if (is_rr()) {
            return {normalized_arguments(recorded_, sites(), spec_.weights_argument)};
        }
        ArgumentBlock block{recorded_.launch.arguments};
        for (const std::uint32_t offset : sites().addresses) {
            const Resource* target = recorded_.target(offset);
            block.sites.push_back({offset, SiteKind::address, target != nullptr ? target->id : ResourceId{}});
        }
        for (const std::uint32_t offset : sites().textures) {
            if (recorded_.object(offset, ObjectKind::texture) != nullptr) {
                block.sites.push_back({offset, SiteKind::texture, {}, sites().handle_size(offset)});
            }
        }
        for (const std::uint32_t offset : sites().surfaces) {
            const bool is_texture =
                has_offset(sites().textures, offset) && recorded_.object(offset, ObjectKind::texture);
            if (!is_texture && recorded_.object(offset, ObjectKind::surface) != nullptr) {
                block.sites.push_back({offset, SiteKind::surface, {}, sites().handle_size(offset)});
            }
        }
        for (const WeightsSpec& weights : spec_.weights) {
            block.put(weights.argument, scope_.replaced_weights(weights.argument).value_or(Value{}));
        }
        return block;
    }

    ArgumentBlock pack(const std::vector<PackedItem>& items) {
        ArgumentBlock block;
        std::uint64_t end = 0;
        for (const PackedItem& item : items) {
            const std::uint64_t size = item.type    ? compare::size_of(*item.type)
                                       : item.value ? 8
                                                    : item.recorded_size.value_or(recorded_.launch.arguments.size());
            const std::uint64_t natural = item.recorded_size ? item.recorded_offset | size : size;
            const std::uint64_t alignment = item.value || item.recorded_size ? 1 << std::countr_zero(natural | 8) : 8;
            const std::uint32_t offset = item.offset.value_or(round_up(end, alignment));
            end = offset + size;
            constexpr std::uint64_t largest_block = 1 << 22;
            if (end > largest_block) {
                fail("{}: the block grows beyond {} bytes", item.path, largest_block);
            }
            if (item.value && item.type) {
                const std::uint64_t bits = number_bits(*item.value, *item.type, scope_);
                block.put(offset, std::as_bytes(std::span(&bits, 1)).first(size));
            } else if (item.value) {
                const Value place = item.value->evaluate(scope_);
                if (place.is_number()) {
                    item.value->reject("a number needs a type, as in {\"u32\": ...}");
                }
                block.put(offset, place);
            } else {
                copy_recorded(item, size, offset, block);
            }
        }
        return block;
    }

    void copy_recorded(const PackedItem& item, std::uint64_t size, std::uint32_t offset, ArgumentBlock& block) {
        const std::uint32_t start = item.recorded_offset;
        if (!fits_within(start, size, recorded_.launch.arguments.size())) {
            fail("{}: {} has only {} bytes of arguments", item.path, recorded_.launch.kernel,
                 recorded_.launch.arguments.size());
        }
        const ArgumentBlock whole = recorded_block(start, start + size);
        block.put(offset, ByteView(whole.bytes).subspan(start, size));
        for (Site site : whole.sites) {
            if (site.offset >= start && fits_within(site.offset - start, site.size, size)) {
                site.offset += offset - start;
                block.sites.push_back(site);
            } else if (site.kind == SiteKind::address && site.offset < start + size && start < site.offset + 8) {
                fail("{}: it takes only a part of the pointer at offset {}", item.path, site.offset);
            }
        }
    }

    void bind(Binding binding) {
        binding.index = next_binding_++;
        bindings_.push_back(binding);
    }

    void bind(Value place, std::uint64_t size = 0) {
        const bool is_texture = place.kind == Value::Kind::texture;
        if (place.kind != Value::Kind::address && place.resource == ResourceId{}) {
            bind(Binding{.kind = is_texture ? BindingKind::unbound_texture : BindingKind::unbound_surface});
        } else if (place.kind != Value::Kind::address) {
            bind(Binding{.kind = is_texture ? BindingKind::texture : BindingKind::surface,
                         .object = static_cast<ObjectHandle>(place.bits)});
        } else {
            if (place.resource == ResourceId{}) {
                place = scope_.zeros(std::max(size, placeholder_bytes));
            }
            const std::uint64_t offset = scope_.offset_of(place);
            if (const std::uint64_t room = scope_.resource_of(place).size - offset;
                std::max<std::uint64_t>(size, 1) > room) {
                fail("its allocation ends {} bytes on", room);
            }
            bind(Binding{.kind = BindingKind::buffer, .resource = place.resource, .offset = offset, .size = size});
        }
    }

    void bind(const std::vector<BindingSpec>& list) {
        for (const BindingSpec& item : list) {
            next_binding_ = item.index.value_or(next_binding_);
            // One that is numbered takes the place of what had that number.
            std::erase_if(bindings_, [this](const Binding& earlier) { return earlier.index == next_binding_; });
            if (!item.at) {
                bind(Binding{.kind = BindingKind::arguments});
                continue;
            }
            const Value place = item.at->place(scope_);
            const std::uint64_t size = item.size ? item.size->count(scope_, 1, EngineMemory::largest_buffer) : 0;
            try {
                bind(place, size);
            } catch (const Error& error) {
                item.at->reject(error.what());
            }
        }
    }

    // A handle that names nothing is as good as null: the recorded kernel cannot have used it.
    void bind_images() {
        settle(sites().doubtful_handles, "texture or surface handles", 0, UINT64_MAX);
        for (const ObjectKind kind : {ObjectKind::texture, ObjectKind::surface}) {
            for (const std::uint32_t offset : kind == ObjectKind::texture ? sites().textures : sites().surfaces) {
                const ImageObject* object = recorded_.object(offset, kind);
                bind(Value{kind == ObjectKind::texture ? Value::Kind::texture : Value::Kind::surface,
                           static_cast<std::int64_t>(raw(recorded_.handle(offset))), 0,
                           object != nullptr ? object->resource : ResourceId{}});
            }
        }
    }

    Value pointer_at(std::uint32_t offset) {
        const bool is_pointer = has_offset(sites().addresses, offset) && recorded_.target(offset) != nullptr;
        return scope_.replaced_weights(offset).value_or(is_pointer ? scope_.answer({"pointer", 0, offset})
                                                                   : Value{Value::Kind::address});
    }

    void plan_bindings() {
        if (spec_.bindings) {
            bind(*spec_.bindings);
        } else if (!is_rr()) {
            bind(Binding{.kind = BindingKind::arguments});
            bind_images();
        } else {
            const Resource* arena = arena_of(recorded_, sites().addresses, spec_.weights_argument);
            bind(Binding{.kind = BindingKind::arguments});
            bind(pointer_at(spec_.weights_argument.value_or(0)));
            bind(arena != nullptr
                     ? Value{Value::Kind::address, static_cast<std::int64_t>(raw(arena->address)), 0, arena->id}
                     : Value{Value::Kind::address});
            bind_images();
            for (const std::uint32_t offset : spec_.extra_bindings ? Offsets{} : sites().addresses) {
                const Resource* target = recorded_.target(offset);
                if (offset != spec_.weights_argument && target != nullptr && target != arena) {
                    bind(pointer_at(offset));
                }
            }
        }
        if (spec_.extra_bindings) {
            bind(*spec_.extra_bindings);
        }
    }

    const DispatchSpec& spec_;
    RunScope& scope_;
    const RecordedLaunch& recorded_;
    const std::string& backend_;
    std::vector<std::string>& warnings_;
    std::optional<ArgumentSites> sites_;
    std::vector<Binding> bindings_;
    std::uint32_t next_binding_ = 0;
};

}  // namespace

Dispatch plan_dispatch(const DispatchSpec& spec, RunScope& scope, const std::string& backend,
                       std::vector<std::string>& warnings) {
    return DispatchPlanner(spec, scope, backend, warnings).plan();
}

const Resource* arena_of(const RecordedLaunch& recorded, const Offsets& addresses,
                         std::optional<std::uint32_t> weights_argument) {
    const Resource* arena = nullptr;
    for (const std::uint32_t offset : addresses) {
        const Resource* target = offset != weights_argument ? recorded.target(offset) : nullptr;
        if (target != nullptr && (arena == nullptr || target->size > arena->size)) {
            arena = target;
        }
    }
    return arena;
}

Bytes normalized_arguments(const RecordedLaunch& recorded, const ArgumentSites& sites,
                           std::optional<std::uint32_t> weights_argument) {
    Bytes arguments = recorded.launch.arguments;
    const Resource* arena = arena_of(recorded, sites.addresses, weights_argument);
    for (const std::uint32_t offset : sites.addresses) {
        const bool is_in_arena = arena != nullptr && offset != weights_argument && recorded.target(offset) == arena;
        write_at(arguments, offset, is_in_arena ? recorded.word(offset) - raw(arena->address) : 0);
    }
    for (const Offsets* handles : {&sites.textures, &sites.surfaces}) {
        for (const std::uint32_t offset : *handles) {
            const std::uint64_t is_bound = recorded.object(offset) != nullptr ? 1 : 0;
            std::memcpy(&arguments[offset], &is_bound, sites.handle_size(offset));
        }
    }
    return arguments;
}

}  // namespace d4r::replay::engine
