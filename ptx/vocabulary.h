// The words of PTX as enumerations: types, state spaces, opcodes, modifiers and special registers.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace d4r::ptx {

// clang-format off
enum class Type : std::uint8_t {
    none, pred,
    b1, b8, b16, b32, b64, b128,
    u2, u4, u8, u16, u32, u64, u16x2,
    s2, s4, s8, s16, s32, s64, s16x2,
    e4m3, e5m2, e4m3x2, e5m2x2, f16, f16x2, bf16, bf16x2, tf32, f32, f64,
    texref, samplerref, surfref,
};
// clang-format on

constexpr bool is_unsigned(Type type) {
    return type >= Type::u2 && type <= Type::u16x2;
}

constexpr bool is_signed(Type type) {
    return type >= Type::s2 && type <= Type::s16x2;
}

constexpr bool is_float(Type type) {
    return type >= Type::e4m3 && type <= Type::f64;
}

// A reference to a texture, a sampler or a surface.
constexpr bool is_opaque(Type type) {
    return type >= Type::texref;
}

// The width of a whole value: 32 for f16x2 and tf32, 1 for pred, 64 for the opaque types.
unsigned bits_of(Type type);

enum class Space : std::uint8_t { generic, global, shared, local, constant, param };

enum class Opcode : std::uint8_t {
    // An instruction that is unknown, refused or malformed. It has no operands, and its function has a problem.
    invalid,
#define D4R_OPCODE(name, spelling) name,
#include "ptx/opcodes.def"
#undef D4R_OPCODE
};

enum class Modifier : std::uint8_t {
    none,
#define D4R_MODIFIER(name, spelling) name,
#include "ptx/modifiers.def"
#undef D4R_MODIFIER
};

// An instruction's modifiers, in no order.
class ModifierSet {
public:
    constexpr ModifierSet() = default;
    constexpr ModifierSet(std::initializer_list<Modifier> modifiers) {
        for (const Modifier modifier : modifiers) {
            add(modifier);
        }
    }

    constexpr bool has(Modifier modifier) const { return (words_[word_of(modifier)] & bit_of(modifier)) != 0; }
    constexpr void add(Modifier modifier) { words_[word_of(modifier)] |= bit_of(modifier); }
    constexpr void remove(Modifier modifier) { words_[word_of(modifier)] &= ~bit_of(modifier); }

    // The first of the choices that is present, else Modifier::none.
    constexpr Modifier which(std::initializer_list<Modifier> choices) const {
        for (const Modifier choice : choices) {
            if (has(choice)) {
                return choice;
            }
        }
        return Modifier::none;
    }

    friend bool operator==(const ModifierSet&, const ModifierSet&) = default;

private:
    static constexpr unsigned word_of(Modifier modifier) { return static_cast<unsigned>(modifier) / 64; }
    static constexpr std::uint64_t bit_of(Modifier modifier) {
        return std::uint64_t{1} << (static_cast<unsigned>(modifier) % 64);
    }

    std::array<std::uint64_t, 4> words_{};
};

// The w components of the vectors read as zero, so the parser turns them into immediates. The cluster registers are
// refused with the cluster instructions.
// clang-format off
enum class SpecialRegister : std::uint8_t {
    tid_x, tid_y, tid_z, ntid_x, ntid_y, ntid_z, ctaid_x, ctaid_y, ctaid_z, nctaid_x, nctaid_y, nctaid_z,
    laneid, warpid, nwarpid, smid, nsmid, gridid,
    lanemask_eq, lanemask_le, lanemask_lt, lanemask_ge, lanemask_gt,
    clock, clock_hi, clock64, globaltimer, globaltimer_lo, globaltimer_hi,
    total_smem_size, aggr_smem_size, dynamic_smem_size, current_graph_exec,
    reserved_smem_offset_begin, reserved_smem_offset_end, reserved_smem_offset_cap,
    reserved_smem_offset, envreg, pm, pm_64,  // numbered: the operand's value says which
};
// clang-format on

// Spellings, without a leading dot; a special register's has its % and no number.
std::string_view name_of(Type type);
std::string_view name_of(Space space);
std::string_view name_of(Opcode opcode);
std::string_view name_of(Modifier modifier);
std::string_view name_of(SpecialRegister special);

// These return `none` or `invalid` for a spelling that they do not know.
Type type_named(std::string_view name);
Opcode opcode_named(std::string_view name);
Modifier modifier_named(std::string_view name);

struct NumberedSpecialRegister {
    SpecialRegister special{};
    unsigned number = 0;
};

// Takes "%tid.x", "%laneid" or "%envreg3".
std::optional<NumberedSpecialRegister> special_register_named(std::string_view name);

}  // namespace d4r::ptx
