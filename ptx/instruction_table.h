// What the instruction table (ptx/forms.def) says of a mnemonic, and the list of every mnemonic that it allows.
#pragma once

#include <string>
#include <vector>

#include "ptx/vocabulary.h"

namespace d4r::ptx {

enum class Family : std::uint8_t {
    invalid,
    integer,        // arithmetic, carries, dot products
    bits,           // logic (on predicates too), shifts, fields, prmt
    floating,       // exactly rounded f32 and f64
    half,           // exactly rounded f16 and bf16, scalar and packed
    approximation,  // every .approx form, and div.full
    comparison,     // set, setp, selp, slct, testp
    conversion,     // cvt, cvt.pack
    video,
    move,  // mov, cvta, isspacep
    memory,
    atomic,
    async_copy,
    barrier,  // barriers, fences, mbarrier
    warp,
    matrix,
    texture,
    surface,
    control,
};

std::string_view name_of(Family family);

// An instruction without its operands: `fma.rn.ftz.f32`.
struct Mnemonic {
    Opcode opcode = Opcode::invalid;
    Family family = Family::invalid;
    std::array<Type, 4> types{};        // in written order: cvt's are destination, source; mma's are D, A, B, C
    std::array<Modifier, 2> layouts{};  // row and col, in written order
    ModifierSet modifiers;

    bool has(Modifier modifier) const { return modifiers.has(modifier); }
    Modifier which(std::initializer_list<Modifier> choices) const { return modifiers.which(choices); }

    Type type() const { return types[0]; }
    Space space() const;           // generic if none is named; shared for cp.async
    Modifier rounding() const;     // rn, rz, rm, rp, rna, rni, rzi, rmi, rpi, or none
    unsigned vector_size() const;  // 1 without v2, v4 or v8
};

enum class OperandRole : std::uint8_t {
    value,     // a register or an immediate; a vector of them if `count` is over 1
    constant,  // an immediate
    address,   // [base + offset]
    image,     // [handle, {coordinates}]; `type` and `count` describe the coordinates
    label,
    labels,  // the name of a .branchtargets list
};

struct OperandForm {
    OperandRole role = OperandRole::value;
    Type type = Type::none;
    std::uint8_t count = 1;
    bool braced = false;  // written as a vector even if `count` is 1
    bool written = false;
    bool optional = false;
    bool pairs = false;  // may be followed by `|p`, a second, predicate destination
};

// One legal mnemonic with its operands.
struct Form : Mnemonic {
    std::string text;  // as ptxas takes it
    std::vector<OperandForm> operands;
    unsigned minimum_sm = 0;  // 90 for what needs sm_90; 0 for all that sm_89 has
};

struct FormLookup {
    Form form;            // its opcode is invalid if there is a problem
    std::string problem;  // names the mnemonic: unknown, refused, or with modifiers that no form has
};

// Takes the modifiers in any order.
FormLookup find_form(std::string_view mnemonic);

// Every combination of modifiers and types that the table allows, in a fixed order. The cache hints and orderings of
// ld, st, atom and red multiply to many thousands.
std::vector<Form> legal_forms(Opcode opcode);

std::vector<Opcode> all_opcodes();

}  // namespace d4r::ptx
