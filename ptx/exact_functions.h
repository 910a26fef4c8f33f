// The correctly rounded values of the functions that the .approx instructions approximate.
#pragma once

#include <cstdint>

#include "formats/numbers.h"
#include "ptx/vocabulary.h"

namespace d4r::ptx {

struct ExactFunction {
    Opcode opcode = Opcode::rcp;  // rcp, sqrt, rsqrt, ex2, lg2, sin, cos or tanh; only the first three for f64
    FloatFormat format = f32_format;
    bool flush = false;  // subnormal arguments and results become zeros of their sign
};

// Rounds to nearest even. Any NaN is the format's canonical one.
std::uint64_t exact_value(const ExactFunction& function, std::uint64_t code);

std::uint32_t exact_quotient(std::uint32_t dividend, std::uint32_t divisor, bool flush);

}  // namespace d4r::ptx
