// Reads a module's top level: its header, variables, functions and aliases.
#include "ptx/parser.h"

#include <charconv>

#include "formats/module/ptx_constant.h"
#include "ptx/parsing/context.h"

namespace d4r::ptx {
namespace {

struct ModuleStorage {
    std::string source;
    Storage names;
};

// The number at the front of the text, or 0.
unsigned leading_number(std::string_view digits) {
    unsigned number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return number;
}

class ModuleParser {
public:
    ModuleParser(Module& module, Storage& names) : module_(module), context_(module, names), lexer_(context_.lexer) {}

    void parse() {
        if (!lexer_.accept(".version")) {
            lexer_.reject_token("PTX, which starts with .version");
        }
        const std::string_view version = lexer_.expect(TokenKind::number, "a version such as 8.7").text;
        module_.version = leading_number(version) * 10 + leading_number(version.substr(version.find('.') + 1));
        while (lexer_.peek().kind != TokenKind::end) {
            parse_statement();
        }
        apply_aliases();
        list_names();
    }

private:
    void parse_statement() {
        if (lexer_.accept(".target")) {
            parse_target();
        } else if (lexer_.accept(".address_size")) {
            const std::uint64_t bits = parse_integer_literal(lexer_);
            if (bits != 32 && bits != 64) {
                lexer_.reject(".address_size must be 32 or 64");
            }
            module_.address_bits = static_cast<unsigned>(bits);
        } else if (lexer_.accept(".file")) {
            parse_file();
        } else if (lexer_.accept(".alias")) {
            const FunctionIndex alias = parse_function_name();
            lexer_.expect(',');
            aliases_[alias] = parse_function_name();
            lexer_.expect(';');
        } else if (!skip_annotation(lexer_) && !lexer_.accept(';')) {
            parse_definition();
        }
    }

    void parse_target() {
        do {
            const std::string_view word = lexer_.expect(TokenKind::word, "a target such as sm_89").text;
            if (word.starts_with("sm_") || word.starts_with("compute_")) {
                module_.target = word;
                module_.sm = leading_number(word.substr(word.find('_') + 1));
            }
            module_.is_debug |= word == "debug";
        } while (lexer_.accept(','));
    }

    void parse_file() {
        const auto number = static_cast<std::uint32_t>(parse_integer_literal(lexer_));
        std::string_view path;
        // Where a folder and a name are given apart, the name is kept.
        do {
            path = lexer_.expect(TokenKind::string, "a file name").text;
        } while (lexer_.peek().kind == TokenKind::string);
        module_.files.push_back({number, path.substr(1, path.size() - 2)});
        while (lexer_.accept(',')) {
            parse_integer_literal(lexer_);
        }
    }

    FunctionIndex parse_function_name() {
        const Symbol* const symbol = context_.scopes.find(lexer_.peek().text).symbol;
        if (symbol == nullptr || symbol->kind != Symbol::Kind::function) {
            lexer_.reject_token("the name of a declared function");
        }
        lexer_.next();
        return symbol->index;
    }

    Linkage parse_linkage() {
        if (lexer_.accept(".visible")) {
            return Linkage::visible;
        }
        if (lexer_.accept(".extern")) {
            return Linkage::external;
        }
        if (lexer_.accept(".weak")) {
            return Linkage::weak;
        }
        return lexer_.accept(".common") ? Linkage::common : Linkage::internal;
    }

    void parse_definition() {
        const std::uint32_t begin = lexer_.offset();
        const Linkage linkage = parse_linkage();
        if (lexer_.peek().text == ".entry" || lexer_.peek().text == ".func") {
            parse_function(linkage, begin);
        } else if (starts_declaration(lexer_.peek())) {
            for (Declaration& declaration : parse_declarations(lexer_)) {
                context_.declare_variable(std::move(declaration), linkage, no_index);
            }
        } else {
            lexer_.reject_token("a function, a variable or a directive");
        }
    }

    void parse_function(Linkage linkage, std::uint32_t begin) {
        const std::uint32_t line = lexer_.peek().line;
        const FunctionHeader header = parse_function_header(lexer_);
        const bool has_body = lexer_.peek().is('{');
        auto index = static_cast<FunctionIndex>(module_.functions.size());
        if (const Symbol* const earlier = context_.scopes.find(header.name).symbol; earlier == nullptr) {
            context_.scopes.declare(header.name, {Symbol::Kind::function, index});
            module_.functions.emplace_back();
        } else {
            index = earlier->index;
            check_redeclaration(*earlier, header, has_body, line);
            if (!has_body) {
                lexer_.accept(';');
                return;
            }
        }
        Function& function = module_.functions[index];
        function = {.name = header.name,
                    .is_kernel = header.is_kernel,
                    .is_defined = has_body,
                    .is_address_taken = function.is_address_taken,
                    .linkage = linkage,
                    .required_block = header.required_block,
                    .maximum_block = header.maximum_block,
                    .line = line};
        if (header.cluster_line != 0) {
            function.problems.push_back(
                {header.cluster_line, ".reqnctapercluster is not supported: clusters run only on an NVIDIA GPU"});
        }
        FunctionContext function_context(context_, index);
        context_.scopes.open();
        function.results = declare_formals(function_context, header.results);
        function.parameters = declare_formals(function_context, header.parameters);
        if (header.is_kernel) {
            place_kernel_parameters(function, header);
        }
        if (has_body) {
            parse_body(function_context);
        } else {
            lexer_.accept(';');
        }
        context_.scopes.close();
        function.text = {begin, lexer_.end_of_previous()};
    }

