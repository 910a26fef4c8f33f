// The example's frames on Vulkan: drawn, upscaled, read back and presented.
#pragma once

#include "examples/upscaler/upscaler.h"
#include "examples/vulkan/nvx_gpu.h"
#include "examples/vulkan/presenter.h"
#include "examples/vulkan/renderer.h"

namespace example::vulkan {

// Presents too, if the context has a window.
class Game {
public:
    // A game that does not read its frames back gets empty ones from wait_for.
    Game(NvxGpu& gpu, const Plan& plan, Size output, bool reads_back = true);

    // Queues a frame in one command buffer. Returns false once the player has closed the window.
    bool submit(int number);
    // One of the last two frames submitted, as RGBA. It lasts until the next submit.
    std::span<const Half> wait_for(int number);

private:
    struct Flight {
        Buffer result;
        std::uint64_t submission = 0;
    };

    NvxGpu& gpu_;
    Upscaler upscaler_;
    Renderer renderer_;
    std::optional<Presenter> presenter_;
    std::array<Flight, frames_in_flight> flights_;
};

// Shows frames that were made elsewhere in the context's window.
class Screen {
public:
    Screen(Context& context, Size size);

    // Takes RGBA. Returns false once the player has closed the window.
    bool show(std::span<const Half> image);

private:
    Context& context_;
    Commands commands_;
    Picture& picture_;
    Presenter presenter_;
    std::array<Buffer, frames_in_flight> uploads_;
};

}  // namespace example::vulkan
