// Works on the text of whole statements, and asks the syntax tree only what is safe.
#include "tests/replay/bisect/mutator.h"

#include <algorithm>

#include "ptx/analysis/alignment.h"
#include "ptx/parser.h"

namespace d4r::test {
namespace {

using ptx::Opcode;

constexpr std::array<std::string_view, 10> fault_kinds = {"constant",   "constant",  "rounding",   "operand", "operand",
                                                          "saturation", "operation", "comparison", "guard",   "offset"};

bool is_name_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '%' || character == '_' ||
           character == '$';
}

std::string with_names(std::string_view text, const std::map<std::string, std::string>& names) {
    std::string result;
    while (!text.empty()) {
        const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin());
        const std::string word(text.substr(0, std::max<std::size_t>(length, 1)));
        result += names.contains(word) ? names.at(word) : word;
        text.remove_prefix(word.size());
    }
    return result;
}

bool is_pure(const ptx::Instruction& instruction) {
    return instruction.family >= ptx::Family::integer && instruction.family <= ptx::Family::move &&
           !instruction.has(ptx::Modifier::cc) && instruction.opcode != Opcode::addc &&
           instruction.opcode != Opcode::subc && instruction.opcode != Opcode::madc;
}

// ptxas fuses nothing across these, even if they are dead.
bool parts_products(const ptx::Instruction& instruction) {
    const Opcode opcode = instruction.opcode;
    return opcode == Opcode::div || opcode == Opcode::rem || opcode == Opcode::rcp || opcode == Opcode::sqrt;
}

std::vector<ptx::RegisterIndex> sources_of(const ptx::Instruction& instruction) {
    std::vector<ptx::RegisterIndex> sources;
    ptx::for_each_read(instruction, [&](ptx::RegisterIndex read) { sources.push_back(read); });
    return sources;
}

std::vector<ptx::RegisterIndex> results_of(const ptx::Instruction& instruction) {
    std::vector<ptx::RegisterIndex> results;
    ptx::for_each_write(instruction, [&](ptx::RegisterIndex written) { results.push_back(written); });
    return results;
}

}  // namespace

std::string Mutator::Statement::text() const {
    std::string line = guard + (guard.empty() ? "" : " ") + mnemonic;
    for (std::size_t index = 0; index < operands.size(); ++index) {
        line += (index == 0 ? " " : ", ") + operands[index];
    }
    return line + ";";
}

Mutator::Mutator(const std::string& source, const std::string& kernel, std::uint32_t seed)
    : module_(ptx::parse_module(source)), kernel_(module_.find_kernel(kernel)), random_(seed) {
    for (const ptx::Instruction& parsed : kernel_->instructions) {
        Statement& statement = original_.emplace_back(Statement{.mnemonic = std::string(parsed.mnemonic)});
        statement.shown_at = static_cast<std::uint32_t>(original_.size() - 1);
        const std::string_view whole = module_.text_of(parsed.text);
        const std::size_t start = whole.find(parsed.mnemonic);
        statement.guard = whole.substr(0, std::min(start, whole.find_first_of(" \t")));
        int depth = 0;
        for (const char character : whole.substr(start + parsed.mnemonic.size())) {
            depth += std::string_view("[{(").find(character) != std::string_view::npos ? 1 : 0;
            depth -= std::string_view("]})").find(character) != std::string_view::npos ? 1 : 0;
            if (character == ';' || std::isspace(static_cast<unsigned char>(character)) != 0) {
                continue;
            }
            if (statement.operands.empty() || (character == ',' && depth == 0)) {
                statement.operands.emplace_back();
            }
            if (character != ',' || depth != 0) {
                statement.operands.back() += character;
            }
        }
        if (parsed.family == ptx::Family::control) {
            block_starts_.insert(statement.shown_at + 1);
        }
    }
    for (const ptx::Label& label : kernel_->labels) {
        block_starts_.insert(label.instruction);
    }
    std::map<std::string_view, unsigned> times_named;
    for (const ptx::Register& named : kernel_->registers) {
        ++times_named[named.name];
    }
    for (const ptx::Register& named : kernel_->registers) {
        is_scoped_.push_back(times_named[named.name] > 1 || !named.name.starts_with('%') ||
                             named.name.find('.') != std::string_view::npos);
    }
}

std::string Mutator::new_register(ptx::Type type) {
    std::string name = text("%edit{}", ++new_registers_);
    declarations_ += text("\n.reg .{} {};", ptx::name_of(type), name);
    return name;
}

