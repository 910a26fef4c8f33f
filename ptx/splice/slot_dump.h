// Statements that store registers in d4r's debug slots.
#pragma once

#include "formats/slot_layout.h"
#include "ptx/splice/callee.h"

namespace d4r::ptx::splice {

// Each register takes one word, and one of 64 bits two. Throws Error where the slots do not fit the kernel.
std::string slot_dump(const Module& module, const Function& kernel, FunctionPrinter& printer, const SlotLayout& slots,
                      std::span<const RegisterIndex> registers);

}  // namespace d4r::ptx::splice
