// The syntax tree of a PTX module, with names and scopes resolved and every operand checked against its instruction.
//
// Names and operand lists are views into storage that each Function and Module shares, so both are safe to copy and
// move. An Instruction or an Operand is valid for as long as its function.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/bytes.h"
#include "formats/launch.h"
#include "ptx/instruction_table.h"

namespace d4r::ptx {

using RegisterIndex = std::uint32_t;  // into Function::registers
using VariableIndex = std::uint32_t;  // into Module::variables
using FunctionIndex = std::uint32_t;  // into Module::functions
inline constexpr std::uint32_t no_index = UINT32_MAX;

// Byte offsets into Module::source.
struct TextRange {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
};

// From the last .loc directive; `line` is 0 where there is none. Module::files names the file.
struct SourceLocation {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
};

// Always a scalar: `.reg .v2 .f32 v` declares v.x and v.y, and `v` as an operand reads as {v.x, v.y}. Registers that
// are declared but never named get no index. Nested scopes can give several registers one name.
struct Register {
    std::string_view name;
    Type type = Type::none;
};

enum class OperandKind : std::uint8_t {
    reg,        // index: the register
    immediate,  // value: its bits, already converted to `type` (integers keep all 64 bits: cut them to the width)
    special,    // index: a SpecialRegister; value: its number
    variable,   // the address of variable `index` in its own state space, plus `value`
    function,   // the address of function `index`
    label,      // index: into Function::labels; value: the instruction that it precedes
    sink,       // _
    vector,     // elements: {a, b}. One element is a vector where the form is `braced`, however it was written.
    pair,       // elements: a|b, both written
    address,    // [elements[0] + value]: the base is a register or a variable, or absent in an absolute address
    image,      // elements: [handle, coordinates] or [handle, sampler, coordinates]; the coordinates are a vector
    list,       // elements: a call's results or arguments, or the labels of a brx
};

// The suffix of a video instruction's operand: .b2 is {8, 1, {2}}, .h10 is {16, 2, {1, 0}}.
struct Selector {
    std::uint8_t bits = 0;  // 0 without a suffix
    std::uint8_t count = 0;
    std::array<std::uint8_t, 4> digits{};  // in written order
};

struct Operand {
    OperandKind kind = OperandKind::sink;
    // The type that the instruction gives it, and each element of a vector. The register itself may be wider in ld, st
    // and cvt. The elements of a packing mov have their own width: b16 in `mov.b32 d, {a, b}`.
    Type type = Type::none;
    bool written = false;
    bool negated = false;  // !p, or the -a of vmad
    Selector selector;
    std::uint32_t index = 0;
    std::uint64_t value = 0;
    std::span<const Operand> elements;

    bool is_register() const { return kind == OperandKind::reg; }
    bool is_immediate() const { return kind == OperandKind::immediate; }
    std::int64_t offset() const { return static_cast<std::int64_t>(value); }
    SpecialRegister special() const { return static_cast<SpecialRegister>(index); }
};

// Operands stand in written order; optional ones are simply absent. A call always has three: the list of results, the
// callee (a function or a register) and the list of arguments; a .param in those lists is a `variable`.
struct Instruction : Mnemonic {
    RegisterIndex guard = no_index;  // @p
    bool guard_negated = false;      // @!p
    bool synthetic = false;          // added by a pass; it carries the line and text of the instruction that it serves
    std::span<const Operand> operands;
    std::string_view mnemonic;  // as written
    std::uint32_t line = 0;     // counted from 1
    TextRange text;             // from the guard to the semicolon
    SourceLocation location;

    bool is_guarded() const { return guard != no_index; }
};

struct Label {
    std::string_view name;
    std::uint32_t instruction = 0;  // the one that follows it; instructions.size() at the end of the function
    std::uint32_t line = 0;
};

// A statement of a body that only ptxas cares about. It is kept so that the function can be printed.
struct Directive {
    enum class Kind : std::uint8_t {
        annotation,    // .loc or .pragma
        call_targets,  // the .callprototype or .calltargets, without its label, of the indirect call at `position`
        call_table,    // the name of the table of functions that the indirect call at `position` names instead
    };

