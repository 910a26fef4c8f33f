// Works out constants and type sizes in one pass, since SPIR-V defines each before its uses.
#include "replay/vulkan/constants.h"

#include <algorithm>
#include <cmath>

#include "formats/numbers.h"

namespace d4r::replay::vulkan {
namespace {

// Sizes stop growing here, far above any device's limits, so that their products cannot overflow.
constexpr std::uint64_t size_ceiling = std::uint64_t{1} << 31;

std::uint64_t low_bits(std::uint64_t value, std::uint32_t width) {
    return value << (64 - width) >> (64 - width);
}

std::int64_t sign_extended(std::uint64_t value, std::uint32_t width) {
    return static_cast<std::int64_t>(value << (64 - width)) >> (64 - width);
}

std::optional<std::uint64_t> signed_division(std::uint32_t opcode, std::int64_t left, std::int64_t right) {
    if (right == 0 || (right == -1 && left == INT64_MIN)) {
        return std::nullopt;
    }
    const std::int64_t remainder = left % right;
    const bool takes_divisor_sign = opcode == spv::OpSMod && remainder != 0 && (remainder < 0) != (right < 0);
    return opcode == spv::OpSDiv ? left / right : remainder + (takes_divisor_sign ? right : 0);
}

// `width` is that of the operands. An operation with one operand ignores `right`.
std::optional<std::uint64_t> fold(std::uint32_t opcode, std::uint64_t left, std::uint64_t right, std::uint32_t width) {
    const std::int64_t signed_left = sign_extended(left, width);
    const std::int64_t signed_right = sign_extended(right, width);
    switch (opcode) {
        case spv::OpUConvert: return left;
        case spv::OpSConvert: return signed_left;
        case spv::OpSNegate: return 0 - left;
        case spv::OpNot:
        case spv::OpLogicalNot: return ~left;
        case spv::OpIAdd: return left + right;
        case spv::OpISub: return left - right;
        case spv::OpIMul: return left * right;
        case spv::OpUDiv: return right == 0 ? std::nullopt : std::optional(left / right);
        case spv::OpUMod: return right == 0 ? std::nullopt : std::optional(left % right);
        case spv::OpSDiv:
        case spv::OpSRem:
        case spv::OpSMod: return signed_division(opcode, signed_left, signed_right);
        case spv::OpShiftLeftLogical: return left << right % width;
        case spv::OpShiftRightLogical: return left >> right % width;
        case spv::OpShiftRightArithmetic: return signed_left >> right % width;
        case spv::OpBitwiseOr:
        case spv::OpLogicalOr: return left | right;
        case spv::OpBitwiseAnd:
        case spv::OpLogicalAnd: return left & right;
        case spv::OpBitwiseXor: return left ^ right;
        case spv::OpIEqual:
        case spv::OpLogicalEqual: return left == right;
        case spv::OpINotEqual:
        case spv::OpLogicalNotEqual: return left != right;
        case spv::OpULessThan: return left < right;
        case spv::OpULessThanEqual: return left <= right;
        case spv::OpUGreaterThan: return left > right;
        case spv::OpUGreaterThanEqual: return left >= right;
        case spv::OpSLessThan: return signed_left < signed_right;
        case spv::OpSLessThanEqual: return signed_left <= signed_right;
        case spv::OpSGreaterThan: return signed_left > signed_right;
        case spv::OpSGreaterThanEqual: return signed_left >= signed_right;
        default: return std::nullopt;
    }
}

std::optional<std::uint64_t> float_bits(double value, const Instruction& type) {
    const bool is_ieee = type.operands.size() == 1;
    switch (is_ieee ? type.at(0) : 0) {
        case 64: return std::bit_cast<std::uint64_t>(value);
        case 32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
        case 16: return encode_f16(value);
        default: return std::nullopt;
    }
}

std::optional<std::uint64_t> integer_bits(double value, std::uint32_t width, bool is_signed) {
    const double end = std::ldexp(1.0, static_cast<int>(is_signed ? width - 1 : width));
    if (value != std::trunc(value) || value >= end || value < (is_signed ? -end : 0)) {
        return std::nullopt;
    }
    return low_bits(
        value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value),
        width);
}

}  // namespace

Constants::Constants(const SpirvModule& module, std::span<const Specialization> specializations) : module_(module) {
    for (const Instruction& each : module.instructions()) {
        if (each.function != 0 || each.result == 0) {
            continue;
        }
        const auto id = module.decoration(each.result, spv::DecorationSpecId);
        const auto wanted = std::find_if(specializations.begin(), specializations.end(),
                                         [&](const Specialization& other) { return other.id == id; });
        std::optional<std::uint64_t> value;
        if (wanted != specializations.end()) {
            value = specialize(each, *wanted);
        } else if (each.opcode == spv::OpConstant || each.opcode == spv::OpSpecConstant) {
            const std::uint64_t high = each.operands.size() > 1 ? each.at(1) : 0;
            value = high << 32 | each.at(0);
        } else if (each.opcode == spv::OpConstantTrue || each.opcode == spv::OpSpecConstantTrue) {
            value = 1;
        } else if (each.opcode == spv::OpConstantFalse || each.opcode == spv::OpSpecConstantFalse) {
            value = 0;
        } else if (each.opcode == spv::OpSpecConstantOp) {
            value = evaluate(each);
        } else if (const auto layout = lay_out(each)) {
            layouts_[each.result] = {std::min(layout->size, size_ceiling), layout->alignment};
        }
        if (value) {
            values_[each.result] = low_bits(*value, width_of(each.type));
        }
    }
}