    static bool has_same_shape(const Function& function, const FunctionHeader& header) {
        return function.is_kernel == header.is_kernel && function.results.size() == header.results.size() &&
               function.parameters.size() == header.parameters.size();
    }

    void check_redeclaration(const Symbol& earlier, const FunctionHeader& header, bool has_body,
                             std::uint32_t line) const {
        if (earlier.kind != Symbol::Kind::function || (has_body && module_.functions[earlier.index].is_defined)) {
            throw SyntaxError(line, text("{} is defined twice", excerpt(header.name)));
        }
        if (!has_same_shape(module_.functions[earlier.index], header)) {
            throw SyntaxError(line, text("{} differs from its declaration on line {}", excerpt(header.name),
                                         module_.functions[earlier.index].line));
        }
    }

    std::vector<Operand> declare_formals(FunctionContext& function_context, const std::vector<Declaration>& formals) {
        std::vector<Operand> operands;
        for (const Declaration& formal : formals) {
            if (formal.space == "reg" && !formal.range && !function_context.function.is_kernel) {
                function_context.declare_registers(formal);
                operands.push_back(function_context.whole_register(context_.scopes.find(formal.name), formal.name));
            } else if (formal.space == "param" && !formal.range) {
                const VariableIndex index =
                    context_.declare_variable(formal, Linkage::internal, function_context.index);
                operands.push_back({.kind = OperandKind::variable, .type = type_named(formal.type), .index = index});
            } else {
                throw SyntaxError(formal.line, text("parameter {} must be a single .param", excerpt(formal.name)));
            }
        }
        return operands;
    }

    void place_kernel_parameters(Function& kernel, const FunctionHeader& header) {
        const std::vector<Parameter> layout = lay_out_parameters(header);
        for (std::size_t index = 0; index < layout.size(); ++index) {
            Variable& variable = module_.variables[kernel.parameters[index].index];
            variable.is_kernel_parameter = true;
            variable.argument_offset = layout[index].offset;
            kernel.argument_bytes = layout[index].offset + layout[index].size;
        }
    }

    void apply_aliases() {
        for (const auto& [alias, target] : aliases_) {
            const Function& declared = module_.functions[alias];
            Function& defined = module_.functions[target];
            if (defined.is_kernel || declared.results.size() != defined.results.size() ||
                declared.parameters.size() != defined.parameters.size()) {
                throw SyntaxError(declared.line,
                                  text("alias {} differs from {}", excerpt(declared.name), excerpt(defined.name)));
            }
            defined.is_address_taken |= declared.is_address_taken;
        }
        const auto redirect = [this](std::uint32_t& index) {
            if (const auto found = aliases_.find(index); found != aliases_.end()) {
                index = found->second;
                context_.repeated_text.spend(module_.functions[index].name.size());
            }
        };
        for (Operand* const operand : context_.function_operands) {
            redirect(operand->index);
        }
        for (Variable& variable : module_.variables) {
            for (AddressInitializer& address : variable.addresses) {
                if (address.is_function) {
                    redirect(address.target);
                    module_.functions[address.target].is_address_taken = true;
                }
            }
        }
    }

    void list_names() {
        for (FunctionIndex index = 0; index < module_.functions.size(); ++index) {
            module_.names.emplace(module_.functions[index].name, index);
        }
        for (const Variable& variable : module_.variables) {
            if (variable.owner == no_index) {
                module_.names.emplace(variable.name, no_index);
            }
        }
    }

    Module& module_;
    ModuleContext context_;
    Lexer& lexer_;
    std::unordered_map<FunctionIndex, FunctionIndex> aliases_;
};

}  // namespace

Module parse_module(std::string_view source) {
    const auto storage = std::make_shared<ModuleStorage>();
    storage->source = source.substr(0, source.find('\0'));
    Module module;
    module.source = storage->source;
    module.storage = storage;
    ModuleParser(module, storage->names).parse();
    for (Function& function : module.functions) {
        function.storage.push_back(storage);
    }
    return module;
}

}  // namespace d4r::ptx
