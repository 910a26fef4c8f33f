// d4r's bridge, which hands a Windows game's CUDA calls to the library that an environment variable names.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace d4r::capture {

// For d4r-capture: if the bridge's variable is set, points it at the interposer. That works even where a launcher or
// a container drops LD_PRELOAD.
void lead_bridge_to(const std::filesystem::path& interposer);

// For the interposer: the library that the variable named before, or nothing. The variable gets that value back,
// because it enters the key of ZLUDA's cache, and compiling DLSS again takes half an hour.
std::string take_bridged_driver();

// The D4R_* variables other than capture's own, by name.
std::vector<std::pair<std::string, std::string>> bridge_settings();

// Reports those that spoil a capture, unless d4r-capture has done so for this run.
void warn_of_bridge_settings();
// For d4r-capture, after it has warned.
void pass_warnings_on();

}  // namespace d4r::capture
