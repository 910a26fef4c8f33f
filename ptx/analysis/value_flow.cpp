// Builds the flow of possible addresses from each function's numbered values.
#include "ptx/analysis/value_flow.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ptx/analysis/propagation.h"

namespace d4r::ptx {
namespace {

using NodeKind = FlowNode::Kind;
using UseKind = FlowUse::Kind;

// Allocations keep at least this alignment when they move.
constexpr std::uint64_t kept_alignment = 256;

// A fixed address within a parameter or a local variable.
struct FlowPlace {
    VariableIndex variable = no_index;
    std::uint64_t offset = 0;
};

class FlowBuilder {
public:
    FlowBuilder(const Module& module, const Function& kernel)
        : module_(module),
          functions_(reachable_functions(module, kernel)),
          same_as_(module.variables.size()),
          has_escaped_(module.variables.size()) {
        std::iota(same_as_.begin(), same_as_.end(), 0);
    }

    ValueFlow build() {
        constant_ = add_node(NodeKind::constant);
        variable_ = add_node(NodeKind::variable);
        for (const FunctionIndex index : functions_) {
            if (module_.functions[index].is_defined) {
                add_function(module_.functions[index]);
            }
        }
        join_words();
        return std::move(flow_);
    }

private:
    FlowIndex add_node(NodeKind kind, std::vector<FlowIndex> inputs = {}) {
        flow_.nodes.push_back({.kind = kind, .inputs = std::move(inputs)});
        return static_cast<FlowIndex>(flow_.nodes.size() - 1);
    }

    template <typename Key>
    FlowIndex shared_node(std::map<Key, FlowIndex>& nodes, const Key& key) {
        const auto [entry, is_new] = nodes.try_emplace(key);
        entry->second = is_new ? add_node(NodeKind::copy) : entry->second;
        return entry->second;
    }

    FlowIndex word_at(const FlowPlace& place) { return shared_node(words_, {place.variable, place.offset / 8}); }
    FlowIndex formal_node(const Function& function, RegisterIndex reg) {
        return shared_node(formals_, {&function, reg});
    }
    void add_input(FlowIndex node, FlowIndex input) { flow_.nodes[node].inputs.push_back(input); }

    void add_function(const Function& function) {
        const ControlFlow control = build_control_flow(function);
        const Values values(function, control);
        const Propagation facts(function, control, values);
        values_ = &values;
        facts_ = &facts;
        first_ = static_cast<FlowIndex>(flow_.nodes.size());
        flow_.nodes.resize(first_ + values.size());
        places_.assign(values.size(), {});
        is_read_.assign(function.registers.size(), false);
        for (const Instruction& instruction : function.instructions) {
            for_each_read(instruction, [&](RegisterIndex reg) { is_read_[reg] = true; });
        }
        for (const ValueIndex value : values.returned()) {
            is_read_[values[value].reg] = true;
        }
        for (RegisterIndex reg = 0; reg < function.registers.size(); ++reg) {
            flow_.nodes[first_ + reg].kind = NodeKind::constant;
        }
        for (const Operand& parameter : function.parameters) {
            for_each_register(parameter, [&](const Operand& found) {
                const FlowIndex formal = formal_node(function, found.index);
                flow_.nodes[first_ + found.index] = {.kind = NodeKind::copy, .inputs = {formal}};
            });
        }
        for (const BlockIndex block : reverse_postorder(control)) {
            for (index_ = control.blocks[block].begin; index_ < control.blocks[block].end; ++index_) {
                instruction_ = &function.instructions[index_];
                add_instruction();
            }
        }
        for (ValueIndex value = 0; value < values.size(); ++value) {
            add_merge(function, value);
        }
        for (const ValueIndex value : values.returned()) {
            escape(places_[value], function.line);
            add_input(formal_node(function, values[value].reg), first_ + value);
        }
    }

    void add_merge(const Function& function, ValueIndex index) {
        const Value& value = (*values_)[index];
        std::vector<ValueIndex> inputs = value.inputs;
        if (value.previous != no_index) {
            const FlowNode written = flow_.nodes[first_ + index];
            flow_.nodes.push_back(written);
            flow_.nodes[first_ + index] = {.inputs = {static_cast<FlowIndex>(flow_.nodes.size() - 1)}};
            inputs.push_back(value.previous);
        }
        for (const ValueIndex input : inputs) {
            const bool is_inside = value.instruction < function.instructions.size();
            escape(places_[input], is_inside ? function.instructions[value.instruction].line : function.line);
            flow_.nodes[first_ + index].kind = NodeKind::copy;
            add_input(first_ + index, first_ + input);
        }
    }

