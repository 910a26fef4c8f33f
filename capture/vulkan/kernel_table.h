// The program's modules and kernels.
#pragma once

#include <atomic>

#include "capture/recorder/modules.h"
#include "capture/vulkan/own_objects.h"
#include "capture/vulkan/value_flow.h"

namespace d4r::capture::vulkan {

class Session;

// Any thread may ask for what is read from the image, which happens the first time.
class KernelModule {
public:
    KernelModule(ModuleId id, ByteView image, std::uint32_t compute_capability);

    const std::shared_ptr<LoadedModule>& loaded() const { return loaded_; }
    // Empty if they are not known.
    std::span<const Parameter> parameters_of(const std::string& kernel);
    const ValueFlow& flow_of(const std::string& kernel);
    // Whether a kernel may change variables that `globals` does not list.
    bool has_hidden_state();
    // The module's PTX with the locator's added. Empty unless it needs that, and the driver would compile it anyway.
    std::string ptx_with_locator();

    // Vulkan does not give the addresses of variables, so these have none. The locator writes them into the
    // consecutive gate::Source structures that its parameter points at.
    std::vector<ResourcePointer> globals;
    std::optional<OwnKernel> locator;
    const std::vector<Variable>& variables() { return flow().variables; }

private:
    const ModuleFlow& flow();

    std::shared_ptr<LoadedModule> loaded_;
    std::uint32_t compute_capability_;
    std::once_flag outlined_;
    ModuleOutline outline_;
    std::once_flag analysed_;
    ModuleFlow flow_;
};

struct Kernel {
    std::shared_ptr<KernelModule> module;  // null if it was not seen
    CountedKernel* counted = nullptr;

    // The session's lock guards these, from which it foresees when a launch will be submitted.
    std::uint64_t first_submissions = 0;
    std::uint64_t last_submission = 0;
    bool was_resubmitted = false;
};

// Any thread may call. Each of the first four stands in for the driver's function.
class KernelTable {
public:
    KernelTable(const Device& device, Session& session, std::uint32_t compute_capability)
        : device_(device), session_(session), compute_capability_(compute_capability) {}
    ~KernelTable();
    KernelTable(const KernelTable&) = delete;
    KernelTable& operator=(const KernelTable&) = delete;

    VkResult create(const VkCuModuleCreateInfoNVX& info, const VkAllocationCallbacks* allocator, VkCuModuleNVX& handle);
    VkResult create(const VkCuFunctionCreateInfoNVX& info, const VkAllocationCallbacks* allocator,
                    VkCuFunctionNVX& handle);
    void destroy(VkCuModuleNVX handle, const VkAllocationCallbacks* allocator);
    void destroy(VkCuFunctionNVX handle, const VkAllocationCallbacks* allocator);

    std::shared_ptr<Kernel> find(VkCuFunctionNVX handle);

private:
    void add_globals(KernelModule& module, VkCuModuleNVX handle);
    void forget(KernelModule& module);

    const Device& device_;
    Session& session_;
    std::uint32_t compute_capability_;
    std::mutex mutex_;
    std::unordered_map<VkCuModuleNVX, std::shared_ptr<KernelModule>> modules_;
    std::unordered_map<VkCuFunctionNVX, std::shared_ptr<Kernel>> kernels_;
};

}  // namespace d4r::capture::vulkan
