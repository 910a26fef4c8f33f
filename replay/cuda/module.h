// A recorded module, loaded into the driver, and the launches of its kernels.
#pragma once

#include <map>

#include "replay/cuda/objects.h"
#include "replay/cuda/relocation.h"

namespace d4r::replay::cuda {

class DeviceModule {
public:
    // An image that came from a JIT link and does not load here is linked again from its inputs. Throws Refusal.
    DeviceModule(const Driver& driver, ModuleCode code, std::uint32_t compute_capability);

    // These throw Refusal where the module has no such thing.
    CUdeviceptr address_of_global(const Resource& global) const;
    CUfunction function(const std::string& kernel) const;

    // Parses the module's PTX when first asked.
    const KernelFlow& flow_of(const std::string& kernel);

private:
    // Empty if it worked; else what the driver said.
    std::string load_recorded(const Bytes& image);
    std::string load(const void* image);
    std::string link_again();
    KernelFlow trace(const std::string& kernel);

    const Driver& driver_;
    ModuleCode code_;
    std::uint32_t compute_capability_;
    OwnedModule module_;
    std::optional<std::vector<ptx::Module>> parsed_;
    std::map<std::string, KernelFlow> flows_;
};

// NVIDIA's driver refuses padding after the last parameter, which other drivers let programs pass.
std::size_t argument_bytes_taken(const Driver& driver, CUfunction function, const Dispatch& dispatch);
// Sets the recorded function attributes. Throws DriverError.
void configure_function(const Driver& driver, CUfunction function, const Dispatch& dispatch);
// Queues the dispatch with these arguments in place of its own. Throws DriverError.
void launch_dispatch(const Driver& driver, CUfunction function, const Dispatch& dispatch, ByteView arguments);

}  // namespace d4r::replay::cuda
