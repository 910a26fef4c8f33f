// Walks back from each address and handle that an instruction uses, through every definition of each register.
#include "capture/vulkan/value_flow.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <unordered_map>
#include <utility>

#include "formats/module/ptx_declaration.h"

namespace d4r::capture::vulkan {
namespace {

using ptx::Lexer;
using ptx::Token;
using ptx::TokenKind;
using Names = std::set<std::string_view>;

struct Operand {
    std::vector<std::string_view> names;
    std::uint64_t number = 0;  // its last one: a constant, or the offset in an address
    bool is_address = false;
};

struct Statement {
    std::string_view opcode;
    std::vector<Operand> operands;

    bool is(std::string_view name) const { return opcode.substr(0, opcode.find('.')) == name; }
    bool has(std::string_view suffix) const { return opcode.find(suffix) != std::string_view::npos; }
    bool uses_image() const {
        return is("tex") || is("tld4") || is("txq") || is("suld") || is("sust") || is("sured") || is("suq");
    }
    bool has_wide_source() const { return opcode.ends_with("64"); }
    bool has_wide_type() const { return has(".b64") || has(".u64") || has(".s64") || has(".f64") || has(".b128"); }
};

// Up to and including the semicolon.
std::vector<Operand> read_operands(Lexer& lexer) {
    std::vector<Operand> operands(1);
    int depth = 0;
    Token previous;
    for (Token token = lexer.next(); !token.is(';'); previous = std::exchange(token, lexer.next())) {
        if (token.kind == TokenKind::end) {
            lexer.reject("a statement does not end");
        }
        depth += token.is('[') || token.is('{') || token.is('(') ? 1 : 0;
        depth -= token.is(']') || token.is('}') || token.is(')') ? 1 : 0;
        operands.back().is_address |= token.is('[');
        if (token.kind == TokenKind::word) {
            operands.back().names.push_back(token.text.substr(0, token.text.find('.')));
        } else if (token.kind == TokenKind::number) {
            const std::uint64_t number = std::strtoull(std::string(token.text).c_str(), nullptr, 0);
            operands.back().number = previous.is('-') ? 0 - number : number;
        } else if (token.is(',') && depth == 0) {
            operands.emplace_back();
        }
    }
    return operands;
}

// From a body's opening brace to just after its closing one.
std::vector<Statement> read_statements(Lexer& lexer) {
    std::vector<Statement> statements;
    int depth = 0;
    do {
        if (ptx::skip_annotation(lexer)) {
            continue;
        }
        const Token token = lexer.next();
        if (token.is('{') || token.is('}')) {
            depth += token.is('{') ? 1 : -1;
        } else if (token.is('@')) {
            lexer.accept('!');
            lexer.next();
        } else if (token.kind == TokenKind::word && !lexer.accept(':')) {
            statements.push_back({token.text, read_operands(lexer)});
        } else if (token.kind != TokenKind::word && !token.is(';')) {
            read_operands(lexer);
        }
    } while (depth > 0);
    return statements;
}

// The operands that may address global memory.
std::vector<const Operand*> global_addresses_of(const Statement& statement) {
    std::vector<const Operand*> addresses;
    for (const Operand& operand : statement.operands) {
        if (operand.is_address && !statement.uses_image()) {
            addresses.push_back(&operand);
        }
    }
    const std::size_t global = statement.opcode.find(".global");
    const std::size_t shared = statement.opcode.find(".shared");
    if (global != std::string_view::npos && shared != std::string_view::npos && addresses.size() >= 2) {
        return {addresses[global < shared ? 0 : 1]};
    }
    const bool is_elsewhere =
        statement.has(".shared") || statement.has(".local") || statement.has(".param") || statement.has(".const");
    return is_elsewhere && global == std::string_view::npos ? std::vector<const Operand*>() : addresses;
}

enum class Role {
    address,
    half_of_address,  // which a narrow value can be only where two are put together
    handle,
    pair_of_handles,  // a wide value that is taken apart
};

struct Origins {
    std::set<std::uint64_t> argument_offsets;
    bool has_split_argument = false;
    bool has_indexed_argument = false;  // whose offset is not a constant
    bool is_loaded = false;
    bool has_variable = false;
};

class FunctionFlow {
public:
    FunctionFlow(const ptx::FunctionHeader& header, std::vector<Statement> statements, const Names& variables)
        : statements_(std::move(statements)), variables_(variables) {
        if (header.is_kernel) {
            const std::vector<Parameter> layout = ptx::lay_out_parameters(header);
            for (std::size_t index = 0; index < layout.size(); ++index) {
                parameters_[header.parameters[index].name] = layout[index].offset;
                argument_bytes_ = std::uint64_t{layout[index].offset} + layout[index].size;
            }
        }
        for (const Statement& statement : statements_) {
            if (!statement.operands[0].is_address) {
                for (const std::string_view name : statement.operands[0].names) {
                    definitions_.emplace(name, &statement);
                }
            }
        }
    }

