// Turns a PTX kernel into a GLSL compute shader. docs/translate.md says what is covered, and how.
#pragma once

#include "ptx/syntax.h"
#include "replay/cpu/numerics.h"
#include "replay/relaxations.h"

namespace d4r::translate {

enum class Matrices : std::uint8_t {
    none,
    as_fragments,  // 16x8x16, with the elements where mma has them
    staged,        // 16x16x16, through shared memory
};

// What a shader may ask of its device, beyond what every translation needs.
struct Target {
    bool has_warp_subgroups = true;  // of 32 invocations
    bool reconverges = false;        // VK_KHR_shader_maximal_reconvergence
    bool has_shared_views = false;   // VK_KHR_workgroup_memory_explicit_layout, with 8 and 16-bit access
    bool has_float8 = false;
    bool may_be_lavapipe = true;  // which cuts loops short, and miscompiles some
    Matrices matrices = Matrices::none;
    std::uint32_t shared_bytes = 65536;

    friend bool operator==(const Target&, const Target&) = default;
};

// A texture or surface object that the launch can reach. A shader depends on its format and sampler, not on its size.
struct Image {
    std::uint32_t argument = ptx::no_index;  // the offset of its handle, if the arguments hold that
    ImageDescription description;

    friend bool operator==(const Image&, const Image&) = default;
};

struct Request {
    std::string kernel;
    Dimensions block;
    std::uint32_t dynamic_shared_bytes = 0;
    std::vector<Image> images;
    std::vector<std::uint32_t> pointers;        // the offsets of the arguments that may be addresses, ascending
    std::vector<std::uint32_t> narrow_handles;  // and of the handles that have 4 bytes, as Vulkan's may
    // With recorded addresses the shader turns each into the device's, and reports faults. Without, the arguments
    // hold device addresses.
    bool has_recorded_addresses = false;
    std::uint32_t range_count = 1;  // for recorded addresses: the length of their table, a power of two
    cpu::Numerics numerics = cpu::Numerics::hopper;
    bool fuses_multiply_adds = true;
    replay::Relaxations relaxed;
    Target target;

    friend bool operator==(const Request&, const Request&) = default;
};

// Takes "none", or names such as "subgroups,float8". Throws Error.
Target target_named(std::string_view list);

// What a user chooses for shaders that are written to files.
struct Choices {
    replay::Relaxations relaxed;
    std::optional<Target> target;
    std::optional<cpu::Numerics> numerics;

    void apply_to(Request& request) const;
};

// The range that one argument or variable points into.
struct Window {
    std::uint32_t argument = ptx::no_index;
    std::string variable;
};

struct ImageBinding {
    std::uint32_t binding = 0;
    std::uint32_t image = 0;  // into Request::images
};

// All bindings are in set 0. Binding 0 is the arguments, padded to `argument_bytes`. With recorded addresses these
// follow them, in std140: the address of 16 spare bytes, that of the shared buffer, a Range for each window, the table
// of ranges by rising start, and the handle of each image. Without, the push constants are the variables' addresses.
struct Translation {
    std::string glsl;
    Dimensions block;                 // the workgroup is one row of as many invocations
    std::uint32_t subgroup_size = 0;  // required; 0: any
    bool is_scheduled = false;        // its warps and barriers are kept in shared memory
    std::uint32_t argument_bytes = 0;
    std::vector<Window> windows;
    std::vector<ImageBinding> images;  // textures, then surfaces
    std::optional<std::uint32_t> tables_binding;
    std::optional<std::uint32_t> status_binding;
    std::uint32_t shared_buffer_bytes = 0;  // for each block, if its shared memory is in a buffer
};

struct alignas(16) Range {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::uint64_t shift = 0;  // from a recorded address to the device's
};

// What a shader leaves in its status buffer, which starts as zeros.
struct Status {
    std::uint32_t fault = 0;
    std::uint32_t block = 0;
    std::uint32_t thread = 0;
};

// Throws Error, with the line, for what cannot be translated.
Translation translate(const ptx::Module& module, const Request& request);

// For Request::narrow_handles. It analyses the whole kernel.
std::vector<std::uint32_t> narrow_handles_of(const ptx::Module& module, const std::string& kernel);

// A request for a recorded launch, but for its options. `objects` are those that it can reach, and `handles` gets the
// handle of each of the request's images.
Request request_for(const std::string& kernel, const LaunchShape& shape, ByteView arguments,
                    std::span<const Resource> resources, std::span<const ImageObject> objects,
                    std::vector<std::uint32_t> narrow_handles, std::vector<ObjectHandle>& handles);

// The SPIR-V of a translation.
Bytes compile(const Translation& translation);

// What to bind at Translation::tables_binding.
Bytes special_function_tables();

// Whether the fault is a global access outside its window. With no Request::pointers, the access may be a good one.
bool is_stray_access(const Status& status);

// "line 12: block (2, 0, 0), thread (4, 0, 0): a trap"
std::string fault_text(const Status& status, const LaunchShape& shape);

}  // namespace d4r::translate
