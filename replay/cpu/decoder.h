// Turns a kernel and the functions that it reaches into Code, in one pass over their instructions.
#pragma once

#include "ptx/analysis/liveness.h"
#include "replay/cpu/chains/chains.h"
#include "replay/cpu/linker.h"
#include "replay/cpu/register_file.h"

namespace d4r::cpu {

// Throws Error, with the line, for an instruction that the executor refuses.
std::unique_ptr<const Code> decode_kernel(const Linker& linker, std::uint32_t kernel, const ProgramOptions& options,
                                          Instrumentation instrumentation);

// What the functions of one kernel share while they are decoded.
struct KernelDecoding {
    const Linker& linker;
    const Reach& reach;
    const ProgramOptions& options;
    Instrumentation instrumentation;
    Code& code;
    RegisterFile file{code};
    std::vector<std::uint32_t> slot_starts{};  // by operation, into Code::operand_slots
    std::optional<ChainBuilder> chains{};
    bool uses_alloca = false;
};

constexpr unsigned rows_for_bits(unsigned bits) {
    return bits <= 32 ? 1 : bits / 32;
}

// Decodes one function. Beyond Builder, it has what the executor's own instruction families need.
class Decoder final : public Builder {
public:
    Decoder(KernelDecoding& kernel, std::uint32_t function_index, std::uint32_t module, const ptx::Function& function);
    void decode();

    Value source(const ptx::Operand& operand) override;
    Value destination(const ptx::Operand& operand) override;
    Address address(const ptx::Operand& operand, ptx::Space space) override;
    Value constant(std::uint64_t bits, unsigned rows = 1) override;
    Value temporary(unsigned rows = 1) override;
    Value carry() override;
    void emit(Handler handler, Values outputs, Values inputs, const Details& details = {}) override;
    void copy(Value to, Value from) override;
    Numerics numerics() const override { return kernel_.options.numerics; }
    [[noreturn]] void refuse(std::string_view reason = {}) const override;

    // A destination whose row the handler fills with zeros above a narrow value.
    Value zero_extended_destination(const ptx::Operand& operand);
    // Gives a destination a value, if possible by sharing its rows instead of copying them.
    void assign(const ptx::Operand& operand, Value value);
    // The offset in the argument block that an address operand names, if it names one.
    std::optional<std::uint64_t> argument_offset(const ptx::Operand& operand, std::uint32_t size) const;
    const Access* keep_access(const Access& access) { return &code_.accesses.emplace_back(access); }
    // Marks the step of the operation that was emitted last.
    void add_effect(std::uint8_t effect);
    // An operation for the lanes of a member mask, which is the last input. Each operand has one row.
    void emit_collective(Handler handler, Values outputs, Values inputs, std::uint64_t immediate = 0);
    void emit_barrier(const BarrierSite& site);
    // Tells --check that the active lanes have synchronised with those of the mask.
    void note_warp_synchronised(Value members);
    Slot slot(Value value) const { return file_.slot(value); }
    bool checked() const { return kernel_.instrumentation.checked; }
    // Whether anything reads a register that the instruction writes.
    bool has_used_result() const;
    void note_alloca() { kernel_.uses_alloca = true; }

private:
    struct RegisterState {
        Value value;
        std::uint32_t reads = 0;
        std::uint32_t writes = 0;
        std::uint32_t last_write = 0;
        std::uint32_t next_to_begin = ptx::no_index;  // links those whose ranges start at one instruction
        std::uint32_t next_to_end = ptx::no_index;
        bool pinned = false;  // a parameter or a result, which has its rows for the whole function
    };

    struct Guard {
        Slot slot{};
        LaneMask flip = 0;

        friend bool operator==(const Guard&, const Guard&) = default;
    };

    // A narrow result that is to fill a wider register.
    struct Extension {
        Value whole;
        unsigned bits = 0;
        bool is_signed = false;
    };

    // decoder.cpp: the walk over the function
    void keep_alive(std::shared_ptr<const void> data) override;
    void survey();
    void lay_out_frame();
    void decode_prologue();
    void decode_instruction();
    void dispatch(const ptx::Instruction& instruction);
    void release(Value value);
    void observe(bool after);

    // decode_steps.cpp
    void append(Handler handler, Values outputs, Values inputs, const Details& details);
    void open_step();
    void close_step(Control control, std::uint32_t target = 0);
    void end_with(Control control, std::uint32_t target = 0);
    void link_steps();

    // decode_operands.cpp
    Value special_register(const ptx::Operand& operand);
    Value variable_address(ptx::VariableIndex index, std::uint64_t offset, unsigned rows);
    Value register_destination(const ptx::Operand& operand, unsigned valid_bits);
    bool can_share(ptx::RegisterIndex index, Value value) const;
    void extend_results();

    // decode_control.cpp
    void decode_control(const ptx::Instruction& instruction);
    void decode_call(const ptx::Instruction& instruction);
    void add_places(std::vector<Place>& places, const ptx::Operand& operand, bool written);

    const ptx::Variable& variable(ptx::VariableIndex index) const;
    FunctionCode& function_code() { return code_.functions[function_index_]; }

    KernelDecoding& kernel_;
    Code& code_;
    RegisterFile& file_;
    std::uint32_t function_index_;
    std::uint32_t module_;
    const ptx::Function& function_;
    ptx::ControlFlow flow_;
    ptx::Liveness liveness_;

    std::vector<RegisterState> registers_;
    std::vector<std::uint32_t> first_to_begin_;  // by instruction
    std::vector<std::uint32_t> first_to_end_;
    // By instruction. Values that stay within one stretch are never held by a waiting lane.
    std::vector<std::uint32_t> stretches_;
    std::vector<bool> may_wait_;
    std::unordered_map<ptx::VariableIndex, std::uint32_t> frame_offsets_;
    Value frame_;
    std::optional<Value> carry_;

    std::uint32_t position_ = 0;
    const ptx::Instruction* instruction_ = nullptr;
    std::optional<Guard> guard_;
    bool is_unused_ = false;  // it only computes what nothing reads, as a multiplication does once it is fused
    std::vector<Value> temporaries_;
    std::vector<Extension> extensions_;

    Step step_;  // the open one
    std::optional<Guard> step_guard_;
    std::uint32_t first_step_ = 0;
    std::vector<std::uint32_t> block_steps_;  // by basic block, its first step
};

}  // namespace d4r::cpu
