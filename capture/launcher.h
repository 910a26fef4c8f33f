// Runs a program under the interposer.
#pragma once

#include <string>
#include <vector>

#include "capture/settings.h"

namespace d4r::capture {

// Prints the summary and returns the program's exit status, or 128 plus the signal that ended it. Throws Error,
// before anything has started, for bad options or an archive that cannot be written.
int run_captured(const Options& options, const std::vector<std::string>& command);

}  // namespace d4r::capture