    void escape(const FlowPlace& place, std::uint32_t line) {
        if (place.variable == no_index) {
            return;
        }
        has_escaped_[place.variable] = true;
        if (module_.variables[place.variable].is_kernel_parameter && flow_.escape_line == 0) {
            flow_.escape_line = line;
        }
    }

    FlowPlace place_of(const Operand& operand) const {
        if (operand.is_register()) {
            return places_[values_->read_by(index_, operand.index)];
        }
        if (operand.kind == OperandKind::address && !operand.elements.empty()) {
            const FlowPlace base = place_of(operand.elements[0]);
            return {base.variable, base.offset + operand.value};
        }
        if (operand.kind != OperandKind::variable) {
            return {};
        }
        const Space space = module_.variables[operand.index].space;
        return space == Space::param || space == Space::local ? FlowPlace{operand.index, operand.value} : FlowPlace{};
    }

    // A place that is read through here is no longer followed.
    FlowIndex read(const Operand& operand) {
        escape(place_of(operand), instruction_->line);
        if (operand.is_register()) {
            const ValueIndex value = values_->read_by(index_, operand.index);
            const bool is_number = (*facts_)[value].kind == Fact::Kind::known;
            return is_number ? constant_ : first_ + value;
        }
        return operand.kind == OperandKind::variable || operand.kind == OperandKind::function ? variable_ : constant_;
    }

    void write(const Operand& destination, FlowNode node) {
        if (destination.is_register()) {
            node.line = instruction_->line;
            flow_.nodes[first_ + values_->written_by(index_, destination.index)] = std::move(node);
        }
    }

    void use(UseKind kind, FlowIndex node) { flow_.uses.push_back({kind, node, instruction_->line}); }

    void use_as_data(const Operand& operand) {
        if (!operand.written && (operand.is_register() || operand.kind == OperandKind::variable)) {
            use(UseKind::data, read(operand));
        }
        std::for_each(operand.elements.begin(), operand.elements.end(),
                      [&](const Operand& part) { use_as_data(part); });
    }

    static std::span<const Operand> parts_of(const Operand& operand) {
        return operand.kind == OperandKind::vector ? operand.elements : std::span(&operand, 1);
    }

    void add_instruction() {
        if (instruction_->opcode == Opcode::call) {
            add_call();
        } else if (is_arithmetic(*instruction_)) {
            if (!follow_place() && !add_half_of_argument() && !add_carrier() && !add_test_or_part()) {
                add_other();
            }
        } else if (!add_access_to_place()) {
            add_other();
        }
    }

    bool follow_place() {
        const Instruction& instruction = *instruction_;
        if (instruction.is_guarded() || !instruction.operands[0].is_register()) {
            return false;
        }
        FlowPlace place = place_of(instruction.operands[1]);
        if (instruction.opcode == Opcode::add || instruction.opcode == Opcode::sub) {
            const Fact step = facts_->of_operand(index_, instruction.operands[2]);
            if (step.kind != Fact::Kind::known) {
                return false;
            }
            const bool is_narrow = bits_of(instruction.type()) == 32;
            const std::uint64_t bytes = is_narrow ? std::int64_t{static_cast<std::int32_t>(step.bits)} : step.bits;
            place.offset += instruction.opcode == Opcode::add ? bytes : 0 - bytes;
        } else if (instruction.opcode != Opcode::mov && instruction.opcode != Opcode::cvta) {
            return false;
        }
        if (place.variable != no_index) {
            places_[values_->writes_of(index_)[0]] = place;
            write(instruction.operands[0], {NodeKind::variable});
        }
        return place.variable != no_index;
    }

    std::optional<std::uint64_t> known_bits(const Operand& operand) const {
        const Fact fact = facts_->of_operand(index_, operand);
        return fact.kind == Fact::Kind::known ? std::optional(fact.bits) : std::nullopt;
    }

    // Compilers load two 32-bit members as one word, and then mask or shift it.
    bool add_half_of_argument() {
        const std::span<const Operand> operands = instruction_->operands;
        const bool masks = instruction_->opcode == Opcode::and_ && known_bits(operands[2]) == UINT32_MAX;
        const bool shifts = instruction_->opcode == Opcode::shr && known_bits(operands[2]) == 32;
        if ((!masks && !shifts) || !operands[1].is_register()) {
            return false;
        }
        const ValueIndex origin = facts_->of_operand(index_, operands[1]).origin;
        if (origin == no_index || (*values_)[origin].previous != no_index ||
            !flow_.nodes[first_ + origin].is_whole_word) {
            return false;
        }
        const std::uint32_t offset = flow_.nodes[first_ + origin].offset + (shifts ? 4 : 0);
        write(operands[0], {.kind = NodeKind::argument, .offset = offset, .is_half_word = true});
        return true;
    }

