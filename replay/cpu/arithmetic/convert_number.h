// Any conversion of one number, in scalar code: the definition of cvt, of which conversion.cpp has faster cases.
#pragma once

#include "formats/numbers.h"
#include "ptx/vocabulary.h"

namespace d4r::cpu::arithmetic {

// It fits an operation's immediate.
struct Conversion {
    ptx::Type to = ptx::Type::none;  // a packed type stands for one of its elements
    ptx::Type from = ptx::Type::none;
    RoundingMode rounding = RoundingMode::nearest_even;
    bool to_whole_number = false;
    bool flush = false;
    bool saturate = false;
    bool relu = false;
    bool keep_finite = false;
};

// Ignores the bits above the source's. Those above an integer result's are unspecified.
std::uint64_t convert_number(const Conversion& how, std::uint64_t bits);

}  // namespace d4r::cpu::arithmetic
