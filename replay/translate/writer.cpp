// Names registers, lays out memory, and cuts a kernel into nodes at its branches and waits.
#include "replay/translate/writer.h"

#include <algorithm>
#include <cctype>

#include "ptx/analysis/liveness.h"
#include "ptx/analysis/variables.h"
#include "replay/cpu/windows.h"
#include "replay/translate/convergence.h"

namespace d4r::translate {
namespace {

std::vector<std::uint32_t> followed_words(const Request& request) {
    std::vector<std::uint32_t> words = request.pointers;
    for (const Image& image : request.images) {
        words.push_back(image.argument);
    }
    // A handle may be loaded with the word that it is half of.
    for (const std::uint32_t offset : request.narrow_handles) {
        words.insert(words.end(), {offset, offset / 8 * 8});
    }
    std::sort(words.begin(), words.end());
    return words;
}

// Letters and digits, with single underscores between them.
std::string plain_name(std::string_view name) {
    constexpr std::size_t longest = 60;
    std::string plain;
    for (const char character : name.substr(0, longest)) {
        if (std::isalnum(static_cast<unsigned char>(character)) != 0) {
            plain += character;
        } else if (!plain.empty() && !plain.ends_with('_')) {
            plain += '_';
        }
    }
    return plain.ends_with('_') || plain.empty() ? plain + "x" : plain;
}

std::string unique_name(const std::string& wanted, std::set<std::string>& taken) {
    std::string name = wanted;
    for (std::size_t copy = 2; !taken.insert(name).second; copy = std::max(copy + 1, copy > 8 ? taken.size() : 0)) {
        name = text("{}_{}", wanted, copy);
    }
    return name;
}

}  // namespace

Writer::Writer(const ptx::Module& parsed, const ptx::Function& inlined, const Request& wanted, bool schedules)
    : module(parsed),
      kernel(inlined),
      request(wanted),
      is_scheduled(schedules),
      origins(parsed, inlined, followed_words(wanted), wanted.narrow_handles),
      is_read_(inlined.registers.size()) {
    name_registers();
    lay_out_memory();
}

// Names such as r77 and fd3 are neither GLSL's nor the library's. Others get a prefix.
void Writer::name_registers() {
    std::set<std::string> taken;
    for (const ptx::Register& each : kernel.registers) {
        const std::string name = plain_name(each.name);
        const std::size_t letters = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
        const bool is_safe =
            (letters == 1 || letters == 2) && name.find_first_not_of("0123456789", letters) == std::string::npos;
        names_.push_back(unique_name(is_safe ? name : "r_" + name, taken));
    }
    for (const ptx::Instruction& each : kernel.instructions) {
        ptx::for_each_read(each, [&](ptx::RegisterIndex index) { is_read_[index] = true; });
    }
}

// Shared variables lie where the CPU executor puts them.
void Writer::lay_out_memory() {
    std::set<ptx::VariableIndex> used;
    for (const ptx::Instruction& each : kernel.instructions) {
        if (each.opcode == ptx::Opcode::cvta && !each.has(ptx::Modifier::to)) {
            generic_spaces.insert(each.space());
        }
        ptx::for_each_variable(each.operands, [&](ptx::VariableIndex index) { used.insert(index); });
    }
    std::uint64_t shared_end = cpu::reserved_shared_bytes;
    std::uint64_t dynamic_alignment = 16;
    std::vector<ptx::VariableIndex> dynamic;
    for (const ptx::VariableIndex index : used) {
        const ptx::Variable& variable = module.variables[index];
        const Origin::Kind kind = origins.of({.kind = ptx::OperandKind::variable, .index = index}).kind;
        if (kind == Origin::Kind::shared && variable.linkage == ptx::Linkage::external) {
            dynamic_alignment = std::max<std::uint64_t>(dynamic_alignment, variable.alignment);
            dynamic.push_back(index);
        } else if (kind == Origin::Kind::shared || kind == Origin::Kind::local) {
            std::uint64_t& end = kind == Origin::Kind::shared ? shared_end : local_bytes;
            addresses_[index] = round_up(end, variable.alignment);
            end = addresses_[index] + std::min<std::uint64_t>(variable.size, UINT32_MAX);
        }
    }
    for (const ptx::VariableIndex index : dynamic) {
        addresses_[index] = round_up(shared_end, dynamic_alignment);
    }
    shared_end = request.dynamic_shared_bytes == 0 ? shared_end : round_up(shared_end, dynamic_alignment);
    shared_bytes = shared_end + request.dynamic_shared_bytes - cpu::reserved_shared_bytes;
    if (shared_bytes > cpu::most_shared_bytes || local_bytes > cpu::most_local_bytes) {
        fail("it needs {} bytes of shared memory and {} of local memory, which no GPU has", shared_bytes, local_bytes);
    }
}

std::string Writer::declarations() const {
    const ptx::Liveness liveness = ptx::compute_liveness(kernel, ptx::build_control_flow(kernel));
    std::string result;
    for (const std::string_view type : {"bool", "uint", "uint64_t"}) {
        std::string list;
        for (std::uint32_t index = 0; index < names_.size(); ++index) {
            const unsigned width = ptx::bits_of(kernel.registers[index].type);
            if (type != (width == 1 ? "bool" : width == 64 ? "uint64_t" : "uint")) {
                continue;
            }
            // As on the CPU, a register that is read before it is written holds zero.
            const bool starts_live = std::binary_search(liveness.live_in[0].begin(), liveness.live_in[0].end(), index);
            list += text("{}{}{}", list.empty() ? "" : ", ", names_[index], starts_live ? text(" = {}(0)", type) : "");
            if (list.size() > 90) {
                result += text("    {} {};\n", type, std::exchange(list, ""));
            }
        }
        result += list.empty() ? "" : text("    {} {};\n", type, list);
    }
    return result;
}

void Writer::write(Code statement) {
    if (!std::exchange(has_comment_, true)) {
        statement += text("  // {}: {}", instruction_->line, instruction_->mnemonic);
    }
    nodes_.back().lines.push_back(std::move(statement));
}

Code Writer::collective(const Collective& call) {
    Code arguments;
    unsigned slot = 0;
    for (std::vector<Code> each : call.operands) {
        for (std::size_t index = 0; is_scheduled && index < each.size(); ++index, ++slot) {
            write(text("sent[{}] = {};", slot, each[index]));
            each[index] = text("sent[{}]", slot);
        }
        arguments += (arguments.empty() ? "" : ", ") + vector_code(each);
    }
    Code invocation = call.function.empty() ? "" : text("{}({}{})", call.function, arguments, call.constants);
    if (!is_scheduled) {
        return invocation;
    }
    Code result = call.result_words == 0 ? "" : text("received.{}", std::string_view("xyzw", call.result_words));
    const Code statement = text("{}{}{};", result, result.empty() ? "" : " = ", invocation);
    auto kind = std::find_if(services.kinds.begin(), services.kinds.end(),
                             [&](const auto& each) { return each.second == statement; });
    if (kind == services.kinds.end()) {
        const std::string name =
            text("{}_{}", plain_name(ptx::name_of(instruction_->opcode)), services.kinds.size() + 1);
        kind = services.kinds.emplace(kind, "FOR_" + name, statement);
    }
    services.sent_words = std::max(services.sent_words, slot);
    services.mail_words = std::max(services.mail_words, call.published_words);
    wait_for(kind->first, call.members);
    return result;
}

void Writer::wait_for(std::string_view kind, const Code& members) {
    nodes_.back().exit = Node::Exit::suspend;
    nodes_.back().condition = text("{}, {}, {}", kind, members, line());
    nodes_.back().targets = {static_cast<std::uint32_t>(nodes_.size())};
    start_node(text("AFTER_{}", instruction_->line));
}

// The node before goes on to the new one, unless it has targets.
void Writer::start_node(std::string_view name) {
    if (!nodes_.empty() && nodes_.back().targets.empty()) {
        nodes_.back().targets = {static_cast<std::uint32_t>(nodes_.size())};
    }
    nodes_.push_back({.name = unique_name(std::string(name), node_names_)});
}

Code Writer::guard() const {
    return (instruction_->guard_negated ? "!" : "") + names_[instruction_->guard];
}

std::vector<Node> Writer::write_kernel() {
    const auto count = static_cast<std::uint32_t>(kernel.instructions.size());
    std::map<std::uint32_t, std::string> starts;
    for (const ptx::Label& label : kernel.labels) {
        const std::string name = plain_name(label.name);
        starts.try_emplace(label.instruction, name.starts_with("L_") ? name : "L_" + name);
    }
    std::vector<std::uint32_t> node_at(count + 1);
    start_node("START");
    for (std::uint32_t index = 0; index < count; ++index) {
        instruction_ = &kernel.instructions[index];
        if (starts.contains(index) || !nodes_.back().targets.empty()) {
            start_node(starts.contains(index) ? starts[index] : text("LINE_{}", instruction_->line));
        }
        node_at[index] = nodes_.size() - 1;
        write_instruction();
    }
    start_node("END");
    node_at[count] = nodes_.size() - 1;
    for (const std::uint32_t branching : branching_nodes_) {
        for (std::uint32_t& target : nodes_[branching].targets) {
            target = node_at[target];
        }
    }
    return std::move(nodes_);
}

void Writer::write_instruction() {
    using enum ptx::Opcode;
    has_comment_ = false;
    const ptx::Opcode opcode = instruction_->opcode;
    if (instruction_->family == ptx::Family::control && (opcode == nanosleep || opcode == pmevent)) {
        return;
    }
    const bool waits = is_scheduled && (is_block_barrier(*instruction_) || is_warp_instruction(*instruction_) ||
                                        yields(*instruction_, request.target));
    const bool leaves = instruction_->family == ptx::Family::control;
    if (instruction_->is_guarded() && (waits || leaves)) {
        const auto branching = static_cast<std::uint32_t>(nodes_.size() - 1);
        start_node(text("AT_{}", instruction_->line));
        nodes_[branching].exit = Node::Exit::branch;
        nodes_[branching].condition = guard();
        leaves ? write_branch() : write_statements();
        start_node(text("PAST_{}", instruction_->line));
        nodes_[branching].targets.push_back(nodes_.size() - 1);
    } else if (leaves) {
        write_branch();
    } else if (instruction_->is_guarded()) {
        write(text("if ({}) {{", guard()));
        const std::size_t first = nodes_.back().lines.size();
        write_statements();
        std::for_each(nodes_.back().lines.begin() + first, nodes_.back().lines.end(),
                      [](Code& each) { each.insert(0, "    "); });
        write("}");
    } else {
        write_statements();
    }
}

void Writer::write_branch() {
    Node& node = nodes_.back();
    branching_nodes_.push_back(nodes_.size() - 1);
    if (instruction_->opcode == ptx::Opcode::bra) {
        node.targets = {static_cast<std::uint32_t>(operand(0).value)};
    } else if (instruction_->opcode == ptx::Opcode::brx) {
        for (const ptx::Operand& label : operand(1).elements) {
            node.targets.push_back(label.value);
        }
        node.exit = Node::Exit::table;
        node.condition = value(0);
        write(text("note_fault({} >= {}u, OUTSIDE_TABLE, {});", node.condition, node.targets.size(), line()));
    } else {
        if (instruction_->opcode == ptx::Opcode::trap || instruction_->opcode == ptx::Opcode::brkpt) {
            write(text("note_fault(true, TRAP, {});", line()));
        }
        node.targets = {static_cast<std::uint32_t>(kernel.instructions.size())};
    }
}

void Writer::write_statements() {
    if (is_scheduled && yields(*instruction_, request.target)) {
        wait_for("NEXT_TURN", "0u");
    }
    switch (instruction_->family) {
        case ptx::Family::integer: return write_integer(*this);
        case ptx::Family::bits: return write_bits(*this);
        case ptx::Family::floating: return write_floating(*this);
        case ptx::Family::half: return write_half(*this);
        case ptx::Family::approximation: return write_approximation(*this);
        case ptx::Family::comparison: return write_comparison(*this);
        case ptx::Family::conversion: return write_conversion(*this);
        case ptx::Family::move: return write_move(*this);
        case ptx::Family::memory:
        case ptx::Family::async_copy: return write_memory(*this);
        case ptx::Family::atomic: return write_atomic(*this);
        case ptx::Family::barrier: return write_barrier(*this);
        case ptx::Family::warp: return write_warp(*this);
        case ptx::Family::matrix: return write_matrix(*this);
        case ptx::Family::texture:
        case ptx::Family::surface: return write_image(*this);
        default: refuse();
    }
}

}  // namespace d4r::translate
