// Every text here is safe to print.
#include "formats/output/wording.h"

#include "formats/names.h"

namespace d4r {

std::string_view name_of(DriverKind kind) {
    switch (kind) {
        case DriverKind::other: return "other";
        case DriverKind::nvidia: return "nvidia";
        case DriverKind::zluda: return "zluda";
        case DriverKind::software: return "software";
    }
    return "unknown";
}

std::string_view name_of(ResourceKind kind) {
    switch (kind) {
        case ResourceKind::device_memory: return "device_memory";
        case ResourceKind::host_memory: return "host_memory";
        case ResourceKind::managed_memory: return "managed_memory";
        case ResourceKind::module_global: return "module_global";
        case ResourceKind::array: return "array";
    }
    return "unknown";
}

std::string_view name_of(Route route) {
    switch (route) {
        case Route::argument: return "argument";
        case Route::module: return "module";
        case Route::memory: return "memory";
    }
    return "unknown";
}

std::string_view name_of(FlawKind kind) {
    switch (kind) {
        case FlawKind::incomplete: return "incomplete";
        case FlawKind::raced: return "raced";
    }
    return "unknown";
}

std::string description_of(const Resource& resource) {
    switch (resource.kind) {
        case ResourceKind::array: return resource.shape.name();
        case ResourceKind::module_global: return text("global {}", short_name(resource.name, 40));
        case ResourceKind::host_memory: return text("{} host buffer", byte_count_text(resource.size));
        case ResourceKind::managed_memory: return text("{} managed buffer", byte_count_text(resource.size));
        default: return text("{} buffer", byte_count_text(resource.size));
    }
}

std::string route_text(const ResourceUse& use) {
    switch (use.route) {
        case Route::argument: return text("argument byte {}", use.route_offset);
        case Route::memory: return text("resource {}, byte {}", raw(use.route_holder), use.route_offset);
        default: return std::string(name_of(use.route));
    }
}

std::string device_text(const Provenance& provenance) {
    if (provenance.device_name.empty()) {
        return "an unknown device";
    }
    const DriverKind kind = provenance.driver_kind;
    const char* driver = kind == DriverKind::nvidia     ? "NVIDIA's driver"
                         : kind == DriverKind::zluda    ? "ZLUDA"
                         : kind == DriverKind::software ? "the software driver"
                                                        : "an unknown driver";
    const auto version = provenance.driver_version;
    return text("{} (sm_{}, {}{})", printable(provenance.device_name), provenance.compute_capability, driver,
                version == 0 ? "" : text(", CUDA {}.{}", version / 1000, version % 1000 / 10));
}

std::string dimensions_text(Dimensions dimensions) {
    if (dimensions.z != 1) {
        return text("{}x{}x{}", dimensions.x, dimensions.y, dimensions.z);
    }
    return dimensions.y != 1 ? text("{}x{}", dimensions.x, dimensions.y) : text("{}", dimensions.x);
}

Json json_of(const Provenance& provenance) {
    Json settings = Json::object();
    for (const auto& [name, value] : provenance.settings) {
        settings.set(name, value);
    }
    return Json::object({{"tool_version", provenance.tool_version},
                         {"command", Json::array_of(provenance.command)},
                         {"start_time", provenance.start_time},
                         {"device", provenance.device_name},
                         {"compute_capability", provenance.compute_capability},
                         {"multiprocessors", provenance.multiprocessors},
                         {"driver", name_of(provenance.driver_kind)},
                         {"driver_path", provenance.driver_path},
                         {"driver_version", provenance.driver_version},
                         {"settings", settings}});
}

Json json_of(const Resource& resource) {
    Json json = Json::object({{"id", raw(resource.id)}, {"kind", name_of(resource.kind)}, {"size", resource.size}});
    if (resource.kind == ResourceKind::array) {
        json.set("image", json_of(resource.shape));
    } else {
        json.set("address", text("{:#x}", raw(resource.address)));
    }
    if (resource.kind == ResourceKind::module_global) {
        json.set("module", raw(resource.module));
        json.set("name", resource.name);
    }
    return json;
}

Json json_of(const ImageShape& shape) {
    return Json::object({{"format", shape.texel.name()},
                         {"cuda_format", raw(shape.texel.format)},
                         {"channels", shape.texel.channels},
                         {"width", shape.width},
                         {"height", shape.height},
                         {"depth", shape.depth},
                         {"mip_levels", shape.mip_levels},
                         {"flags", shape.flags}});
}

Json json_of(const Flaw& flaw) {
    return Json::object({{"kind", name_of(flaw.kind)}, {"reason", flaw.reason}});
}

Json json_of(Dimensions dimensions) {
    return Json::array({dimensions.x, dimensions.y, dimensions.z});
}

Json json_of(const Resource& resource, const ResourceUse& use) {
    Json json = json_of(resource);
    json.set("route", name_of(use.route));
    if (use.route != Route::module) {
        json.set("route_offset", use.route_offset);
    }
    if (use.route == Route::memory) {
        json.set("route_holder", raw(use.route_holder));
    }
    json.set("changed", use.before != use.after);
    return json;
}

}  // namespace d4r