    Kind kind = Kind::annotation;
    TextRange text;
    std::uint32_t position = 0;  // in Module::source
    std::uint32_t line = 0;
};

enum class Linkage : std::uint8_t { internal, visible, weak, common, external };

// A place in an initialiser that the loader fills with (part of) an address.
struct AddressInitializer {
    std::uint64_t offset = 0;  // within the variable
    std::uint8_t size = 8;     // bytes to write: (address + addend) >> shift
    std::uint8_t shift = 0;    // from a mask such as 0xFF00(name)
    bool generic = false;      // generic(name), not the address within its own state space
    bool is_function = false;  // whether `target` is a FunctionIndex or a VariableIndex
    std::uint32_t target = 0;
    std::int64_t addend = 0;
};

struct Variable {
    std::string_view name;
    Space space = Space::global;
    Linkage linkage = Linkage::internal;
    Type type = Type::none;          // of one element
    std::uint64_t size = 0;          // in bytes; 0 for `.extern .shared .b8 dynamic[]`
    std::uint32_t alignment = 1;     // a power of two
    FunctionIndex owner = no_index;  // for parameters and for variables declared in a body
    bool is_pointer = false;         // declared .ptr
    bool is_array = false;           // or a vector
    bool is_kernel_parameter = false;
    std::uint32_t argument_offset = 0;  // kernel parameters only
    Bytes initializer;                  // at most `size` bytes; the rest is zero
    std::vector<AddressInitializer> addresses;
    std::uint32_t line = 0;
};

// Why a function cannot run. The message names the instruction and leaves the line to the caller.
struct Problem {
    std::uint32_t line = 0;
    std::string message;
};

struct Function {
    std::string_view name;
    bool is_kernel = false;
    bool is_defined = false;  // false for vprintf and other .extern functions
    bool is_address_taken = false;
    Linkage linkage = Linkage::internal;
    // Each is a `variable` in the param space or, in device functions only, a `reg` or a `vector` of them.
    std::vector<Operand> results;
    std::vector<Operand> parameters;
    std::uint32_t argument_bytes = 0;          // kernels only: the end of the last parameter
    std::optional<Dimensions> required_block;  // .reqntid
    std::optional<Dimensions> maximum_block;   // .maxntid

    std::vector<Register> registers;
    std::vector<VariableIndex> variables;   // declared in the body, at any depth; the .param of calls among them
    std::vector<Instruction> instructions;  // running off the end returns
    std::vector<Label> labels;
    std::vector<Directive> directives;  // in the order of their positions
    std::vector<Problem> problems;      // in line order; a function that has any must not be run or analysed

    std::uint32_t line = 0;
    TextRange text;  // the whole definition
    TextRange body;  // from { to }
    std::vector<std::shared_ptr<const void>> storage;
};

struct SourceFile {
    std::uint32_t number = 0;
    std::string_view path;
};

struct Module {
    std::string_view source;
    unsigned version = 0;     // 87 for .version 8.7
    std::string_view target;  // "sm_90a"
    unsigned sm = 0;          // 90
    unsigned address_bits = 64;
    bool is_debug = false;            // .target ..., debug: ptxas does not optimise it
    std::vector<Variable> variables;  // of all scopes
    std::vector<Function> functions;  // calls through an .alias refer to the function that it stands for
    std::vector<SourceFile> files;
    // Every name of the top level: a function's with its index, and a variable's with no_index.
    std::unordered_map<std::string_view, FunctionIndex> names;
    std::shared_ptr<const void> storage;

    const Function* find_function(std::string_view name) const;
    const Function* find_kernel(std::string_view name) const;
    std::string_view text_of(TextRange range) const { return source.substr(range.begin, range.end - range.begin); }
};

// Calls visit(const Operand&) for each register in the operand, however deeply it is nested. Operand::written tells
// reads from writes.
template <typename Visit>
void for_each_register(const Operand& operand, Visit&& visit) {
    if (operand.is_register()) {
        visit(operand);
    }
    for (const Operand& element : operand.elements) {
        for_each_register(element, visit);
    }
}

// Calls visit(RegisterIndex) for each register that the instruction reads, its guard included.
template <typename Visit>
void for_each_read(const Instruction& instruction, Visit&& visit) {
    if (instruction.is_guarded()) {
        visit(instruction.guard);
    }
    for (const Operand& operand : instruction.operands) {
        for_each_register(operand, [&](const Operand& found) {
            if (!found.written) {
                visit(found.index);
            }
        });
    }
}

template <typename Visit>
void for_each_write(const Instruction& instruction, Visit&& visit) {
    for (const Operand& operand : instruction.operands) {
        if (operand.written) {
            for_each_register(operand, [&](const Operand& found) { visit(found.index); });
        }
    }
}

// The function itself first, then all that it can call. An indirect call can reach any function whose address is taken.
std::vector<FunctionIndex> reachable_functions(const Module& module, const Function& function);

// The first problem of the function or of any that it can call.
std::optional<Problem> first_problem(const Module& module, const Function& function);

}  // namespace d4r::ptx
