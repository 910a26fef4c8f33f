// PTX's literals and constant expressions.
#include "formats/module/ptx_constant.h"

#include <bit>
#include <charconv>
#include <utility>

namespace d4r::ptx {
namespace {

using ConstantKind = Constant::Kind;

constexpr unsigned deepest_expression = 100;
constexpr std::uint64_t warp_size = 32;

Constant real_constant(double value) {
    return {ConstantKind::real, std::bit_cast<std::uint64_t>(value)};
}

Constant truth_constant(bool value) {
    return {ConstantKind::signed_integer, value ? 1U : 0U};
}

double real_value(const Constant& constant) {
    if (constant.kind == ConstantKind::single) {
        return std::bit_cast<float>(constant.single_bits());
    }
    return std::bit_cast<double>(constant.bits);
}

template <typename Value, typename... Base>
Value read_digits(const Token& token, std::string_view digits, Base... base) {
    Value value{};
    const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base...);
    if (status != std::errc() || end != digits.data() + digits.size()) {
        const char* const fault = status == std::errc::result_out_of_range ? "is out of range" : "is not a number";
        throw SyntaxError(token.line, text("'{}' {}", excerpt(token.text), fault));
    }
    return value;
}

Constant read_literal(const Token& token) {
    std::string_view digits = token.text;
    const char prefix = digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | ' ') : '\0';
    if (prefix == 'f' && digits.size() == 10) {
        return {ConstantKind::single, read_digits<std::uint32_t>(token, digits.substr(2), 16)};
    }
    if (prefix == 'd' && digits.size() == 18) {
        return {ConstantKind::real, read_digits<std::uint64_t>(token, digits.substr(2), 16)};
    }
    if (prefix != 'x' && digits.find_first_of(".eE") != std::string_view::npos) {
        return real_constant(read_digits<double>(token, digits));
    }
    const bool marked_unsigned = digits.ends_with('U');
    digits.remove_suffix(marked_unsigned ? 1 : 0);
    int base = digits[0] == '0' ? 8 : 10;
    if (prefix == 'x' || prefix == 'b') {
        base = prefix == 'x' ? 16 : 2;
        digits.remove_prefix(2);
    }
    const auto value = read_digits<std::uint64_t>(token, digits, base);
    const bool is_unsigned = marked_unsigned || value > INT64_MAX;
    return {is_unsigned ? ConstantKind::unsigned_integer : ConstantKind::signed_integer, value};
}

// As in C; 0 for a token that is no binary operator.
int precedence_of(const Token& token) {
    if (token.kind != TokenKind::punctuation) {
        return 0;
    }
    const bool doubled = token.text.size() == 2 && token.text[1] == token.text[0];
    switch (token.text[0]) {
        case '*':
        case '/':
        case '%': return 10;
        case '+':
        case '-': return 9;
        case '<':
        case '>': return doubled ? 8 : 7;
        case '=':
        case '!': return token.text.size() == 2 ? 6 : 0;
        case '&': return doubled ? 2 : 5;
        case '^': return 4;
        case '|': return doubled ? 1 : 3;
        default: return 0;
    }
}

bool is_comparison(const Token& operation) {
    const int precedence = precedence_of(operation);
    return precedence == 6 || precedence == 7;
}

template <typename Value>
Constant compare_constants(std::string_view operation, Value left, Value right) {
    if (operation == "==" || operation == "!=") {
        return truth_constant((left == right) == (operation == "=="));
    }
    if (operation[0] == '>') {
        std::swap(left, right);
    }
    return truth_constant(operation.size() == 2 ? left <= right : left < right);
}

Constant combine_reals(const Token& operation, double left, double right) {
    if (is_comparison(operation)) {
        return compare_constants(operation.text, left, right);
    }
    switch (operation.text[0]) {
        case '+': return real_constant(left + right);
        case '-': return real_constant(left - right);
        case '*': return real_constant(left * right);
        case '/': return real_constant(left / right);
        default: throw SyntaxError(operation.line, text("'{}' needs integers", operation.text));
    }
}

