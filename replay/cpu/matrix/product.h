// D = A * B + C on the fragments of one warp, as each generation of tensor core computes it.
//
// All shapes are 8 columns wide and share one layout. Lane 4g + t holds, with E elements in a register:
//   A  register j: row g + 8 * (j % (m / 8)), k = 4E * (j / (m / 8)) + E * t + element
//   B  register j: column g, k = 4E * j + E * t + element
//   C  element i, counted through its registers: row g + 8 * (i / 2), column 2t + i % 2
#pragma once

#include <array>
#include <cstdint>

#include "ptx/vocabulary.h"
#include "replay/cpu/matrix/sums.h"
#include "replay/cpu/numerics.h"

namespace d4r::cpu::matrix {

enum class Method : std::uint8_t {
    aligned_blocks,  // a chain of aligned sums that starts from C
    fp8_as_f16,      // Hopper's FP8: f16 blocks from zero, first of the k with k % 4 < 2; then an ordinary add of C
    fused_chain,     // f64: one fused multiply-add for each k in turn
    exact,
    integer,
    and_count,
    xor_count,
};

struct Product {
    ptx::Type d = ptx::Type::f32;
    ptx::Type a = ptx::Type::f16;
    ptx::Type b = ptx::Type::f16;
    ptx::Type c = ptx::Type::f32;
    unsigned m = 16;
    unsigned k = 16;
    RoundingMode rounding = RoundingMode::nearest_even;  // f64 only
    bool saturate = false;                               // integers only

    // Set by choose_method.
    Method method = Method::exact;
    unsigned block = 0;  // products in one aligned sum
    Alignment alignment;

    // Registers of each fragment; those of f64 have 64 bits.
    unsigned a_registers() const;
    unsigned b_registers() const;
    unsigned c_registers() const;
    unsigned d_registers() const;
};

// Says how that generation sums the product's types. For b1 it chooses and_count.
void choose_method(Product& product, Numerics numerics);

// Each pointer is to a register's 32 words, and for f64 to its low words followed by its high words. The inputs may
// repeat, and D may be among them.
struct Fragments {
    std::array<std::uint32_t*, 8> d;
    std::array<const std::uint32_t*, 8> a;
    std::array<const std::uint32_t*, 4> b;
    std::array<const std::uint32_t*, 8> c;
};

// The plain model, for every product and every input.
void multiply(const Product& product, const Fragments& fragments);

// Gives the bits of `multiply`, which it calls for inputs that are very far from 1.
using VectorProduct = void (*)(const Product& product, const Fragments& fragments);
// Null if the product or the processor has no vector code.
VectorProduct vector_product(const Product& product);

// mma.m8n8k4 on f16: four separate products, each on a pair of quads, with layouts of their own.
struct QuadPairProduct {
    bool half_d = false;
    bool half_c = false;
    bool a_by_rows = true;
    bool b_by_rows = false;
    bool exact = false;
};

void multiply(const QuadPairProduct& product, const Fragments& fragments);

}  // namespace d4r::cpu::matrix
