// What the decoders of the matrix instructions share.
#pragma once

#include "replay/cpu/builder.h"
#include "replay/cpu/matrix/product.h"

namespace d4r::cpu::matrix {

struct Shape {
    unsigned m = 0;
    unsigned n = 0;
    unsigned k = 0;
};

Shape shape_of(const Builder& builder, const ptx::Instruction& instruction);

// Completes a product whose types and size are set, from the instruction's modifiers and the numerics.
void apply_modifiers(Product& product, const Builder& builder, const ptx::Instruction& instruction);

// `inputs` holds the registers of A, then of B, then of C.
void emit_product(Builder& builder, const Product& product, const std::vector<Value>& d,
                  const std::vector<Value>& inputs);

void decode_wmma_product(Builder& builder, const ptx::Instruction& instruction);
void decode_wmma_transfer(Builder& builder, const ptx::Instruction& instruction);
// ldmatrix, stmatrix and movmatrix.
void decode_tile_transfer(Builder& builder, const ptx::Instruction& instruction);

}  // namespace d4r::cpu::matrix
