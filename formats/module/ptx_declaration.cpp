// PTX's declarations: variables with their initialisers, function headers, and the directives around them.
#include "formats/module/ptx_declaration.h"

#include <algorithm>
#include <array>
#include <bit>

#include "formats/module/ptx_constant.h"

namespace d4r::ptx {
namespace {

constexpr std::uint64_t largest_variable = std::uint64_t{1} << 40;
constexpr std::uint64_t largest_alignment = std::uint64_t{1} << 23;
constexpr std::uint64_t largest_argument_block = 65536;
constexpr unsigned deepest_initializer = 32;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::find(choices.begin(), choices.end(), word) != choices.end();
}

bool is_space_directive(std::string_view word) {
    return is_one_of(word, {".reg", ".param", ".global", ".const", ".shared", ".local", ".tex"});
}

// 0 for a word that is no type of variable.
std::uint32_t bytes_of_type(std::string_view word) {
    if (is_one_of(word, {".b32", ".u32", ".s32", ".f32", ".f16x2", ".bf16x2"})) {
        return 4;
    }
    if (is_one_of(word, {".b64", ".u64", ".s64", ".f64", ".texref", ".samplerref", ".surfref"})) {
        return 8;
    }
    if (is_one_of(word, {".b16", ".u16", ".s16", ".f16", ".bf16"})) {
        return 2;
    }
    if (is_one_of(word, {".b8", ".u8", ".s8", ".pred"})) {
        return 1;
    }
    return word == ".b128" ? 16 : 0;
}

void skip_attribute(Lexer& lexer) {
    if (!lexer.peek().is('(')) {
        lexer.reject_token("'('");
    }
    lexer.skip_brackets();
}

// All that stands before the name.
Declaration parse_qualifiers(Lexer& lexer) {
    Declaration declaration;
    while (lexer.peek().kind == TokenKind::directive) {
        const Token token = lexer.next();
        if (is_space_directive(token.text)) {
            declaration.space = declaration.is_pointer ? declaration.space : token.text.substr(1);
        } else if (const std::uint32_t bytes = bytes_of_type(token.text); bytes != 0) {
            declaration.type = token.text.substr(1);
            declaration.element_bytes = bytes;
        } else if (token.text == ".align") {
            const std::uint64_t alignment = parse_integer_literal(lexer);
            if (!std::has_single_bit(alignment) || alignment > largest_alignment) {
                throw SyntaxError(token.line,
                                  text(".align {} is not a power of two up to {}", alignment, largest_alignment));
            }
            declaration.alignment =
                declaration.is_pointer ? declaration.alignment : static_cast<std::uint32_t>(alignment);
        } else if (is_one_of(token.text, {".v2", ".v4", ".v8"})) {
            declaration.vector_size = token.text[2] - '0';
        } else if (token.text == ".ptr") {
            declaration.is_pointer = true;
        } else if (token.text == ".attribute") {
            skip_attribute(lexer);
        } else {
            throw SyntaxError(token.line, text("'{}' does not belong in a declaration", excerpt(token.text)));
        }
    }
    if (declaration.space.empty() || declaration.type.empty()) {
        lexer.reject_token("a state space and a type");
    }
    declaration.alignment = std::max(declaration.alignment, declaration.element_bytes * declaration.vector_size);
    return declaration;
}

// Returns whether the first dimension is left open; `size` is then that of one of its elements.
bool parse_name_and_dimensions(Lexer& lexer, Declaration& declaration) {
    declaration.line = lexer.peek().line;
    declaration.name = lexer.expect(TokenKind::word, "a name").text;
    declaration.size = std::uint64_t{declaration.element_bytes} * declaration.vector_size;
    if (lexer.accept('<')) {
        const std::uint64_t count = parse_integer_literal(lexer);
        if (count > INT32_MAX) {
            lexer.reject(text("{}<{}> declares too many names", excerpt(declaration.name), count));
        }
        declaration.range = static_cast<std::uint32_t>(count);
        lexer.expect('>');
    }
    bool is_open = false;
    while (lexer.accept('[')) {
        const std::uint64_t count = lexer.peek().is(']') ? 0 : parse_integer(lexer);
        if (count == 0 && declaration.is_array) {
            lexer.reject(text("only the first dimension of {} may be left open", excerpt(declaration.name)));
        }
        if (count > largest_variable / declaration.size) {
            lexer.reject(text("{} is larger than {}", excerpt(declaration.name), byte_count_text(largest_variable)));
        }
        is_open = is_open || count == 0;
        declaration.size *= std::max<std::uint64_t>(count, 1);
        declaration.is_array = true;
        lexer.expect(']');
    }
    return is_open;
}

NamedAddress parse_named_address(Lexer& lexer) {
    NamedAddress address;
    address.name = lexer.expect(TokenKind::word, "a name").text;
    if (address.name == "generic" && lexer.accept('(')) {
        address.generic = true;
        address.name = lexer.expect(TokenKind::word, "a name").text;
        lexer.expect(')');
    }
    if (lexer.peek().is('+') || lexer.peek().is('-')) {
        address.addend = static_cast<std::int64_t>(parse_integer(lexer));
    }
    return address;
}

void parse_initial_value(Lexer& lexer, Declaration& declaration) {
    std::optional<NamedAddress> address;
    std::uint64_t bits = 0;
    if (!starts_constant(lexer.peek())) {
        address = parse_named_address(lexer);
        address->size = static_cast<std::uint8_t>(std::min(declaration.element_bytes, 8U));
    } else if (const Constant constant = parse_constant(lexer); lexer.accept('(')) {
        const int shift = std::countr_zero(constant.bits);
        if (shift % 8 != 0 || shift == 64 || constant.bits >> shift != 0xFF) {
            lexer.reject("a mask in an initialiser must select one whole byte");
        }
        if (starts_constant(lexer.peek())) {
            bits = (parse_integer(lexer) >> shift) & 0xFF;
        } else {
            address = parse_named_address(lexer);
            address->size = 1;
            address->shift = static_cast<std::uint8_t>(shift);
        }
        lexer.expect(')');
    } else {
        bits = constant.is_float() && declaration.element_bytes == 4 ? constant.single_bits() : constant.bits;
    }
    if (address) {
        address->offset = declaration.initializer.size();
        declaration.addresses.push_back(*address);
    }
    for (std::uint32_t byte = 0; byte < declaration.element_bytes; ++byte, bits >>= 8) {
        declaration.initializer.push_back(static_cast<std::byte>(bits));
    }
}

// ptxas packs the values one after another: unlike in C, a short inner list is not padded.
void parse_initializer(Lexer& lexer, Declaration& declaration, unsigned depth) {
    if (!lexer.accept('{')) {
        parse_initial_value(lexer, declaration);
        return;
    }
    if (depth == deepest_initializer) {
        lexer.reject(text("an initialiser is nested more than {} deep", deepest_initializer));
    }
    if (!lexer.peek().is('}')) {
        do {
            parse_initializer(lexer, declaration, depth + 1);
        } while (lexer.accept(','));
    }
    lexer.expect('}');
}

std::vector<Declaration> parse_parameter_list(Lexer& lexer) {
    std::vector<Declaration> parameters;
    if (!lexer.accept('(') || lexer.accept(')')) {
        return parameters;
    }
    do {
        Declaration& parameter = parameters.emplace_back(parse_qualifiers(lexer));
        if (parse_name_and_dimensions(lexer, parameter)) {
            parameter.size = 0;
        }
    } while (lexer.accept(','));
    lexer.expect(')');
    return parameters;
}

Dimensions parse_directive_numbers(Lexer& lexer) {
    std::array<std::uint32_t, 3> numbers{1, 1, 1};
    for (std::uint32_t& number : numbers) {
        if (lexer.peek().kind != TokenKind::number) {
            break;
        }
        number = static_cast<std::uint32_t>(std::min<std::uint64_t>(parse_integer_literal(lexer), UINT32_MAX));
        if (!lexer.accept(',')) {
            break;
        }
    }
    return {numbers[0], numbers[1], numbers[2]};
}

}  // namespace

