// Encodes the few AVX2 instructions that chains are made of.
#pragma once

#include <cstdint>
#include <vector>

#include "replay/cpu/operation.h"

namespace d4r::cpu {

// The three fields of a VEX encoding that tell instructions apart.
struct VectorOpcode {
    std::uint8_t map = 1;     // 1: 0F, 2: 0F 38, 3: 0F 3A
    std::uint8_t prefix = 0;  // 1: 66
    std::uint8_t code = 0;
};

namespace avx2 {

inline constexpr VectorOpcode vmovdqa_load{1, 1, 0x6f};
inline constexpr VectorOpcode vmovdqa_store{1, 1, 0x7f};
inline constexpr VectorOpcode vpaddd{1, 1, 0xfe};
inline constexpr VectorOpcode vpsubd{1, 1, 0xfa};
inline constexpr VectorOpcode vpmulld{2, 1, 0x40};
inline constexpr VectorOpcode vpmaxud{2, 1, 0x3f};
inline constexpr VectorOpcode vpand{1, 1, 0xdb};
inline constexpr VectorOpcode vpor{1, 1, 0xeb};
inline constexpr VectorOpcode vpxor{1, 1, 0xef};
inline constexpr VectorOpcode vpcmpeqd{1, 1, 0x76};
inline constexpr VectorOpcode vpcmpgtd{1, 1, 0x66};
inline constexpr VectorOpcode vaddps{1, 0, 0x58};
inline constexpr VectorOpcode vmulps{1, 0, 0x59};
inline constexpr VectorOpcode vsubps{1, 0, 0x5c};
inline constexpr VectorOpcode vcvtdq2ps{1, 0, 0x5b};
inline constexpr VectorOpcode vfmadd231ps{2, 1, 0xb8};

enum class Shift : std::uint8_t { right = 2, right_signed = 4, left = 6 };
enum class Comparison : std::uint8_t { equal = 0, less = 1, less_or_equal = 2, unordered = 3 };

}  // namespace avx2

// Appends functions of the type void(Warp*), each one loop over the four eighths of a warp. Registers are the numbers
// of ymm0 to ymm15. The first argument stays in rdi, which moves on by 32 bytes each turn.
class Assembler {
public:
    using Register = unsigned;

    const std::vector<std::uint8_t>& bytes() const { return bytes_; }

    // Returns the function's offset.
    std::size_t begin_function() {
        constexpr std::uint8_t breakpoint = 0xcc;
        bytes_.resize((bytes_.size() + 15) / 16 * 16, breakpoint);
        const std::size_t start = bytes_.size();
        add({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64
        add({0x48, 0x8d, 0x87});        // lea rax, [rdi + row_bytes]
        add_word(row_bytes);
        return start;
    }

    void begin_loop() { loop_ = bytes_.size(); }

    void end_function() {
        add({0x48, 0x83, 0xc7, 0x20});  // add rdi, 32
        add({0x48, 0x39, 0xc7});        // cmp rdi, rax
        add({0x0f, 0x85});              // jne loop
        add_word(static_cast<std::uint32_t>(loop_ - (bytes_.size() + 4)));
        add({0xc5, 0xf8, 0x77, 0xc3});  // vzeroupper; ret
    }

    void binary(VectorOpcode opcode, Register result, Register first, Register second) {
        add_vex(opcode, result, first, second);
        add({0xc0 | (result & 7) << 3 | (second & 7)});
    }

    void unary(VectorOpcode opcode, Register result, Register source) { binary(opcode, result, 0, source); }

    void shift(avx2::Shift kind, Register result, Register source, unsigned count) {
        binary({1, 1, 0x72}, static_cast<Register>(kind), result, source);
        add({count});
    }

    void compare_reals(avx2::Comparison comparison, Register result, Register first, Register second) {
        binary({1, 0, 0xc2}, result, first, second);
        add({static_cast<unsigned>(comparison)});
    }

    void blend(Register result, Register if_clear, Register if_set, Register mask) {
        binary({3, 1, 0x4a}, result, if_clear, if_set);
        add({mask << 4});
    }

    void load(Register result, Slot slot) { with_memory(avx2::vmovdqa_load, result, slot); }
    void store(Slot slot, Register source) { with_memory(avx2::vmovdqa_store, source, slot); }

private:
    void add(std::initializer_list<unsigned> values) {
        for (const unsigned value : values) {
            bytes_.push_back(static_cast<std::uint8_t>(value));
        }
    }

    void add_word(std::uint32_t word) { add({word, word >> 8, word >> 16, word >> 24}); }

    void add_vex(VectorOpcode opcode, Register in_reg, Register in_vvvv, Register in_rm) {
        constexpr unsigned no_index = 0x40;
        constexpr unsigned wide = 0x04;
        add({0xc4, (~in_reg & 8) << 4 | no_index | (~in_rm & 8) << 2 | opcode.map,
             (~in_vvvv & 15) << 3 | wide | opcode.prefix, opcode.code});
    }

    void with_memory(VectorOpcode opcode, Register vector, Slot slot) {
        constexpr unsigned rdi_plus_word = 0x87;
        add_vex(opcode, vector, 0, 0);
        add({rdi_plus_word | (vector & 7) << 3});
        add_word(static_cast<std::uint32_t>(slot));
    }

    std::vector<std::uint8_t> bytes_;
    std::size_t loop_ = 0;
};

}  // namespace d4r::cpu
