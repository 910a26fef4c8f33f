// How the decoder turns operands into values: registers, constants, special registers and addresses.
#include "replay/cpu/block.h"
#include "replay/cpu/decoder.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

std::uint32_t same_word(std::uint32_t word) {
    return word;
}

Words same_words(Words words) {
    return words;
}

std::uint32_t inverted_word(std::uint32_t word) {
    return ~word;
}

std::uint32_t word_plus_offset(std::uint32_t word, Immediate offset) {
    return word + static_cast<std::uint32_t>(offset);
}

std::uint32_t fill_with_zeros(std::uint32_t word, Immediate unused_bits) {
    return word & (~std::uint32_t{0} >> static_cast<std::uint32_t>(unused_bits));
}

std::int32_t fill_with_sign(std::uint32_t word, Immediate unused_bits) {
    const auto shift = static_cast<std::uint32_t>(unused_bits);
    return static_cast<std::int32_t>(word << shift) >> shift;
}

std::int32_t sign_word(std::int32_t word) {
    return word >> 31;
}

// Time is the warp's count of instructions, so that a kernel that reads it still gives the same results in every run.
void read_clock(Warp& warp, const Operation& operation) {
    WarpState& state = warp.block().state_of(warp);
    const std::uint64_t now = state.instructions + ++state.idle_time;
    warp.block().note_progress();
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        warp.set_pair(operation.slots[0], lane, now);
    }
}

}  // namespace

Value Decoder::constant(std::uint64_t bits, unsigned rows) {
    return file_.preset(Preset::Kind::literal, rows, 0, rows == 1 ? static_cast<std::uint32_t>(bits) : bits);
}

Value Decoder::temporary(unsigned rows) {
    const bool lasts = may_wait_[position_] && instruction_->family != ptx::Family::matrix;
    return temporaries_.emplace_back(file_.allocate(rows, lasts ? Lifetime::lasting : Lifetime::passing));
}

Value Decoder::carry() {
    if (!carry_) {
        refuse("it has no carry");
    }
    return *carry_;
}

void Decoder::copy(Value to, Value from) {
    if (to.rows == 2 && from.rows >= 2) {
        emit(lanewise<same_words>(), {to}, {from});
        return;
    }
    for (unsigned row = 0; row < to.rows; ++row) {
        emit(lanewise<same_word>(Primitive::copy), {to.word(row)}, {row < from.rows ? from.word(row) : constant(0)});
    }
}

Value Decoder::source(const ptx::Operand& operand) {
    const unsigned bits = ptx::bits_of(operand.type);
    const unsigned rows = rows_for_bits(bits);
    const auto resized = [&](Value value) {
        if (value.rows < rows) {
            const Value widened = temporary(rows);
            copy(widened, value);
            return widened;
        }
        value.rows = static_cast<std::uint8_t>(rows);
        return value;
    };
    switch (operand.kind) {
        case ptx::OperandKind::reg: {
            if (operand.type == ptx::Type::none) {
                return registers_[operand.index].value;
            }
            const Value value = resized(registers_[operand.index].value);
            return operand.negated && operand.type == ptx::Type::pred ? compute(lanewise<inverted_word>(), {value})
                                                                      : value;
        }
        case ptx::OperandKind::immediate:
            if (operand.type == ptx::Type::pred) {
                return constant((operand.value != 0) != operand.negated ? all_lanes : 0);
            }
            return constant(operand.value, rows);
        case ptx::OperandKind::special: return resized(special_register(operand));
        case ptx::OperandKind::variable: return variable_address(operand.index, operand.value, rows);
        case ptx::OperandKind::function:
            return constant(kernel_.linker.function_address(kernel_.linker.function_id(module_, operand.index)), rows);
        case ptx::OperandKind::sink: return constant(0, rows);
        case ptx::OperandKind::vector:
            if (operand.elements.size() == 1) {
                return source(operand.elements.front());
            }
            [[fallthrough]];
        default: refuse("with an operand of this kind");
    }
}