// Other kernels are left out, since they only take time to parse.
std::string Mutator::render() const {
    std::string result;
    std::uint32_t copied = 0;
    const auto copy_up_to = [&](std::uint32_t end, std::uint32_t resume) {
        result += module_.text_of({copied, end});
        copied = resume;
    };
    for (const ptx::Function& function : module_.functions) {
        if (&function != kernel_) {
            if (function.is_kernel && function.text.begin >= copied) {
                copy_up_to(function.text.begin, function.text.end);
            }
            continue;
        }
        copy_up_to(function.body.begin + 1, function.body.begin + 1);
        result += declarations_;
        for (std::size_t index = 0; index < statements_.size(); ++index) {
            const Statement& shown = statements_[statements_[index].shown_at];
            copy_up_to(instruction(index).text.begin, instruction(index).text.end);
            result += with_names(shown.before + shown.text() + shown.after, new_names_);
        }
    }
    return result + std::string(module_.source.substr(copied));
}

Mutant Mutator::next(unsigned harmless_edits) {
    Mutant mutant;
    std::size_t index = 0;
    // The fault comes first, so that harmless edits can fall on its neighbours and on its registers.
    for (bool is_planted = false; !is_planted;) {
        mutant.kind = fault_kinds[below(fault_kinds.size())];
        statements_ = original_;
        for (std::size_t attempt = 0; attempt < original_.size() && !is_planted; ++attempt) {
            index = below(original_.size());
            is_planted = plant(mutant.kind, index);
        }
    }
    statements_[index].is_edited = true;
    mutant.line = instruction(index).line;
    mutant.description = text("{} -> {}", original_[index].text(), statements_[index].text());
    new_names_.clear();
    declarations_.clear();
    for (unsigned done = 0; done < harmless_edits;) {
        constexpr std::size_t nearby = 12;
        const std::size_t near = index + original_.size() * nearby + below(2 * nearby) - nearby;
        done += edit_harmlessly(below(2) == 0 ? near % original_.size() : below(original_.size())) ? 1 : 0;
    }
    mutant.faulty = render();
    statements_[index].guard = original_[index].guard;
    statements_[index].mnemonic = original_[index].mnemonic;
    statements_[index].operands = original_[index].operands;
    mutant.harmless = render();
    return mutant;
}

bool Mutator::edit_harmlessly(std::size_t index) {
    constexpr std::array edits = {&Mutator::rename,           &Mutator::route_through_copy,
                                  &Mutator::insert_dead_code, &Mutator::split,
                                  &Mutator::commute,          &Mutator::swap_with_next};
    return instruction(index).opcode != Opcode::call && (this->*edits[below(edits.size())])(index);
}

bool Mutator::rename(std::size_t index) {
    const std::vector<ptx::RegisterIndex> results = results_of(instruction(index));
    if (results.empty() || is_scoped_[results[0]]) {
        return false;
    }
    const ptx::Register& renamed = kernel_->registers[results[0]];
    return new_names_.emplace(renamed.name, new_register(renamed.type)).second;
}

bool Mutator::route_through_copy(std::size_t index) {
    Statement& statement = statements_[index];
    const std::span<const ptx::Operand> operands = instruction(index).operands;
    const std::size_t position = below(operands.size() + 1);
    if (statement.is_edited || position == operands.size() || !operands[position].is_register() ||
        operands[position].negated || operands[position].selector.bits != 0 || !statement.guard.empty()) {
        return false;
    }
    const ptx::Type type = kernel_->registers[operands[position].index].type;
    const unsigned bits = ptx::bits_of(type);
    if (bits == 8) {
        return false;
    }
    const std::string copy = new_register(type);
    const std::string mnemonic = bits == 1 ? "mov.pred" : text("mov.b{}", bits);
    std::string& operand = statement.operands[position];
    if (operands[position].written) {
        statement.after = text("\n{} {}, {};", mnemonic, operand, copy) + statement.after;
    } else {
        statement.before += text("{} {}, {};\n", mnemonic, copy, operand);
    }
    operand = copy;
    statement.is_edited = true;
    return true;
}

