// --explain: the launch, thread and store that wrote a byte, and the chain of instructions that made its value.
#pragma once

#include "compare/explanation.h"
#include "replay/replay.h"

namespace d4r::replay {

// The byte is taken as the last selected launch left it, and the recorded kernel runs on the CPU. Throws Error if no
// launch wrote it, and says what did.
compare::Explanation explain(const ReplayOptions& options, std::string_view place, unsigned depth);

}  // namespace d4r::replay
