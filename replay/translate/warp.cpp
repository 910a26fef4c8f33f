// Barriers, shuffles, votes and the matrix instructions.
#include "replay/cpu/matrix/product.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

void write_block_barrier(Writer& writer) {
    if (!writer.is_scheduled) {
        writer.write("sync_block();");
        return;
    }
    const bool reduces = writer.has(ptx::Modifier::red);
    const std::size_t first = reduces ? 1 : 0;
    const std::size_t end = writer.instruction().operands.size() - first;
    if (reduces) {
        writer.write(text("sent[0] = uint({});", writer.value(end)));
    }
    writer.write(text("sent[1] = {}, sent[2] = {}, sent[3] = {}u;", writer.value(first),
                      first + 1 < end ? writer.value(first + 1) : "0u", writer.has(ptx::Modifier::arrive) ? 1 : 0));
    writer.services.has_barriers = true;
    writer.services.has_votes = writer.services.has_votes || reduces;
    writer.wait_for("BARRIER", "~0u");
    if (reduces) {
        writer.assign(writer.has(ptx::Modifier::popc)   ? "received.x & 0xffffu"
                      : writer.has(ptx::Modifier::and_) ? "received.x >> 16 == 0u"
                                                        : "received.x << 16 != 0u");
    }
}

void assign_second(Writer& writer, const Code& truth) {
    if (writer.operand(0).kind == ptx::OperandKind::pair && writer.is_read(writer.operand(0).elements[1])) {
        writer.assign(writer.operand(0).elements[1], truth);
    }
}

// For a result that the predicate after it is drawn from.
void assign_both(Writer& writer, const Code& result, std::string_view test) {
    writer.write(text("words.x = {};", result));
    assign_second(writer, text("words.x {}", test));
    writer.assign("words.x");
}

void write_tile_transfer(Writer& writer) {
    const bool loads = writer.instruction().opcode == ptx::Opcode::ldmatrix;
    const ptx::Operand& tiles = writer.operand(loads ? 0 : 1);
    const std::size_t count = parts_of(tiles).size();
    Collective call{.function = loads ? "ldmatrix" : "stmatrix",
                    .operands = {{shared_address(writer, writer.operand(loads ? 1 : 0))}},
                    .published_words = loads ? 1U : 5U,
                    .constants = text(", {}u, {}", count, writer.has(ptx::Modifier::trans)),
                    .result_words = loads ? 4U : 0U};
    if (!loads) {
        call.operands.push_back(writer.words(tiles));
        call.operands.back().resize(4, "0u");
    }
    call.operands.push_back({writer.line()});
    const Code result = writer.collective(call);
    if (loads) {
        writer.assign_words(tiles, result, 4);
    } else if (!result.empty()) {
        writer.write(result + ";");
    }
}

// The constant that tells library/tensor.glsl how the chosen generation adds up this product.
Code product_form(const cpu::matrix::Product& product) {
    const bool adds_last = product.method == cpu::matrix::Method::fp8_as_f16;
    const auto describe = [&](ptx::Type type) -> std::pair<std::string_view, int> {
        switch (type) {
            case ptx::Type::f16: return {"OF_F16", -14};
            case ptx::Type::bf16: return {"OF_BF16", -126};
            case ptx::Type::tf32: return {"OF_TF32", -126};
            case ptx::Type::e4m3: return {"OF_E4M3", adds_last ? -14 : -6};
            default: return {"OF_E5M2", -14};
        }
    };
    const unsigned elements = 32 / ptx::bits_of(product.a);
    const unsigned block_elements = adds_last ? 2 : elements;
    return text("Product(uvec2({}, {}), ivec2({}, {}), {}u, {}u, {}u, {}, {}, {}, {}, {:#x}u)",
                describe(product.a).first, describe(product.b).first, describe(product.a).second,
                describe(product.b).second, product.k / elements, product.block / block_elements, block_elements,
                adds_last, product.d == ptx::Type::f16, product.alignment.fraction_bits,
                product.alignment.least_exponent, ~0U << (23 - product.alignment.f32_fraction_bits));
}

