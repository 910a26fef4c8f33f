// Splits PTX text into tokens, without allocating.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/error.h"

namespace d4r::ptx {

enum class TokenKind : std::uint8_t {
    end,
    word,       // a name with the suffixes that touch it: `ld.global.f32`, `%tid.x`, `_`
    directive,  // one dotted word: `.reg.b16` is two
    number,
    string,       // with its quotes
    punctuation,  // one character, or an operator of two
};

struct Token {
    TokenKind kind = TokenKind::end;
    std::uint32_t line = 1;
    std::string_view text;

    bool is(char character) const { return kind == TokenKind::punctuation && text.size() == 1 && text[0] == character; }
};

class SyntaxError : public Error {
public:
    SyntaxError(std::uint32_t line, const std::string& message);

    std::uint32_t line() const { return line_; }
    // what() without its "line 12: ".
    std::string_view message() const;

private:
    std::uint32_t line_;
};

// A copy of a lexer is a bookmark. The text must outlive it, and ends at its first NUL.
class Lexer {
public:
    explicit Lexer(std::string_view source);

    const Token& peek() const { return token_; }
    Token next();

    // Each takes the next token if it matches.
    bool accept(char punctuation);
    bool accept(std::string_view spelling);

    // Each throws SyntaxError if the next token is another.
    void expect(char punctuation);
    Token expect(TokenKind kind, std::string_view description);

    // Skips from an opening brace or parenthesis to just after the one that closes it.
    void skip_brackets();

    [[noreturn]] void reject(const std::string& message) const;
    [[noreturn]] void reject_token(std::string_view expected) const;

    std::uint32_t offset() const { return static_cast<std::uint32_t>(token_.text.data() - begin_); }
    std::uint32_t end_of_previous() const { return static_cast<std::uint32_t>(previous_end_ - begin_); }

private:
    void advance();
    void skip_blanks();
    const char* end_of_name(const char* position) const;
    const char* end_of_suffix(const char* position) const;
    const char* end_of_number(const char* position) const;
    const char* end_of_string(const char* position) const;
    char at(const char* position) const { return position < end_ ? *position : '\0'; }

    const char* begin_;
    const char* end_;
    const char* position_;
    const char* previous_end_;
    std::uint32_t line_ = 1;
    Token token_;
};

// Input text made fit for a message: shortened, and with unprintable bytes replaced.
std::string excerpt(std::string_view input);

}  // namespace d4r::ptx
