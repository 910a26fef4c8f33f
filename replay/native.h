// What a back end needs to know about a kernel that replaces a recorded one, and what it can tell about that kernel.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compare/costs.h"
#include "formats/bytes.h"
#include "formats/ids.h"

namespace d4r::replay {

enum class SiteKind { address, texture, surface };

// Bytes that are proven to hold a recorded (or engine-made) address or handle. The back end puts its own value
// there; zero stays zero. Vulkan has no handles, so it leaves texture and surface sites as they are.
struct Site {
    std::uint32_t offset = 0;
    SiteKind kind = SiteKind::address;
    // Addresses only: the resource that the value is relative to, which lets it lie outside of that resource. If 0,
    // it is the plan's resource that holds the value, or else ends at it; where there is none, the site becomes zero.
    ResourceId resource{};
    std::uint32_t size = 8;  // or 4, for one of Vulkan's 32-bit handles

    friend bool operator==(const Site&, const Site&) = default;
};

enum class BindingKind {
    arguments,        // the patched argument block, as a storage or uniform buffer, whichever the shader declares
    buffer,           // a range of a resource, likewise
    texture,          // a texture object: sampler2D, samplerBuffer and their kin
    surface,          // a surface object: image2D and its kin
    unbound_texture,  // one texel of zeros, of whatever type the shader declares
    unbound_surface,
};

// One descriptor of set 0. Bindings that the shader does not use are ignored.
struct Binding {
    std::uint32_t index = 0;
    BindingKind kind = BindingKind::arguments;
    ResourceId resource{};     // buffer: one of the plan's resources
    std::uint64_t offset = 0;  // buffer
    std::uint64_t size = 0;    // buffer; 0: up to the end
    ObjectHandle object{};     // texture and surface: one of the plan's objects

    friend bool operator==(const Binding&, const Binding&) = default;
};

// A specialisation constant. The back end converts the value to the type that the shader declares, refuses a value
// that the type cannot hold, and ignores an id that the shader lacks.
struct Specialization {
    std::uint32_t id = 0;
    double value = 0;  // 0 or 1 for a boolean

    friend bool operator==(const Specialization&, const Specialization&) = default;
};

// A variable of a replacement's module that stands for a recorded module global of the same size. It gets that
// resource's bytes before the dispatch, and the resource gets its bytes afterwards.
struct SharedGlobal {
    std::string name;
    ResourceId resource{};

    friend bool operator==(const SharedGlobal&, const SharedGlobal&) = default;
};

struct NativeSettings {
    std::vector<Site> sites;  // in Dispatch::arguments; nothing else is ever patched

    // The rest is for Vulkan, where the workgroup size is the shader's own and the dispatch's block is not read.
    std::vector<Binding> bindings;
    Bytes push_constants;
    std::vector<Site> push_sites;  // in push_constants
    std::vector<Specialization> specializations;
    std::uint32_t subgroup_size = 0;  // required, with full subgroups; 0: the driver's choice
    bool optimize = true;

    std::vector<SharedGlobal> shared_globals;  // not for Vulkan

    friend bool operator==(const NativeSettings&, const NativeSettings&) = default;
};

using compare::KernelFigures;

struct Define {
    std::string name;
    std::string value;

    friend bool operator==(const Define&, const Define&) = default;
};

// A compiler is a function from this to CompiledKernel. It throws Error with the file and line of what is wrong.
struct CompileRequest {
    std::filesystem::path source;
    std::vector<Define> defines;
    std::vector<std::filesystem::path> include_folders;
    std::vector<std::string> options;  // for the compiler, as they are
    std::string target;                // "sm_90", "gfx1101"; GLSL needs none
};

struct CompiledKernel {
    Bytes image;                                    // for ModuleCode::image
    std::vector<std::filesystem::path> files_read;  // the source and all that it includes
    std::string warnings;
};

}  // namespace d4r::replay
