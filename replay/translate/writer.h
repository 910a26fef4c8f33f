// What the translation of each instruction works with: its operands as GLSL, and the code written so far.
//
// A predicate is a bool, a 64-bit register a uint64_t, and any other a uint with zeros above its width. Floats are
// bits.
#pragma once

#include "formats/error.h"
#include "replay/translate/library.h"
#include "replay/translate/origins.h"
#include "replay/translate/structure.h"
#include "replay/translate/translate.h"

namespace d4r::translate {

using Code = std::string;

// A call that all lanes of a warp make together.
struct Collective {
    std::string function;                     // empty: they only wait
    std::vector<std::vector<Code>> operands;  // each is one word, or a vector's
    unsigned published_words = 0;             // the first so many are read by other lanes
    Code constants;                           // further arguments, each after a comma
    unsigned result_words = 1;
    Code members = "~0u";
};

// What the scheduler must be able to do.
struct Services {
    std::vector<std::pair<std::string, Code>> kinds;  // a name and a statement
    unsigned sent_words = 4;
    unsigned mail_words = 0;
    bool has_votes = false;
    bool has_barriers = false;
    bool has_convergence = false;
};

class Writer {
public:
    Writer(const ptx::Module& parsed, const ptx::Function& inlined, const Request& wanted, bool schedules);

    // Translates every instruction.
    std::vector<Node> write_kernel();
    std::string declarations() const;

    const ptx::Instruction& instruction() const { return *instruction_; }
    const ptx::Operand& operand(std::size_t index) const { return instruction_->operands[index]; }
    bool has(ptx::Modifier modifier) const { return instruction_->has(modifier); }
    std::optional<std::uint64_t> literal(std::size_t index) const;
    // NEAREST, TOWARD_ZERO, DOWN or UP.
    std::string_view rounding() const;
    Code line() const { return text("{}u", instruction_->line); }
    [[noreturn]] void refuse(std::string_view what = {}) const;

    // Cut to the width of the operand's type. Each can stand beside any operator.
    Code value(const ptx::Operand& source);
    Code value(std::size_t index) { return value(operand(index)); }
    // As an int or an int64_t if the operand's type is signed.
    Code number(std::size_t index);
    // The operand's elements, packed into 32-bit words.
    std::vector<Code> words(const ptx::Operand& source);

    void write(Code statement);
    // Unless `is_clean`, the bits above the type's width may be anything.
    void assign(const ptx::Operand& target, const Code& result, bool is_clean = true);
    void assign(const Code& result, bool is_clean = true);
    // From a uint or a vector of `count` words, in which the elements are packed.
    void assign_words(const ptx::Operand& target, const Code& result, unsigned count);
    bool is_read(const ptx::Operand& target) const { return target.is_register() && is_read_[target.index]; }

    // Returns its result, which must be used once, at once.
    Code collective(const Collective& call);
    void wait_for(std::string_view kind, const Code& members);

    // The address of a variable in its own space, as 64 bits if that is global.
    Code address_of(ptx::VariableIndex index);
    std::uint32_t window_for(const Origin& origin);

    const ptx::Module& module;
    const ptx::Function& kernel;
    const Request& request;
    const bool is_scheduled;
    const Origins origins;
    Library library;
    Services services;
    std::vector<Window> windows;
    std::set<std::uint32_t> images;  // those of the request's that are used
    std::uint64_t shared_bytes = 0;
    std::uint64_t local_bytes = 0;
    bool has_wide_shared_atomics = false;
    bool has_device_matrices = false;
    std::set<ptx::Space> generic_spaces;  // besides global: those that a generic address can lie in

private:
    void name_registers();
    void lay_out_memory();
    void write_instruction();
    void write_statements();
    void write_branch();
    void start_node(std::string_view name);
    Code guard() const;
    Code special_value(const ptx::Operand& source) const;

    const ptx::Instruction* instruction_ = nullptr;
    std::vector<std::string> names_;  // by register, as is the next
    std::vector<bool> is_read_;
    std::map<ptx::VariableIndex, std::uint64_t> addresses_;  // in shared or local memory
    std::vector<Node> nodes_;
    std::set<std::string> node_names_;
    std::vector<std::uint32_t> branching_nodes_;  // whose targets are still instructions
    bool has_comment_ = false;
};

// "7u", "0x3f800000u", "256ul"
Code literal_code(std::uint64_t bits, unsigned width);
// A lone word, or "uvec2(a, b)".
Code vector_code(const std::vector<Code>& words);
// An operand's elements, or itself.
std::span<const ptx::Operand> parts_of(const ptx::Operand& operand);

// One for each family, or a few.
void write_integer(Writer& writer);
void write_bits(Writer& writer);
void write_floating(Writer& writer);
void write_half(Writer& writer);
void write_approximation(Writer& writer);
void write_comparison(Writer& writer);
void write_conversion(Writer& writer);
void write_move(Writer& writer);
void write_memory(Writer& writer);
void write_atomic(Writer& writer);
void write_barrier(Writer& writer);
void write_warp(Writer& writer);
void write_matrix(Writer& writer);
void write_image(Writer& writer);

// The low word of an address in shared memory.
Code shared_address(Writer& writer, const ptx::Operand& address);
// "texture_16", by its argument offset.
std::string image_name(const Request& request, std::uint32_t image);

}  // namespace d4r::translate