    // The instructions through which an address stays an address.
    bool add_carrier() {
        const std::span<const Operand> operands = instruction_->operands;
        const Opcode opcode = instruction_->opcode;
        if (opcode == Opcode::mov && parts_of(operands[0]).size() == parts_of(operands[1]).size()) {
            for (std::size_t part = 0; part < parts_of(operands[0]).size(); ++part) {
                write(parts_of(operands[0])[part],
                      {.kind = NodeKind::copy, .inputs = {read(parts_of(operands[1])[part])}});
            }
            return true;
        }
        if (!operands[0].is_register() || bits_of(operands[0].type) != 64 ||
            (is_float(instruction_->type()) && opcode != Opcode::selp)) {
            return false;
        }
        FlowNode node{NodeKind::copy};
        switch (opcode) {
            case Opcode::mov: node = packed_node(); break;
            case Opcode::cvta: node = converted_address(); break;
            case Opcode::cvt:
                if (bits_of(operands[1].type) != 64 || is_float(operands[1].type)) {
                    return false;
                }
                node.inputs = {read(operands[1])};
                break;
            case Opcode::add:
            case Opcode::or_: node = {.kind = NodeKind::sum, .inputs = {read(operands[1]), read(operands[2])}}; break;
            case Opcode::sub:
                node = {.kind = NodeKind::difference, .inputs = {read(operands[1]), read(operands[2])}};
                break;
            case Opcode::mad:
                node = {
                    .kind = NodeKind::sum,
                    .inputs = {add_node(NodeKind::opaque, {read(operands[1]), read(operands[2])}), read(operands[3])}};
                break;
            case Opcode::and_:
                if (~known_bits(operands[2]).value_or(0) >= kept_alignment) {
                    return false;
                }
                node.inputs = {read(operands[1])};
                break;
            case Opcode::min:
            case Opcode::max:
                node.inputs = {read(operands[1]), read(operands[2])};
                flow_.comparisons.push_back({node.inputs[0], node.inputs[1], instruction_->line});
                break;
            case Opcode::selp:
            case Opcode::slct:
                node.inputs = {read(operands[1]), read(operands[2])};
                use_as_data(operands[3]);
                break;
            default: return false;
        }
        write(operands[0], std::move(node));
        return true;
    }

    FlowNode converted_address() {
        const FlowIndex source = read(instruction_->operands[1]);
        if (instruction_->space() != Space::global) {
            use(UseKind::data, source);
            return {NodeKind::variable};
        }
        use(UseKind::address, source);
        return {.kind = NodeKind::copy, .is_pointer = true, .inputs = {source}};
    }

    // A word that is put together from parts: its own, or the two halves of an argument.
    FlowNode packed_node() {
        const ValueIndex whole = values_->writes_of(index_)[0];
        if (const ValueIndex origin = (*facts_)[whole].origin; origin != whole) {
            return {.kind = NodeKind::copy, .inputs = {first_ + origin}};
        }
        FlowNode node;
        std::vector<FlowIndex> origins;
        for (const Operand& part : instruction_->operands[1].elements) {
            node.inputs.push_back(read(part));
            const ValueIndex origin = facts_->of_operand(index_, part).origin;
            const bool is_plain = origin != no_index && (*values_)[origin].previous == no_index;
            origins.push_back(is_plain ? first_ + origin : constant_);
        }
        const FlowNode& low = flow_.nodes[origins[0]];
        const FlowNode& high = flow_.nodes[origins[1]];
        if (origins.size() == 2 && low.kind == NodeKind::argument && high.kind == NodeKind::argument &&
            high.offset == low.offset + 4 && !low.is_whole_word && !high.is_whole_word) {
            return {.kind = NodeKind::argument, .is_whole_word = true, .offset = low.offset};
        }
        node.widens = origins.size() == 2 && node.inputs[1] == constant_;
        return node;
    }

