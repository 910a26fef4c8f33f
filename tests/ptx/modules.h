// Small modules for tests, from a kernel's statements.
#pragma once

#include <gmock/gmock.h>

#include "ptx/parser.h"

namespace d4r::ptx {

// The declarations are on line 2, and the statements start on line 4. The kernel `k` has the 8-byte parameters p0 to p3
// and the registers %p0-9, %h0-9, %r0-9, %d0-9 and %f0-9.
inline std::string kernel_text(std::string_view statements, std::string_view declarations = "") {
    return text(
        ".version 8.7 .target sm_89 .address_size 64\n{}\n"
        ".entry k(.param .u64 p0, .param .u64 p1, .param .u64 p2, .param .u64 p3) {{ .reg .pred %p<10>; "
        ".reg .b16 %h<10>; .reg .b32 %r<10>; .reg .b64 %d<10>; .reg .f32 %f<10>;\n{}\n}}\n",
        declarations, statements);
}

// A module whose kernel is expected to have no problems.
struct ParsedKernel {
    explicit ParsedKernel(std::string_view statements, std::string_view declarations = "")
        : module(parse_module(kernel_text(statements, declarations))), kernel(*module.find_kernel("k")) {
        if (const std::optional<Problem> problem = first_problem(module, kernel)) {
            fail("line {}: {}", problem->line, problem->message);
        }
    }

    const Operand& operand(std::size_t instruction, std::size_t position) const {
        return kernel.instructions.at(instruction).operands[position];
    }

    RegisterIndex register_named(std::string_view name) const {
        for (RegisterIndex index = 0; index < kernel.registers.size(); ++index) {
            if (kernel.registers[index].name == name) {
                return index;
            }
        }
        fail("no register {}", name);
    }

    Module module;
    Function kernel;
};

}  // namespace d4r::ptx