    ValueFlow of_kernel() const {
        Waiting addresses;
        Waiting handles;
        for (const Statement& statement : statements_) {
            if (statement.is("call")) {
                return {};
            }
            for (const Operand* address : global_addresses_of(statement)) {
                add(addresses, *address, Role::address);
            }
            for (const Operand& operand : statement.operands) {
                if (operand.is_address && statement.uses_image() && !operand.names.empty()) {
                    handles.emplace_back(operand.names[0], Role::handle);
                }
            }
        }
        Origins address = trace(std::move(addresses));
        Origins handle = trace(std::move(handles));
        constexpr std::uint64_t most_argument_bytes = 1 << 15;
        const std::uint64_t indexed = handle.has_indexed_argument ? std::min(argument_bytes_, most_argument_bytes) : 0;
        for (std::uint64_t offset = 0; offset < indexed; offset += sizeof(std::uint32_t)) {
            handle.argument_offsets.insert(offset);
        }
        // What is loaded may be any argument that the kernel has stored.
        return {address.is_loaded, handle.is_loaded,
                !address.is_loaded && !handle.is_loaded && !address.has_split_argument && !address.has_indexed_argument,
                std::move(address.argument_offsets), std::move(handle.argument_offsets)};
    }

    // Or lets the address of one get away.
    bool may_write_variable() const {
        Waiting roots;
        for (const Statement& statement : statements_) {
            if (!statement.is("ld") && !statement.is("ldu") && !statement.is("prefetch")) {
                for (const Operand* address : global_addresses_of(statement)) {
                    add(roots, *address, Role::address);
                }
            }
            if (statement.is("st") || statement.is("atom") || statement.is("call")) {
                add(roots, statement.operands.back(), Role::address);
            }
        }
        return trace(std::move(roots)).has_variable;
    }

private:
    using Waiting = std::vector<std::pair<std::string_view, Role>>;

    static void add(Waiting& waiting, const Operand& operand, Role role) {
        for (const std::string_view name : operand.names) {
            waiting.emplace_back(name, role);
        }
    }

    Origins trace(Waiting waiting) const {
        Origins origins;
        std::set<std::pair<std::string_view, Role>> seen;
        while (!waiting.empty()) {
            const auto [name, role] = waiting.back();
            waiting.pop_back();
            if (!seen.emplace(name, role).second) {
                continue;
            }
            origins.has_variable |= variables_.contains(name);
            const auto [first, end] = definitions_.equal_range(name);
            for (auto definition = first; definition != end; ++definition) {
                step_back(*definition->second, name, role, origins, waiting);
            }
        }
        return origins;
    }

    void step_back(const Statement& statement, std::string_view result, Role role, Origins& origins,
                   Waiting& waiting) const {
        const std::span<const Operand> inputs = std::span(statement.operands).subspan(1);
        if (std::any_of(inputs.begin(), inputs.end(), std::mem_fn(&Operand::is_address))) {
            note_load(statement, result, role, origins);
            return;
        }
        if (statement.is("setp") || inputs.empty()) {
            return;
        }
        if (role == Role::address &&
            (statement.has(".wide") || (statement.is("cvt") && !statement.has_wide_source()))) {
            // A narrow value that is widened is an index.
            if (statement.is("mad")) {
                add(waiting, inputs.back(), role);
            }
            return;
        }
        const bool joins_halves = statement.is("bfi") || (statement.is("mov") && inputs[0].names.size() > 1) ||
                                  (statement.is("shl") && inputs.back().number == 32);
        const bool takes_half = statement.is("shr") || statement.is("bfe") || statement.operands[0].names.size() > 1;
        role = role == Role::address && joins_halves ? Role::half_of_address : role;
        role = role == Role::handle && takes_half ? Role::pair_of_handles : role;
        for (const Operand& input : inputs) {
            add(waiting, input, role);
        }
    }

