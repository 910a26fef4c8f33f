// How the Vulkan layer hears of _exit and exec, which run no exit handlers, and which only the interposer can catch.
#pragma once

namespace d4r::capture {

using ExitHandler = void (*)();

// The interposer exports a function of this name that takes an ExitHandler.
inline constexpr const char* exit_handler_setter_name = "d4r_capture_vulkan_at_exit";

}  // namespace d4r::capture
