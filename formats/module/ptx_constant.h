// PTX's literals and constant expressions.
#pragma once

#include "formats/module/ptx_lexer.h"

namespace d4r::ptx {

struct Constant {
    // A `single` is a 0f literal, which keeps its exact bits. Every other float is a double.
    enum class Kind : std::uint8_t { signed_integer, unsigned_integer, single, real };

    Kind kind = Kind::signed_integer;
    std::uint64_t bits = 0;

    bool is_float() const { return kind == Kind::single || kind == Kind::real; }

    // As stored in an f32: a double is rounded to nearest.
    std::uint32_t single_bits() const;
};

bool starts_constant(const Token& token);

// These throw SyntaxError.
Constant parse_constant(Lexer& lexer);
std::uint64_t parse_integer(Lexer& lexer);
// One literal with no operators, for where a `>` or another number may follow.
std::uint64_t parse_integer_literal(Lexer& lexer);

}  // namespace d4r::ptx