void write_product(Writer& writer) {
    const auto& types = writer.instruction().types;
    const bool has_bytes = types[1] == ptx::Type::s8 || types[1] == ptx::Type::u8;
    Collective call{
        .operands = {writer.words(writer.operand(1)), writer.words(writer.operand(2)), writer.words(writer.operand(3))},
        .published_words = 6,
        .result_words = 4};
    const auto words = static_cast<unsigned>(4 * call.operands[1].size());
    if (call.operands[0].size() != 2 * call.operands[1].size() || types[1] == ptx::Type::f64 ||
        (!has_bytes && !ptx::is_float(types[1]))) {
        writer.refuse();
    }
    call.operands[0].resize(4, "0u");
    call.operands[1].resize(2, "0u");
    call.operands[2].resize(4, "0u");
    cpu::matrix::Product product{
        .d = types[0], .a = types[1], .b = types[2], .c = types[3], .k = words * 32 / ptx::bits_of(types[1])};
    cpu::matrix::choose_method(product, writer.request.numerics);
    call.function = text("mma_k{}_{}_{}_{}{}", product.k, ptx::name_of(product.d), ptx::name_of(product.a),
                         ptx::name_of(product.b), writer.has(ptx::Modifier::satfinite) ? "_satfinite" : "");
    Code body = has_bytes ? text("mma_bytes(a, b, c, {}u, {}u, {}u, {})", words, ptx::is_signed(product.a) ? 128 : 0,
                                 ptx::is_signed(product.b) ? 128 : 0, writer.has(ptx::Modifier::satfinite))
                          : text("mma_floats(a, b, c, {})", product_form(product));
    const bool fits_device = product.a == product.b && (product.a == ptx::Type::f16 || product.a == ptx::Type::e4m3);
    if (fits_device && writer.request.relaxed.matrices && writer.request.target.matrices != Matrices::none &&
        !writer.is_scheduled) {
        body = text("multiply_add_{}_{}(a, b, c)", ptx::name_of(product.a), ptx::name_of(product.d));
        writer.has_device_matrices = true;
    }
    writer.library.add(
        text("uvec4 {}(const uvec4 a, const uvec2 b, const uvec4 c) {{\n    return {};\n}}", call.function, body));
    writer.assign_words(writer.operand(0), writer.collective(call), 4);
}

}  // namespace

void write_barrier(Writer& writer) {
    switch (writer.instruction().opcode) {
        case ptx::Opcode::bar:
        case ptx::Opcode::barrier: return write_block_barrier(writer);
        case ptx::Opcode::bar_warp_sync:
            if (writer.is_scheduled) {
                writer.collective({.result_words = 0, .members = writer.value(0)});
            } else {
                writer.write("sync_warp();");
            }
            return;
        case ptx::Opcode::membar:
        case ptx::Opcode::fence:
            return writer.write(writer.has(ptx::Modifier::cta) ? "fence_block();" : "fence_device();");
        case ptx::Opcode::griddepcontrol: return;
        default: writer.refuse();
    }
}

void write_warp(Writer& writer) {
    using enum ptx::Modifier;
    const ptx::Instruction& instruction = writer.instruction();
    // activemask, and the forms from before sm_70, take whichever lanes are running.
    Code members = writer.has(sync) ? writer.value(instruction.operands.back()) : "present_lanes()";
    if (!writer.has(sync) && writer.is_scheduled) {
        writer.services.has_convergence = true;
        writer.wait_for("CONVERGENCE", "0u");
        writer.write("words.y = received.x;");
        members = "words.y";
    }
    switch (instruction.opcode) {
        case ptx::Opcode::activemask: return writer.assign(members);
        case ptx::Opcode::shfl: {
            const Code source = text("lane_{}({}, {})", ptx::name_of(instruction.which({up, down, bfly, idx})),
                                     writer.value(2), writer.value(3));
            const Code result = writer.collective({"shuffle", {{writer.value(1)}, {source}}, 1, "", 1, members});
            assign_second(writer, source + " < 32u");
            return writer.assign(result);
        }
        case ptx::Opcode::vote: {
            writer.services.has_votes = true;
            const std::string function = text("vote_{}", ptx::name_of(instruction.which({all, any, uni, ballot})));
            const Code result =
                writer.collective({function, {{text("uint({})", writer.value(1))}, {members}}, 0, "", 1, members});
            return writer.assign(writer.has(ballot) ? result : result + " != 0u");
        }
        case ptx::Opcode::match: {
            std::vector<Code> value = writer.words(writer.operand(1));
            value.resize(2, "0u");
            return assign_both(
                writer,
                writer.collective({writer.has(all) ? "match_all" : "match_any", {value, {members}}, 2, "", 1, members}),
                "!= 0u");
        }
        case ptx::Opcode::redux: {
            constexpr ptx::Modifier operations[] = {add, and_, or_, xor_, min, max};
            const auto* const operation =
                std::find_if(std::begin(operations), std::end(operations), [&](auto each) { return writer.has(each); });
            const Code constants =
                text(", {}u, {}", operation - operations, ptx::is_signed(instruction.type()) ? "SIGN" : "0u");
            return writer.assign(
                writer.collective({"redux", {{writer.value(1)}, {members}}, 1, constants, 1, members}));
        }
        default: return assign_both(writer, writer.collective({"elect", {{members}}, 0, "", 1, members}), "== lane");
    }
}

void write_matrix(Writer& writer) {
    switch (writer.instruction().opcode) {
        case ptx::Opcode::mma: return write_product(writer);
        case ptx::Opcode::ldmatrix:
        case ptx::Opcode::stmatrix: return write_tile_transfer(writer);
        case ptx::Opcode::movmatrix: return writer.assign(writer.collective({"movmatrix", {{writer.value(1)}}, 1}));
        default: writer.refuse();
    }
}

}  // namespace d4r::translate
