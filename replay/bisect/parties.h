// The two sides of a comparison, as --bisect needs to know them.
#pragma once

#include "replay/bisect/model.h"
#include "replay/evidence.h"

namespace d4r::replay::bisect {

struct Party {
    std::string name;          // "the recording", "cuda", "tuned.ptx on cpu"
    const Job* job = nullptr;  // none for a recording
    Work work;
    Snapshots start;
    Snapshots after;                                 // none after a fault
    cpu::Numerics numerics = cpu::Numerics::hopper;  // its own, or those of the device that made the recording
    std::unique_ptr<Model> model;

    bool is_on_cpu() const { return job != nullptr && job->step->backend == "cpu"; }
    bool is_on_gpu() const { return job != nullptr && !is_on_cpu(); }
};

// The reference and the replay of a stage of one launch, still without their models.
std::array<Party, 2> parties_in(const Evidence& evidence);

// "cpu (ada numerics)"
std::string cpu_name(cpu::Numerics numerics);

// The first stage at which a hand-written kernel's probes differ from the reference's, if it has any that do.
std::optional<compare::FirstDivergence> divergence_of_stages(const Evidence& evidence);

}  // namespace d4r::replay::bisect
