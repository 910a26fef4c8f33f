// The recorded model: a launch as a value, and the modules, resources and transfers around it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/bytes.h"
#include "formats/ids.h"
#include "formats/image.h"

namespace d4r {

struct Dimensions {
    std::uint32_t x = 1;
    std::uint32_t y = 1;
    std::uint32_t z = 1;

    std::uint64_t volume() const { return std::uint64_t{x} * y * z; }

    friend bool operator==(const Dimensions&, const Dimensions&) = default;
};

struct LaunchShape {
    Dimensions grid;
    Dimensions block;
    std::uint32_t dynamic_shared_bytes = 0;
    bool cooperative = false;

    friend bool operator==(const LaunchShape&, const LaunchShape&) = default;
};

// Where one kernel parameter lies in the argument block.
struct Parameter {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;

    friend bool operator==(const Parameter&, const Parameter&) = default;
};

// A numbered driver setting with a plain value: a CUjit_option or a CUfunction_attribute.
struct Setting {
    std::uint32_t id = 0;
    std::int64_t value = 0;

    friend bool operator==(const Setting&, const Setting&) = default;
};

// One CUlaunchAttribute: its id, and its value without trailing zero bytes.
struct LaunchAttribute {
    std::uint32_t id = 0;
    Bytes value;

    friend bool operator==(const LaunchAttribute&, const LaunchAttribute&) = default;
};

// Whose arithmetic produced a recording.
enum class DriverKind : std::uint32_t { other = 0, nvidia = 1, zluda = 2, software = 3 };

struct Provenance {
    std::string tool_version;
    std::vector<std::string> command;  // the recorded process and its arguments
    std::int64_t start_time = 0;       // seconds since 1970, UTC
    std::string device_name;
    std::uint32_t compute_capability = 0;  // 90 for sm_90
    std::uint32_t multiprocessors = 0;
    DriverKind driver_kind = DriverKind::other;
    std::string driver_path;
    std::uint32_t driver_version = 0;                           // as cuDriverGetVersion gives it
    std::vector<std::pair<std::string, std::string>> settings;  // the capture's options, by name

    friend bool operator==(const Provenance&, const Provenance&) = default;
};

struct LinkInput {
    std::uint32_t type = 0;  // CUjitInputType
    Content image;

    friend bool operator==(const LinkInput&, const LinkInput&) = default;
};

struct Module {
    ModuleId id{};
    Content image;                       // PTX text, a cubin or a fatbin, as the program handed it to the driver
    std::vector<LinkInput> link_inputs;  // if the image came from a JIT link: what went in
    std::vector<Setting> jit_options;    // those that can change the generated code

    friend bool operator==(const Module&, const Module&) = default;
};

enum class ResourceKind : std::uint32_t {
    device_memory = 1,
    host_memory = 2,  // page-locked, at the address that kernels use for it
    managed_memory = 3,
    module_global = 4,  // a .global or .const variable
    array = 5,
};

// Bytes that a kernel can reach. Two resources that are alive together never overlap.
struct Resource {
    ResourceId id{};
    ResourceKind kind = ResourceKind::device_memory;
    std::uint64_t size = 0;
    DeviceAddress address{};  // all but arrays
    ModuleId module{};        // module globals
    std::string name;         // module globals
    ImageShape shape;         // arrays; shape.byte_size() equals size

    friend bool operator==(const Resource&, const Resource&) = default;
};

// A texture or surface object, as it stood at a launch.
struct ImageObject {
    ObjectHandle handle{};
    ResourceId resource{};     // one of the launch's resources
    std::uint64_t offset = 0;  // of the first texel within that resource
    ImageDescription description;

    friend bool operator==(const ImageObject&, const ImageObject&) = default;
};

// How the recorder came upon a resource. It goes by values, so a route is a candidate: an integer can look like a
// handle.
enum class Route : std::uint32_t {
    argument = 1,  // an address or handle in the argument block
    module = 2,    // a global of the kernel's module
    memory = 3,    // an address or handle stored in another of the launch's resources
};

struct ResourceUse {
    ResourceId resource{};
    Route route = Route::argument;
    std::uint64_t route_offset = 0;  // of the first such value, in the argument block or in route_holder
    ResourceId route_holder{};       // Route::memory only
    Content before;
    Content after;

    friend bool operator==(const ResourceUse&, const ResourceUse&) = default;
};

enum class FlawKind : std::uint32_t {
    incomplete = 1,  // something that the launch needs is missing
    raced = 2,       // other work may have touched its resources between the two snapshots
};

// Why a launch was not recorded cleanly. A flawed launch never passes by default.
struct Flaw {
    FlawKind kind = FlawKind::incomplete;
    std::string reason;

    friend bool operator==(const Flaw&, const Flaw&) = default;
};

// Marks a launch of a lean archive, whose contents may name chunks that have to be regenerated (formats/lean.h).
struct Lean {
    std::uint64_t seed = 0;        // of the digests
    std::uint64_t full_state = 0;  // the index at which the last full state began; nothing before it is needed
    std::string kept_because;      // why all that this launch wrote is stored; empty if only its digests are

    friend bool operator==(const Lean&, const Lean&) = default;
};

struct Launch {
    // Both count from 1 over the whole run, selected or not, so that they mean the same in every recording of it.
    std::uint64_t index = 0;
    std::uint64_t frame = 0;
    std::string kernel;
    ModuleId module{};  // 0 in a flawed launch whose module was never seen
    LaunchShape shape;
    std::vector<LaunchAttribute> attributes;
    std::vector<Setting> function_attributes;  // those that the program had set
    std::uint64_t stream = 0;                  // numbered from 1 in order of first use
    Bytes arguments;
    std::vector<Parameter> parameters;  // empty where the layout is unknown
    std::vector<ResourceUse> resources;
    std::vector<ImageObject> objects;
    std::vector<Flaw> flaws;
    std::optional<Lean> lean;

    friend bool operator==(const Launch&, const Launch&) = default;
};

// One end of a transfer. An array is addressed by its bytes, in the layout of ImageShape.
struct TransferEnd {
    ResourceId resource{};
    std::uint64_t offset = 0;
    std::uint64_t row_pitch = 0;
    std::uint64_t slice_pitch = 0;

    friend bool operator==(const TransferEnd&, const TransferEnd&) = default;
};

enum class TransferKind : std::uint32_t {
    upload = 1,  // from the program's own memory; the bytes are in the next launch's "before" state
    copy = 2,
    clear = 3,
};

// A write that the program made through the driver, between launches.
struct Transfer {
    TransferKind kind = TransferKind::upload;
    TransferEnd destination;
    TransferEnd source;  // copies only
    std::uint64_t row_bytes = 0;
    std::uint64_t rows = 1;
    std::uint64_t slices = 1;
    Bytes pattern;  // clears only: the 1, 2 or 4 bytes that repeat

    friend bool operator==(const Transfer&, const Transfer&) = default;
};

}  // namespace d4r
