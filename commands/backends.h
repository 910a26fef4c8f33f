// The back ends and the engine that the commands are built with.
#pragma once

#include "commands/cache_folder.h"
#include "replay/relaxations.h"
#include "replay/replay.h"

namespace d4r {

std::vector<replay::BackendChoice> all_backends(const replay::Relaxations& relaxed = {});

replay::EngineFactory engine_factory(const std::string& path);

// Reads --device: "1", "radeon" or "vulkan=1,cuda=0". The result is for ReplayOptions::devices.
std::map<std::string, std::string> devices_named(std::string_view list);

}  // namespace d4r
