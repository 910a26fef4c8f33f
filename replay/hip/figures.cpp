// Turns a code object's metadata into the figures that reports show.
#include "replay/hip/figures.h"

#include "formats/module/code_object.h"
#include "replay/hip/contract.h"

namespace d4r::replay {

std::vector<HipKernelFigures> hip_figures(ByteView image, const std::string& kernel,
                                          const std::optional<LaunchShape>& shape, const std::string& target) {
    const CodeObject object = read_code_object(unbundle(image, target));
    if (object.find_kernel(kernel) == nullptr) {
        std::string others;
        for (std::size_t index = 0; index < std::min<std::size_t>(object.kernels.size(), 8); ++index) {
            others += (index == 0 ? "" : ", ") + object.kernels[index].name;
        }
        fail("the code object has no kernel {} (it has {}); declare it extern \"C\"", kernel,
             others.empty() ? "none" : others);
    }
    const auto has_kernel = [&](const std::string& name) { return object.find_kernel(name) != nullptr; };
    const auto word = [&](const std::string& name) { return object.words.contains(name) ? object.words.at(name) : 0; };
    const hip::Contract contract(kernel, {has_kernel, word});
    std::vector<hip::Phase> phases = contract.phases(shape.value_or(LaunchShape{}));
    if (contract.prep()) {
        phases.insert(phases.begin() + 1, *contract.prep());
    }
    std::vector<HipKernelFigures> all;
    for (const hip::Phase& phase : phases) {
        const AmdKernel& code = *object.find_kernel(phase.kernel);
        const std::uint64_t threads = !shape && all.empty() ? code.largest_workgroup : phase.shape.block.volume();
        const std::uint64_t dynamic_bytes = phase.shape.dynamic_shared_bytes;
        all.push_back({phase.kernel,
                       {.registers = code.vgprs,
                        .scalar_registers = code.sgprs,
                        .shared_bytes = code.lds_bytes + dynamic_bytes,
                        .spill_bytes = code.scratch_bytes,
                        .waves_per_simd = waves_per_simd(code, object.target, threads, dynamic_bytes)}});
    }
    return all;
}

}  // namespace d4r::replay
