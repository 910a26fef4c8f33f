// PTX's declarations: variables with their initialisers, function headers, and the directives around them.
#pragma once

#include <optional>
#include <vector>

#include "formats/launch.h"
#include "formats/module/ptx_lexer.h"

namespace d4r::ptx {

// An address in an initialiser: `generic(table) + 4`, or one byte of it under a mask.
struct NamedAddress {
    std::uint64_t offset = 0;
    std::uint8_t size = 8;
    std::uint8_t shift = 0;
    bool generic = false;
    std::string_view name;
    std::int64_t addend = 0;
};

struct Declaration {
    std::string_view space;  // "reg", "global", ...
    std::string_view type;   // "f32"
    std::string_view name;
    std::uint32_t line = 0;
    std::uint32_t vector_size = 1;
    std::uint32_t element_bytes = 0;  // of one scalar
    std::uint32_t alignment = 1;
    std::uint64_t size = 0;
    bool is_array = false;
    bool is_pointer = false;             // .ptr: a space and an alignment after it describe what it points to
    std::optional<std::uint32_t> range;  // name<range> declares name0, name1, ...
    Bytes initializer;
    std::vector<NamedAddress> addresses;
};

struct FunctionHeader {
    bool is_kernel = false;
    std::string_view name;
    std::vector<Declaration> results;
    std::vector<Declaration> parameters;
    std::optional<Dimensions> required_block;
    std::optional<Dimensions> maximum_block;
    std::uint32_t cluster_line = 0;  // of a directive that asks for clusters of several blocks
};

// Whether the token is a state space or another directive that can open a variable's declaration.
bool starts_declaration(const Token& token);

// Each of these throws SyntaxError.

// Reads up to and including the semicolon: `.reg .b32 a, b;` declares two.
std::vector<Declaration> parse_declarations(Lexer& lexer);

// Reads from .entry, .func or .callprototype up to the body or the semicolon.
FunctionHeader parse_function_header(Lexer& lexer);

// Each parameter lies at the next multiple of its alignment.
std::vector<Parameter> lay_out_parameters(const FunctionHeader& header);

// Skips one .loc, .pragma, .section or @@DWARF statement. Returns false if the next token starts none of them.
bool skip_annotation(Lexer& lexer);

}  // namespace d4r::ptx