// A twin of the instruction itself is what an alignment could most easily take for it.
bool Mutator::insert_dead_code(std::size_t index) {
    const ptx::Instruction& parsed = instruction(index);
    if (!is_pure(parsed) || parts_products(parsed) || !parsed.operands[0].is_register() ||
        parsed.operands[0].selector.bits != 0) {
        return false;
    }
    Statement twin = original_[index];
    twin.operands[0] = new_register(kernel_->registers[parsed.operands[0].index].type);
    statements_[index].before = twin.text() + "\n" + statements_[index].before;
    return true;
}

bool Mutator::split(std::size_t index) {
    Statement& statement = statements_[index];
    const ptx::Instruction& parsed = instruction(index);
    if (statement.is_edited || !statement.guard.empty()) {
        return false;
    }
    std::vector<std::string>& operands = statement.operands;
    if (statement.mnemonic == "mad.lo.s32") {
        const std::string product = new_register(ptx::Type::b32);
        statement.before += text("mul.lo.s32 {}, {}, {};\n", product, operands[1], operands[2]);
        statement.mnemonic = "add.s32";
        operands = {operands[0], product, operands[3]};
    } else if ((statement.mnemonic == "add.s32" || statement.mnemonic == "add.s64") &&
               parsed.operands[2].is_immediate()) {
        const std::string part = new_register(parsed.type());
        statement.before += text("{} {}, {}, 7;\n", statement.mnemonic, part, operands[1]);
        operands = {operands[0], part, std::to_string(parsed.operands[2].offset() - 7)};
    } else if (statement.mnemonic == "shl.b32" && parsed.operands[2].is_immediate() && parsed.operands[2].value < 30) {
        statement.mnemonic = "mul.lo.s32";
        operands[2] = std::to_string(1 << parsed.operands[2].value);
    } else {
        return false;
    }
    statement.is_edited = true;
    return true;
}

// Which of two products is fused into a sum depends on their order.
bool Mutator::commute(std::size_t index) {
    Statement& statement = statements_[index];
    const ptx::Instruction& parsed = instruction(index);
    const bool may_fuse = parsed.opcode == Opcode::add && ptx::is_float(parsed.type());
    if (statement.is_edited || !ptx::commutes(parsed) || may_fuse || parsed.type() == ptx::Type::f64) {
        return false;
    }
    std::swap(statement.operands[1], statement.operands[2]);
    statement.is_edited = true;
    return true;
}

bool Mutator::swap_with_next(std::size_t index) {
    const std::size_t next = index + 1;
    if (next == statements_.size() || block_starts_.contains(next) || statements_[index].shown_at != index ||
        statements_[next].shown_at != next || !is_pure(instruction(index)) || !is_pure(instruction(next)) ||
        parts_products(instruction(index)) || parts_products(instruction(next)) ||
        module_.text_of({instruction(index).text.end, instruction(next).text.begin}).find_first_of("{}") !=
            std::string::npos) {
        return false;
    }
    for (const auto& [one, other] : {std::pair(index, next), std::pair(next, index)}) {
        for (const ptx::RegisterIndex result : results_of(instruction(one))) {
            const std::string name(kernel_->registers[result].name);
            for (const std::string& line : {statements_[other].text(), original_[other].text()}) {
                if (is_scoped_[result] || with_names(line, {{name, ""}}) != line) {
                    return false;
                }
            }
        }
    }
    std::swap(statements_[index].shown_at, statements_[next].shown_at);
    return true;
}

bool Mutator::plant(std::string_view kind, std::size_t index) {
    Statement& statement = statements_[index];
    const ptx::Instruction& parsed = instruction(index);
    if (kind == "constant") {
        return change_constant(index);
    }
    if (kind == "operand") {
        return change_operand(index);
    }
    if (kind == "offset") {
        return change_offset(index);
    }
    if (kind == "rounding") {
        return replace_word(index, {{".rn.", ".rz."},
                                    {".rzi.", ".rni."},
                                    {".rmi.", ".rpi."},
                                    {".rni.", ".rzi."},
                                    {"mul.f32", "mul.rz.f32"},
                                    {"add.f32", "add.rp.f32"},
                                    {"sub.f32", "sub.rm.f32"}});
    }
    if (kind == "operation") {
        return replace_word(index, {{"add.", "sub."},
                                    {"sub.", "add."},
                                    {"min.", "max."},
                                    {"max.", "min."},
                                    {"and.", "or."},
                                    {"xor.", "or."},
                                    {"shr.u32", "shr.s32"},
                                    {"ex2.", "lg2."},
                                    {".bfly.", ".down."},
                                    {".trans.", "."}});
    }
    if (kind == "comparison") {
        return replace_word(index,
                            {{".lt.", ".le."}, {".ge.", ".gt."}, {".gt.", ".lt."}, {".eq.", ".ne."}, {".ne.", ".eq."}});
    }
    if (kind == "guard" && parsed.is_guarded()) {
        const std::string name = statement.guard.substr(parsed.guard_negated ? 2 : 1);
        statement.guard =
            below(3) == 0 && parsed.opcode != Opcode::bra ? "" : (parsed.guard_negated ? "@" : "@!") + name;
        return true;
    }
    if (kind == "saturation" && (parsed.opcode == Opcode::min || parsed.opcode == Opcode::max) &&
        parsed.operands[1].is_register()) {
        statement.mnemonic = text("mov.b{}", ptx::bits_of(parsed.type()));
        statement.operands.resize(2);
        return true;
    }
    return kind == "saturation" && replace_word(index, {{".sat.", "."}, {".relu.", "."}});
}