Value Decoder::special_register(const ptx::Operand& operand) {
    using enum ptx::SpecialRegister;
    const ptx::SpecialRegister special = operand.special();
    if (special >= clock && special <= globaltimer_hi) {
        const Value now = compute(plain<read_clock>(), {}, {}, 2);
        if (special == clock64 || special == globaltimer) {
            return now;
        }
        return special == clock_hi || special == globaltimer_hi ? now.high_word() : now.low_word();
    }
    code_.uses_reserved_shared |= special >= reserved_smem_offset_begin && special <= reserved_smem_offset;
    return file_.preset(Preset::Kind::special, 1, operand.index, operand.value);
}

Value Decoder::variable_address(ptx::VariableIndex index, std::uint64_t offset, unsigned rows) {
    const std::uint32_t id = kernel_.linker.variable_id(module_, index);
    const LinkedVariable& linked = kernel_.linker.variables()[id];
    const ptx::Variable& declared = *linked.variable;
    if (linked.global != ptx::no_index) {
        return file_.preset(Preset::Kind::global, rows, linked.global, offset);
    }
    if (ptx::is_opaque(declared.type)) {
        refuse(text("{} is a texture or surface reference, not an object", declared.name));
    }
    if (const auto shared = kernel_.reach.shared_addresses.find(id); shared != kernel_.reach.shared_addresses.end()) {
        return constant(shared->second + offset, rows);
    }
    if (declared.is_kernel_parameter) {
        return constant(arguments_start + declared.argument_offset + offset, rows);
    }
    const auto member = frame_offsets_.find(index);
    if (member == frame_offsets_.end() && declared.linkage == ptx::Linkage::external) {
        fail("line {}: {} is declared but not defined; link the module that has it", instruction_->line, declared.name);
    }
    if (member == frame_offsets_.end()) {
        refuse(text("{} is declared outside the function", declared.name));
    }
    if (function_.is_kernel) {
        return constant(member->second + offset, rows);
    }
    const Value result = temporary(rows);
    emit(lanewise<word_plus_offset>(), {result.low_word()}, {frame_}, {.immediate = member->second + offset});
    if (rows > 1) {
        copy(result.high_word(), constant(0));
    }
    return result;
}

Address Decoder::address(const ptx::Operand& operand, ptx::Space space) {
    if (operand.kind != ptx::OperandKind::address) {
        refuse("its operand is no address");
    }
    if (operand.elements.empty()) {
        return {constant(0, 2), {operand.offset(), space, true}};
    }
    const ptx::Operand& base = operand.elements.front();
    if (base.is_register()) {
        Value value = registers_[base.index].value;
        const unsigned bits = ptx::bits_of(function_.registers[base.index].type);
        if (bits < 32) {
            value = compute(lanewise<fill_with_zeros>(), {value}, {.immediate = 32 - bits});
        }
        // These spaces have 32-bit addresses, and the hardware ignores any bits above.
        const bool is_small = space == ptx::Space::shared || space == ptx::Space::local || space == ptx::Space::param;
        return {value, {operand.offset(), space, bits > 32 && !is_small}};
    }
    if (base.kind != ptx::OperandKind::variable) {
        refuse("with an address of this kind");
    }
    const ptx::Space own_space = variable(base.index).space;
    const auto offset = static_cast<std::int64_t>(operand.value + base.value);
    if (const auto member = frame_offsets_.find(base.index); member != frame_offsets_.end()) {
        return {frame_, {static_cast<std::int64_t>(member->second + std::uint64_t(offset)), ptx::Space::local, false}};
    }
    const bool wide = own_space == ptx::Space::global || own_space == ptx::Space::constant;
    return {variable_address(base.index, 0, wide ? 2 : 1), {offset, own_space, wide}};
}