bool starts_declaration(const Token& token) {
    return token.kind == TokenKind::directive && (is_space_directive(token.text) || token.text == ".align");
}

std::vector<Declaration> parse_declarations(Lexer& lexer) {
    const Declaration qualifiers = parse_qualifiers(lexer);
    std::vector<Declaration> declarations;
    do {
        Declaration& declaration = declarations.emplace_back(qualifiers);
        const bool is_open = parse_name_and_dimensions(lexer, declaration);
        if (lexer.accept('=')) {
            if (declaration.type.ends_with("ref") && lexer.peek().is('{')) {
                lexer.skip_brackets();
            } else {
                parse_initializer(lexer, declaration, 0);
            }
        }
        if (is_open) {
            declaration.size = round_up(declaration.initializer.size(), declaration.size);
        }
        if (declaration.initializer.size() > declaration.size) {
            lexer.reject(text("{} has more initial values than elements", excerpt(declaration.name)));
        }
    } while (lexer.accept(','));
    lexer.expect(';');
    return declarations;
}

FunctionHeader parse_function_header(Lexer& lexer) {
    FunctionHeader header;
    header.is_kernel = lexer.next().text == ".entry";
    if (lexer.accept(".attribute")) {
        skip_attribute(lexer);
    }
    header.results = parse_parameter_list(lexer);
    header.name = lexer.expect(TokenKind::word, "the function's name").text;
    header.parameters = parse_parameter_list(lexer);
    while (lexer.peek().kind == TokenKind::directive) {
        const Token directive = lexer.peek();
        if (directive.text == ".pragma") {
            skip_annotation(lexer);
            continue;
        }
        if (!is_one_of(directive.text, {".reqntid", ".maxntid", ".maxnreg", ".minnctapersm", ".maxnctapersm",
                                        ".noreturn", ".reqnctapercluster", ".explicitcluster", ".maxclusterrank",
                                        ".blocksareclusters", ".abi_preserve", ".abi_preserve_control"})) {
            break;
        }
        lexer.next();
        const Dimensions numbers = parse_directive_numbers(lexer);
        if (directive.text == ".reqntid") {
            header.required_block = numbers;
        } else if (directive.text == ".maxntid") {
            header.maximum_block = numbers;
        } else if (directive.text == ".reqnctapercluster" && numbers != Dimensions{}) {
            header.cluster_line = directive.line;
        }
    }
    return header;
}

