// Turns an entry's outputs, types and ignored ranges into rules for the comparison.
#pragma once

#include "replay/engine/scope.h"

namespace d4r::replay::engine {

// Fills the substitution's outputs, rules and tolerance. Throws Error.
void plan_judging(const Entry& entry, RunScope& scope, Substitution& substitution);

}  // namespace d4r::replay::engine