std::uint32_t Constants::width_of(SpirvId type) const {
    const Instruction& definition = module_.definition(type);
    if (definition.opcode == spv::OpTypeInt || definition.opcode == spv::OpTypeFloat) {
        return std::clamp(definition.at(0), 8U, 64U);
    }
    return definition.opcode == spv::OpTypeBool ? 1 : 64;
}

std::uint64_t Constants::specialize(const Instruction& constant, const Specialization& wanted) {
    const Instruction& type = module_.definition(constant.type);
    const std::uint32_t width = width_of(constant.type);
    const bool is_float = type.opcode == spv::OpTypeFloat;
    const bool is_signed = type.opcode == spv::OpTypeInt && type.at(1) != 0;
    const auto bits = is_float ? float_bits(wanted.value, type) : integer_bits(wanted.value, width, is_signed);
    if (!bits) {
        refuse("specialisation constant {} is {}, which cannot hold {}", wanted.id,
               width == 1 ? "a bool"
                          : text("a {}-bit {}", width,
                                 is_float    ? "float"
                                 : is_signed ? "int"
                                             : "uint"),
               wanted.value);
    }
    std::vector<VkSpecializationMapEntry>& entries = specialization_.entries;
    if (std::none_of(entries.begin(), entries.end(),
                     [&](const auto& entry) { return entry.constantID == wanted.id; })) {
        const auto offset = static_cast<std::uint32_t>(specialization_.bytes.size());
        entries.push_back({wanted.id, offset, width == 1 ? sizeof(VkBool32) : width / 8});
        specialization_.bytes.resize(offset + sizeof *bits);
        write_at(specialization_.bytes, offset, *bits);
    }
    return *bits;
}

std::optional<std::uint64_t> Constants::evaluate(const Instruction& operation) const {
    const std::uint32_t opcode = operation.at(0);
    if (opcode == spv::OpCompositeExtract) {
        return operation.operands.size() == 3 ? element_of(operation.at(1), operation.at(2)) : std::nullopt;
    }
    const auto first = find(operation.at(1));
    const auto last = find(operation.operands.back());
    if (first && opcode == spv::OpSelect) {
        return find(operation.at(*first != 0 ? 2 : 3));
    }
    if (!first || !last) {
        return std::nullopt;
    }
    return fold(opcode, *first, *last, width_of(module_.definition(operation.at(1)).type));
}

std::optional<Constants::Layout> Constants::lay_out(const Instruction& type) const {
    switch (type.opcode) {
        case spv::OpTypeBool: return Layout{4, 4};
        case spv::OpTypeInt:
        case spv::OpTypeFloat: return Layout{width_of(type.result) / 8, width_of(type.result) / 8};
        case spv::OpTypePointer: return Layout{8, 8};
        case spv::OpTypeStruct: return lay_out_structure(type);
        case spv::OpTypeVector:
        case spv::OpTypeMatrix:
        case spv::OpTypeArray:
        case spv::OpTypeRuntimeArray: break;
        default: return std::nullopt;
    }
    const auto element = layouts_.find(type.at(0));
    const auto count = type.opcode == spv::OpTypeRuntimeArray ? 0
                       : type.opcode == spv::OpTypeArray      ? find(type.at(1))
                                                              : type.at(1);
    if (element == layouts_.end() || !count) {
        return std::nullopt;
    }
    const auto [size, alignment] = element->second;
    if (type.opcode == spv::OpTypeVector) {
        return Layout{size * *count, alignment * (*count > 2 ? 4 : 2)};
    }
    const std::uint64_t stride =
        module_.decoration(type.result, spv::DecorationArrayStride).value_or(round_up(size, alignment));
    return Layout{*count == 0 ? 0 : stride * (std::min(*count, size_ceiling) - 1) + size, alignment};
}

std::optional<Constants::Layout> Constants::lay_out_structure(const Instruction& type) const {
    Layout whole;
    for (std::uint32_t index = 0; index < type.operands.size(); ++index) {
        const auto found = layouts_.find(type.at(index));
        // Only a pointer type may be used before its definition.
        const bool is_pointer = module_.definition(type.at(index)).opcode == spv::OpTypePointer;
        if (found == layouts_.end() && !is_pointer) {
            return std::nullopt;
        }
        const Layout member = is_pointer ? Layout{8, 8} : found->second;
        const auto stated = module_.decoration(type.result, spv::DecorationOffset, index);
        const std::uint64_t offset = stated ? *stated : round_up(whole.size, member.alignment);
        whole = {std::max(whole.size, offset + member.size), std::max(whole.alignment, member.alignment)};
    }
    return whole;
}

Constants::Layout Constants::layout_of(SpirvId type) const {
    const auto found = layouts_.find(type);
    if (found == layouts_.end()) {
        refuse("the size of the shader's type %{} cannot be worked out; give its arrays plain integer lengths", type);
    }
    return found->second;
}

std::optional<std::uint64_t> Constants::find(SpirvId id) const {
    const auto found = values_.find(id);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
}

std::uint64_t Constants::value_of(SpirvId id) const {
    const auto value = find(id);
    if (!value) {
        refuse("the shader's constant %{} cannot be worked out; use plain integer arithmetic for sizes", id);
    }
    return *value;
}

std::optional<std::uint64_t> Constants::element_of(SpirvId composite, std::uint32_t index) const {
    const Instruction& whole = module_.definition(composite);
    switch (whole.opcode) {
        case spv::OpConstantComposite:
        case spv::OpSpecConstantComposite: return find(whole.at(index));
        case op_constant_replicate:
        case op_spec_constant_replicate: return find(whole.at(0));
        default: return std::nullopt;
    }
}

}  // namespace d4r::replay::vulkan