Constant combine_integers(const Token& operation, const Constant& left, const Constant& right) {
    const bool is_unsigned =
        left.kind == ConstantKind::unsigned_integer || right.kind == ConstantKind::unsigned_integer;
    const ConstantKind kind = is_unsigned ? ConstantKind::unsigned_integer : ConstantKind::signed_integer;
    const std::uint64_t a = left.bits;
    const std::uint64_t b = right.bits;
    const auto signed_a = static_cast<std::int64_t>(a);
    const auto signed_b = static_cast<std::int64_t>(b);
    if (is_comparison(operation)) {
        return is_unsigned ? compare_constants(operation.text, a, b)
                           : compare_constants(operation.text, signed_a, signed_b);
    }
    if ((operation.is('/') || operation.is('%')) && b == 0) {
        throw SyntaxError(operation.line, "a constant expression divides by zero");
    }
    const bool doubled = operation.text.size() == 2;
    switch (operation.text[0]) {
        case '+': return {kind, a + b};
        case '-': return {kind, a - b};
        case '*': return {kind, a * b};
        case '/':
            if (is_unsigned) {
                return {kind, a / b};
            }
            return {kind, signed_b == -1 ? 0 - a : static_cast<std::uint64_t>(signed_a / signed_b)};
        case '%': return {ConstantKind::signed_integer, a % b};  // PTX reads both operands as unsigned
        case '<': return {left.kind, a << (b % 64)};
        case '>':
            if (left.kind == ConstantKind::unsigned_integer) {
                return {left.kind, a >> (b % 64)};
            }
            return {left.kind, static_cast<std::uint64_t>(signed_a >> (b % 64))};
        case '&': return doubled ? truth_constant(a != 0 && b != 0) : Constant{kind, a & b};
        case '|': return doubled ? truth_constant(a != 0 || b != 0) : Constant{kind, a | b};
        default: return {kind, a ^ b};
    }
}

class ExpressionReader {
public:
    explicit ExpressionReader(Lexer& lexer) : lexer_(lexer) {}

    Constant conditional(unsigned depth) {
        const Constant condition = binary(1, depth);
        if (!lexer_.accept('?')) {
            return condition;
        }
        const Constant if_true = conditional(depth + 1);
        lexer_.expect(':');
        const Constant if_false = conditional(depth + 1);
        return integer(condition) != 0 ? if_true : if_false;
    }

    std::uint64_t integer(const Constant& constant) const {
        if (constant.is_float()) {
            lexer_.reject("expected an integer, found a floating-point constant");
        }
        return constant.bits;
    }

private:
    Constant binary(int lowest_precedence, unsigned depth) {
        Constant left = unary(depth);
        while (precedence_of(lexer_.peek()) >= lowest_precedence) {
            const Token operation = lexer_.next();
            const Constant right = binary(precedence_of(operation) + 1, depth + 1);
            if (left.is_float() != right.is_float()) {
                throw SyntaxError(operation.line, "a constant expression mixes integers and floating-point values");
            }
            left = left.is_float() ? combine_reals(operation, real_value(left), real_value(right))
                                   : combine_integers(operation, left, right);
        }
        return left;
    }

    Constant unary(unsigned depth) {
        if (depth > deepest_expression) {
            lexer_.reject(text("a constant expression is nested more than {} deep", deepest_expression));
        }
        if (lexer_.peek().kind == TokenKind::number) {
            return read_literal(lexer_.next());
        }
        if (lexer_.accept('-')) {
            const Constant operand = unary(depth + 1);
            if (operand.is_float()) {
                const unsigned sign = operand.kind == ConstantKind::single ? 31 : 63;
                return {operand.kind, operand.bits ^ (std::uint64_t{1} << sign)};
            }
            return {operand.kind, 0 - operand.bits};
        }
        if (lexer_.accept('+')) {
            return unary(depth + 1);
        }
        if (lexer_.accept('!')) {
            return truth_constant(integer(unary(depth + 1)) == 0);
        }
        if (lexer_.accept('~')) {
            return {ConstantKind::unsigned_integer, ~integer(unary(depth + 1))};
        }
        if (lexer_.accept("WARP_SZ")) {
            return {ConstantKind::signed_integer, warp_size};
        }
        if (!lexer_.accept('(')) {
            lexer_.reject_token("a constant");
        }
        if (lexer_.peek().text == ".u64" || lexer_.peek().text == ".s64") {
            const bool is_unsigned = lexer_.next().text == ".u64";
            lexer_.expect(')');
            return {is_unsigned ? ConstantKind::unsigned_integer : ConstantKind::signed_integer,
                    integer(unary(depth + 1))};
        }
        const Constant inner = conditional(depth + 1);
        lexer_.expect(')');
        return inner;
    }

    Lexer& lexer_;
};

}  // namespace

std::uint32_t Constant::single_bits() const {
    if (kind == Kind::real) {
        return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
    }
    return static_cast<std::uint32_t>(bits);
}

bool starts_constant(const Token& token) {
    return token.kind == TokenKind::number || token.is('-') || token.is('+') || token.is('!') || token.is('~') ||
           token.is('(') || token.text == "WARP_SZ";
}

Constant parse_constant(Lexer& lexer) {
    return ExpressionReader(lexer).conditional(0);
}

std::uint64_t parse_integer(Lexer& lexer) {
    ExpressionReader reader(lexer);
    return reader.integer(reader.conditional(0));
}

std::uint64_t parse_integer_literal(Lexer& lexer) {
    return ExpressionReader(lexer).integer(read_literal(lexer.expect(TokenKind::number, "a number")));
}

}  // namespace d4r::ptx
