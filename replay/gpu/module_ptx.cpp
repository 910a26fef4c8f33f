// Looks into a module's image and its link inputs.
#include "replay/gpu/module_ptx.h"

#include "formats/driver/cuda_api.h"
#include "formats/module/image.h"

namespace d4r::replay {

std::vector<std::string> ptx_of(const ModuleCode& code, std::uint32_t compute_capability) {
    std::vector<std::string> modules;
    const auto add = [&](ByteView image) {
        if (auto ptx = ptx_for(image, compute_capability)) {
            modules.push_back(std::move(*ptx));
        }
    };
    for (const ModuleCode::Input& input : code.link_inputs) {
        if (input.type == CU_JIT_INPUT_PTX || input.type == CU_JIT_INPUT_FATBINARY) {
            add(input.image);
        }
    }
    if (modules.empty()) {
        add(code.image);
    }
    if (modules.empty()) {
        fail(
            "its module has machine code but no PTX; build it with PTX (docs/numerics.md says how), or use --backend "
            "cuda");
    }
    return modules;
}

bool fuses_multiply_adds(const ModuleCode& code, std::uint32_t compute_capability) {
    bool optimises = true;
    for (const Setting& option : code.jit_options) {
        optimises = option.id == CU_JIT_OPTIMIZATION_LEVEL ? option.value != 0 : optimises;
    }
    return optimises && !was_compiled_unfused(code.image, compute_capability);
}

}  // namespace d4r::replay
