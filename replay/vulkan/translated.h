// Runs recorded kernels as translated shaders: keeps their modules and pipelines, and gives each dispatch its bindings.
#pragma once

#include <memory>

#include "replay/relaxations.h"
#include "replay/vulkan/transfers.h"

namespace d4r::replay::vulkan {

class TranslatedKernels {
public:
    TranslatedKernels(Device& device, PipelineCache& cache, Transfers& transfers, const BackendOptions& options,
                      const Relaxations& relaxed);
    ~TranslatedKernels();

    // Takes any image: what is wrong with it is the refusal of its kernels.
    // ", fast; mma in registers", to follow the device's name. Empty in exact mode.
    std::string mode();

    void load(const ModuleCode& code);
    void unload(ModuleId module);
    // Gives a new module global the value that a loader would.
    void initialise(DeviceResource& global);

    // Forgets the last plan, which must have been destroyed.
    void start_plan();
    // Makes the dispatch a native one, and adds to `resources` those that the shader needs besides. Throws Refusal.
    const Pipeline& adapt(Dispatch& dispatch, std::span<const ImageObject> objects,
                          std::vector<DeviceResource*>& resources);
    // Throws LaunchFault if a shader of the plan has reported one.
    // With `can_repeat`, returns false if it was a pointer that left its argument's allocation, as an array's end does.
    // The plan must then be prepared and run again, and that kernel looks each address up.
    bool check_faults(bool can_repeat);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace d4r::replay::vulkan
