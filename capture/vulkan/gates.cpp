// Loads the gate kernel when it is first needed, and shares out sites.
#include "capture/vulkan/gates.h"

#include "capture/vulkan/gate/protocol.h"
#include "capture/writing/timings.h"

namespace d4r::capture::vulkan {
namespace {

constexpr char gate_ptx[] =
#include "capture/vulkan/gate/ptx.inc"
    ;

}  // namespace

Gates::Gates(const Device& device, const Provenance& description)
    : device_(device),
      blocks_(3 * (description.driver_kind == DriverKind::software ? 1 : std::max(description.multiprocessors, 16U))),
      // A desktop's driver resets a GPU that stays in one kernel for much longer.
      patience_(description.driver_kind == DriverKind::software ? INT64_MAX : 4'000'000'000) {}

Gates::~Gates() {
    kernel_.reset();
    if (module_ != nullptr) {
        device_.next.vkDestroyCuModuleNVX(device_.handle, module_, nullptr);
    }
}

void Gates::load() {
    const Stopwatch stopwatch(Cost::loading_scan_kernel);
    const VkCuModuleCreateInfoNVX info{VK_STRUCTURE_TYPE_CU_MODULE_CREATE_INFO_NVX, nullptr, sizeof gate_ptx, gate_ptx};
    try {
        D4R_REQUIRE(device_, vkCreateCuModuleNVX, device_.handle, &info, nullptr, &module_);
        clock_ = std::make_unique<OwnBuffer>(device_, sizeof(std::uint64_t), OwnBuffer::Place::device);
        kernel_ = std::make_unique<OwnKernel>(device_, module_, "d4r_gate");
    } catch (const Error& error) {
        failure_ = text("the layer's kernel could not be loaded: {}", error.what());
    }
}

Site::Site(Gates& gates) : gates_(gates) {
    constexpr std::uint64_t sites_in_buffer = 2048;
    constexpr std::uint64_t stride = std::bit_ceil(sizeof(gate::Site));
    const std::lock_guard lock(gates.mutex_);
    if (!gates.kernel_ && gates.failure_.empty()) {
        gates.load();
    }
    if (!gates.kernel_) {
        throw Error(gates.failure_);
    }
    std::unique_lock places(gates.places_mutex_);
    if (gates.free_places_.empty()) {
        places.unlock();
        const OwnBuffer& buffer =
            gates.site_buffers_.emplace_back(gates.device_, sites_in_buffer * stride, OwnBuffer::Place::host);
        places.lock();
        for (std::uint64_t offset = 0; offset < buffer.size(); offset += stride) {
            gates.free_places_.push_back({&buffer, offset});
        }
    }
    place_ = gates.free_places_.back();
    gates.free_places_.pop_back();
    std::memset(static_cast<std::byte*>(place_.buffer->mapped()) + place_.offset, 0, stride);
}

Site::~Site() {
    const std::lock_guard lock(gates_.places_mutex_);
    gates_.free_places_.push_back(place_);
}

void Site::add_gate(VkCommandBuffer commands) const {
    add_full_barrier(gates_.device_, commands);
    gates_.kernel_->launch(commands, gates_.blocks_, gate::threads, place_.buffer->address() + place_.offset);
    add_full_barrier(gates_.device_, commands);
}

}  // namespace d4r::capture::vulkan
