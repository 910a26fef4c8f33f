// Makes the network's weights. They are built, not trained, and have the same bits on every machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "examples/kernels/network.h"

namespace example {

// The contents of the weights buffer. Each function appends one stage's weights and returns their offset.
class Weights {
public:
    // Defined for the shapes of network.h.
    template <class Shape>
    std::size_t add_stage();
    std::size_t add_guide();

    const std::vector<std::byte>& bytes() const { return bytes_; }

private:
    std::vector<std::byte> bytes_;
};

}  // namespace example
