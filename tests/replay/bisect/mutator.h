// Edits the text of a kernel at random: one instruction that is made wrong, among many changes that do no harm.
#pragma once

#include <map>
#include <random>
#include <set>

#include "ptx/syntax.h"

namespace d4r::test {

struct Mutant {
    std::string harmless;  // the module with the harmless edits alone
    std::string faulty;
    std::uint32_t line = 0;  // of the fault, in the original
    std::string kind;
    std::string description;
};

class Mutator {
public:
    Mutator(const std::string& source, const std::string& kernel, std::uint32_t seed);

    Mutant next(unsigned harmless_edits);

private:
    // An instruction in pieces, with what has been put around it.
    struct Statement {
        std::string guard;
        std::string mnemonic;
        std::vector<std::string> operands;
        std::string before;
        std::string after;
        std::uint32_t shown_at = 0;  // the statement whose place it has taken
        bool is_edited = false;

        std::string text() const;
    };

    std::size_t below(std::size_t count) { return random_() % count; }
    const ptx::Instruction& instruction(std::size_t index) const { return kernel_->instructions[index]; }
    std::string new_register(ptx::Type type);
    std::string render() const;

    bool edit_harmlessly(std::size_t index);
    bool rename(std::size_t index);
    bool route_through_copy(std::size_t index);
    bool insert_dead_code(std::size_t index);
    bool split(std::size_t index);
    bool commute(std::size_t index);
    bool swap_with_next(std::size_t index);

    bool plant(std::string_view kind, std::size_t index);
    bool change_constant(std::size_t index);
    bool change_operand(std::size_t index);
    bool change_offset(std::size_t index);
    bool replace_word(std::size_t index, std::initializer_list<std::pair<std::string_view, std::string_view>> words);

    ptx::Module module_;
    const ptx::Function* kernel_;
    std::mt19937 random_;
    std::vector<Statement> original_;
    std::set<std::uint32_t> block_starts_;
    std::vector<bool> is_scoped_;  // by register: declared in a nested scope, or a part of a vector

    std::vector<Statement> statements_;
    std::map<std::string, std::string> new_names_;
    std::string declarations_;
    unsigned new_registers_ = 0;
};

}  // namespace d4r::test
