// The back ends and the engine that the commands are built with, and where they keep compiled kernels.
#pragma once

#include "replay/replay.h"

namespace d4r {

std::vector<replay::BackendChoice> all_backends();

replay::EngineFactory engine_factory(const std::string& path);

// $D4R_CACHE, else d4r under $XDG_CACHE_HOME or ~/.cache. Empty, for no cache, if D4R_CACHE is or there is no home.
std::filesystem::path cache_folder();

// Reads --device: "1", "radeon" or "vulkan=1,cuda=0". The result is for ReplayOptions::devices.
std::map<std::string, std::string> devices_named(std::string_view list);

}  // namespace d4r