    // Compilers read a large structure through a register that holds its address plus a constant.
    std::optional<std::uint64_t> offset_in_arguments(const Operand& address) const {
        constexpr int most_steps = 16;
        const Operand* base = &address;
        std::uint64_t offset = address.number;
        for (int step = 0; step < most_steps && base->names.size() == 1; ++step) {
            if (const auto parameter = parameters_.find(base->names[0]); parameter != parameters_.end()) {
                return parameter->second + offset;
            }
            const auto [first, end] = definitions_.equal_range(base->names[0]);
            if (first == end || std::next(first) != end) {
                break;
            }
            const Statement& definition = *first->second;
            const std::vector<Operand>& operands = definition.operands;
            if (definition.is("add") && operands.size() == 3 && operands[2].names.empty()) {
                offset += operands[2].number;
            } else if (!definition.is("mov") || operands.size() != 2) {
                break;
            }
            base = &operands[1];
            offset += base->number;
        }
        return std::nullopt;
    }

    void note_load(const Statement& load, std::string_view result, Role role, Origins& origins) const {
        const bool is_wide = load.has_wide_type();
        if (role == Role::address && !is_wide) {
            return;  // It widens an index.
        }
        const std::optional<std::uint64_t> start = offset_in_arguments(load.operands[1]);
        if (!start) {
            (load.has(".param") ? origins.has_indexed_argument : origins.is_loaded) = true;
            return;
        }
        const std::vector<std::string_view>& results = load.operands[0].names;
        const std::uint64_t element = std::find(results.begin(), results.end(), result) - results.begin();
        const std::uint64_t offset = *start + element * (is_wide ? 8 : 4);
        origins.argument_offsets.insert(offset);
        if (role == Role::pair_of_handles && is_wide) {
            origins.argument_offsets.insert(offset + sizeof(std::uint32_t));
        }
        origins.has_split_argument |= role == Role::half_of_address && !is_wide;
    }

    std::vector<Statement> statements_;
    const Names& variables_;
    std::unordered_map<std::string_view, std::uint64_t> parameters_;
    std::uint64_t argument_bytes_ = 0;
    std::unordered_multimap<std::string_view, const Statement*> definitions_;
};

}  // namespace

ModuleFlow find_value_flow(std::string_view ptx) {
    ModuleFlow flow;
    Names variables;
    bool may_write = false;
    bool is_external = false;
    for (Lexer lexer(ptx); lexer.peek().kind != TokenKind::end;) {
        const Token token = lexer.peek();
        if (token.text == ".entry" || token.text == ".func") {
            const ptx::FunctionHeader header = ptx::parse_function_header(lexer);
            if (lexer.peek().is('{')) {
                const FunctionFlow function(header, read_statements(lexer), variables);
                may_write = may_write || (!variables.empty() && function.may_write_variable());
                if (header.is_kernel) {
                    flow.kernels.emplace(header.name, function.of_kernel());
                }
            }
        } else if (ptx::starts_declaration(token)) {
            for (const ptx::Declaration& declaration : ptx::parse_declarations(lexer)) {
                for (const ptx::NamedAddress& address : declaration.addresses) {
                    may_write |= variables.contains(address.name);
                }
                // The compiler gives its string constants names that start with a dollar sign.
                if (declaration.space == "global" && !is_external && declaration.size != 0 &&
                    !declaration.type.ends_with("ref") && !declaration.name.starts_with('$')) {
                    variables.insert(declaration.name);
                    flow.variables.push_back({std::string(declaration.name), declaration.size});
                }
            }
        } else if (token.is('{')) {
            lexer.skip_brackets();
        } else {
            lexer.next();
        }
        is_external = token.text == ".extern";
    }
    if (!may_write) {
        flow.variables.clear();
    }
    return flow;
}

}  // namespace d4r::capture::vulkan
