// Reads operands as they are spelt.
#include <utility>

#include "formats/module/ptx_constant.h"
#include "ptx/parsing/operands.h"

namespace d4r::ptx {
namespace {

Operand literal_operand(const Constant& constant) {
    if (!constant.is_float()) {
        return immediate_operand(constant.bits, Type::s64);
    }
    return immediate_operand(constant.bits, constant.kind == Constant::Kind::single ? Type::f32 : Type::f64);
}

// 4 for a suffix that is no element's name.
std::size_t element_named(std::string_view suffix) {
    const std::size_t position = suffix.size() == 1 ? std::string_view("xyzwrgba").find(suffix) : std::string::npos;
    return position == std::string::npos ? 4 : position % 4;
}

std::optional<Selector> selector_named(std::string_view suffix) {
    const bool is_bytes = suffix[0] == 'b';
    if ((!is_bytes && suffix[0] != 'h') || suffix.size() < 2 || suffix.size() > (is_bytes ? 5 : 3)) {
        return std::nullopt;
    }
    Selector selector{.bits = static_cast<std::uint8_t>(is_bytes ? 8 : 16)};
    for (const char digit : suffix.substr(1)) {
        if (digit < '0' || digit > (is_bytes ? '7' : '3')) {
            return std::nullopt;
        }
        selector.digits[selector.count++] = static_cast<std::uint8_t>(digit - '0');
    }
    return selector;
}

Operand special_operand(const NumberedSpecialRegister& found) {
    return {.kind = OperandKind::special, .index = static_cast<std::uint32_t>(found.special), .value = found.number};
}

}  // namespace

Operand OperandReader::read(const Instruction& user) {
    if (lexer_.peek().is('[')) {
        const Operand address = read_brackets(user);
        lexer_.accept(".unified");  // The host has the variable at the same address, which changes no access.
        return address;
    }
    const Operand first = lexer_.peek().is('{') ? read_vector(user) : read_scalar(user);
    if (!lexer_.accept('|')) {
        return first;
    }
    const Operand second = read_name();
    return {.kind = OperandKind::pair, .elements = context_.storage.keep({first, second})};
}

Operand OperandReader::read_list(const Instruction& user) {
    std::vector<Operand> items;
    lexer_.expect('(');
    if (!lexer_.peek().is(')')) {
        do {
            items.push_back(lexer_.peek().is('{') ? read_vector(user) : read_scalar(user));
        } while (lexer_.accept(','));
    }
    lexer_.expect(')');
    return {.kind = OperandKind::list, .elements = context_.storage.keep(items)};
}

RegisterIndex OperandReader::read_guard() {
    const Operand guard = read_name();
    if (!guard.is_register() || guard.type != Type::pred) {
        lexer_.reject("a guard must be a predicate register");
    }
    return guard.index;
}

Operand OperandReader::read_scalar(const Instruction& user) {
    bool negated = false;
    if (lexer_.peek().is('!') || lexer_.peek().is('-')) {
        Lexer ahead = lexer_;
        const bool is_minus = ahead.next().is('-');
        if (!starts_constant(ahead.peek())) {
            if (is_minus && user.opcode != Opcode::vmad) {
                lexer_.reject(text("{} cannot negate an operand", user.mnemonic));
            }
            negated = true;
            lexer_ = ahead;
        }
    }
    if (starts_constant(lexer_.peek())) {
        return literal_operand(parse_constant(lexer_));
    }
    Operand operand = read_name();
    operand.negated = negated;
    if (operand.kind == OperandKind::variable) {
        if (lexer_.peek().is('[')) {
            return read_array_element(operand, user);
        }
        operand.value = read_offset();
    } else if (operand.is_register() && lexer_.peek().is('+')) {
        const unsigned bits = bits_of(operand.type);
        if (is_float(operand.type) || bits < 16 || bits > 64) {
            lexer_.reject("an offset can be added only to an integer register");
        }
        const Type type = type_named(text("u{}", bits));
        const Operand offset = immediate_operand(read_offset(), type);
        operand.index = synthesize(user, text("add.u{}", bits), type, {read_operand(operand.index, type), offset});
    }
    return operand;
}

Operand OperandReader::read_vector(const Instruction& user) {
    elements_.clear();
    lexer_.expect('{');
    do {
        elements_.push_back(read_scalar(user));
    } while (lexer_.accept(','));
    lexer_.expect('}');
    return {.kind = OperandKind::vector, .elements = context_.storage.keep(elements_)};
}

Operand OperandReader::read_brackets(const Instruction& user) {
    Operand address{.kind = OperandKind::address};
    lexer_.expect('[');
    if (starts_constant(lexer_.peek())) {
        address.value = parse_integer(lexer_);
    } else if (const Operand base = read_name(); lexer_.peek().is(',')) {
        std::vector<Operand> parts{base};
        while (lexer_.accept(',')) {
            parts.push_back(lexer_.peek().is('{') ? read_vector(user) : read_scalar(user));
        }
        address = {.kind = OperandKind::image, .elements = context_.storage.keep(parts)};
    } else {
        address.value = read_offset();
        address.elements = context_.storage.keep({base});
    }
    lexer_.expect(']');
    return address;
}

std::uint64_t OperandReader::read_offset() {
    return lexer_.peek().is('+') || lexer_.peek().is('-') ? parse_integer(lexer_) : 0;
}

// `table[2]` counts elements. It is an address in a memory instruction and that address's value in any other.
Operand OperandReader::read_array_element(Operand array, const Instruction& user) {
    const Variable& variable = context_.shared.module.variables[array.index];
    const std::uint64_t stride = bits_of(variable.type) / 8;
    const bool is_access = user.family == Family::memory || user.family == Family::atomic;
    lexer_.expect('[');
    if (starts_constant(lexer_.peek())) {
        array.value = parse_integer(lexer_) * stride;
    } else {
        const Operand position = read_name();
        const unsigned bits = position.is_register() ? bits_of(position.type) : 0;
        if (bits != 32 && bits != 64) {
            lexer_.reject("an array's index must be a constant or a register of 32 or 64 bits");
        }
        array.value = read_offset() * stride;
        array.type = Type::u64;
        const bool is_generic = is_access && user.space() == Space::generic;
        const RegisterIndex base =
            synthesize(user, is_generic ? text("cvta.{}.u64", name_of(variable.space)) : "mov.u64", Type::u64, {array});
        const Type type = bits == 32 ? Type::s32 : Type::s64;
        const RegisterIndex element = synthesize(
            user, bits == 32 ? "mad.wide.s32" : "mad.lo.s64", Type::s64,
            {read_operand(position.index, type), immediate_operand(stride, type), read_operand(base, Type::s64)});
        array = read_operand(element, Type::u64);
    }
    lexer_.expect(']');
    if (!is_access) {
        return array;
    }
    const std::uint64_t offset = std::exchange(array.value, 0);
    return {.kind = OperandKind::address, .value = offset, .elements = context_.storage.keep({array})};
}

Operand OperandReader::read_name() {
    const Token token = lexer_.expect(TokenKind::word, "an operand");
    const std::string_view name = token.text.substr(0, token.text.find('.'));
    std::string_view suffix = token.text.substr(std::min(name.size() + 1, token.text.size()));
    if (suffix.empty() && lexer_.peek().kind == TokenKind::directive) {
        suffix = lexer_.next().text.substr(1);
    }
    if (token.text == "_") {
        return {};
    }
    const FoundSymbol found = context_.shared.scopes.find(name);
    if (found.symbol == nullptr) {
        return read_special(token, name, suffix);
    }
    if (found.symbol->kind == Symbol::Kind::registers) {
        return read_register(found, name, suffix);
    }
    if (!suffix.empty()) {
        lexer_.reject(text("{} is no register, so it has no part .{}", excerpt(name), excerpt(suffix)));
    }
    const bool is_function = found.symbol->kind == Symbol::Kind::function;
    return {.kind = is_function ? OperandKind::function : OperandKind::variable, .index = found.symbol->index};
}

Operand OperandReader::read_register(const FoundSymbol& found, std::string_view name, std::string_view suffix) {
    if (suffix.empty()) {
        return context_.whole_register(found, name);
    }
    Operand operand = read_operand(context_.index_of(found, name), found.symbol->type);
    if (const std::size_t element = element_named(suffix); found.symbol->vector_size > 1) {
        if (element < found.symbol->vector_size) {
            operand.index += element;
            return operand;
        }
    } else if (const std::optional<Selector> selector = selector_named(suffix)) {
        operand.selector = *selector;
        return operand;
    }
    lexer_.reject(text("register {} has no part .{}", excerpt(name), excerpt(suffix)));
}

Operand OperandReader::read_special(const Token& token, std::string_view name, std::string_view suffix) {
    if (const std::optional<NumberedSpecialRegister> found = special_register_named(token.text);
        found && token.text.ends_with(suffix)) {
        return special_operand(*found);
    }
    if (std::optional<NumberedSpecialRegister> found = special_register_named(text("{}.x", name))) {
        std::array<Operand, 4> elements{};
        elements.fill(special_operand(*found));
        elements[1].index += 1;
        elements[2].index += 2;
        elements[3] = immediate_operand(0, Type::s64);
        if (suffix.empty()) {
            return {.kind = OperandKind::vector, .elements = context_.storage.keep(elements)};
        }
        if (element_named(suffix) < elements.size()) {
            return elements[element_named(suffix)];
        }
    }
    if (name.starts_with('%') && name.find("cluster") != std::string_view::npos) {
        throw SyntaxError(token.line,
                          text("{} is not supported: clusters run only on an NVIDIA GPU", excerpt(token.text)));
    }
    throw SyntaxError(token.line, text("{} is not declared", excerpt(token.text)));
}

RegisterIndex OperandReader::synthesize(const Instruction& user, std::string_view mnemonic, Type type,
                                        std::initializer_list<Operand> sources) {
    Function& function = context_.function;
    const auto result = static_cast<RegisterIndex>(function.registers.size());
    function.registers.push_back({"%operand", type});
    std::vector<Operand> operands{written_operand(result, type)};
    operands.insert(operands.end(), sources);
    Instruction instruction = user;
    static_cast<Mnemonic&>(instruction) = find_form(mnemonic).form;
    instruction.mnemonic = context_.storage.keep_name(std::string(mnemonic));
    instruction.synthetic = true;
    instruction.operands = context_.storage.keep(operands);
    function.instructions.push_back(instruction);
    return result;
}

}  // namespace d4r::ptx
