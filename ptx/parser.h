// Reads PTX text into its syntax tree.
#pragma once

#include "ptx/syntax.h"

namespace d4r::ptx {

// Keeps its own copy of the text, which ends at the first NUL. A fault inside a function's body becomes one of that
// function's problems and leaves the others usable; any other fault throws Error("line 12: ...").
Module parse_module(std::string_view source);

}  // namespace d4r::ptx
