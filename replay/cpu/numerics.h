// Whose arithmetic the CPU reference reproduces.
#pragma once

namespace d4r::cpu {

enum class Numerics {
    hopper,
    ada,
    ampere,
    blackwell,
    ieee,  // every approximation, filter and matrix product exact and rounded once; no multiply-add fused unasked
};

}  // namespace d4r::cpu
