// Reads a function's body: scopes, declarations, labels and instructions.
#include <map>

#include "formats/module/ptx_constant.h"
#include "ptx/parsing/operands.h"

namespace d4r::ptx {
namespace {

constexpr std::size_t deepest_scope = 1000;
constexpr std::size_t most_problems = 100;
constexpr std::size_t most_branch_targets = std::size_t{1} << 20;

class BodyParser {
public:
    explicit BodyParser(FunctionContext& context)
        : context_(context), function_(context.function), lexer_(context.shared.lexer), reader_(context) {}

    void parse() {
        function_.body.begin = lexer_.offset();
        const std::uint32_t opening_line = lexer_.peek().line;
        do {
            if (lexer_.peek().kind == TokenKind::end) {
                throw SyntaxError(opening_line, text("the body of {} is never closed", excerpt(function_.name)));
            }
            if (lexer_.peek().is('{')) {
                open_scope();
            } else if (lexer_.accept('}')) {
                context_.shared.scopes.close();
                scope_ = scope_parents_[scope_];
                --depth_;
            } else {
                parse_statement_or_skip();
            }
        } while (depth_ > 0);
        function_.body.end = lexer_.end_of_previous();
        resolve_labels();
        std::stable_sort(function_.problems.begin(), function_.problems.end(),
                         [](const Problem& left, const Problem& right) { return left.line < right.line; });
    }

private:
    // Labels have scopes too, but unlike other names they may be used before they are declared.
    using ScopedName = std::pair<std::uint32_t, std::string_view>;

    struct LabelList {
        std::span<const Operand> labels;
        std::uint64_t text_bytes = 0;
    };

    struct LabelUse {
        Operand* operand;
        ScopedName name;
        std::uint32_t line;
        bool wants_list;
    };

    void open_scope() {
        if (++depth_ > deepest_scope) {
            lexer_.reject(text("scopes are nested more than {} deep", deepest_scope));
        }
        lexer_.next();
        context_.shared.scopes.open();
        scope_parents_.push_back(scope_);
        scope_ = static_cast<std::uint32_t>(scope_parents_.size() - 1);
    }

    void add_problem(std::uint32_t line, std::string_view message) {
        if (function_.problems.size() < most_problems) {
            function_.problems.push_back({line, std::string(message)});
        }
    }

    void parse_statement_or_skip() {
        const Lexer start = lexer_;
        const std::size_t first_new = function_.instructions.size();
        instruction_ = {};
        instruction_.line = lexer_.peek().line;
        instruction_.text.begin = lexer_.offset();
        instruction_.location = location_;
        try {
            parse_statement();
        } catch (const SyntaxError& error) {
            add_problem(error.line(), error.message());
            context_.shared.rereading.spend(lexer_.offset() - start.offset());
            lexer_ = start;
            skip_statement();
            function_.instructions.resize(first_new);
            if (!instruction_.mnemonic.empty()) {
                static_cast<Mnemonic&>(instruction_) = {};
                instruction_.operands = {};
                function_.instructions.push_back(instruction_);
            }
        }
        for (std::size_t index = first_new; index < function_.instructions.size(); ++index) {
            function_.instructions[index].text.end = lexer_.end_of_previous();
        }
    }

    // Stops after a semicolon, or before the brace that closes the scope.
    void skip_statement() {
        std::size_t depth = 0;
        while (lexer_.peek().kind != TokenKind::end && !(lexer_.peek().is('}') && depth == 0)) {
            const Token token = lexer_.next();
            if (token.is(';')) {
                return;
            }
            depth += token.is('{') ? 1 : 0;
            depth -= token.is('}') ? 1 : 0;
        }
    }

    void parse_statement() {
        if (lexer_.peek().kind == TokenKind::word) {
            const Token word = lexer_.next();
            if (lexer_.accept(':')) {
                parse_label(word);
            } else {
                parse_instruction(word);
            }
        } else if (lexer_.peek().text == ".loc") {
            parse_location();
        } else if (starts_declaration(lexer_.peek())) {
            parse_variables(Linkage::internal);
        } else if (lexer_.accept(".extern")) {
            parse_variables(Linkage::external);
        } else if (keep_annotation() || lexer_.accept(';')) {
            return;
        } else if (lexer_.accept('@')) {
            instruction_.guard_negated = lexer_.accept('!');
            instruction_.guard = reader_.read_guard();
            parse_instruction(lexer_.expect(TokenKind::word, "an instruction"));
        } else {
            lexer_.reject_token("an instruction, a label or a declaration");
        }
    }

