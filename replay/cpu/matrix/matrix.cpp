// Decodes mma, and hands the other matrix instructions to their decoders.
#include "replay/cpu/matrix/matrix.h"

#include <algorithm>

#include "replay/cpu/matrix/decode.h"

namespace d4r::cpu {
namespace matrix {
namespace {

using ptx::Modifier;

struct RegisterCounts {
    unsigned d = 0;
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
};

template <typename Description>
struct Decoded {
    Description product;
    RegisterCounts counts;
    void (*multiply)(const Description&, const Fragments&) = nullptr;
};

template <typename Description>
void run_product(Warp& warp, const Operation& operation) {
    const auto& decoded = operation.data<Decoded<Description>>();
    const Slot* slot = operation.slots;
    const auto take = [&](auto& rows, unsigned count) {
        for (unsigned index = 0; index < count; ++index) {
            rows[index] = warp.row(*slot++);
        }
    };
    Fragments fragments;
    take(fragments.d, decoded.counts.d);
    take(fragments.a, decoded.counts.a);
    take(fragments.b, decoded.counts.b);
    take(fragments.c, decoded.counts.c);
    decoded.multiply(decoded.product, fragments);
}

template <typename Description>
void emit_decoded(Builder& builder, const Decoded<Description>& decoded, const std::vector<Value>& d,
                  const std::vector<Value>& inputs) {
    const RegisterCounts& counts = decoded.counts;
    if (d.size() != counts.d || inputs.size() != counts.a + counts.b + counts.c) {
        builder.refuse("its fragments have the wrong number of registers");
    }
    builder.emit(plain<run_product<Description>>(), d, inputs, {.data = builder.keep(decoded)});
}

void decode_mma(Builder& builder, const ptx::Instruction& instruction) {
    std::vector<Value> inputs;
    for (const ptx::Operand& operand : instruction.operands.subspan(1)) {
        builder.add_sources(inputs, operand);
    }
    std::vector<Value> d;
    builder.add_destinations(d, instruction.operands[0]);

    const Shape shape = shape_of(builder, instruction);
    const auto& types = instruction.types;
    if (shape.m == 8 && types[1] == ptx::Type::f16) {
        const QuadPairProduct product{.half_d = types[0] == ptx::Type::f16,
                                      .half_c = types[3] == ptx::Type::f16,
                                      .a_by_rows = instruction.layouts[0] == Modifier::row,
                                      .b_by_rows = instruction.layouts[1] == Modifier::row,
                                      .exact = builder.numerics() == Numerics::ieee};
        const RegisterCounts counts{product.half_d ? 4U : 8U, 2, 2, product.half_c ? 4U : 8U};
        emit_decoded<QuadPairProduct>(builder, {product, counts, multiply}, d, inputs);
        return;
    }
    Product product{.d = types[0], .a = types[1], .b = types[2], .c = types[3], .m = shape.m, .k = shape.k};
    apply_modifiers(product, builder, instruction);
    emit_product(builder, product, d, inputs);
}

}  // namespace

Shape shape_of(const Builder& builder, const ptx::Instruction& instruction) {
    static constexpr std::pair<Modifier, Shape> shapes[] = {
        {Modifier::m16n8k16, {16, 8, 16}},   {Modifier::m16n8k32, {16, 8, 32}}, {Modifier::m16n8k8, {16, 8, 8}},
        {Modifier::m16n8k4, {16, 8, 4}},     {Modifier::m16n8k64, {16, 8, 64}}, {Modifier::m16n8k128, {16, 8, 128}},
        {Modifier::m16n8k256, {16, 8, 256}}, {Modifier::m8n8k4, {8, 8, 4}},     {Modifier::m8n8k16, {8, 8, 16}},
        {Modifier::m8n8k32, {8, 8, 32}},     {Modifier::m8n8k128, {8, 8, 128}}, {Modifier::m16n16k8, {16, 16, 8}},
        {Modifier::m16n16k16, {16, 16, 16}}, {Modifier::m8n32k16, {8, 32, 16}}, {Modifier::m32n8k16, {32, 8, 16}},
    };
    const auto* const found = std::find_if(std::begin(shapes), std::end(shapes),
                                           [&](const auto& entry) { return instruction.has(entry.first); });
    if (found == std::end(shapes)) {
        builder.refuse("its shape is unknown");
    }
    return found->second;
}

void apply_modifiers(Product& product, const Builder& builder, const ptx::Instruction& instruction) {
    choose_method(product, builder.numerics());
    if (instruction.has(Modifier::xor_)) {
        product.method = Method::xor_count;
    }
    product.saturate = instruction.has(Modifier::satfinite);
    switch (instruction.rounding()) {
        case Modifier::rz: product.rounding = RoundingMode::toward_zero; break;
        case Modifier::rm: product.rounding = RoundingMode::down; break;
        case Modifier::rp: product.rounding = RoundingMode::up; break;
        default: break;
    }
}

void emit_product(Builder& builder, const Product& product, const std::vector<Value>& d,
                  const std::vector<Value>& inputs) {
    const RegisterCounts counts{product.d_registers(), product.a_registers(), product.b_registers(),
                                product.c_registers()};
    const VectorProduct fast = vector_product(product);
    emit_decoded<Product>(builder, {product, counts, fast != nullptr ? fast : VectorProduct{multiply}}, d, inputs);
}

}  // namespace matrix

void decode_matrix(Builder& builder, const ptx::Instruction& instruction) {
    switch (instruction.opcode) {
        case ptx::Opcode::mma: return matrix::decode_mma(builder, instruction);
        case ptx::Opcode::wmma_mma: return matrix::decode_wmma_product(builder, instruction);
        case ptx::Opcode::wmma_load:
        case ptx::Opcode::wmma_store: return matrix::decode_wmma_transfer(builder, instruction);
        default: return matrix::decode_tile_transfer(builder, instruction);
    }
}

}  // namespace d4r::cpu
