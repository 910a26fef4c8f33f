// Parses expressions by precedence climbing, and evaluates them with checked arithmetic.
#include "replay/engine/expression.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace d4r::replay::engine {

struct Expression::Term {
    enum class Kind { literal, query, operation };

    Kind kind = Kind::literal;
    Value literal;
    Query query;  // an operation's sign or function is in its name
    std::vector<Term> operands;
};

namespace {

using Term = Expression::Term;
using NameList = std::vector<std::string_view>;

const NameList variable_names = {"grid.x",       "grid.y", "grid.z", "block.x",    "block.y",  "block.z",
                                 "shared_bytes", "frame",  "launch", "occurrence", "first_use"};
const NameList reader_names = {"u8",     "i8",   "u16",     "i16",        "u32",     "i32",     "u64",
                               "i64",    "f16",  "f32",     "f64",        "width",   "height",  "depth",
                               "offset", "size", "pointer", "allocation", "texture", "surface", "zeros"};
const NameList symbol_function_names = {"global", "buffer"};
const NameList unary_function_names = {"int", "float"};
const NameList binary_function_names = {"min", "max", "ceil_div", "round_up"};

bool is_among(const NameList& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

struct Infix {
    std::string_view sign;
    int precedence;
};

// Longer signs come before their prefixes.
constexpr std::array<Infix, 18> infixes = {{{"||", 1},
                                            {"&&", 2},
                                            {"==", 6},
                                            {"!=", 6},
                                            {"<<", 8},
                                            {">>", 8},
                                            {"<=", 7},
                                            {">=", 7},
                                            {"|", 3},
                                            {"^", 4},
                                            {"&", 5},
                                            {"<", 7},
                                            {">", 7},
                                            {"+", 9},
                                            {"-", 9},
                                            {"*", 10},
                                            {"/", 10},
                                            {"%", 10}}};

class TermParser {
public:
    TermParser(std::string_view source, std::vector<std::string>& buffers) : rest_(source), buffers_(buffers) {}

    Term whole() {
        Term term = conditional();
        if (!next().empty()) {
            fail("expected an operator at \"{}\"", rest_);
        }
        return term;
    }

private:
    static Term operation(std::string_view name, std::vector<Term> operands) {
        return {Term::Kind::operation, {}, {std::string(name)}, std::move(operands)};
    }

    std::string_view next() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        return rest_;
    }

    bool accept(std::string_view sign) {
        const bool found = next().starts_with(sign);
        rest_.remove_prefix(found ? sign.size() : 0);
        return found;
    }

    void expect(std::string_view sign) {
        if (!accept(sign)) {
            fail("expected \"{}\" {}", sign, here());
        }
    }

    std::string here() { return next().empty() ? "at the end" : text("at \"{}\"", rest_); }

    std::string_view word() {
        std::size_t length = 0;
        for (const char character : next()) {
            if (std::isalnum(static_cast<unsigned char>(character)) == 0 && character != '_' && character != '.' &&
                character != '$') {
                break;
            }
            ++length;
        }
        const std::string_view found = rest_.substr(0, length);
        rest_.remove_prefix(length);
        return found;
    }

    Term conditional() {
        Term condition = infix(1);
        if (!accept("?")) {
            return condition;
        }
        Term chosen = conditional();
        expect(":");
        return operation("?", {std::move(condition), std::move(chosen), conditional()});
    }

    Term infix(int least_precedence) {
        Term left = prefix();
        for (;;) {
            const auto found = std::find_if(infixes.begin(), infixes.end(),
                                            [this](const Infix& known) { return next().starts_with(known.sign); });
            if (found == infixes.end() || found->precedence < least_precedence) {
                return left;
            }
            accept(found->sign);
            left = operation(found->sign, {std::move(left), infix(found->precedence + 1)});
        }
    }

    Term prefix() {
        // Bounds the depth of every recursion over the tree.
        constexpr int most_terms = 200;
        if (++terms_ > most_terms) {
            fail("it has more than {} terms", most_terms);
        }
        if (accept("-")) {
            return operation("-", {Term{}, prefix()});
        }
        if (accept("!")) {
            return operation("==", {Term{}, prefix()});
        }
        if (accept("~")) {
            return operation("^", {Term{.literal = Value::of(UINT64_MAX)}, prefix()});
        }
        if (accept("(")) {
            Term inner = conditional();
            expect(")");
            return inner;
        }
        return !rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0 ? literal() : named();
    }

    Term literal() {
        const bool is_hexadecimal = accept("0x") || accept("0X");
        const char* end = rest_.data() + rest_.size();
        std::uint64_t whole = 0;
        double real = 0;
        const auto as_whole = std::from_chars(rest_.data(), end, whole, is_hexadecimal ? 16 : 10);
        const auto as_real = is_hexadecimal ? as_whole : std::from_chars(rest_.data(), end, real);
        const bool is_real = as_real.ptr != as_whole.ptr;
        if ((is_real ? as_real : as_whole).ec != std::errc{}) {
            fail("expected a number of at most 64 bits {}", here());
        }
        rest_.remove_prefix(as_real.ptr - rest_.data());
        return {.literal = is_real ? Value::of_real(real) : Value::of(whole)};
    }

    Term named() {
        std::string_view name = word();
        if (name.empty()) {
            fail("expected a value {}", here());
        }
        if (name == "true" || name == "false") {
            return {.literal = Value::of(name == "true" ? 1 : 0)};
        }
        Term term{Term::Kind::query};
        if (name.starts_with('$')) {
            const char* after = std::from_chars(name.data() + 1, name.data() + name.size(), term.query.launch).ptr;
            name.remove_prefix(after - name.data());
            if (term.query.launch == 0 || !name.starts_with('.')) {
                fail("a launch of the run is written as in $2.pointer(8), and counts from 1");
            }
            name.remove_prefix(1);
        }
        term.query.name = name;
        if (is_among(variable_names, name)) {
            return term;
        }
        NameList known = variable_names;
        for (const NameList* names :
             {&reader_names, &symbol_function_names, &unary_function_names, &binary_function_names}) {
            known.insert(known.end(), names->begin(), names->end());
        }
        if (!is_among(known, name)) {
            fail("{} is unknown{}", name, suggestion(name, known));
        }
        expect("(");
        if (is_among(symbol_function_names, name)) {
            term.query.symbol = word();
            if (name == "buffer") {
                buffers_.push_back(term.query.symbol);
            }
        } else {
            term.kind = is_among(reader_names, name) ? Term::Kind::query : Term::Kind::operation;
            term.operands.push_back(conditional());
        }
        if (is_among(binary_function_names, name)) {
            expect(",");
            term.operands.push_back(conditional());
        }
        expect(")");
        return term;
    }

    std::string_view rest_;
    std::vector<std::string>& buffers_;
    int terms_ = 0;
};

bool is_true(const Value& value) {
    return value.kind == Value::Kind::real ? value.real != 0 : value.bits != 0;
}

template <typename Number>
std::optional<bool> comparison(std::string_view sign, Number left, Number right) {
    if (sign == "==" || sign == "!=") {
        return (left == right) == (sign == "==");
    }
    if (sign == "<" || sign == "<=") {
        return left < right || (sign == "<=" && left == right);
    }
    if (sign == ">" || sign == ">=") {
        return left > right || (sign == ">=" && left == right);
    }
    return std::nullopt;
}

std::int64_t integer_operation(std::string_view sign, std::int64_t left, std::int64_t right) {
    __int128 result = left;
    if (sign == "/" || sign == "%" || sign == "ceil_div" || sign == "round_up") {
        if (right == 0) {
            fail("it divides by zero");
        }
        const __int128 remainder = result % right;
        const __int128 ceiling = result / right + (remainder != 0 && (remainder > 0) == (right > 0) ? 1 : 0);
        result = sign == "/"          ? result / right
                 : sign == "%"        ? remainder
                 : sign == "ceil_div" ? ceiling
                                      : ceiling * right;
    } else if (sign == "<<" || sign == ">>") {
        if (right < 0 || right > 63) {
            fail("it shifts by {} bits", right);
        }
        result = sign == "<<" ? result << right : result >> right;
    } else if (sign == "min" || sign == "max") {
        result = sign == "min" ? std::min(left, right) : std::max(left, right);
    } else if (sign == "&" || sign == "|" || sign == "^") {
        result = sign == "&" ? left & right : sign == "|" ? left | right : left ^ right;
    } else {
        result = sign == "+" ? result + right : sign == "-" ? result - right : result * right;
    }
    if (result < INT64_MIN || result > INT64_MAX) {
        fail("it overflows 64 bits");
    }
    return static_cast<std::int64_t>(result);
}

Value combine(std::string_view sign, Value left, const Value& right) {
    if (left.kind == Value::Kind::address && right.is_number() && (sign == "+" || sign == "-")) {
        left.bits = left.bits == 0 ? 0 : integer_operation(sign, left.bits, right.as_integer());
        return left;
    }
    const bool is_real = left.kind == Value::Kind::real || right.kind == Value::Kind::real;
    if (const auto holds =
            is_real ? comparison(sign, left.as_real(), right.as_real()) : comparison(sign, left.bits, right.bits)) {
        return Value::of(*holds ? 1 : 0);
    }
    if (is_real && is_among({"+", "-", "*", "/", "min", "max"}, sign)) {
        const double first = left.as_real();
        const double second = right.as_real();
        return Value::of_real(sign == "+"     ? first + second
                              : sign == "-"   ? first - second
                              : sign == "*"   ? first * second
                              : sign == "/"   ? first / second
                              : sign == "min" ? std::min(first, second)
                                              : std::max(first, second));
    }
    return Value::of(integer_operation(sign, left.as_integer(), right.as_integer()));
}

Value value_of(const Term& term, Scope& scope) {
    if (term.kind == Term::Kind::literal) {
        return term.literal;
    }
    const auto operand = [&](std::size_t index) { return value_of(term.operands[index], scope); };
    if (term.kind == Term::Kind::query) {
        Query query = term.query;
        query.operand = term.operands.empty() ? 0 : operand(0).as_integer();
        return scope.answer(query);
    }
    const std::string& sign = term.query.name;
    const Value first = operand(0);
    if (sign == "?") {
        return operand(is_true(first) ? 1 : 2);
    }
    if (sign == "&&" || sign == "||") {
        return Value::of((is_true(first) == (sign == "||") ? is_true(first) : is_true(operand(1))) ? 1 : 0);
    }
    if (sign == "float") {
        return Value::of_real(first.as_real());
    }
    if (sign == "int") {
        return Value::of(
            (first.kind == Value::Kind::real ? Value::of_real(std::trunc(first.real)) : first).as_integer());
    }
    return combine(sign, first, operand(1));
}

template <typename Step>
auto naming(const Expression& expression, const Step& step) {
    try {
        return step();
    } catch (const Error& error) {
        expression.reject(error.what());
    }
}

}  // namespace

