// The HIP calls that the back end makes, in types that do not depend on a version of HIP.
//
// HIP's struct layouts, symbol names and soname change with ROCm's major version. So the one file that sees them,
// platform/runtime.cpp, is built against the installed headers into a library of its own, which links to the matching
// libamdhip64 and is loaded when it is needed. No exception and no allocation crosses this interface.
#pragma once

#include "formats/bytes.h"
#include "formats/launch.h"

namespace d4r::replay::hip {

struct [[nodiscard]] Status {
    const char* call = nullptr;   // "hipMalloc"
    const char* error = nullptr;  // "hipErrorOutOfMemory"; null on success

    bool failed() const { return error != nullptr; }
};

// An address, or any of HIP's objects.
using Handle = std::uint64_t;
enum class HandleKind { buffer, pinned, array, texture, surface, module, event };

struct DeviceInfo {
    std::array<char, 256> name{};
    std::array<char, 256> target{};  // "gfx1101:xnack-", "sm_90"
    std::uint32_t warp_size = 0;
    std::uint32_t threads_per_multiprocessor = 0;
};

struct FunctionInfo {
    std::uint64_t registers = 0;
    std::uint64_t shared_bytes = 0;
    std::uint64_t local_bytes = 0;
    std::uint64_t resident_blocks = 0;
};

// Texels as HIP knows them: integers or floats, with no normalised or packed formats.
struct Channels {
    ChannelKind kind = ChannelKind::floating;
    std::uint32_t count = 0;
    std::uint32_t bits = 0;

    std::uint64_t texel_bytes() const { return count * bits / 8; }
};

// In the conventions of ImageShape.
struct ArrayLayout {
    Channels channels;
    std::uint32_t width = 0;
    std::uint32_t height = 0;
    std::uint32_t depth = 0;
    std::uint32_t flags = 0;
};

struct TextureSource {
    ImageStorage storage = ImageStorage::array;
    Handle handle = 0;  // an array, or the address of the first texel
    ArrayLayout layout;
    std::uint64_t row_pitch = 0;
};

enum class Direction { to_device, to_host, within_device };

// All work goes to the null stream, and so runs in order. Copies are only queued.
class Runtime {
public:
    virtual Status count_devices(int& count) = 0;
    virtual Status describe_device(int index, DeviceInfo& info) = 0;
    virtual Status use_device(int index) = 0;
    virtual Status synchronize() = 0;
    // A failure is ignored: after a fault every call fails.
    virtual void release(HandleKind kind, Handle handle) = 0;

    virtual Status allocate(Handle& buffer, std::uint64_t size) = 0;
    virtual Status allocate_pinned(Handle& memory, std::uint64_t size) = 0;
    virtual Status clear(Handle address, std::uint64_t size) = 0;
    virtual Status copy(Direction direction, Handle destination, Handle source, std::uint64_t size) = 0;
    virtual Status copy_rows(Handle destination, std::uint64_t destination_pitch, Handle source,
                             std::uint64_t source_pitch, std::uint64_t row_bytes, std::uint64_t rows) = 0;

    virtual Status create_array(Handle& array, const ArrayLayout& layout) = 0;
    // All its texels, from or to a device buffer that holds them without padding.
    virtual Status copy_array(Handle array, const ArrayLayout& layout, Handle buffer, bool to_array) = 0;
    virtual Status create_texture(Handle& texture, const TextureSource& source, const Sampler& sampler) = 0;
    virtual Status create_surface(Handle& surface, Handle array) = 0;

    // The image must outlive the module.
    virtual Status load_module(Handle& module, const void* image) = 0;
    virtual Status find_function(Handle& function, Handle module, const char* name) = 0;
    virtual Status find_global(Handle& address, std::uint64_t& size, Handle module, const char* name) = 0;
    virtual Status describe_function(Handle function, const LaunchShape& shape, FunctionInfo& info) = 0;
    virtual Status launch(Handle function, const LaunchShape& shape, ByteView arguments) = 0;

    virtual Status create_event(Handle& event) = 0;
    virtual Status record_event(Handle event) = 0;
    virtual Status query_event(Handle event, bool& reached) = 0;
    virtual Status wait_for_event(Handle event) = 0;
    virtual Status time_between(Handle start, Handle end, float& milliseconds) = 0;

protected:
    ~Runtime() = default;
};

// The library's only export. Its number goes up whenever this file changes, so that a stale library is not used.
#define D4R_HIP_RUNTIME_ENTRY d4r_hip_runtime_1

}  // namespace d4r::replay::hip