    void parse_location() {
        Lexer ahead = lexer_;
        ahead.next();
        for (std::uint32_t* const field : {&location_.file, &location_.line, &location_.column}) {
            *field = ahead.peek().kind == TokenKind::number ? parse_integer_literal(ahead) : 0;
        }
        keep_annotation();
    }

    bool keep_annotation() {
        const std::uint32_t begin = lexer_.offset();
        const std::uint32_t line = lexer_.peek().line;
        if (!skip_annotation(lexer_)) {
            return false;
        }
        function_.directives.push_back({Directive::Kind::annotation, {begin, lexer_.end_of_previous()}, begin, line});
        return true;
    }

    void parse_variables(Linkage linkage) {
        for (Declaration& declaration : parse_declarations(lexer_)) {
            if (declaration.space == "reg") {
                context_.declare_registers(declaration);
                continue;
            }
            VariableIndex index = context_.shared.declare_variable(std::move(declaration), linkage, context_.index);
            for (; index < context_.shared.module.variables.size(); ++index) {
                function_.variables.push_back(index);
            }
        }
    }

    void parse_label(const Token& name) {
        const std::uint32_t begin = lexer_.offset();
        if (lexer_.peek().text == ".callprototype") {
            parse_function_header(lexer_);
            lexer_.expect(';');
            call_targets_[{scope_, name.text}] = {begin, lexer_.end_of_previous()};
        } else if (lexer_.peek().text == ".calltargets") {
            skip_statement();
            call_targets_[{scope_, name.text}] = {begin, lexer_.end_of_previous()};
        } else if (lexer_.accept(".branchtargets")) {
            parse_branch_targets(name);
        } else if (labels_.try_emplace({scope_, name.text}, function_.labels.size()).second) {
            function_.labels.push_back(
                {name.text, static_cast<std::uint32_t>(function_.instructions.size()), name.line});
        } else {
            add_problem(name.line, text("label {} is defined twice", excerpt(name.text)));
        }
    }

    void count_branch_targets(std::uint64_t count, std::uint32_t line) {
        if (count > most_branch_targets - branch_targets_) {
            throw SyntaxError(line, text("the function has more than {} indexed branch targets", most_branch_targets));
        }
        branch_targets_ += count;
    }

    void parse_branch_targets(const Token& name) {
        std::vector<std::string_view> targets;
        do {
            const std::string_view target = lexer_.expect(TokenKind::word, "a label").text;
            if (!lexer_.accept('<')) {
                targets.push_back(target);
                continue;
            }
            const std::uint64_t count = parse_integer_literal(lexer_);
            count_branch_targets(count, name.line);
            context_.shared.count_range(target, count, name.line);
            for (std::uint64_t number = 0; number < count; ++number) {
                targets.push_back(context_.storage.keep_name(text("{}{}", target, number)));
            }
            lexer_.expect('>');
        } while (lexer_.accept(','));
        lexer_.expect(';');
        const std::span<Operand> list = context_.storage.keep(std::vector<Operand>(targets.size()));
        std::uint64_t text_bytes = 0;
        for (std::size_t index = 0; index < targets.size(); ++index) {
            label_uses_.push_back({&list[index], {scope_, targets[index]}, name.line, false});
            text_bytes += targets[index].size() + 1;
        }
        label_lists_[{scope_, name.text}] = {list, text_bytes};
    }

    const Form& parse_mnemonic(const Token& first) {
        instruction_.mnemonic = first.text;
        // Blanks may stand between the suffixes. There the lexer takes a geometry such as .2d for a number.
        const auto is_suffix = [](const Token& token) {
            return token.kind == TokenKind::directive || token.text == ".1d" || token.text == ".3d" ||
                   token.text.starts_with(".2d");
        };
        if (is_suffix(lexer_.peek())) {
            std::string joined(first.text);
            while (is_suffix(lexer_.peek())) {
                joined += lexer_.next().text;
            }
            instruction_.mnemonic = context_.shared.storage.keep_name(std::move(joined));
        }
        const auto [entry, is_new] = context_.shared.forms.try_emplace(instruction_.mnemonic);
        if (is_new) {
            entry->second = find_form(instruction_.mnemonic);
        }
        if (!entry->second.problem.empty()) {
            throw SyntaxError(first.line, entry->second.problem);
        }
        return entry->second.form;
    }

