// Splits PTX text into tokens, without allocating.
#include "formats/module/ptx_lexer.h"

#include <algorithm>
#include <array>

namespace d4r::ptx {
namespace {

constexpr std::size_t longest_source = std::size_t{1} << 31;

constexpr std::array<bool, 256> name_characters = [] {
    std::array<bool, 256> table{};
    for (const char character : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$")) {
        table[static_cast<unsigned char>(character)] = true;
    }
    return table;
}();

bool is_name_character(char character) {
    return name_characters[static_cast<unsigned char>(character)];
}

bool is_decimal_digit(char character) {
    return character >= '0' && character <= '9';
}

bool is_two_character_operator(char first, char second) {
    switch (first) {
        case '<':
        case '>': return second == first || second == '=';
        case '&':
        case '|': return second == first;
        case '=':
        case '!': return second == '=';
        default: return false;
    }
}

}  // namespace

SyntaxError::SyntaxError(std::uint32_t line, const std::string& message)
    : Error(text("line {}: {}", line, message)), line_(line) {}

std::string_view SyntaxError::message() const {
    const std::string_view whole = what();
    return whole.substr(whole.find(": ") + 2);
}

Lexer::Lexer(std::string_view source) {
    source = source.substr(0, source.find('\0'));
    if (source.size() > longest_source) {
        fail("the PTX text has {}; the limit is {}", byte_count_text(source.size()), byte_count_text(longest_source));
    }
    begin_ = source.data();
    end_ = begin_ + source.size();
    position_ = source.starts_with("\xEF\xBB\xBF") ? begin_ + 3 : begin_;
    previous_end_ = position_;
    advance();
}

Token Lexer::next() {
    const Token taken = token_;
    advance();
    return taken;
}

bool Lexer::accept(char punctuation) {
    if (!token_.is(punctuation)) {
        return false;
    }
    advance();
    return true;
}

bool Lexer::accept(std::string_view spelling) {
    if (token_.text != spelling) {
        return false;
    }
    advance();
    return true;
}

void Lexer::expect(char punctuation) {
    if (!accept(punctuation)) {
        reject_token(text("'{}'", punctuation));
    }
}

Token Lexer::expect(TokenKind kind, std::string_view description) {
    if (token_.kind != kind) {
        reject_token(description);
    }
    return next();
}

void Lexer::skip_brackets() {
    const Token opening = next();
    const char open = opening.text[0];
    const char close = open == '{' ? '}' : ')';
    for (std::size_t depth = 1; depth > 0; advance()) {
        if (token_.kind == TokenKind::end) {
            throw SyntaxError(opening.line, text("this '{}' is never closed", open));
        }
        if (token_.is(open)) {
            ++depth;
        } else if (token_.is(close)) {
            --depth;
        }
    }
}

void Lexer::reject(const std::string& message) const {
    throw SyntaxError(token_.line, message);
}

void Lexer::reject_token(std::string_view expected) const {
    if (token_.kind == TokenKind::end) {
        reject(text("expected {}, but the text ends", expected));
    }
    reject(text("expected {}, found '{}'", expected, excerpt(token_.text)));
}

void Lexer::skip_blanks() {
    while (position_ < end_) {
        const char character = *position_;
        if (character == ' ' || (character >= '\t' && character <= '\r')) {
            line_ += character == '\n' ? 1 : 0;
            ++position_;
        } else if (character == '#' || (character == '/' && at(position_ + 1) == '/')) {
            // A '#' starts a line marker that the C preprocessor left behind.
            position_ = std::find(position_, end_, '\n');
        } else if (character == '/' && at(position_ + 1) == '*') {
            const std::string_view rest(position_, end_ - position_);
            const std::size_t close = rest.find("*/", 2);
            if (close == std::string_view::npos) {
                throw SyntaxError(line_, "this comment is never closed");
            }
            line_ += std::count(position_, position_ + close, '\n');
            position_ += close + 2;
        } else {
            return;
        }
    }
}

const char* Lexer::end_of_name(const char* position) const {
    while (position < end_ && is_name_character(*position)) {
        ++position;
    }
    return position;
}

// From the dot of `.L2::cache_hint`.
const char* Lexer::end_of_suffix(const char* position) const {
    position = end_of_name(position + 1);
    while (at(position) == ':' && at(position + 1) == ':') {
        position = end_of_name(position + 2);
    }
    return position;
}

const char* Lexer::end_of_number(const char* position) const {
    const char* const start = position;
    while (is_decimal_digit(at(position)) || at(position) == '.') {
        ++position;
    }
    const bool has_exponent = position > start && (at(position) == 'e' || at(position) == 'E');
    if (has_exponent && (at(position + 1) == '+' || at(position + 1) == '-')) {
        position += 2;
    }
    return end_of_name(position);
}

const char* Lexer::end_of_string(const char* position) const {
    // Backslashes escape nothing: .file holds Windows paths as they are.
    const char* const close =
        std::find_if(position + 1, end_, [](char character) { return character == '"' || character == '\n'; });
    if (at(close) != '"') {
        throw SyntaxError(line_, "this string is never closed");
    }
    return close + 1;
}

void Lexer::advance() {
    previous_end_ = position_;
    skip_blanks();
    const char* const start = position_;
    const char first = at(start);
    const char second = start < end_ ? at(start + 1) : '\0';
    TokenKind kind = TokenKind::punctuation;
    if (start == end_) {
        kind = TokenKind::end;
    } else if (is_decimal_digit(first) || (first == '.' && is_decimal_digit(second))) {
        kind = TokenKind::number;
        position_ = end_of_number(start);
    } else if (is_name_character(first) || (first == '%' && is_name_character(second))) {
        kind = TokenKind::word;
        position_ = end_of_name(start + 1);
        while (at(position_) == '.' && is_name_character(at(position_ + 1))) {
            position_ = end_of_suffix(position_);
        }
    } else if (first == '.' && is_name_character(second)) {
        kind = TokenKind::directive;
        position_ = end_of_suffix(start);
    } else if (first == '"') {
        kind = TokenKind::string;
        position_ = end_of_string(start);
    } else {
        position_ += is_two_character_operator(first, second) ? 2 : 1;
    }
    token_ = {kind, line_, std::string_view(start, position_ - start)};
}

std::string excerpt(std::string_view input) {
    constexpr std::size_t longest = 160;
    std::string result(input.substr(0, longest));
    std::replace_if(
        result.begin(), result.end(), [](char character) { return character < ' ' || character > '~'; }, '?');
    return input.size() > longest ? result + "..." : result;
}

}  // namespace d4r::ptx
