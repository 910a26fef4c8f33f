// Makes the network's weights. They are built, not trained, and have the same bits on every machine.
#pragma once

#include <cstddef>
#include <vector>

#include "examples/kernels/network.h"

namespace example {

// Each appends to the contents of the weights buffer, and returns the offset of what it added.
// The template is defined for the shapes of network.h.
template <class Shape>
std::size_t append_stage_weights(std::vector<std::byte>& bytes);
std::size_t append_guide_weights(std::vector<std::byte>& bytes);

}  // namespace example
