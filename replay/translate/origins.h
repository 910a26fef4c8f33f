// Where the address or handle in each register comes from, so that an access need not search for its memory.
#pragma once

#include "ptx/syntax.h"

namespace d4r::translate {

struct Origin {
    enum class Kind : std::uint8_t {
        unset,
        constant,
        number,     // an argument that is not followed, so neither a pointer nor a handle
        opaque,     // loaded or computed: an offset if it is added to a pointer, and else any pointer
        argument,   // the word at offset `index` of the arguments, perhaps plus an offset
        variable,   // the address of module variable `index`, likewise
        parameter,  // the address of byte `index` of the arguments, or of some byte if that is no_index
        shared,
        local,
        mixed,
    };

    Kind kind = Kind::unset;
    std::uint32_t index = 0;

    friend bool operator==(const Origin&, const Origin&) = default;
};

// Holds for every value that a register ever has. `words` are the offsets of the arguments to follow, and
// `halves` those among them that have 4 bytes. Both ascend.
class Origins {
public:
    Origins(const ptx::Module& module, const ptx::Function& kernel, std::vector<std::uint32_t> words,
            std::vector<std::uint32_t> halves);

    // Of a register, a variable, an immediate or an address.
    Origin of(const ptx::Operand& operand) const;

private:
    Origin result_of(const ptx::Instruction& instruction, std::size_t element) const;
    std::optional<Origin> half_taken_by(const ptx::Instruction& instruction) const;

    const ptx::Module& module_;
    std::vector<std::uint32_t> words_;
    std::vector<std::uint32_t> halves_;
    std::vector<Origin> registers_;
};

}  // namespace d4r::translate