    void parse_instruction(const Token& first) {
        const Form& form = parse_mnemonic(first);
        static_cast<Mnemonic&>(instruction_) = form;
        operands_.clear();
        std::string_view label;
        if (form.opcode == Opcode::call) {
            parse_call_operands();
            bind_call(context_.shared.module, function_, instruction_, operands_);
        } else {
            label = parse_operands(form);
            bind_operands(function_, form, instruction_, operands_, context_.storage);
        }
        lexer_.expect(';');
        const std::span<Operand> kept = context_.storage.keep(operands_);
        for (Operand& operand : kept) {
            if (operand.kind == OperandKind::function) {
                context_.shared.function_operands.push_back(&operand);
                context_.shared.module.functions[operand.index].is_address_taken |= form.opcode != Opcode::call;
            }
        }
        if (!label.empty()) {
            label_uses_.push_back({&kept.back(), {scope_, label}, instruction_.line, form.opcode == Opcode::brx});
        }
        instruction_.operands = kept;
        function_.instructions.push_back(instruction_);
    }

    // Returns the name of the branch's target, which is always the last operand.
    std::string_view parse_operands(const Form& form) {
        const bool is_branch = form.opcode == Opcode::bra || form.opcode == Opcode::brx;
        if (lexer_.peek().is(';')) {
            return {};
        }
        do {
            if (is_branch && operands_.size() + 1 == form.operands.size()) {
                operands_.emplace_back();
                return lexer_.expect(TokenKind::word, "a label").text;
            }
            operands_.push_back(reader_.read(instruction_));
        } while (lexer_.accept(','));
        return {};
    }

    void parse_call_operands() {
        operands_.assign(3, Operand{.kind = OperandKind::list});
        if (lexer_.peek().is('(')) {
            operands_[0] = reader_.read_list(instruction_);
            lexer_.expect(',');
        }
        operands_[1] = reader_.read(instruction_);
        bool has_more = lexer_.accept(',');
        if (has_more && lexer_.peek().is('(')) {
            operands_[2] = reader_.read_list(instruction_);
            has_more = lexer_.accept(',');
        }
        if (has_more) {
            const std::uint32_t begin = lexer_.offset();
            const Token name = lexer_.expect(TokenKind::word, "a prototype or a list of call targets");
            const TextRange* const targets = find_outwards(call_targets_, {scope_, name.text});
            context_.shared.repeated_text.spend(targets != nullptr ? targets->end - targets->begin : 0);
            function_.directives.push_back(
                {targets != nullptr ? Directive::Kind::call_targets : Directive::Kind::call_table,
                 targets != nullptr ? *targets : TextRange{begin, lexer_.end_of_previous()}, instruction_.text.begin,
                 name.line});
        }
    }

    template <typename Value>
    const Value* find_outwards(const std::map<ScopedName, Value>& declared, ScopedName name) const {
        for (; name.first != no_index; name.first = scope_parents_[name.first]) {
            if (const auto found = declared.find(name); found != declared.end()) {
                return &found->second;
            }
        }
        return nullptr;
    }

    void resolve_label(const LabelUse& use) {
        if (const auto* const list = use.wants_list ? find_outwards(label_lists_, use.name) : nullptr) {
            count_branch_targets(list->labels.size(), use.line);
            context_.shared.repeated_text.spend(list->text_bytes);
            *use.operand = {.kind = OperandKind::list, .elements = list->labels};
        } else if (const auto* const label = use.wants_list ? nullptr : find_outwards(labels_, use.name)) {
            *use.operand = {.kind = OperandKind::label, .index = *label, .value = function_.labels[*label].instruction};
        } else {
            add_problem(use.line, text("{} {} is not defined", use.wants_list ? ".branchtargets list" : "label",
                                       excerpt(use.name.second)));
        }
    }

    void resolve_labels() {
        for (const LabelUse& use : label_uses_) {
            try {
                resolve_label(use);
            } catch (const SyntaxError& error) {
                add_problem(error.line(), error.message());
            }
        }
    }

    FunctionContext& context_;
    Function& function_;
    Lexer& lexer_;
    OperandReader reader_;
    Instruction instruction_;
    std::vector<Operand> operands_;
    SourceLocation location_;
    std::size_t depth_ = 0;
    std::uint32_t scope_ = no_index;
    std::vector<std::uint32_t> scope_parents_;
    std::map<ScopedName, std::uint32_t> labels_;
    std::map<ScopedName, LabelList> label_lists_;
    std::map<ScopedName, TextRange> call_targets_;
    std::vector<LabelUse> label_uses_;
    std::size_t branch_targets_ = 0;
};

}  // namespace

void parse_body(FunctionContext& context) {
    BodyParser(context).parse();
}

}  // namespace d4r::ptx