    // What reads an address without making it data, unless the result is used as data in turn.
    bool add_test_or_part() {
        const std::span<const Operand> operands = instruction_->operands;
        switch (instruction_->opcode) {
            case Opcode::setp:
                if (bits_of(operands[1].type) != 64 || is_float(operands[1].type)) {
                    return false;
                }
                if (known_bits(operands[1]) != 0 && known_bits(operands[2]) != 0) {
                    flow_.comparisons.push_back({read(operands[1]), read(operands[2]), instruction_->line});
                }
                return true;
            case Opcode::and_: return known_bits(operands[2]).value_or(kept_alignment) < kept_alignment;
            case Opcode::isspacep: return true;
            case Opcode::cvt:
            case Opcode::mov:
                if (is_float(instruction_->type()) || is_float(operands[1].type) || instruction_->has(Modifier::sat)) {
                    return false;
                }
                for (const Operand& destination : parts_of(operands[0])) {
                    FlowNode node{.widens = bits_of(destination.type) == 64 && bits_of(operands[1].type) == 32};
                    for (const Operand& source : parts_of(operands[1])) {
                        node.inputs.push_back(read(source));
                    }
                    write(destination, std::move(node));
                }
                return true;
            default: return false;
        }
    }

    bool add_access_to_place() {
        const bool loads = instruction_->opcode == Opcode::ld;
        if (!loads && instruction_->opcode != Opcode::st) {
            return false;
        }
        FlowPlace place = place_of(instruction_->operands[loads ? 1 : 0]);
        if (place.variable == no_index) {
            return false;
        }
        const Variable& variable = module_.variables[place.variable];
        const unsigned bytes = bits_of(instruction_->type()) / 8;
        for (const Operand& part : parts_of(instruction_->operands[loads ? 0 : 1])) {
            if (bytes > 8 || !fits_within(place.offset, bytes, variable.size)) {
                escape(place, instruction_->line);
                return false;
            }
            if (!loads) {
                const FlowIndex stored = bytes == 8 ? read(part) : add_node(NodeKind::opaque, {read(part)});
                add_input(word_at(place), stored);
            } else if (variable.is_kernel_parameter) {
                const auto offset = static_cast<std::uint32_t>(variable.argument_offset + place.offset);
                write(part, {.kind = NodeKind::argument,
                             .is_whole_word = bytes == 8,
                             .is_pointer = bytes == 8 && variable.is_pointer,
                             .offset = offset,
                             .is_half_word = bytes == 4});
            } else {
                write(part, {.kind = bytes == 8 ? NodeKind::copy : NodeKind::opaque, .inputs = {word_at(place)}});
            }
            place.offset += bytes;
        }
        return true;
    }

    ImageAccess image_access() const {
        const Opcode opcode = instruction_->opcode;
        ImageAccess access{.alpha = opcode == Opcode::tld4 && instruction_->has(Modifier::a)};
        access.formatted = opcode == Opcode::sust && instruction_->has(Modifier::p);
        access.bytes = instruction_->family == Family::surface && opcode != Opcode::suq && !access.formatted;
        if (opcode == Opcode::tex) {
            const Operand& results = instruction_->operands[0];
            const Operand& last = parts_of(results.kind == OperandKind::pair ? results.elements[0] : results).back();
            access.alpha = last.is_register() && is_read_[last.index];
        }
        return access;
    }

    void add_other() {
        const Family family = instruction_->family;
        const Space space = instruction_->space();
        const bool is_image = family == Family::texture || family == Family::surface;
        const bool is_copy = instruction_->opcode == Opcode::cp_async || instruction_->opcode == Opcode::cp_async_bulk;
        unsigned addresses = 0;
        for (const Operand& operand : instruction_->operands) {
            if (operand.kind != OperandKind::address && operand.kind != OperandKind::image) {
                use_as_data(operand);
                continue;
            }
            ++addresses;
            const bool is_global = space == Space::global || space == Space::generic || (is_copy && addresses == 2);
            for (const Operand& part : operand.elements) {
                if (part.kind == OperandKind::vector || (!is_image && !is_global)) {
                    use_as_data(part);
                } else if (is_image) {
                    use(family == Family::texture ? UseKind::texture : UseKind::surface, read(part));
                    flow_.uses.back().access = image_access();
                } else {
                    use(UseKind::address, read(part));
                }
            }
        }
        const bool loads = family == Family::memory || family == Family::atomic || family == Family::surface;
        for (const Operand& operand : instruction_->operands) {
            for_each_register(operand, [&](const Operand& found) {
                if (found.written && loads && bits_of(found.type) >= 64) {
                    const bool is_stack = instruction_->opcode == Opcode::alloca;
                    write(found, {is_stack ? NodeKind::variable : NodeKind::loaded});
                }
            });
        }
    }

