// Reads and writes an instruction's operands as GLSL.
#include <algorithm>

#include "replay/cpu/windows.h"
#include "replay/translate/writer.h"

namespace d4r::translate {
namespace {

Code mask_code(unsigned width) {
    return literal_code((std::uint64_t{1} << width) - 1, 32);
}

}  // namespace

Code literal_code(std::uint64_t bits, unsigned width) {
    bits &= ~std::uint64_t{0} >> (64 - width);
    const char* const suffix = width == 64 ? "ul" : "u";
    return bits < 100'000 ? text("{}{}", bits, suffix) : text("{:#x}{}", bits, suffix);
}

Code vector_code(const std::vector<Code>& words) {
    Code list;
    for (const Code& word : words) {
        list += (list.empty() ? "" : ", ") + word;
    }
    return words.size() == 1 ? list : text("uvec{}({})", words.size(), list);
}

std::span<const ptx::Operand> parts_of(const ptx::Operand& operand) {
    return operand.kind == ptx::OperandKind::vector ? operand.elements : std::span(&operand, 1);
}

std::optional<std::uint64_t> Writer::literal(std::size_t index) const {
    return operand(index).is_immediate() ? std::optional(operand(index).value) : std::nullopt;
}

std::string_view Writer::rounding() const {
    using enum ptx::Modifier;
    return has(rz) || has(rzi) ? "TOWARD_ZERO" : has(rm) || has(rmi) ? "DOWN" : has(rp) || has(rpi) ? "UP" : "NEAREST";
}

void Writer::refuse(std::string_view what) const {
    fail("line {}: {}{}{} is not supported on vulkan", instruction_->line, instruction_->mnemonic,
         what.empty() ? "" : " ", what);
}

Code Writer::special_value(const ptx::Operand& source) const {
    using enum ptx::SpecialRegister;
    const Dimensions& block = request.block;
    const std::uint32_t sides[] = {block.x, block.y, block.z};
    const std::uint32_t strides[] = {1, block.x, block.x * block.y};
    const unsigned axis = source.index % 3;
    if (source.special() <= tid_z) {
        const Code quotient = strides[axis] == 1 ? "thread" : text("thread / {}u", strides[axis]);
        return sides[axis] == 1 ? "0u" : text("({} % {}u)", quotient, sides[axis]);
    }
    if (source.special() <= ntid_z) {
        return literal_code(sides[axis], 32);
    }
    if (source.special() <= nctaid_z) {
        return text("{}.{}", source.special() <= ctaid_z ? "gl_WorkGroupID" : "gl_NumWorkGroups", "xyz"[axis]);
    }
    switch (source.special()) {
        case laneid: return "lane";
        case warpid: return "warp";
        case lanemask_eq: return "(1u << lane)";
        case lanemask_le: return "((2u << lane) - 1u)";
        case lanemask_lt: return "((1u << lane) - 1u)";
        case lanemask_ge: return "(~0u << lane)";
        case lanemask_gt: return "(~1u << lane)";
        case dynamic_smem_size: return literal_code(request.dynamic_shared_bytes, 32);
        default: refuse(text("of {}", ptx::name_of(source.special())));
    }
}

Code Writer::value(const ptx::Operand& source) {
    const unsigned width = ptx::bits_of(source.type);
    Code whole;
    unsigned own_width = 32;
    if (width > 64) {
        refuse();
    } else if (source.is_immediate()) {
        return width == 1 ? ((source.value != 0) != source.negated ? "true" : "false")
                          : literal_code(source.value, width);
    } else if (source.is_register()) {
        whole = (source.negated ? "!" : "") + names_[source.index];
        own_width = ptx::bits_of(kernel.registers[source.index].type);
    } else if (source.kind == ptx::OperandKind::special) {
        whole = special_value(source);
    } else if (source.kind == ptx::OperandKind::variable) {
        own_width = origins.of(source).kind == Origin::Kind::variable ? 64 : 32;
        whole = address_of(source.index);
        whole = source.value == 0 ? whole : text("({} + {})", whole, literal_code(source.value, own_width));
    } else {
        refuse("with such an operand");
    }
    if (own_width > 64) {
        refuse("with a register of 128 bits");
    }
    if ((width == 64) != (own_width == 64)) {
        whole = text("{}({})", width == 64 ? "uint64_t" : "uint", whole);
    }
    return width < std::min(own_width, 32U) ? text("({} & {})", whole, mask_code(width)) : whole;
}

Code Writer::number(std::size_t index) {
    const unsigned width = ptx::bits_of(operand(index).type);
    if (!ptx::is_signed(operand(index).type)) {
        return value(index);
    }
    return text("{}({})", width == 64 ? "int64_t" : width == 32 ? "int" : text("signed_{}", width), value(index));
}

std::vector<Code> Writer::words(const ptx::Operand& source) {
    std::vector<Code> result;
    unsigned position = 0;
    for (const ptx::Operand& part : parts_of(source)) {
        const Code code = value(part);
        if (ptx::bits_of(part.type) == 64) {
            result.insert(result.end(), {text("low_word({})", code), text("high_word({})", code)});
        } else if (position % 32 == 0) {
            result.push_back(code);
        } else if (ptx::bits_of(part.type) == 16) {
            result.back() = text("join_halves({}, {})", result.back(), code);
        } else {
            result.back() = text("({} | {} << {})", result.back(), code, position % 32);
        }
        position += ptx::bits_of(part.type);
    }
    return result;
}

void Writer::assign(const ptx::Operand& target, const Code& result, bool is_clean) {
    if (!target.is_register()) {
        return;
    }
    const unsigned width = ptx::bits_of(target.type);
    const unsigned own_width = ptx::bits_of(kernel.registers[target.index].type);
    if (own_width > 64) {
        refuse("with a register of 128 bits");
    }
    const bool extends_sign = own_width > width && ptx::is_signed(target.type);
    Code code = width < 32 && !is_clean && !extends_sign ? text("({}) & {}", result, mask_code(width)) : result;
    if (extends_sign) {
        code = text("{}({})", width == 32 ? "int" : text("signed_{}", width), result);
        code =
            own_width == 64 ? text("int64_t({})", code) : text("uint({}){}", code, own_width == 16 ? " & 65535u" : "");
    }
    write(text("{} = {};", names_[target.index], own_width == 64 && width < 64 ? text("uint64_t({})", code) : code));
}

void Writer::assign(const Code& result, bool is_clean) {
    assign(operand(0).kind == ptx::OperandKind::pair ? operand(0).elements[0] : parts_of(operand(0))[0], result,
           is_clean);
}

void Writer::assign_words(const ptx::Operand& target, const Code& result, unsigned count) {
    const std::span<const ptx::Operand> parts = parts_of(target);
    const unsigned width = ptx::bits_of(parts[0].type);
    if (width > 64 || count > 4) {
        refuse();
    }
    if (parts.size() == 1 && parts[0].is_register() && count == (width + 31) / 32) {
        assign(parts[0], width == 64 ? text("packUint2x32({})", result) : result, width >= 32);
        return;
    }
    constexpr std::string_view components = "xyzw";
    write(text("words{} = {};", count == 4 ? "" : text(".{}", components.substr(0, count)), result));
    for (unsigned index = 0; index < parts.size(); ++index) {
        const Code word = text("words.{}", components.substr(index * width / 32, width == 64 ? 2 : 1));
        const unsigned shift = index * width % 32;
        if (width == 16) {
            assign(parts[index], text("{}_half({})", shift == 0 ? "low" : "high", word));
            continue;
        }
        assign(parts[index],
               width == 64  ? text("packUint2x32({})", word)
               : shift == 0 ? word
                            : text("{} >> {}", word, shift),
               shift + width >= 32);
    }
}

Code Writer::address_of(ptx::VariableIndex index) {
    const ptx::Variable& variable = module.variables[index];
    if (variable.is_kernel_parameter) {
        return literal_code(cpu::arguments_start + variable.argument_offset, 32);
    }
    if (addresses_.contains(index)) {
        return literal_code(addresses_[index], 32);
    }
    if (ptx::is_opaque(variable.type) || variable.linkage == ptx::Linkage::external) {
        refuse(text("of {}, which is not a variable of this module,", variable.name));
    }
    const std::uint32_t window = window_for({Origin::Kind::variable, index});
    return request.has_recorded_addresses ? text("arguments.windows[{}].start", window)
                                          : text("variables.addresses[{}]", window);
}

std::uint32_t Writer::window_for(const Origin& origin) {
    const bool is_variable = origin.kind == Origin::Kind::variable;
    const Window wanted{is_variable ? ptx::no_index : origin.index,
                        is_variable ? std::string(module.variables[origin.index].name) : ""};
    const auto found = std::find_if(windows.begin(), windows.end(), [&](const Window& each) {
        return each.argument == wanted.argument && each.variable == wanted.variable;
    });
    const auto position = static_cast<std::uint32_t>(found - windows.begin());
    if (found == windows.end()) {
        windows.push_back(wanted);
    }
    return position;
}

}  // namespace d4r::translate
