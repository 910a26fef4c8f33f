// Fragments that take a matrix product to its edges: ties, cancellation, subnormals, overflow, zeros and NaNs.
#pragma once

#include "ptx/vocabulary.h"
#include "tests/hardware/frame/random.h"

namespace d4r::hardware {

// One operand's registers, for all 32 lanes.
struct FragmentBytes {
    ptx::Type element = ptx::Type::f16;
    MutableByteView bytes;
};

// Fills one warp's A, B and C. Successive values of `turn` go through the kinds of input.
void fill_fragments(Random& random, unsigned turn, const FragmentBytes& a, const FragmentBytes& b,
                    const FragmentBytes& c);

}  // namespace d4r::hardware
