// The state that the readers of modules, bodies and operands share.
#pragma once

#include "formats/module/ptx_declaration.h"
#include "formats/module/work_budget.h"
#include "ptx/parsing/scopes.h"
#include "ptx/storage.h"

namespace d4r::ptx {

struct ModuleContext {
    ModuleContext(Module& parsed, Storage& names) : module(parsed), storage(names), lexer(parsed.source) {}

    // Adds the variable, or each of a range, to the module and to the innermost scope. Returns the first.
    VariableIndex declare_variable(Declaration declaration, Linkage linkage, FunctionIndex owner);
    // Before a range of variables or labels, such as g<100>, is written out: a few bytes must not become gigabytes.
    void count_range(std::string_view name, std::uint64_t count, std::uint32_t line);

    Module& module;
    Storage& storage;
    Lexer lexer;
    Scopes scopes;
    std::unordered_map<std::string_view, FormLookup> forms;  // by mnemonic
    std::vector<Operand*> function_operands;                 // a later .alias may redirect them
    std::uint64_t names_in_ranges = 0;
    // A bad statement is skipped from its start, and each may have read to the module's end for a closing bracket.
    WorkBudget rereading{module.source.size(), 1 << 20, "too many of its statements leave a bracket open"};
    // The printer writes out what a list of targets, a prototype or an alias stands for, wherever it is named.
    WorkBudget repeated_text{module.source.size(), 64 << 20,
                             "its lists of targets, prototypes and aliases stand for too much text"};
};

struct FunctionContext {
    FunctionContext(ModuleContext& outer, FunctionIndex function_index);

    void declare_registers(const Declaration& declaration);

    // Gives a register its index when it is first named. A vector's elements get consecutive indices.
    RegisterIndex index_of(const FoundSymbol& found, std::string_view name);

    // The operand that names a whole register: a `reg`, or a `vector` of them.
    Operand whole_register(const FoundSymbol& found, std::string_view name);

    ModuleContext& shared;
    FunctionIndex index;
    Function& function;
    Storage& storage;
    std::unordered_map<std::uint64_t, RegisterIndex> register_indices;  // by FoundSymbol::identity
};

// Reads from the opening brace to the closing one. The parameters are already in scope.
void parse_body(FunctionContext& context);

}  // namespace d4r::ptx
