// The exception that ends a launch on the CPU.
#pragma once

#include <string>

#include "formats/error.h"

namespace d4r::cpu {

// A kernel that went wrong while running. The message has the PTX line, the block and the thread.
class KernelFault : public Error {
public:
    enum class Kind { illegal_address, misaligned_address, illegal_instruction, trap, assertion, deadlock, timeout };

    KernelFault(Kind kind, const std::string& message) : Error(message), kind_(kind) {}
    Kind kind() const { return kind_; }

private:
    Kind kind_;
};

}  // namespace d4r::cpu