std::optional<std::uint64_t> Decoder::argument_offset(const ptx::Operand& operand, std::uint32_t size) const {
    if (operand.elements.empty() || operand.elements.front().kind != ptx::OperandKind::variable) {
        return std::nullopt;
    }
    const ptx::Variable& parameter = variable(operand.elements.front().index);
    const std::uint64_t offset = parameter.argument_offset + operand.elements.front().value + operand.value;
    if (!parameter.is_kernel_parameter || !fits_within(offset, size, function_.argument_bytes)) {
        return std::nullopt;
    }
    return offset;
}

Value Decoder::destination(const ptx::Operand& operand) {
    return register_destination(operand, ptx::bits_of(operand.type));
}

Value Decoder::zero_extended_destination(const ptx::Operand& operand) {
    const unsigned bits = ptx::bits_of(operand.type);
    return register_destination(operand, ptx::is_signed(operand.type) ? bits : std::max(bits, 32U));
}

Value Decoder::register_destination(const ptx::Operand& operand, unsigned valid_bits) {
    const unsigned rows = rows_for_bits(valid_bits);
    if (operand.kind == ptx::OperandKind::sink) {
        return temporary(rows);
    }
    if (operand.kind == ptx::OperandKind::vector && operand.elements.size() == 1) {
        return register_destination(operand.elements.front(), valid_bits);
    }
    if (!operand.is_register()) {
        refuse("its destination is no register");
    }
    Value value = registers_[operand.index].value;
    if (operand.type == ptx::Type::none) {
        return value;
    }
    if (value.rows < rows) {
        refuse(text("{} is too narrow for it", function_.registers[operand.index].name));
    }
    if (ptx::bits_of(function_.registers[operand.index].type) > valid_bits) {
        extensions_.push_back({value, valid_bits, ptx::is_signed(operand.type)});
    }
    value.rows = static_cast<std::uint8_t>(rows);
    return value;
}

void Decoder::extend_results() {
    for (const Extension& extension : extensions_) {
        const Value whole = extension.whole;
        if (extension.bits < 32) {
            emit(extension.is_signed ? lanewise<fill_with_sign>() : lanewise<fill_with_zeros>(), {whole.low_word()},
                 {whole.low_word()}, {.immediate = 32 - extension.bits});
        }
        for (unsigned row = rows_for_bits(extension.bits); row < whole.rows; ++row) {
            if (extension.is_signed) {
                emit(lanewise<sign_word>(), {whole.word(row)}, {whole.word(row - 1)});
            } else {
                copy(whole.word(row), constant(0));
            }
        }
    }
    extensions_.clear();
}

// A register can stand in another's rows if this is its only write and those rows do not change while it lives.
bool Decoder::can_share(ptx::RegisterIndex index, Value value) const {
    const RegisterState& state = registers_[index];
    const ptx::LiveRange& range = liveness_.ranges[index];
    if (kernel_.instrumentation.observed || guard_ || state.pinned || state.writes != 1 || range.first != position_ ||
        state.value.rows != value.rows) {
        return false;
    }
    if (file_.lifetime(value) == Lifetime::preset) {
        return true;
    }
    if (file_.lifetime(value) == Lifetime::passing && file_.lifetime(state.value) != Lifetime::passing) {
        return false;
    }
    const ptx::RegisterIndex owner = file_.owner(value);
    return owner == ptx::no_index || registers_[owner].last_write < position_;
}

void Decoder::assign(const ptx::Operand& operand, Value value) {
    if (operand.kind == ptx::OperandKind::sink) {
        return;
    }
    if (!operand.is_register() || !can_share(operand.index, value) ||
        ptx::bits_of(function_.registers[operand.index].type) != ptx::bits_of(operand.type)) {
        copy(destination(operand), value);
        return;
    }
    file_.hold(value);
    file_.release(std::exchange(registers_[operand.index].value, value));
}

}  // namespace d4r::cpu
