// One replacement's code on the device, and the launches that d4r's contract makes of a dispatch.
#pragma once

#include <map>

#include "formats/module/code_object.h"
#include "formats/module/outline.h"
#include "replay/hip/contract.h"
#include "replay/hip/device.h"

namespace d4r::replay::hip {

// One launch of one kernel.
struct Step {
    Phase phase;
    Handle function = 0;
    Bytes arguments;
};

class DeviceModule {
public:
    // Throws Error for code that this device cannot run, as the other functions do for a launch that cannot be made.
    DeviceModule(Device& device, ByteView image);

    struct Kernel {
        Contract contract;
        PrepCache cache;
    };
    Kernel& kernel(const std::string& name);

    // Holds the phase against what its kernel declares.
    Step step_for(const Phase& phase, ByteView arguments) const;
    // Empty if the module has no such variable.
    DeviceRange variable(const std::string& name) const;
    // Of the kernels that a dispatch runs, the worst of each figure.
    KernelFigures figures(const Dispatch& dispatch);

private:
    bool has_kernel(const std::string& name) const;
    std::uint64_t argument_bytes(const std::string& name) const;
    KernelFigures figures_from_driver(const Phase& phase) const;

    Device& device_;
    Bytes image_;
    std::optional<CodeObject> code_object_;  // on AMD
    ModuleOutline outline_;                  // on NVIDIA
    Owned module_;
    std::map<std::string, Kernel> kernels_;
};

}  // namespace d4r::replay::hip
