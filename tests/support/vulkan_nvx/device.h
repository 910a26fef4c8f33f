// The test layer's state for one device. The layer gives lavapipe VK_NVX_binary_import and VK_NVX_image_view_handle,
// and runs their kernels on the CPU executor.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "formats/vulkan/images.h"
#include "ptx/analysis/provenance.h"
#include "replay/cpu/executor.h"
#include "tests/support/vulkan/layer_chain.h"

// The function of that name in the layer or driver below.
#define D4R_BELOW(device, name) reinterpret_cast<PFN_##name>((device).find_below((device).handle, #name))

namespace d4r::test::nvx {

// For what would lose a GPU's device or be undefined there: says what, and ends the process with status 70.
[[noreturn]] void stop(const std::string& message);

// Lavapipe's device addresses are host addresses, so memory at low ones gives the small addresses of NVIDIA's driver.
// As there, allocations touch each other, and a freed range is used again.
class LowPages {
public:
    explicit LowPages(std::uint64_t size);
    ~LowPages();
    LowPages(const LowPages&) = delete;
    LowPages& operator=(const LowPages&) = delete;

    MutableByteView bytes;
};

inline DeviceAddress address_of(const std::byte* pointer) {
    return DeviceAddress{reinterpret_cast<std::uintptr_t>(pointer)};
}

struct Memory {
    std::unique_ptr<LowPages> pages;  // null if the program imported it
    MutableByteView bytes;
};

struct Image {
    VkImageCreateInfo info{};
    VkDeviceMemory memory = nullptr;
    VkDeviceSize offset = 0;
};

struct View {
    VkImageViewCreateInfo info{};
    std::map<bool, std::uint32_t> indices;  // by whether it is for storage
};

struct KnownSampler {
    std::uint32_t index = 0;
    std::optional<Sampler> sampler;  // empty if the model lacks it
};

// NVIDIA's handle has a view's index in its low bits. A sampler's index starts here, or at bit 32 of a 64-bit one.
constexpr unsigned sampler_shift = 20;

constexpr std::uint64_t widen_handle(std::uint32_t handle) {
    return std::uint64_t{handle >> sampler_shift} << 32 | (handle & ((1U << sampler_shift) - 1));
}

struct Handle {
    VkImageView view = nullptr;
    ImageObject object;
};

struct LoadedModule {
    ptx::Module syntax;
    std::unique_ptr<cpu::Program> program;
    std::deque<LowPages> globals;
    bool has_wide_handles = false;
};

struct Function {
    VkCuModuleNVX module = nullptr;
    cpu::KernelInfo kernel;
    ptx::ArgumentProvenance provenance;
};

// A submission that waits for its turn on lavapipe's only queue.
struct Batch {
    std::uint64_t number = 0;
    std::vector<VkSemaphore> waits;
    std::vector<std::uint64_t> wait_values;
    std::vector<VkCommandBuffer> commands;
    std::vector<VkSemaphore> signals;
    std::vector<std::uint64_t> signal_values;
    VkFence fence = nullptr;
};

struct Queue {
    void* loader_data = nullptr;  // first, as in every dispatchable object
    std::deque<Batch> held;
};

struct Device {
    VkDevice handle = nullptr;
    PFN_vkGetDeviceProcAddr find_below = nullptr;
    bool has_kernels = false;  // whether the program enabled each extension
    bool has_handles = false;

    std::mutex mutex;  // for the tables of objects; it is not held while a kernel runs
    std::map<VkDeviceMemory, std::shared_ptr<Memory>> memories;
    std::map<VkBuffer, std::byte*> buffers;
    std::map<VkImage, Image> images;
    std::map<VkImageView, View> views;
    std::set<std::uint32_t> view_indices;
    std::map<VkSampler, KnownSampler> samplers;
    std::set<std::uint32_t> sampler_indices;
    std::map<std::uint32_t, Handle> handles;
    std::map<VkCuModuleNVX, std::shared_ptr<LoadedModule>> modules;
    std::map<VkCuFunctionNVX, std::shared_ptr<Function>> functions;
    std::uintptr_t objects_made = 0;

    // A recorded launch writes itself into the mailbox, and waits for the event, which the worker sets.
    VkBuffer mailbox = nullptr;
    VkDeviceMemory mailbox_memory = nullptr;
    std::byte* mail = nullptr;
    VkEvent launch_done = nullptr;
    std::thread worker;
    std::atomic<bool> is_closing = false;

    // Only a device that asks for more than lavapipe's one queue has these.
    std::mutex queue_mutex;
    VkQueue real_queue = nullptr;
    std::map<std::pair<std::uint32_t, std::uint32_t>, Queue> queues;  // by family and index
    std::map<VkSemaphore, std::uint64_t> timelines;                   // the highest value passed on to be signalled
    std::uint64_t batches_made = 0;
};

// From the device, or any of its queues or command buffers.
Device& device_of(const void* dispatchable);

// objects.cpp
const Hooks& object_hooks();
const Hooks& handle_hooks();

// kernels.cpp
const Hooks& kernel_hooks();
void open_mailbox(Device& device);
void close_mailbox(Device& device);
// Runs the launch that is waiting, if one is.
bool serve_mailbox(Device& device);

// execution.cpp
void execute(Device& device, VkCuFunctionNVX function, const LaunchShape& shape, ByteView arguments);

// queues.cpp
const Hooks& queue_hooks();
// Passes on the submissions whose waits are over. Never blocks.
void advance_queues(Device& device);

}  // namespace d4r::test::nvx
