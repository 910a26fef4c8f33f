// What each instruction does to a value that may be an address: carries it, tests it, or uses it.
#include "ptx/analysis/value_flow_builder.h"

namespace d4r::ptx {
namespace {

// Allocations keep at least this alignment when they move.
constexpr std::uint64_t kept_alignment = 256;

}  // namespace

void FlowBuilder::add_instruction() {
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

bool FlowBuilder::follow_place() {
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

std::optional<std::uint64_t> FlowBuilder::known_bits(const Operand& operand) const {
    const Fact fact = facts_->of_operand(index_, operand);
    return fact.kind == Fact::Kind::known ? std::optional(fact.bits) : std::nullopt;
}

// Compilers load two 32-bit members as one word, and then mask or shift it.
bool FlowBuilder::add_half_of_argument() {
    const std::span<const Operand> operands = instruction_->operands;
    const bool masks = instruction_->opcode == Opcode::and_ && known_bits(operands[2]) == UINT32_MAX;
    const bool shifts = instruction_->opcode == Opcode::shr && known_bits(operands[2]) == 32;
    if ((!masks && !shifts) || !operands[1].is_register()) {
        return false;
    }
    const ValueIndex origin = facts_->of_operand(index_, operands[1]).origin;
    if (origin == no_index || (*values_)[origin].previous != no_index || !flow_.nodes[first_ + origin].is_whole_word) {
        return false;
    }
    const std::uint32_t offset = flow_.nodes[first_ + origin].offset + (shifts ? 4 : 0);
    write(operands[0], {.kind = NodeKind::argument, .offset = offset, .is_half_word = true});
    return true;
}

// The instructions through which an address stays an address.
bool FlowBuilder::add_carrier() {
    const std::span<const Operand> operands = instruction_->operands;
    const Opcode opcode = instruction_->opcode;
    if (opcode == Opcode::mov && parts_of(operands[0]).size() == parts_of(operands[1]).size()) {
        for (std::size_t part = 0; part < parts_of(operands[0]).size(); ++part) {
            write(parts_of(operands[0])[part], {.kind = NodeKind::copy, .inputs = {read(parts_of(operands[1])[part])}});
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
            node = {.kind = NodeKind::sum,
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

FlowNode FlowBuilder::converted_address() {
    const FlowIndex source = read(instruction_->operands[1]);
    if (instruction_->space() != Space::global) {
        use(UseKind::data, source);
        return {NodeKind::variable};
    }
    use(UseKind::address, source);
    return {.kind = NodeKind::copy, .is_pointer = true, .inputs = {source}};
}

// A word that is put together from parts: its own, or the two halves of an argument.
FlowNode FlowBuilder::packed_node() {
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
bool FlowBuilder::add_test_or_part() {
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

bool FlowBuilder::add_access_to_place() {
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

ImageAccess FlowBuilder::image_access() const {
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

void FlowBuilder::add_other() {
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

}  // namespace d4r::ptx
