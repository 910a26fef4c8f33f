// Propagates copies and constants in one pass over the blocks, as far as ptxas does before it fuses.
#include "ptx/analysis/propagation.h"

#include <algorithm>

namespace d4r::ptx {
namespace {

std::uint64_t cut_to(std::uint64_t bits, Type type) {
    return bits_of(type) >= 64 ? bits : bits & ((std::uint64_t{1} << bits_of(type)) - 1);
}

std::uint64_t extended(std::uint64_t bits, Type type) {
    const std::uint64_t sign = is_signed(type) ? std::uint64_t{1} << (bits_of(type) - 1) : 0;
    return (cut_to(bits, type) ^ sign) - sign;
}

bool is_same_value(const Fact& left, const Fact& right) {
    if (left.kind == Fact::Kind::known && right.kind == Fact::Kind::known) {
        return left.bits == right.bits;
    }
    return left.origin != no_index && left.origin == right.origin && left.negated == right.negated &&
           left.flushed == right.flushed && left.float_type == right.float_type;
}

bool compare_integers(const Instruction& instruction, std::uint64_t a, std::uint64_t b) {
    const bool is_less =
        is_signed(instruction.type()) ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
    if (a == b) {
        return instruction.which({Modifier::eq, Modifier::le, Modifier::ge, Modifier::ls, Modifier::hs}) !=
               Modifier::none;
    }
    const bool wants_less =
        instruction.which({Modifier::lt, Modifier::le, Modifier::lo, Modifier::ls}) != Modifier::none;
    return instruction.has(Modifier::ne) || (!instruction.has(Modifier::eq) && wants_less == is_less);
}

}  // namespace

bool is_arithmetic(const Instruction& instruction) {
    return instruction.family >= Family::integer && instruction.family <= Family::move;
}

bool expands_to_branches(const Instruction& instruction) {
    const Type type = instruction.type();
    switch (instruction.opcode) {
        case Opcode::div: return is_float(type) ? instruction.family == Family::floating : bits_of(type) != 32;
        case Opcode::rem: return type != Type::u32;
        case Opcode::rcp:
        case Opcode::sqrt: return instruction.family == Family::floating;
        case Opcode::rsqrt: return type == Type::f64 && !instruction.has(Modifier::ftz);
        case Opcode::mma: return instruction.has(Modifier::m8n8k4) && type != Type::f64;
        default: return false;
    }
}

Propagation::Propagation(const Function& function, const ControlFlow& flow, const Values& values)
    : function_(function),
      flow_(flow),
      values_(values),
      facts_(values.size()),
      reachable_(flow.blocks.size()),
      visited_(flow.blocks.size()) {
    std::vector<std::vector<ValueIndex>> merges(flow.blocks.size());
    for (ValueIndex value = 0; value < values.size(); ++value) {
        facts_[value].origin = value;
        if (!values[value].inputs.empty()) {
            merges[flow.block_of[values[value].instruction]].push_back(value);
        }
    }
    const std::vector<BlockIndex> order = reverse_postorder(flow);
    std::vector<bool> is_ahead(flow.blocks.size());
    for (const BlockIndex block : order) {
        is_ahead[block] = true;
    }
    reachable_[0] = true;
    for (const BlockIndex block : order) {
        const BasicBlock& current = flow.blocks[block];
        // Nothing is known yet of the edges that come back around a loop.
        if (std::any_of(current.predecessors.begin(), current.predecessors.end(),
                        [&](BlockIndex from) { return is_ahead[from]; })) {
            reachable_[block] = true;
        }
        if (reachable_[block]) {
            for (const ValueIndex merge : merges[block]) {
                visit_merge(merge);
            }
            for (std::uint32_t index = current.begin; index < current.end; ++index) {
                visit(index);
            }
            for (const BlockIndex successor : successors(block)) {
                reachable_[successor] = true;
            }
        }
        is_ahead[block] = false;
        visited_[block] = true;
    }
}

Fact Propagation::of_operand(std::uint32_t instruction, const Operand& operand) const {
    Fact fact;
    if (operand.is_register()) {
        fact = facts_[values_.read_by(instruction, operand.index)];
        if (operand.negated && fact.kind == Fact::Kind::known && operand.type == Type::pred) {
            return {.kind = Fact::Kind::known, .bits = fact.bits ^ 1};
        }
        return operand.negated ? Fact{} : fact;
    }
    if (operand.is_immediate()) {
        fact = {.kind = Fact::Kind::known, .bits = cut_to(operand.value, operand.type)};
    } else if (operand.kind == OperandKind::variable) {
        fact.kind = Fact::Kind::constant;
    } else if (operand.kind == OperandKind::vector || operand.kind == OperandKind::address) {
        const auto is_constant = [&](const Operand& part) { return of_operand(instruction, part).is_constant(); };
        if (std::all_of(operand.elements.begin(), operand.elements.end(), is_constant)) {
            fact.kind = Fact::Kind::constant;
        }
    }
    return fact;
}

std::optional<bool> Propagation::executes(std::uint32_t instruction) const {
    const Instruction& guarded = function_.instructions[instruction];
    if (!guarded.is_guarded()) {
        return true;
    }
    const Fact& guard = facts_[values_.reads_of(instruction)[0]];
    if (guard.kind != Fact::Kind::known) {
        return std::nullopt;
    }
    return (guard.bits != 0) != guarded.guard_negated;
}

std::span<const BlockIndex> Propagation::successors(BlockIndex block) const {
    const std::span<const BlockIndex> all = flow_.blocks[block].successors;
    if (all.size() < 2 || !function_.instructions[flow_.blocks[block].end - 1].is_guarded()) {
        return all;
    }
    const std::uint32_t last = flow_.blocks[block].end - 1;
    const std::optional<bool> is_taken = executes(last);
    if (!is_taken || function_.instructions[last].opcode == Opcode::brx) {
        return all;
    }
    return *is_taken ? all.last(1) : all.first(1);
}

int Propagation::unit_sign(const Fact& fact, Type type) {
    std::uint64_t one = 0;
    switch (type) {
        case Type::f16: one = 0x3C00; break;
        case Type::bf16: one = 0x3F80; break;
        case Type::f32: one = 0x3F800000; break;
        case Type::f64: one = 0x3FF0000000000000; break;
        default: return 0;
    }
    const std::uint64_t sign = std::uint64_t{1} << (bits_of(type) - 1);
    if (fact.kind != Fact::Kind::known || (fact.bits & ~sign) != one) {
        return 0;
    }
    return (fact.bits & sign) != 0 ? -1 : 1;
}

void Propagation::visit_merge(ValueIndex merge) {
    const Fact* common = nullptr;
    for (const ValueIndex input : values_[merge].inputs) {
        if (values_[input].kind != Value::Kind::initial) {
            const BlockIndex from = flow_.block_of[values_[input].instruction];
            if (!visited_[from]) {
                return;
            }
            if (!reachable_[from]) {
                continue;
            }
        }
        if (common != nullptr && !is_same_value(*common, facts_[input])) {
            return;
        }
        common = &facts_[input];
    }
    if (common != nullptr) {
        facts_[merge] = *common;
        facts_[merge].origin = common->kind == Fact::Kind::known ? merge : common->origin;
    }
}

void Propagation::set_copy(std::uint32_t index, const Operand& destination, Fact source) {
    if (destination.is_register()) {
        const ValueIndex value = values_.written_by(index, destination.index);
        source.origin = source.origin == no_index ? value : source.origin;
        facts_[value] = source;
    }
}

void Propagation::visit(std::uint32_t index) {
    const std::optional<bool> runs = executes(index);
    if (runs != true) {
        for (const ValueIndex value : values_.writes_of(index)) {
            if (runs.has_value() && values_[value].previous != no_index) {
                facts_[value] = facts_[values_[value].previous];
            }
        }
        return;
    }
    if (values_.writes_of(index).empty() || visit_move(index) || visit_copy_or_negation(index)) {
        return;
    }
    const Fact::Kind kind = kind_of_result(index);
    for (const ValueIndex value : values_.writes_of(index)) {
        facts_[value].kind = kind;
    }
    const Operand& destination = function_.instructions[index].operands[0];
    if (kind == Fact::Kind::constant && destination.is_register()) {
        if (const std::optional<std::uint64_t> bits = evaluate(index)) {
            set_copy(index, destination, {.kind = Fact::Kind::known, .bits = cut_to(*bits, destination.type)});
        }
    }
}

// The mov that made the fact's value, if its operand at `vector_position` has this many parts.
const Instruction* Propagation::packing_move_of(const Fact& fact, std::size_t vector_position,
                                                std::size_t parts) const {
    if (fact.origin == no_index || fact.negated || fact.flushed || values_[fact.origin].kind != Value::Kind::result) {
        return nullptr;
    }
    const std::uint32_t index = values_[fact.origin].instruction;
    const Instruction& move = function_.instructions[index];
    const bool matches = move.opcode == Opcode::mov && move.vector_size() == 1 && executes(index) == true &&
                         move.operands[vector_position].elements.size() == parts;
    return matches ? &move : nullptr;
}

bool Propagation::visit_move(std::uint32_t index) {
    const Instruction& move = function_.instructions[index];
    if (move.opcode != Opcode::mov) {
        return false;
    }
    const Operand& to = move.operands[0];
    const Operand& from = move.operands[1];
    if (to.elements.size() == from.elements.size()) {
        set_copy(index, to, of_operand(index, from));
        for (std::size_t part = 0; part < to.elements.size(); ++part) {
            set_copy(index, to.elements[part], of_operand(index, from.elements[part]));
        }
        return true;
    }
    if (from.elements.empty()) {
        const Fact whole = of_operand(index, from);
        const Instruction* const pack = packing_move_of(whole, 1, to.elements.size());
        for (std::size_t part = 0; part < to.elements.size(); ++part) {
            set_copy(index, to.elements[part],
                     pack != nullptr ? of_operand(values_[whole.origin].instruction, pack->operands[1].elements[part])
                                     : Fact{.kind = std::min(whole.kind, Fact::Kind::constant)});
        }
        return true;
    }
    // Parts that are put back as they were taken apart.
    const Fact first = of_operand(index, from.elements[0]);
    const Instruction* const unpack = packing_move_of(first, 0, from.elements.size());
    if (unpack == nullptr) {
        return false;
    }
    const std::uint32_t unpack_index = values_[first.origin].instruction;
    const std::span<const ValueIndex> parts = values_.writes_of(unpack_index);
    for (std::size_t part = 0; part < from.elements.size(); ++part) {
        if (part >= parts.size() || !is_same_value(of_operand(index, from.elements[part]), {.origin = parts[part]})) {
            return false;
        }
    }
    set_copy(index, to, of_operand(unpack_index, unpack->operands[1]));
    return true;
}

// The unguarded f32 mul whose result the fact is, if there is one.
const Instruction* Propagation::product_of(const Fact& fact) const {
    if (fact.origin == no_index || fact.negated || values_[fact.origin].kind != Value::Kind::result) {
        return nullptr;
    }
    const std::uint32_t index = values_[fact.origin].instruction;
    const Instruction& product = function_.instructions[index];
    return product.opcode == Opcode::mul && product.type() == Type::f32 && executes(index) == true ? &product : nullptr;
}

bool Propagation::is_square(const Fact& fact) const {
    const Instruction* const product = product_of(fact);
    if (product == nullptr) {
        return false;
    }
    const std::uint32_t index = values_[fact.origin].instruction;
    return is_same_value(of_operand(index, product->operands[1]), of_operand(index, product->operands[2]));
}

bool Propagation::visit_copy_or_negation(std::uint32_t index) {
    const Instruction& instruction = function_.instructions[index];
    const Opcode opcode = instruction.opcode;
    const Type type = instruction.type();
    const auto source = [&](std::size_t position) { return of_operand(index, instruction.operands[position]); };
    const auto is_zero = [](const Fact& fact) { return fact.kind == Fact::Kind::known && fact.bits == 0; };
    std::size_t kept = 0;
    bool negates = false;
    if (opcode == Opcode::selp && source(3).kind == Fact::Kind::known) {
        kept = source(3).bits != 0 ? 1 : 2;
    } else if (opcode == Opcode::selp && is_same_value(source(1), source(2))) {
        kept = 1;
    } else if (opcode == Opcode::or_ || opcode == Opcode::xor_) {
        kept = is_zero(source(2)) ? 1 : (is_zero(source(1)) ? 2 : 0);
    } else if (!is_float(type) || instruction.has(Modifier::sat)) {
        return false;
    } else if (opcode == Opcode::neg || opcode == Opcode::cvt) {
        negates = opcode == Opcode::neg;
        // ptxas gives these negations instructions of their own.
        const bool stays =
            type == Type::bf16x2 || (instruction.family == Family::half && instruction.has(Modifier::ftz));
        const bool is_plain_copy = type == instruction.types[1] && instruction.rounding() == Modifier::none;
        kept = (negates ? !stays : is_plain_copy) ? 1 : 0;
    } else if (opcode == Opcode::abs && type == Type::f32) {
        kept = is_square(source(1)) ? 1 : 0;
    } else if (opcode == Opcode::mul && instruction.rounding() == Modifier::none) {
        kept = unit_sign(source(2), type) != 0 ? 1 : (unit_sign(source(1), type) != 0 ? 2 : 0);
        negates = kept != 0 && unit_sign(source(3 - kept), type) < 0;
    } else if (opcode == Opcode::mul && instruction.has(Modifier::rn) && type == Type::f32) {
        kept = unit_sign(source(2), type) > 0 && product_of(source(1)) != nullptr ? 1 : 0;
    }
    if (kept == 0) {
        return false;
    }
    Fact fact = source(kept);
    if (negates || instruction.has(Modifier::ftz)) {
        if (fact.is_constant() || (fact.float_type != Type::none && fact.float_type != type)) {
            return false;
        }
        fact.negated = fact.negated != negates;
        fact.flushed = fact.flushed || instruction.has(Modifier::ftz);
        fact.float_type = fact.negated || fact.flushed ? type : Type::none;
    }
    set_copy(index, instruction.operands[0], fact);
    return true;
}

Fact::Kind Propagation::kind_of_result(std::uint32_t index) const {
    const Instruction& instruction = function_.instructions[index];
    if (instruction.opcode == Opcode::ld) {
        const Space space = instruction.space();
        const Operand& address = instruction.operands[1];
        const auto is_call_result = [&](const Operand& base) {
            return base.kind == OperandKind::variable &&
                   std::binary_search(function_.variables.begin(), function_.variables.end(), base.index);
        };
        const bool is_argument = space == Space::param && function_.is_kernel &&
                                 std::none_of(address.elements.begin(), address.elements.end(), is_call_result);
        const bool is_bank = (is_argument || space == Space::constant) && of_operand(index, address).is_constant();
        return is_bank ? Fact::Kind::bank : Fact::Kind::varying;
    }
    const bool is_brain = instruction.type() == Type::bf16 || instruction.type() == Type::bf16x2;
    if (instruction.opcode == Opcode::abs && is_float(instruction.type()) && !is_brain &&
        of_operand(index, instruction.operands[1]).kind == Fact::Kind::bank) {
        return Fact::Kind::bank;
    }
    // ptxas does not fold 16-bit float arithmetic.
    const bool reads_carry =
        instruction.opcode == Opcode::addc || instruction.opcode == Opcode::subc || instruction.opcode == Opcode::madc;
    if (!is_arithmetic(instruction) || instruction.family == Family::half || reads_carry ||
        (is_float(instruction.type()) && expands_to_branches(instruction))) {
        return Fact::Kind::varying;
    }
    const auto is_constant = [&](const Operand& operand) { return of_operand(index, operand).is_constant(); };
    const bool folds = std::all_of(instruction.operands.begin() + 1, instruction.operands.end(), is_constant);
    return folds ? Fact::Kind::constant : Fact::Kind::varying;
}

// The integer and predicate operations from which generators build their constant masks.
std::optional<std::uint64_t> Propagation::evaluate(std::uint32_t index) const {
    const Instruction& instruction = function_.instructions[index];
    const Type type = instruction.type();
    if (is_float(type) || type == Type::u16x2 || type == Type::s16x2 || instruction.operands.size() > 3 ||
        instruction.has(Modifier::sat)) {
        return std::nullopt;
    }
    std::array<std::uint64_t, 3> sources{};
    for (std::size_t position = 1; position < instruction.operands.size(); ++position) {
        const Fact fact = of_operand(index, instruction.operands[position]);
        if (fact.kind != Fact::Kind::known) {
            return std::nullopt;
        }
        sources[position] = extended(fact.bits, instruction.operands[position].type);
    }
    const std::uint64_t a = sources[1];
    const std::uint64_t b = sources[2];
    switch (instruction.opcode) {
        case Opcode::add: return a + b;
        case Opcode::sub: return a - b;
        case Opcode::mul: return instruction.has(Modifier::hi) ? std::nullopt : std::optional(a * b);
        case Opcode::shl: return b < 64 ? a << b : 0;
        case Opcode::and_: return a & b;
        case Opcode::or_: return a | b;
        case Opcode::xor_: return a ^ b;
        case Opcode::not_: return ~a;
        case Opcode::setp: return compare_integers(instruction, a, b) ? 1 : 0;
        default: return std::nullopt;
    }
}

}  // namespace d4r::ptx
