// Puts a kernel's uncertainties into words.
#include "replay/cpu/suspects.h"

#include "ptx/analysis/uncertainty.h"

namespace d4r::cpu {

std::vector<std::string> suspects_in(const Linker& linker, std::uint32_t kernel, const ProgramOptions& options) {
    if (options.numerics == Numerics::ieee) {
        return {"--numerics ieee is no GPU's arithmetic"};
    }
    const Reach reach = linker.reach(kernel);
    std::vector<ptx::Uncertainty> functions;
    bool allocates = false;
    for (const std::uint32_t id : reach.functions) {
        const LinkedFunction& linked = linker.functions()[id];
        allocates = allocates || linked.function->name == "malloc";
        if (linked.function->is_defined && linked.function->problems.empty()) {
            ptx::Uncertainty& found = functions.emplace_back(ptx::find_uncertainty(*linked.function));
            if (!options.fuse_multiply_adds || linker.module(linked.module).is_debug) {
                found.travelling_product = 0;
            }
        }
    }

    std::vector<std::string> suspects;
    const auto add = [&](std::uint32_t ptx::Uncertainty::*kind, std::string_view what) {
        const auto found = std::find_if(functions.rbegin(), functions.rend(),
                                        [&](const ptx::Uncertainty& function) { return function.*kind != 0; });
        if (found != functions.rend()) {
            suspects.push_back(text("line {}: {}", (*found).*kind, what));
        }
    };
    add(&ptx::Uncertainty::ordered_atomic, "this atomic's effect depends on the order in which threads reach it");
    add(&ptx::Uncertainty::volatile_register, "a clock, or the place where a thread runs, is not the GPU's");
    if (options.numerics != Numerics::hopper) {
        add(&ptx::Uncertainty::tensor_product, "only hopper's tensor-core arithmetic is checked on hardware");
    }
    add(&ptx::Uncertainty::travelling_product,
        "ptxas may have fused this or a later product differently after unrolling or inlining; -fmad=false rules that "
        "out");
    if (allocates) {
        suspects.emplace_back("addresses from malloc are not the GPU's");
    }
    if (reach.static_shared_bytes != 0) {
        suspects.emplace_back("a race or an unwritten read in shared memory, which --check finds");
    }
    return suspects;
}

}  // namespace d4r::cpu
