// Draws the landscape with Vulkan: colour, depth and motion vectors, as render_frame computes them on the host.
#pragma once

#include "examples/vulkan/pipeline.h"

namespace example::vulkan {

class Renderer {
public:
    explicit Renderer(Context& context);

    // Records the pass, and returns the frame's jitter.
    Pair draw(Commands& commands, int number, Picture& colour, Picture& depth, Picture& motion) const;

private:
    const Functions& vk_;
    Pipeline pipeline_;
};

}  // namespace example::vulkan