std::int64_t Value::as_integer() const {
    const double number = as_real();
    if (kind == Kind::real && (number != std::floor(number) || std::abs(number) >= 0x1p63)) {
        fail("{} is not a whole number of 64 bits; int() drops a fraction", number);
    }
    return kind == Kind::real ? static_cast<std::int64_t>(number) : bits;
}

double Value::as_real() const {
    if (!is_number()) {
        fail("expected a number, not {}", kind == Kind::address ? "an address" : "a handle");
    }
    return kind == Kind::real ? real : static_cast<double>(bits);
}

Expression::Expression(const Node& node) : path_(node.path), spelling_(node.spelling) {
    if (node.kind != Node::Kind::string && node.kind != Node::Kind::number && node.kind != Node::Kind::boolean) {
        node.reject("expected a number, or an expression in a string");
    }
    root_ = naming(*this, [this] { return std::make_shared<const Term>(TermParser(spelling_, buffers_).whole()); });
}

Value Expression::evaluate(Scope& scope) const {
    return naming(*this, [&] { return value_of(*root_, scope); });
}

double Expression::number(Scope& scope) const {
    return naming(*this, [&] { return value_of(*root_, scope).as_real(); });
}

std::int64_t Expression::integer(Scope& scope) const {
    return naming(*this, [&] { return value_of(*root_, scope).as_integer(); });
}

std::uint64_t Expression::count(Scope& scope, std::uint64_t least, std::uint64_t most) const {
    const std::int64_t value = integer(scope);
    if (value < 0 || static_cast<std::uint64_t>(value) < least || static_cast<std::uint64_t>(value) > most) {
        reject(text("it gives {}, and must be from {} to {}", value, least, most));
    }
    return static_cast<std::uint64_t>(value);
}

Value Expression::place(Scope& scope) const {
    const Value value = evaluate(scope);
    if (value.is_number()) {
        reject("expected an address or a handle, such as pointer(8) or surface(16), not a number");
    }
    return value;
}

void Expression::reject(const std::string& reason) const {
    constexpr std::size_t longest_quote = 400;
    fail("{}{}\"{}{}\": {}", path_, path_.empty() ? "" : ": ", spelling_.substr(0, longest_quote),
         spelling_.size() > longest_quote ? "..." : "", reason);
}

}  // namespace d4r::replay::engine
