// Decodes texture and surface instructions into operations, and answers their queries.
#include "replay/cpu/texture/texture.h"

#include <algorithm>
#include <cstring>

#include "formats/numbers.h"
#include "replay/cpu/texture/fetch.h"
#include "replay/cpu/texture/surface.h"

namespace d4r::cpu::texture {
namespace {

using ptx::Modifier;

// The position of the instruction's modifier among the choices, or their number if it has none of them.
unsigned choice_of(const ptx::Instruction& instruction, std::initializer_list<Modifier> choices) {
    return std::find(choices.begin(), choices.end(), instruction.which(choices)) - choices.begin();
}

Geometry instruction_geometry(const Builder& builder, const ptx::Instruction& instruction) {
    if (instruction.has(Modifier::dim_2dms) || instruction.has(Modifier::a2dms)) {
        builder.refuse("the driver API cannot make a multisample texture");
    }
    return static_cast<Geometry>(
        choice_of(instruction, {Modifier::dim_1d, Modifier::dim_2d, Modifier::dim_3d, Modifier::a1d, Modifier::a2d,
                                Modifier::cube, Modifier::acube}));
}

Value object_handle(Builder& builder, const ptx::Operand& handle) {
    if (handle.kind == ptx::OperandKind::variable) {
        builder.refuse("texture and surface references; only objects are recorded");
    }
    return builder.source(handle);
}

// Appends three values: `count` elements of the vector from `first` on, and then zeros.
void add_triple(Builder& builder, std::vector<Value>& values, const ptx::Operand& operand, unsigned first,
                unsigned count) {
    const auto elements = operand.kind == ptx::OperandKind::vector ? operand.elements : std::span(&operand, 1);
    for (unsigned index = 0; index < 3; ++index) {
        const bool is_given = index < count && first + index < elements.size();
        values.push_back(is_given ? builder.source(elements[first + index]) : builder.constant(0));
    }
}

// The handle, the layer and three coordinates.
std::vector<Value> image_address(Builder& builder, const ptx::Operand& image, Geometry geometry) {
    if (image.elements.size() != 2) {
        builder.refuse("a separate sampler");
    }
    const ptx::Operand& coordinates = image.elements[1];
    const bool layered = is_layered(geometry);
    std::vector<Value> values = {object_handle(builder, image.elements[0]),
                                 layered ? builder.source(coordinates.elements[0]) : builder.constant(0)};
    add_triple(builder, values, coordinates, layered ? 1 : 0, coordinate_count(geometry));
    return values;
}

// ptxas converts a texel to f16 after the read, as cvt.rn does.
std::uint32_t texel_as_f16(float value) {
    return encode_f16(value);
}

std::uint32_t texels_as_f16x2(float low, float high) {
    return texel_as_f16(low) | texel_as_f16(high) << 16;
}

void emit_fetch(Builder& builder, const ptx::Instruction& instruction, const Fetch& fetch,
                const std::vector<Value>& inputs) {
    std::vector<Value> outputs;
    builder.add_destinations(outputs, instruction.operands[0]);
    const ptx::Type type = instruction.type();
    const bool converts = type == ptx::Type::f16 || type == ptx::Type::f16x2;
    std::vector<Value> texel;
    for (unsigned index = 0; index < 4; ++index) {
        texel.push_back(converts || index >= instruction.vector_size() ? builder.temporary() : outputs[index]);
    }
    builder.emit(fetch.integer_coordinates ? indexing_handler() : sampling_handler(), texel, inputs,
                 {.data = builder.keep(fetch)});
    for (unsigned index = 0; converts && index < instruction.vector_size(); ++index) {
        if (type == ptx::Type::f16) {
            builder.emit(scalar<texel_as_f16>(), {outputs[index]}, {texel[index]});
        } else {
            builder.emit(scalar<texels_as_f16x2>(), {outputs[index]}, {texel[2 * index], texel[2 * index + 1]});
        }
    }
    if (instruction.operands[0].kind == ptx::OperandKind::pair) {
        // Every texel is resident.
        builder.copy(outputs.back(), builder.constant(~std::uint32_t{0}));
    }
}

void decode_fetch(Builder& builder, const ptx::Instruction& instruction) {
    Fetch fetch;
    fetch.geometry = instruction_geometry(builder, instruction);
    fetch.level_choice = instruction.has(Modifier::level)  ? LevelChoice::given
                         : instruction.has(Modifier::grad) ? LevelChoice::from_gradients
                                                           : LevelChoice::base;
    const bool has_gradients = fetch.level_choice == LevelChoice::from_gradients;
    // With gradients, ptxas passes integer coordinates on as the bits of floats.
    fetch.integer_coordinates = instruction.types[1] == ptx::Type::s32 && !has_gradients;
    fetch.gathers = instruction.opcode == ptx::Opcode::tld4;
    fetch.gathered_channel = choice_of(instruction, {Modifier::r, Modifier::g, Modifier::b, Modifier::a});
    fetch.exact = builder.numerics() == Numerics::ieee;
    if (instruction.type() == ptx::Type::f16x2 && instruction.vector_size() != 2) {
        builder.refuse("a texel has only two f16x2 values");
    }

    const auto& operands = instruction.operands;
    const unsigned count = coordinate_count(fetch.geometry);
    std::vector<Value> inputs = image_address(builder, operands[1], fetch.geometry);
    // A depth to compare with can follow the offsets. It has no effect, since no sampler of the driver API compares.
    const std::size_t offsets_at = has_gradients ? 4 : fetch.level_choice == LevelChoice::given ? 3 : 2;
    fetch.has_offsets = offsets_at < operands.size() && operands[offsets_at].type == ptx::Type::s32;
    add_triple(builder, inputs, operands[fetch.has_offsets ? offsets_at : 0], 0, fetch.has_offsets ? count : 0);
    inputs.push_back(fetch.level_choice == LevelChoice::given ? builder.source(operands[2]) : builder.constant(0));
    if (has_gradients) {
        add_triple(builder, inputs, operands[2], 0, count);
        add_triple(builder, inputs, operands[3], 0, count);
    }
    emit_fetch(builder, instruction, fetch, inputs);
}

void decode_surface_access(Builder& builder, const ptx::Instruction& instruction) {
    const bool loads = instruction.opcode == ptx::Opcode::suld;
    std::vector<Value> elements;
    if (loads) {
        builder.add_destinations(elements, instruction.operands[0]);
    } else {
        builder.add_sources(elements, instruction.operands[1]);
    }
    const unsigned bits = ptx::bits_of(instruction.type());
    std::vector<Value> rows;
    for (const Value& element : elements) {
        rows.push_back(element.low_word());
        if (bits == 64) {
            rows.push_back(element.high_word());
        }
    }

    SurfaceAccess access;
    access.geometry = instruction_geometry(builder, instruction);
    access.out_of_range = instruction.has(Modifier::clamp)  ? OutOfRange::clamp
                          : instruction.has(Modifier::zero) ? OutOfRange::zero
                                                            : OutOfRange::trap;
    access.formatted = instruction.has(Modifier::p);
    access.rows = rows.size();
    access.bytes_in_row = std::min(bits / 8, 4U);
    access.reduction =
        static_cast<Reduction>(choice_of(instruction, {Modifier::add, Modifier::min, Modifier::max, Modifier::and_}));
    access.is_signed = ptx::is_signed(instruction.type());
    if (rows.size() > 4 || (access.formatted && bits < 32)) {
        builder.refuse("ptxas does not accept it either");
    }

    std::vector<Value> inputs = image_address(builder, instruction.operands[loads ? 1 : 0], access.geometry);
    const Details details{.data = builder.keep(access)};
    if (loads) {
        builder.emit(surface_load_handler(), rows, inputs, details);
        return;
    }
    inputs.insert(inputs.end(), rows.begin(), rows.end());
    builder.emit(instruction.opcode == ptx::Opcode::sust ? surface_store_handler() : surface_reduction_handler(), {},
                 inputs, details);
}

struct ExtentQuery {
    ObjectKind kind;
    unsigned direction;
};

// Width, height and depth. The direction after an image's last one counts its layers, and any further one is 0.
std::array<std::int32_t, 3> reported_extents(const ImageView& view, const Level& level) {
    const bool is_texture = view.description->kind == ObjectKind::texture;
    const auto [width, height, slices] = level.size;
    switch (view.geometry) {
        case Geometry::line: return {width, is_texture && view.description->storage != ImageStorage::linear ? 1 : 0, 0};
        case Geometry::plane: return {width, height, 0};
        case Geometry::lines: return {width, slices, 0};
        case Geometry::cube: return {width, height, is_texture ? 0 : slices};
        case Geometry::cubes: return {width, height, is_texture ? slices / 6 : slices};
        default: return level.size;
    }
}

void run_extent_query(Warp& warp, const Operation& operation) {
    const auto& query = operation.data<ExtentQuery>();
    const std::uint32_t* const levels = warp.row(operation.slots[2]);
    PerLane<std::int32_t> extents{};
    for_each_image(warp, operation, operation.slots[1], query.kind, [&](const ImageView& view, LaneMask lanes) {
        for (const unsigned lane : Lanes(lanes)) {
            if (levels[lane] < view.level_count) {
                extents[lane] = reported_extents(view, view.levels[levels[lane]])[query.direction];
            }
        }
    });
    std::memcpy(warp.row(operation.slots[0]), extents.data(), row_bytes);
}

void decode_query(Builder& builder, const ptx::Instruction& instruction) {
    const ExtentQuery query{instruction.opcode == ptx::Opcode::txq ? ObjectKind::texture : ObjectKind::surface,
                            choice_of(instruction, {Modifier::width, Modifier::height, Modifier::depth})};
    if (query.direction == 3) {
        builder.refuse("NVIDIA's driver loads no kernel that asks an object for more than its width, height and depth");
    }
    const auto& operands = instruction.operands;
    if (operands[1].elements.empty()) {
        builder.refuse("a handle that is not in a register");
    }
    const Value handle = object_handle(builder, operands[1].elements[0]);
    const Value level = operands.size() > 2 ? builder.source(operands[2]) : builder.constant(0);
    builder.emit(plain<run_extent_query>(), {builder.destination(operands[0])}, {handle, level},
                 {.data = builder.keep(query)});
}

bool has_handle_tag(Words handle, Immediate tag) {
    return (handle.high & static_cast<std::uint32_t>(tag)) != 0;
}

// The test is of a tag that only references carry, so it is false for the handle of any object.
void decode_type_test(Builder& builder, const ptx::Instruction& instruction) {
    const unsigned bit = instruction.type() == ptx::Type::texref       ? 29
                         : instruction.type() == ptx::Type::samplerref ? 30
                                                                       : 31;
    builder.emit(scalar<has_handle_tag>(), {builder.destination(instruction.operands[0])},
                 {object_handle(builder, instruction.operands[1])}, {.immediate = std::uint64_t{1} << bit});
}

}  // namespace
}  // namespace d4r::cpu::texture

namespace d4r::cpu {

void decode_image_instruction(Builder& builder, const ptx::Instruction& instruction) {
    switch (instruction.opcode) {
        case ptx::Opcode::tex:
        case ptx::Opcode::tld4: return texture::decode_fetch(builder, instruction);
        case ptx::Opcode::txq:
        case ptx::Opcode::suq: return texture::decode_query(builder, instruction);
        case ptx::Opcode::istypep: return texture::decode_type_test(builder, instruction);
        default: return texture::decode_surface_access(builder, instruction);
    }
}

}  // namespace d4r::cpu
