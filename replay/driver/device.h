// The software device: its settings, and every object that a program holds a handle to.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <unordered_map>

#include "replay/cpu/executor.h"
#include "replay/driver/memory.h"
#include "replay/driver/profile.h"
#include "replay/driver/status.h"
#include "replay/driver/streams.h"

namespace d4r::software {

// An H100's limits.
constexpr int multiprocessor_count = 132;
constexpr int threads_per_multiprocessor = 2048;
constexpr int blocks_per_multiprocessor = 32;
constexpr int shared_bytes_per_multiprocessor = 228 * 1024;
constexpr int reserved_shared_bytes = 1024;
constexpr int default_shared_limit = 48 * 1024;
constexpr int highest_shared_limit = shared_bytes_per_multiprocessor - reserved_shared_bytes;
constexpr int highest_stream_priority = -5;
constexpr int texture_pitch_alignment = 32;
constexpr Dimensions largest_block{1024, 1024, 64};
constexpr Dimensions largest_grid{0x7fffffff, 65535, 65535};

// Objects by handle, so that a stale or foreign handle is an error and not a crash. A handle is its object's address.
template <typename Handle, typename Object>
class Registry {
public:
    Handle add(std::shared_ptr<Object> object) {
        const auto handle = reinterpret_cast<Handle>(object.get());
        objects_[handle] = std::move(object);
        return handle;
    }
    std::shared_ptr<Object> find(Handle handle) const {
        const auto found = objects_.find(handle);
        return found == objects_.end() ? nullptr : found->second;
    }
    std::shared_ptr<Object> at(Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) const {
        std::shared_ptr<Object> object = find(handle);
        require(object != nullptr, otherwise);
        return object;
    }
    void remove(Handle handle) { require(objects_.erase(handle) != 0, CUDA_ERROR_INVALID_HANDLE); }
    template <typename Predicate>
    void remove_if(Predicate predicate) {
        std::erase_if(objects_, [&](const auto& entry) { return predicate(*entry.second); });
    }

private:
    std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

struct Event {
    using Time = std::chrono::steady_clock::time_point;

    std::shared_ptr<Context> context;
    unsigned flags = 0;
    std::vector<Fence> record;   // empty until it is recorded
    std::shared_ptr<Time> time;  // valid once the record is passed

    // If its last record was captured: the capture, and the nodes that it stands for.
    std::weak_ptr<StreamCapture> capture;
    std::vector<CUgraphNode> frontier;
};

struct Array {
    const Context* owner = nullptr;
    ImageShape shape;
    SharedBytes bytes;
    const Array* parent = nullptr;  // set in a level of a mipmapped array
    std::vector<CUarray> levels;    // set in a mipmapped array
};

// A texture or surface object.
struct ImageBinding {
    const Context* owner = nullptr;
    ImageDescription description;
    SharedBytes bytes;
    CUDA_RESOURCE_DESC resource{};
    CUDA_TEXTURE_DESC texture{};
    std::optional<CUDA_RESOURCE_VIEW_DESC> view;
};

// A module, or the one module of a library, which all contexts share.
struct LoadedModule {
    struct Global {
        std::uint64_t address = 0;
        std::uint64_t size = 0;
    };

    const Context* owner = nullptr;  // null in a library
    CUlibrary library = nullptr;
    std::shared_ptr<cpu::Program> program;
    std::map<std::string, Global, std::less<>> globals;
    std::map<std::string, CUfunction, std::less<>> functions;
};

struct Function {
    std::shared_ptr<LoadedModule> module;
    cpu::KernelInfo info;
    CUkernel kernel = nullptr;  // in a library only
    std::map<CUfunction_attribute, int> attributes;

    int dynamic_shared_limit() const;
    // How many such blocks one multiprocessor holds at once.
    int resident_blocks(std::uint64_t threads, std::uint64_t dynamic_shared_bytes) const;
};

// A CUlibrary and a CUkernel stand for a module and a function, under handles of their own.
template <typename Handle>
struct Alias {
    Handle target;
};

struct Link {
    std::vector<CUjit_option> options;
    void** option_values = nullptr;  // the caller's, which outlive the link
    std::vector<std::string> inputs;
    std::string image;
};

struct Graph;
struct Node;

struct Pool {
    std::uint64_t release_threshold = 0;
    std::array<int, 3> reuse_switches{1, 1, 1};  // in the order of CUmemPool_attribute
};

// Imported memory, or an imported semaphore.
struct ImportedFile {
    SharedBytes bytes;
    std::uint64_t size = 0;

    SharedBytes part(std::uint64_t offset, std::uint64_t part_size) const;
};

// All that kernels could reach at one moment, kept alive for those that run in it.
struct Reach {
    cpu::AddressSpace space;
    std::vector<SharedBytes> buffers;
    std::map<std::uint64_t, ImageBinding> images;
};

// There is one, made by cuInit and never destroyed. The scheduler's mutex guards all of it.
struct Device {
    // Reads the environment. Throws Error for a setting that it cannot use.
    Device();

    Profile profile;
    std::string name;
    int compute_capability = 0;
    unsigned kernel_threads = 0;

    Scheduler scheduler;
    Memory memory;
    std::shared_ptr<Context> primary_context;
    unsigned primary_references = 0;
    std::uint64_t last_context_id = 0;

    Registry<CUcontext, Context> contexts;
    Registry<CUstream, Stream> streams;
    Registry<CUevent, Event> events;
    Registry<CUarray, Array> arrays;
    Registry<CUmipmappedArray, Array> mipmapped_arrays;
    Registry<CUmodule, LoadedModule> modules;
    Registry<CUfunction, Function> functions;
    Registry<CUlibrary, Alias<CUmodule>> libraries;
    Registry<CUkernel, Alias<CUfunction>> kernels;
    Registry<CUlinkState, Link> links;
    Registry<CUmemGenericAllocationHandle, PhysicalMemory> physical_memory;
    Registry<CUmemoryPool, Pool> pools;
    Registry<CUexternalMemory, ImportedFile> imported_memory;
    Registry<CUexternalSemaphore, ImportedFile> semaphores;
    Registry<CUgraph, Graph> graphs;
    Registry<CUgraphNode, Node> nodes;
    Registry<CUgraphExec, Graph> instantiated_graphs;

    CUmemoryPool default_pool = pools.add(std::make_shared<Pool>());
    std::vector<std::shared_ptr<StreamCapture>> captures;  // those under way
    std::uint64_t last_capture_id = 0;

    void activate(const std::shared_ptr<Context>& context);
    // Drops all that an idle context owns.
    void deactivate(Context& context);

    // Takes a CUfunction, or a CUkernel cast to one.
    std::shared_ptr<Function> function_or_kernel(CUfunction handle) const;

    std::uint64_t add_image(ImageBinding image);
    const ImageBinding& image(std::uint64_t handle, ObjectKind kind) const;
    void remove_image(std::uint64_t handle, ObjectKind kind);

    // The same object for as long as nothing is allocated, freed, bound or unbound.
    std::shared_ptr<const Reach> reach();

private:
    std::map<std::uint64_t, ImageBinding> images_;
    std::shared_ptr<const Reach> reach_;
    std::uint64_t reach_version_ = 0;
};

}  // namespace d4r::software