std::vector<Parameter> lay_out_parameters(const FunctionHeader& header) {
    std::vector<Parameter> layout;
    std::uint64_t end = 0;
    for (const Declaration& parameter : header.parameters) {
        // ptxas gives a reference to an image no place among the arguments.
        const bool is_opaque = is_one_of(parameter.type, {"texref", "samplerref", "surfref"});
        const std::uint64_t offset = is_opaque ? end : round_up(end, parameter.alignment);
        end = offset + (is_opaque ? 0 : parameter.size);
        if (end > largest_argument_block) {
            throw SyntaxError(parameter.line, text("the parameters of {} take more than {} bytes", excerpt(header.name),
                                                   largest_argument_block));
        }
        layout.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(end - offset)});
    }
    return layout;
}

bool skip_annotation(Lexer& lexer) {
    if (lexer.accept(".loc")) {
        const auto skip_numbers = [&lexer] {
            while (lexer.peek().kind == TokenKind::number) {
                lexer.next();
            }
        };
        skip_numbers();
        while (lexer.accept(',')) {
            if (lexer.next().text == "function_name") {
                lexer.next();
                lexer.accept('+');
            }
            skip_numbers();
        }
    } else if (lexer.accept(".pragma")) {
        do {
            lexer.expect(TokenKind::string, "a string");
        } while (lexer.accept(','));
        lexer.expect(';');
    } else if (lexer.accept(".section")) {
        lexer.next();
        if (!lexer.peek().is('{')) {
            lexer.reject_token("'{'");
        }
        lexer.skip_brackets();
    } else if (Lexer ahead = lexer; ahead.accept('@') && ahead.peek().is('@')) {
        const std::uint32_t line = lexer.peek().line;
        while (lexer.peek().line == line && lexer.peek().kind != TokenKind::end) {
            lexer.next();
        }
    } else {
        return false;
    }
    return true;
}

}  // namespace d4r::ptx