    void add_call() {
        const Operand& callee = instruction_->operands[1];
        use_as_data(callee);
        for (const Operand& result : instruction_->operands[0].elements) {
            for_each_register(result, [&](const Operand& found) { write(found, {NodeKind::copy}); });
        }
        if (!callee.is_register()) {
            add_call_to(module_.functions[callee.index]);
            return;
        }
        for (const FunctionIndex index : functions_) {
            const Function& candidate = module_.functions[index];
            if (candidate.is_address_taken && candidate.results.size() == instruction_->operands[0].elements.size() &&
                candidate.parameters.size() == instruction_->operands[2].elements.size()) {
                add_call_to(candidate);
            }
        }
    }

    void add_call_to(const Function& callee) {
        for (const bool is_result : {false, true}) {
            const std::span<const Operand> actuals = instruction_->operands[is_result ? 0 : 2].elements;
            const std::vector<Operand>& formals = is_result ? callee.results : callee.parameters;
            for (std::size_t position = 0; position < actuals.size(); ++position) {
                const Operand& formal = formals[position];
                if (formal.kind == OperandKind::variable && !callee.is_defined) {
                    has_escaped_[formal.index] = true;
                }
                if (formal.kind == OperandKind::variable && actuals[position].kind == OperandKind::variable) {
                    if (module_.variables[actuals[position].index].is_kernel_parameter) {
                        escape({actuals[position].index}, instruction_->line);
                    }
                    same_as_[leader_of(actuals[position].index)] = leader_of(formal.index);
                    continue;
                }
                for (const Operand& formal_part : parts_of(formal)) {
                    const FlowIndex inner =
                        formal_part.is_register() ? formal_node(callee, formal_part.index) : word_at({formal.index});
                    if (!callee.is_defined) {
                        flow_.nodes[inner].kind = NodeKind::loaded;
                        use(UseKind::data, inner);
                    }
                    for (const Operand& actual : parts_of(actuals[position])) {
                        connect(actual, inner, is_result);
                    }
                }
            }
        }
    }

    void connect(const Operand& actual, FlowIndex inner, bool is_result) {
        const bool is_variable = actual.kind == OperandKind::variable;
        if (!is_result) {
            add_input(inner, is_variable ? word_at({actual.index}) : read(actual));
        } else if (is_variable) {
            add_input(word_at({actual.index}), inner);
        } else if (actual.is_register()) {
            add_input(first_ + values_->written_by(index_, actual.index), inner);
        }
    }

    VariableIndex leader_of(VariableIndex variable) {
        while (same_as_[variable] != variable) {
            same_as_[variable] = same_as_[same_as_[variable]];
            variable = same_as_[variable];
        }
        return variable;
    }

    // A call's .param variables and the callee's are the same memory. Anything may read or write an escaped variable.
    void join_words() {
        for (VariableIndex variable = 0; variable < same_as_.size(); ++variable) {
            if (has_escaped_[variable]) {
                has_escaped_[leader_of(variable)] = true;
            }
        }
        std::map<std::pair<VariableIndex, std::uint64_t>, FlowIndex> joined;
        for (const auto& [word, node] : words_) {
            const VariableIndex leader = leader_of(word.first);
            if (const auto [entry, is_new] = joined.try_emplace({leader, word.second}, node); !is_new) {
                add_input(node, entry->second);
                add_input(entry->second, node);
            }
            if (has_escaped_[leader]) {
                flow_.nodes[node].kind = NodeKind::loaded;
                flow_.uses.push_back({UseKind::data, node, 0});
            }
        }
    }

    const Module& module_;
    std::vector<FunctionIndex> functions_;
    ValueFlow flow_;
    FlowIndex constant_ = 0;
    FlowIndex variable_ = 0;
    std::vector<VariableIndex> same_as_;
    std::vector<bool> has_escaped_;
    std::map<std::pair<VariableIndex, std::uint64_t>, FlowIndex> words_;
    std::map<std::pair<const Function*, RegisterIndex>, FlowIndex> formals_;

    // Of the function and the instruction in hand.
    const Values* values_ = nullptr;
    const Propagation* facts_ = nullptr;
    FlowIndex first_ = 0;
    std::vector<FlowPlace> places_;  // by value
    std::vector<bool> is_read_;      // by register
    const Instruction* instruction_ = nullptr;
    std::uint32_t index_ = 0;
};

}  // namespace

ValueFlow build_value_flow(const Module& module, const Function& kernel) {
    return FlowBuilder(module, kernel).build();
}

}  // namespace d4r::ptx
