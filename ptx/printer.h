// Writes a syntax tree as PTX from which ptxas makes the same code.
#pragma once

#include <map>

#include "ptx/local_names.h"

namespace d4r::ptx {

// Text that a pass wants in a function. It is printed as it is, so it should end with a newline.
struct Insertions {
    std::string declarations;  // after the function's own
    // By instruction. `before` follows the instruction's labels, and may have the key instructions.size().
    std::map<std::uint32_t, std::string> before;
    std::map<std::uint32_t, std::string> instead;
    std::map<std::uint32_t, std::string> after;
};

// Prints one defined function of a module, or a pass's copy of one. Both must outlive the printer, and the function
// must have no problems. Nested scopes are flattened, so any register can be named anywhere.
class FunctionPrinter {
public:
    FunctionPrinter(const Module& module, const Function& function);

    // What registers, labels and variables are called in the text. A pass takes its own names from here too.
    LocalNames& names() { return names_; }
    const LocalNames& names() const { return names_; }

    std::string operand(const Operand& operand) const;
    // From the guard to the semicolon. It lacks the list of targets that a brx or an indirect call needs.
    std::string instruction(const Instruction& instruction) const;

    // The header as it was written, and the body from the tree.
    std::string print(const Insertions& insertions = {});

private:
    // What an operand's spelling takes from its instruction.
    struct Spelling {
        bool is_texture = false;
        bool adds_zero = false;  // [a+0], which costs an addition where ptxas does not optimise
    };

    std::string operand(const Operand& operand, Spelling spelling) const;
    std::string list(std::span<const Operand> operands, Spelling spelling) const;
    std::string register_declarations() const;
    std::string variable_declaration(VariableIndex index) const;
    std::string initial_values(const Variable& variable) const;
    std::string statement(const Instruction& instruction, const Directive* call_targets);

    const Module& module_;
    const Function& function_;
    LocalNames names_;
};

// The module's text with these in place of some functions' definitions. A text may start with declarations for the
// module's own scope, such as a variable that a pass needs.
std::string replace_functions(const Module& module, const std::map<FunctionIndex, std::string>& definitions);

// Prints every function from its tree. One that has problems stays as it was written.
std::string print_module(const Module& module);

}  // namespace d4r::ptx
