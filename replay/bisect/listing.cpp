// Sorts each instruction's registers by what they do for it, and quotes the PTX.
#include "replay/bisect/listing.h"

#include <algorithm>

#include "ptx/parser.h"
#include "replay/probe/registers.h"

namespace d4r::replay::bisect {
namespace {

constexpr std::size_t longest_quote = 400;

// On one line, with single spaces, and of bounded length.
std::string quoted(std::string_view characters) {
    std::string line;
    for (const char character : characters.substr(0, 2 * longest_quote)) {
        const bool is_space = character == ' ' || (character >= '\t' && character <= '\r');
        if (!is_space || (!line.empty() && line.back() != ' ')) {
            line += is_space ? ' ' : character;
        }
    }
    if (!line.empty() && line.back() == ' ') {
        line.pop_back();
    }
    return line.size() > longest_quote ? line.substr(0, longest_quote) + "..." : line;
}

void add_output(Site& site, const Routine& owner, ptx::RegisterIndex index, std::size_t element) {
    const unsigned bits = std::min(ptx::bits_of(owner.function->registers[index].type), 64U);
    site.outputs.push_back({owner.first_register + index, static_cast<std::uint8_t>(element),
                            static_cast<std::uint8_t>(site.rows), static_cast<std::uint8_t>(bits)});
    site.rows += bits > 32 ? 2 : 1;
}

// Each receiver that is a register takes its value from the sender in the same place of the list.
void add_passing(Site& site, const Routine& from, std::span<const ptx::Operand> senders, const Routine& to,
                 std::span<const ptx::Operand> receivers) {
    constexpr std::size_t most_passed = 100;
    for (std::size_t index = 0; index < std::min(receivers.size(), most_passed); ++index) {
        if (!receivers[index].is_register()) {
            continue;
        }
        add_output(site, to, receivers[index].index, index);
        if (index < senders.size() && senders[index].is_register()) {
            site.inputs.push_back(
                {from.first_register + senders[index].index, Role::data, 0, static_cast<std::uint8_t>(index)});
        }
    }
}

}  // namespace

Listing::Listing(const std::vector<std::string>& modules, std::string_view kernel) {
    for (const std::string& source : modules) {
        const ptx::Module& module = modules_.emplace_back(ptx::parse_module(source));
        if (const ptx::Function* found = module.find_kernel(kernel); found != nullptr && routines_.empty()) {
            add_routine(module, *found);
        }
    }
    if (routines_.empty()) {
        fail("the module has no kernel named {}", kernel);
    }
    const Routine first = routines_.front();
    const std::vector<ptx::FunctionIndex> reached = ptx::reachable_functions(*first.module, *first.function);
    for (const ptx::Module& module : modules_) {
        for (ptx::FunctionIndex index = 0; index < module.functions.size(); ++index) {
            const ptx::Function& function = module.functions[index];
            const bool may_run = modules_.size() > 1 || std::count(reached.begin(), reached.end(), index) != 0;
            if (may_run && !function.is_kernel && function.is_defined && function.problems.empty()) {
                add_routine(module, function);
            }
        }
    }
    const auto written = static_cast<SiteIndex>(sites_.size());
    for (SiteIndex index = 0; index < written; ++index) {
        add_operands(sites_[index]);
        if (sites_[index].instruction->opcode == ptx::Opcode::call) {
            add_call(index);
        }
    }
    types_.resize(routines_.size());
}

void Listing::add_routine(const ptx::Module& module, const ptx::Function& function) {
    const auto routine = static_cast<std::uint32_t>(routines_.size());
    routines_.push_back({&module, &function, static_cast<SiteIndex>(sites_.size()), register_count_});
    register_count_ += function.registers.size();
    for (const ptx::Instruction& instruction : function.instructions) {
        sites_.push_back({&instruction, routine});
    }
}

void Listing::add_operands(Site& site) const {
    const Routine& routine = routines_[site.routine];
    const ptx::Instruction& instruction = *site.instruction;
    const std::size_t count = instruction.opcode == ptx::Opcode::call ? 0 : instruction.operands.size();
    for (std::size_t position = 0; position < count; ++position) {
        const ptx::Operand& operand = instruction.operands[position];
        const bool locates = operand.kind == ptx::OperandKind::address || operand.kind == ptx::OperandKind::image;
        const std::span<const ptx::Operand> parts =
            operand.elements.empty() ? std::span(&operand, 1) : operand.elements;
        for (std::size_t element = 0; element < parts.size(); ++element) {
            ptx::for_each_register(parts[element], [&](const ptx::Operand& found) {
                if (found.written) {
                    add_output(site, routine, found.index, element);
                } else {
                    site.inputs.push_back({routine.first_register + found.index, locates ? Role::address : Role::data,
                                           static_cast<std::uint8_t>(position), static_cast<std::uint8_t>(element)});
                }
            });
        }
    }
    if (instruction.is_guarded()) {
        site.inputs.push_back({routine.first_register + instruction.guard, Role::guard});
    }
}

void Listing::add_call(SiteIndex index) {
    const Routine& caller = routine_of(index);
    const std::span<const ptx::Operand> operands = sites_[index].instruction->operands;
    const auto callee = std::find_if(routines_.begin(), routines_.end(), [&](const Routine& routine) {
        return operands[1].kind == ptx::OperandKind::function &&
               routine.function->name == caller.module->functions[operands[1].index].name;
    });
    if (callee == routines_.end()) {
        add_passing(sites_[index], caller, {}, caller, operands[0].elements);
        if (operands[1].is_register()) {
            const SiteInput pointer{caller.first_register + operands[1].index, Role::address, 1};
            sites_[index].entry = static_cast<SiteIndex>(sites_.size());
            sites_.push_back(Site{sites_[index].instruction, sites_[index].routine, {pointer}});
        }
        return;
    }
    add_passing(sites_[index], *callee, callee->function->results, caller, operands[0].elements);
    Site entry{sites_[index].instruction, sites_[index].routine};
    add_passing(entry, caller, operands[2].elements, *callee, callee->function->parameters);
    if (!entry.outputs.empty()) {
        sites_[index].entry = static_cast<SiteIndex>(sites_.size());
        sites_.push_back(std::move(entry));
    }
}

std::vector<SiteIndex> Listing::sites_as_run(const ptx::Function& function) const {
    std::vector<SiteIndex> sites(function.instructions.size(), no_index);
    for (const Routine& routine : routines_) {
        if (routine.function->name != function.name || routine.function->text.begin != function.text.begin) {
            continue;
        }
        // The passes replace instructions and add some, but neither move nor remove any.
        std::uint32_t written = 0;
        for (std::size_t index = 0; index < sites.size() && written < routine.function->instructions.size(); ++index) {
            if (function.instructions[index].text.begin == routine.function->instructions[written].text.begin &&
                function.instructions[index].synthetic == routine.function->instructions[written].synthetic) {
                sites[index] = routine.first_site + written++;
            }
        }
    }
    return sites;
}

bool Listing::blocks_communicate() const {
    return std::any_of(sites_.begin(), sites_.end(), [](const Site& site) {
        using enum ptx::Modifier;
        const ptx::Instruction& instruction = *site.instruction;
        const bool is_strong_load =
            instruction.opcode == ptx::Opcode::ld && instruction.which({volatile_, relaxed, acquire, cv}) != none;
        return instruction.opcode == ptx::Opcode::sured ||
               ((is_strong_load || instruction.family == ptx::Family::atomic) &&
                instruction.space() <= ptx::Space::global);
    });
}

bool Listing::has_same_text(const Listing& other) const {
    return routines_.front().function->name == other.routines_.front().function->name &&
           std::equal(modules_.begin(), modules_.end(), other.modules_.begin(), other.modules_.end(),
                      [](const ptx::Module& one, const ptx::Module& another) { return one.source == another.source; });
}

const Routine& Listing::routine_with(RegisterId reg) const {
    return *std::prev(
        std::upper_bound(routines_.begin(), routines_.end(), reg,
                         [](RegisterId id, const Routine& routine) { return id < routine.first_register; }));
}

std::string Listing::name_of(RegisterId reg) const {
    const Routine& routine = routine_with(reg);
    return std::string(routine.function->registers[reg - routine.first_register].name);
}

ValueType Listing::type_of(RegisterId reg) const {
    const Routine& routine = routine_with(reg);
    std::vector<ValueType>& types = types_[&routine - routines_.data()];
    if (types.empty()) {
        types = probe::register_types(*routine.function);
    }
    return types[reg - routine.first_register];
}

compare::PtxLine Listing::line_of(SiteIndex site) const {
    const ptx::Instruction& instruction = *sites_[site].instruction;
    return {instruction.line, quoted(routine_of(site).module->text_of(instruction.text))};
}

std::vector<compare::PtxLine> Listing::lines_around(SiteIndex site, std::uint32_t reach) const {
    const std::uint32_t middle = sites_[site].instruction->line;
    std::vector<compare::PtxLine> lines;
    std::string_view rest = routine_of(site).module->source;
    for (std::uint32_t line = 1; line <= middle + reach && !rest.empty(); ++line) {
        const std::string_view characters = rest.substr(0, rest.find('\n'));
        if (line + reach >= middle) {
            lines.push_back({line, quoted(characters)});
        }
        rest.remove_prefix(std::min(characters.size() + 1, rest.size()));
    }
    return lines;
}

compare::SourcePlace Listing::source_of(SiteIndex site) const {
    const ptx::SourceLocation& location = sites_[site].instruction->location;
    for (const ptx::SourceFile& file : routine_of(site).module->files) {
        if (file.number == location.file && location.line != 0) {
            return {std::string(file.path), location.line, location.column};
        }
    }
    return {};
}

bool is_fusable_product(const ptx::Instruction& instruction) {
    const bool is_approximate = instruction.family == ptx::Family::approximation;
    return instruction.opcode == ptx::Opcode::mul
               ? ptx::is_float(instruction.type()) && instruction.rounding() == ptx::Modifier::none
               : is_approximate && (instruction.opcode == ptx::Opcode::div ||
                                    (instruction.opcode == ptx::Opcode::rcp && !instruction.has(ptx::Modifier::ftz)));
}

bool is_fusable_sum(const ptx::Instruction& instruction) {
    return (instruction.opcode == ptx::Opcode::add || instruction.opcode == ptx::Opcode::sub) &&
           ptx::is_float(instruction.type()) && instruction.rounding() == ptx::Modifier::none;
}

}  // namespace d4r::replay::bisect
