// The functions that a kernel can call without defining them: vprintf, __assertfail, malloc and free.
#pragma once

#include "replay/cpu/code.h"

namespace d4r::cpu {

// Builtin::none for any other name.
Builtin builtin_named(std::string_view name);

struct BuiltinCall {
    Warp& warp;
    unsigned lane = 0;
    std::uint32_t line = 0;
    std::array<std::uint64_t, 4> arguments{};
};

// Throws KernelFault for a failed assertion and for a wild pointer.
std::uint64_t run_builtin(Builtin builtin, const BuiltinCall& call);

}  // namespace d4r::cpu
