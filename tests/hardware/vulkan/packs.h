// Joins small cases into one kernel, since a driver spends far longer on each shader than on its few instructions.
#pragma once

#include <span>

#include "tests/hardware/frame/case.h"

namespace d4r::hardware {

// Cuts the list into runs of cases that one kernel can hold. Any other case is a run of its own.
std::vector<std::span<const Case* const>> runs_of(std::span<const Case* const> cases);

// A case that runs their bodies one after another, with all their buffers in its one.
Case pack(std::span<const Case* const> run);

// Each case's own outputs, from those of its pack.
std::vector<Outcome> unpack(std::span<const Case* const> run, ByteView outputs);

}  // namespace d4r::hardware
