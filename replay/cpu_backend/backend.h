// The cpu back end: the executor, over host memory that stands at the recorded addresses and handles.
#pragma once

#include "replay/backend.h"

namespace d4r::cpu {
class Observer;
}

namespace d4r::replay {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

// The same back end, for searches that look into its runs.
class ObservableBackend : public Backend {
public:
    struct Observation {
        cpu::Observer* observer = nullptr;
        std::vector<Dimensions> only_blocks;  // if none, the whole grid runs
        bool in_order = false;                // on one thread, so that blocks meet in memory the same way each time
    };

    // Holds for the runs that follow, which print nothing.
    virtual void observe(Observation observation) = 0;
    // Where a resident resource lies in this process.
    virtual ByteView memory_of(ResourceId resource) const = 0;
    // What a loaded module was linked from.
    virtual const std::vector<std::string>& ptx_of_module(ModuleId module) const = 0;
};

std::unique_ptr<ObservableBackend> make_observable_backend(const BackendOptions& options);

}  // namespace d4r::replay
