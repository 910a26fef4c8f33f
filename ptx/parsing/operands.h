// Reads an instruction's operands, and checks them against its form.
#pragma once

#include "ptx/parsing/context.h"

namespace d4r::ptx {

// Reads operands as they are spelt. An immediate's type is that of its literal (s64, f32 or f64) until it is bound.
// Arithmetic that ptxas allows inside an operand (`r + 1`, `table[r]`) becomes synthetic instructions, which are added
// to the function ahead of the one that is being read.
class OperandReader {
public:
    explicit OperandReader(FunctionContext& context) : context_(context), lexer_(context.shared.lexer) {}

    Operand read(const Instruction& user);
    Operand read_list(const Instruction& user);  // (a, b), as in a call
    RegisterIndex read_guard();

private:
    Operand read_scalar(const Instruction& user);
    Operand read_vector(const Instruction& user);
    Operand read_brackets(const Instruction& user);
    Operand read_name();
    Operand read_register(const FoundSymbol& found, std::string_view name, std::string_view suffix);
    Operand read_special(const Token& token, std::string_view name, std::string_view suffix);
    Operand read_array_element(Operand array, const Instruction& user);
    std::uint64_t read_offset();
    RegisterIndex synthesize(const Instruction& user, std::string_view mnemonic, Type type,
                             std::initializer_list<Operand> sources);

    FunctionContext& context_;
    Lexer& lexer_;
    std::vector<Operand> elements_;
};

// Gives each operand its type and direction, and converts immediates. Throws SyntaxError where they do not fit.
void bind_operands(const Function& function, const Form& form, const Instruction& instruction,
                   std::span<Operand> operands, Storage& storage);

// Binds the results, callee and arguments of a call.
void bind_call(const Module& module, const Function& function, const Instruction& instruction,
               std::span<Operand> operands);

}  // namespace d4r::ptx
