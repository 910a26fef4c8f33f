// The life of a process that replays: it starts the back ends, and sends each stage's results to its parent.
#pragma once

#include "replay/child_process.h"
#include "replay/messages.h"
#include "replay/session.h"

namespace d4r::replay {

// Returns if a back end does not start, and otherwise ends the process.
void serve(const Setup& setup, std::span<const BackendChoice* const> backends, BackendOptions wanted,
           std::size_t first_stage, const ChildProcess::Send& send);

// What the engines have read so far.
std::vector<std::string> engine_files(const Setup& setup);

}  // namespace d4r::replay
