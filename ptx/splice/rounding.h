// Replaces the idiom by which nvcc rounds half away from zero, add.rz and then cvt.rzi, by code that needs no change of
// the rounding mode. AMD's GPUs have no rounding modifiers, so each such change costs them a write to a mode register.
#pragma once

#include "ptx/splice/callee.h"

namespace d4r::ptx::splice {

// Each add.rz.f32 whose result only a cvt.rzi reads.
std::vector<std::uint32_t> find_rounding_idioms(const Function& function);

// Statements that leave the same value as that addition wherever its magnitude is 1 or more, and one that truncates to
// the same zero elsewhere.
std::string sum_in_default_rounding(FunctionPrinter& printer, const Instruction& addition);

}  // namespace d4r::ptx::splice