bool Mutator::replace_word(std::size_t index,
                           std::initializer_list<std::pair<std::string_view, std::string_view>> words) {
    for (const auto& [word, replacement] : words) {
        std::string mnemonic = statements_[index].mnemonic;
        const std::size_t place = mnemonic.find(word);
        if (place != std::string::npos &&
            ptx::find_form(mnemonic.replace(place, word.size(), replacement)).problem.empty()) {
            statements_[index].mnemonic = mnemonic;
            return true;
        }
    }
    return false;
}

bool Mutator::change_constant(std::size_t index) {
    const ptx::Instruction& parsed = instruction(index);
    const std::size_t position = below(parsed.operands.size() + 1);
    const bool is_member_mask = parsed.family == ptx::Family::warp && position + 1 == parsed.operands.size();
    if (position == parsed.operands.size() || !parsed.operands[position].is_immediate() || is_member_mask ||
        (!is_pure(parsed) && parsed.family != ptx::Family::warp)) {
        return false;
    }
    const ptx::Operand& constant = parsed.operands[position];
    std::string& written = statements_[index].operands[position];
    const std::uint64_t bit = std::uint64_t{1} << (below(2) == 0 ? 0 : below(20));
    if (written.starts_with("0f") || written.starts_with("0F")) {
        written = text("0f{:08X}", (constant.value ^ bit) & UINT32_MAX);
    } else if (written.starts_with("0d") || written.starts_with("0D")) {
        written = text("0d{:016X}", constant.value ^ (bit << 32));
    } else if (!ptx::is_float(constant.type) && constant.type != ptx::Type::pred) {
        written = std::to_string(constant.offset() ^ (1 << below(3)));
    } else {
        return false;
    }
    return true;
}

// Takes a register of the same type that was written shortly before, as a slip of the pen would.
bool Mutator::change_operand(std::size_t index) {
    const std::vector<ptx::RegisterIndex> sources = sources_of(instruction(index));
    const std::size_t distance = 1 + below(8);
    if (sources.empty() || distance > index || instruction(index).opcode == Opcode::call ||
        instruction(index).family == ptx::Family::barrier) {
        return false;
    }
    const ptx::RegisterIndex source = sources[below(sources.size())];
    const std::vector<ptx::RegisterIndex> others = results_of(instruction(index - distance));
    if (others.empty() || others[0] == source || is_scoped_[others[0]] ||
        kernel_->registers[others[0]].type != kernel_->registers[source].type) {
        return false;
    }
    const std::map<std::string, std::string> slip = {
        {std::string(kernel_->registers[source].name), std::string(kernel_->registers[others[0]].name)}};
    Statement& statement = statements_[index];
    for (std::size_t position = 0; position < statement.operands.size(); ++position) {
        std::string& operand = statement.operands[position];
        if (!instruction(index).operands[position].written && with_names(operand, slip) != operand) {
            operand = with_names(operand, slip);
            return true;
        }
    }
    return false;
}

bool Mutator::change_offset(std::size_t index) {
    const ptx::Instruction& parsed = instruction(index);
    for (std::size_t position = 0; position < parsed.operands.size(); ++position) {
        const ptx::Operand& address = parsed.operands[position];
        if (address.kind == ptx::OperandKind::address && !address.elements.empty() &&
            address.elements[0].is_register()) {
            statements_[index].operands[position] =
                text("[{}+{}]", kernel_->registers[address.elements[0].index].name, address.offset() + 16);
            return true;
        }
    }
    return false;
}

}  // namespace d4r::test
