// The walk over a function's instructions: its frame, the lives of its registers, and where its lanes may wait.
#include "replay/cpu/decoder.h"

#include <algorithm>

#include "ptx/analysis/approximations.h"
#include "ptx/analysis/fusion.h"
#include "replay/cpu/block.h"
#include "replay/cpu/builtins.h"
#include "replay/cpu/families.h"
#include "replay/cpu/observer.h"
#include "replay/cpu/windows.h"

namespace d4r::cpu {
namespace {

// For each thread of a kernel that recurses or uses alloca.
constexpr std::uint32_t dynamic_stack_bytes = 64 * 1024;

bool is_barrier(const ptx::Instruction& instruction) {
    return instruction.opcode == ptx::Opcode::bar || instruction.opcode == ptx::Opcode::barrier;
}

bool has_member_mask(const ptx::Instruction& instruction) {
    return instruction.opcode == ptx::Opcode::bar_warp_sync ||
           (instruction.family == ptx::Family::warp && instruction.has(ptx::Modifier::sync));
}

bool is_arithmetic(const ptx::Instruction& instruction) {
    return instruction.family >= ptx::Family::integer && instruction.family <= ptx::Family::move;
}

enum class Hook : std::uint8_t { before, after, skipped };

void call_observer(Warp& warp, const Operation& operation) {
    const Block& block = warp.block();
    const Origin& origin = block.code().origin_of(operation);
    const FunctionCode& function = block.code().functions[origin.function];
    const Execution execution{*function.source,       *origin.instruction, block.position(), warp.active(), warp,
                              function.register_slots};
    Observer& observer = *block.launch().options.observer;
    switch (static_cast<Hook>(operation.immediate)) {
        case Hook::before: observer.before(execution); break;
        case Hook::after: observer.after(execution); break;
        case Hook::skipped: observer.skipped(execution); break;
    }
}

void decode_function(KernelDecoding& kernel, std::uint32_t index) {
    const LinkedFunction& linked = kernel.linker.functions()[kernel.reach.functions[index]];
    FunctionCode& decoded = kernel.code.functions[index];
    decoded.source = linked.function;
    if (!linked.function->is_defined) {
        decoded.builtin = builtin_named(linked.function->name);
        if (decoded.builtin == Builtin::none) {
            decoded.refusal = text("{} is declared but not defined; link the module that has it", decoded.source->name);
        }
        return;
    }
    if (!linked.function->problems.empty()) {
        const ptx::Problem& problem = linked.function->problems.front();
        fail("line {}: {}", problem.line, problem.message);
    }
    if (kernel.options.fuse_multiply_adds && kernel.options.numerics != Numerics::ieee) {
        const ptx::Module& module = kernel.linker.module(linked.module);
        decoded.source = &kernel.code.fused_functions.emplace_back(
            ptx::fuse_multiply_adds(module, ptx::expand_approximations(module, *linked.function)));
    }
    Decoder(kernel, index, linked.module, *decoded.source).decode();
}

std::uint32_t local_bytes_needed(const KernelDecoding& kernel) {
    std::uint64_t bytes = kernel.reach.may_recurse || kernel.uses_alloca ? dynamic_stack_bytes : 0;
    for (const FunctionCode& function : kernel.code.functions) {
        bytes += function.frame_bytes == 0 ? 0 : function.frame_bytes + function.frame_alignment;
    }
    return round_up(std::min<std::uint64_t>(bytes, most_local_bytes), 16);
}

}  // namespace

std::uint64_t Execution::value(ptx::RegisterIndex index, unsigned lane) const {
    const unsigned bits = ptx::bits_of(function.registers[index].type);
    const Slot slot = register_slots[index];
    return bits > 32 ? warp.pair(slot, lane) : warp.row(slot)[lane] & (~std::uint32_t{0} >> (32 - bits));
}

void Execution::set_value(ptx::RegisterIndex index, unsigned lane, std::uint64_t bits) const {
    const ptx::Type type = function.registers[index].type;
    if (ptx::bits_of(type) > 32) {
        warp.set_pair(register_slots[index], lane, bits);
    } else {
        warp.row(register_slots[index])[lane] = type == ptx::Type::pred && bits != 0 ? all_lanes : bits;
    }
}

std::unique_ptr<const Code> decode_kernel(const Linker& linker, std::uint32_t kernel_id, const ProgramOptions& options,
                                          Instrumentation instrumentation) {
    choose_processor_path();
    const Reach reach = linker.reach(kernel_id);
    if (reach.static_shared_bytes > most_shared_bytes) {
        fail("line {}: the kernel's .shared variables take more than the {} bytes that a block can have",
             linker.functions()[kernel_id].function->line, most_shared_bytes);
    }
    auto code = std::make_unique<Code>();
    code->uses_avx2 = use_avx2();
    code->may_recurse = reach.may_recurse;
    code->static_shared_end = reserved_shared_bytes + reach.static_shared_bytes;
    code->dynamic_shared_address = reach.dynamic_shared_address;
    code->functions.resize(reach.functions.size());
    for (std::uint32_t index = 0; index < reach.functions.size(); ++index) {
        code->function_by_address[linker.function_address(reach.functions[index])] = index;
    }
    for (const LinkedVariable& linked : linker.variables()) {
        if (linked.global != ptx::no_index && linked.variable->space == ptx::Space::constant) {
            code->constant_variables.push_back({linked.global, linked.variable->size});
        }
    }

    KernelDecoding kernel{linker, reach, options, instrumentation, *code};
    if (can_build_chains()) {
        kernel.chains.emplace(*code);
    }
    code->zero = kernel.file.slot(kernel.file.preset(Preset::Kind::literal, 1, 0, 0));
    for (std::uint32_t index = 0; index < reach.functions.size(); ++index) {
        decode_function(kernel, index);
    }
    if (kernel.chains) {
        kernel.chains->finish();
    }
    code->staging = kernel.file.fresh_rows(most_collective_operands);
    code->local_bytes = local_bytes_needed(kernel);
    for (std::size_t index = 0; index < code->operations.size(); ++index) {
        code->operations[index].slots = code->operand_slots.data() + kernel.slot_starts[index];
    }
    for (const CallSite& call : code->calls) {
        if (call.callee != ptx::no_index && !code->functions[call.callee].refusal.empty()) {
            fail("line {}: {}", code->functions[call.callee].source->line, code->functions[call.callee].refusal);
        }
    }
    return code;
}

Decoder::Decoder(KernelDecoding& kernel, std::uint32_t function_index, std::uint32_t module,
                 const ptx::Function& function)
    : kernel_(kernel),
      code_(kernel.code),
      file_(kernel.file),
      function_index_(function_index),
      module_(module),
      function_(function),
      flow_(ptx::build_control_flow(function)),
      liveness_(ptx::compute_liveness(function, flow_)),
      registers_(function.registers.size()),
      first_step_(static_cast<std::uint32_t>(kernel.code.steps.size())) {}

void Decoder::decode() {
    file_.begin_function();
    survey();
    lay_out_frame();
    function_code().entry = first_step_;
    function_code().register_slots.resize(registers_.size(), code_.zero);
    open_step();
    decode_prologue();
    for (const ptx::BasicBlock& block : flow_.blocks) {
        if (step_.end > step_.first || step_.instructions > 0) {
            close_step(Control::next);
        }
        block_steps_.push_back(static_cast<std::uint32_t>(code_.steps.size()));
        for (position_ = block.begin; position_ < block.end; ++position_) {
            decode_instruction();
        }
    }
    close_step(function_.is_kernel ? Control::exit : Control::return_to_caller, function_index_);
    link_steps();
    function_code().rows = file_.function_rows();
}

// Counts each register's uses, and finds the instructions at which lanes may have to wait for each other.
void Decoder::survey() {
    const std::size_t count = function_.instructions.size();
    stretches_.resize(count + 1, ptx::no_index);
    may_wait_.resize(count);
    std::uint32_t stretch = 0;
    bool converged = false;  // whether every live lane is sure to be here
    for (std::uint32_t index = 0; index < count; ++index) {
        const ptx::Instruction& instruction = function_.instructions[index];
        ptx::for_each_read(instruction, [&](ptx::RegisterIndex read) { ++registers_[read].reads; });
        ptx::for_each_write(instruction, [&](ptx::RegisterIndex written) {
            ++registers_[written].writes;
            registers_[written].last_write = index;
        });
        if (flow_.blocks[flow_.block_of[index]].begin == index) {
            ++stretch;
            converged = false;
        }
        const bool is_matrix = instruction.family == ptx::Family::matrix;
        const bool gathers = is_matrix || has_member_mask(instruction);
        may_wait_[index] = instruction.opcode == ptx::Opcode::call || is_barrier(instruction) ||
                           (gathers && (!converged || instruction.is_guarded()));
        if (may_wait_[index]) {
            converged = is_matrix && !instruction.is_guarded();
        }
        // Lanes meet before a matrix instruction, so it starts a stretch; the others that wait stand alone.
        const bool splits = may_wait_[index] || (instruction.is_guarded() && instruction.opcode != ptx::Opcode::bra);
        stretch += splits ? 1 : 0;
        stretches_[index] = stretch;
        stretch += splits && !(may_wait_[index] && converged) ? 1 : 0;
    }

    for (const auto* operands : {&function_.parameters, &function_.results}) {
        for (const ptx::Operand& operand : *operands) {
            ptx::for_each_register(operand, [&](const ptx::Operand& found) { registers_[found.index].pinned = true; });
        }
    }
    first_to_begin_.resize(count + 1, ptx::no_index);
    first_to_end_.resize(count + 1, ptx::no_index);
    for (ptx::RegisterIndex index = 0; index < registers_.size(); ++index) {
        const ptx::LiveRange& range = liveness_.ranges[index];
        if (range.first != ptx::no_index && !registers_[index].pinned) {
            registers_[index].next_to_begin = std::exchange(first_to_begin_[range.first], index);
            registers_[index].next_to_end = std::exchange(first_to_end_[range.last], index);
        }
    }
}

// A frame holds the function's .local variables, its own .param ones, and those of the calls that it makes.
void Decoder::lay_out_frame() {
    std::vector<ptx::VariableIndex> members;
    for (const auto* operands : {&function_.parameters, &function_.results}) {
        for (const ptx::Operand& operand : *operands) {
            if (operand.kind == ptx::OperandKind::variable && !function_.is_kernel) {
                members.push_back(operand.index);
            }
        }
    }
    members.insert(members.end(), function_.variables.begin(), function_.variables.end());
    FunctionCode& decoded = function_code();
    for (const ptx::VariableIndex index : members) {
        const ptx::Variable& member = variable(index);
        if ((member.space != ptx::Space::local && member.space != ptx::Space::param) || member.is_kernel_parameter) {
            continue;
        }
        const std::uint64_t offset = round_up(decoded.frame_bytes, member.alignment);
        if (!fits_within(offset, member.size, most_local_bytes) || member.alignment > most_local_bytes) {
            fail("line {}: {} does not fit in the {} bytes of local memory that a thread can have", member.line,
                 member.name, most_local_bytes);
        }
        frame_offsets_[index] = offset;
        decoded.frame_bytes = offset + member.size;
        decoded.frame_alignment = std::max(decoded.frame_alignment, member.alignment);
    }
    frame_ = function_.is_kernel ? constant(0) : file_.allocate(1, Lifetime::lasting);
    decoded.frame = slot(frame_);
}

// Registers that can be read before they are written start as zero, so that no result depends on an earlier block.
void Decoder::decode_prologue() {
    const auto give_rows = [&](ptx::RegisterIndex index) {
        const unsigned rows = rows_for_bits(ptx::bits_of(function_.registers[index].type));
        registers_[index].value = file_.allocate(rows, Lifetime::lasting, index);
        registers_[index].pinned = true;
        function_code().register_slots[index] = slot(registers_[index].value);
    };
    for (ptx::RegisterIndex index = 0; index < registers_.size(); ++index) {
        if (registers_[index].pinned) {
            give_rows(index);
        }
    }
    std::vector<bool> is_parameter(registers_.size());
    for (const ptx::Operand& operand : function_.parameters) {
        ptx::for_each_register(operand, [&](const ptx::Operand& found) { is_parameter[found.index] = true; });
        if (!function_.is_kernel) {
            add_places(function_code().parameters, operand, false);
        }
    }
    for (const ptx::Operand& operand : function_.results) {
        add_places(function_code().results, operand, false);
    }
    for (const ptx::RegisterIndex index : liveness_.live_in.front()) {
        if (!registers_[index].pinned) {
            give_rows(index);
        }
        if (!is_parameter[index]) {
            copy(registers_[index].value, constant(0, registers_[index].value.rows));
        }
    }
    if (std::any_of(function_.instructions.begin(), function_.instructions.end(), [](const ptx::Instruction& found) {
            return found.has(ptx::Modifier::cc) || found.opcode == ptx::Opcode::addc ||
                   found.opcode == ptx::Opcode::subc || found.opcode == ptx::Opcode::madc;
        })) {
        carry_ = file_.allocate(1, Lifetime::lasting);
        copy(*carry_, constant(0));
    }
}

void Decoder::decode_instruction() {
    const ptx::Instruction& instruction = function_.instructions[position_];
    instruction_ = &instruction;
    const bool observed = kernel_.instrumentation.observed;
    for (auto index = first_to_begin_[position_]; index != ptx::no_index; index = registers_[index].next_to_begin) {
        if (!registers_[index].pinned) {
            // One that a waiting instruction writes and nothing reads is lasting too: its lanes resume one by one.
            const bool passes = !observed && stretches_[liveness_.ranges[index].last] == stretches_[position_] &&
                                !instruction.is_guarded() &&
                                (!may_wait_[position_] || instruction.family == ptx::Family::matrix);
            registers_[index].value = file_.allocate(rows_for_bits(ptx::bits_of(function_.registers[index].type)),
                                                     passes ? Lifetime::passing : Lifetime::lasting, index);
            function_code().register_slots[index] = slot(registers_[index].value);
        }
    }

    if (instruction.is_guarded()) {
        Value predicate = registers_[instruction.guard].value;
        if (observed) {
            // The hook after the instruction needs the guard, which the instruction itself may overwrite.
            const Value kept = temporaries_.emplace_back(file_.allocate(1, Lifetime::lasting));
            copy(kept, predicate);
            predicate = kept;
        }
        guard_ = Guard{slot(predicate), instruction.guard_negated ? all_lanes : 0};
    }
    step_.instructions += instruction.synthetic ? 0 : 1;
    step_.line = instruction.line;
    is_unused_ = !observed && is_arithmetic(instruction) && !instruction.has(ptx::Modifier::cc) && !has_used_result();
    dispatch(instruction);
    // Instructions with one guard share a step, unless one of them changes the guard or ends its life.
    if (step_guard_ && instruction.is_guarded()) {
        bool changes_guard = observed || liveness_.ranges[instruction.guard].last == position_;
        ptx::for_each_write(instruction,
                            [&](ptx::RegisterIndex written) { changes_guard |= written == instruction.guard; });
        if (changes_guard) {
            close_step(Control::next);
        }
    }
    guard_.reset();

    for (const Value value : temporaries_) {
        release(value);
    }
    temporaries_.clear();
    for (auto index = first_to_end_[position_]; index != ptx::no_index; index = registers_[index].next_to_end) {
        release(registers_[index].value);
    }
}

void Decoder::release(Value value) {
    file_.release(value);
    const std::optional<Value> dead = file_.dead_passing(value);
    for (unsigned row = 0; kernel_.chains && dead && row < dead->rows; ++row) {
        kernel_.chains->note_dead(slot(dead->word(row)));
    }
}

bool Decoder::has_used_result() const {
    bool used = false;
    ptx::for_each_write(*instruction_, [&](ptx::RegisterIndex written) {
        used |= registers_[written].reads > 0 || registers_[written].pinned;
    });
    return used;
}

void Decoder::dispatch(const ptx::Instruction& instruction) {
    if (instruction.family == ptx::Family::matrix) {
        if (may_wait_[position_]) {
            end_with(Control::converge);
        }
        note_warp_synchronised(constant(all_lanes));
    }
    observe(false);
    if (instruction.family == ptx::Family::control) {
        decode_control(instruction);
        if (instruction.opcode != ptx::Opcode::call && instruction.opcode != ptx::Opcode::nanosleep) {
            return;
        }
    } else {
        decode_by_family(*this, instruction);
    }
    extend_results();
    if (instruction.family == ptx::Family::matrix) {
        note_warp_synchronised(constant(all_lanes));
    }
    if (instruction.opcode == ptx::Opcode::stmatrix || instruction.opcode == ptx::Opcode::wmma_store ||
        instruction.opcode == ptx::Opcode::sust || instruction.opcode == ptx::Opcode::sured) {
        add_effect(effect_stores);
    }
    observe(true);
}

void Decoder::observe(bool after) {
    if (!kernel_.instrumentation.observed) {
        return;
    }
    if (!after && guard_) {
        guard_->flip = ~guard_->flip;
        emit(plain<call_observer>(), {}, {}, {.immediate = raw(Hook::skipped)});
        guard_->flip = ~guard_->flip;
    }
    emit(plain<call_observer>(), {}, {}, {.immediate = raw(after ? Hook::after : Hook::before)});
}

void Decoder::keep_alive(std::shared_ptr<const void> data) {
    code_.side_data.push_back(std::move(data));
}

void Decoder::refuse(std::string_view reason) const {
    if (instruction_ == nullptr) {
        fail("line {}: {} is not supported on cpu ({}); use --backend cuda", function_.line, function_.name, reason);
    }
    fail("line {}: {} is not supported on cpu{}; use --backend cuda", instruction_->line, instruction_->mnemonic,
         reason.empty() ? std::string() : text(" ({})", reason));
}

const ptx::Variable& Decoder::variable(ptx::VariableIndex index) const {
    return *kernel_.linker.variables()[kernel_.linker.variable_id(module_, index)].variable;
}

}  // namespace d4r::cpu
