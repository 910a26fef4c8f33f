// An X11 window, through the XCB library opened at run time.
#pragma once

#include <memory>
#include <utility>

#include "examples/kernels/arguments.h"
#include "examples/vulkan/functions.h"

namespace example::vulkan {

class Window {
public:
    static const char* const surface_extension;

    // Throws std::runtime_error where there is no display.
    explicit Window(Size size);
    ~Window();
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;

    VkSurfaceKHR create_surface(PFN_vkGetInstanceProcAddr find, VkInstance instance) const;
    // Takes the waiting events. False once the player has closed the window.
    bool is_open();
    // Whether those events have moved or resized it since this was last asked. Not every driver tells.
    bool was_reshaped() { return std::exchange(was_reshaped_, false); }

private:
    struct Connection;

    std::unique_ptr<Connection> connection_;
    bool is_open_ = true;
    bool was_reshaped_ = false;
};

}  // namespace example::vulkan
