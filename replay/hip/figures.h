// What a code object's kernels take of an AMD GPU. Needs neither HIP nor a GPU.
#pragma once

#include "formats/launch.h"
#include "replay/native.h"

namespace d4r::replay {

struct HipKernelFigures {
    std::string kernel;
    KernelFigures figures;
};

// For a launch of `kernel` in this shape: the kernel itself, then its _prep and _post kernels. Without a shape, blocks
// are taken to be as large as each kernel allows. From a bundle it reads the code for the target, or with no target
// the first. Throws Error for a file that is damaged, or that lacks the kernel or the target.
std::vector<HipKernelFigures> hip_figures(ByteView image, const std::string& kernel,
                                          const std::optional<LaunchShape>& shape = {}, const std::string& target = {});

}  // namespace d4r::replay
