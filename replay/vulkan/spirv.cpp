// Splits and validates a SPIR-V module.
#include "replay/vulkan/spirv.h"

#include <spirv-tools/libspirv.h>

#include <algorithm>
#include <memory>

#include "replay/vulkan/api.h"

namespace d4r::replay::vulkan {
namespace {

constexpr std::size_t header_words = 5;
constexpr std::uint32_t largest_id_bound = 1U << 22;  // SPIR-V's universal limit
constexpr std::uint32_t newest_spirv_version = 0x10600;

void find_type_and_result(std::uint32_t opcode, bool& has_type, bool& has_result) {
    spv::HasResultAndType(static_cast<spv::Op>(opcode), &has_result, &has_type);
    if (opcode >= op_type_cooperative_matrix && opcode <= op_construct_replicate) {
        has_result = opcode != op_cooperative_matrix_store;
        has_type = has_result && opcode != op_type_cooperative_matrix;
    }
}

}  // namespace

void refuse_malformed(std::string_view reason) {
    refuse("the shader is not valid SPIR-V for Vulkan 1.3: {}", reason);
}

std::uint32_t Instruction::at(std::size_t index) const {
    if (index >= operands.size()) {
        refuse_malformed(text("an instruction with opcode {} lacks an operand", opcode));
    }
    return operands[index];
}

std::string Instruction::string_at(std::size_t index) const {
    at(index);
    const std::string_view rest = characters_of(std::as_bytes(operands.subspan(index)));
    return std::string(rest.substr(0, rest.find('\0')));
}

bool SpirvModule::is_spirv(ByteView image) {
    return image.size() >= sizeof(std::uint32_t) && read_at<std::uint32_t>(image, 0) == spv::MagicNumber;
}

SpirvModule::SpirvModule(ByteView image) : words_(image.size() / sizeof(std::uint32_t)) {
    if (!is_spirv(image) || image.size() % sizeof(std::uint32_t) != 0 || words_.size() < header_words) {
        refuse_malformed("it is cut short");
    }
    std::memcpy(words_.data(), image.data(), image.size());
    if (words_[1] > newest_spirv_version || words_[3] > largest_id_bound) {
        refuse_malformed("its version is above 1.6, or it has too many ids");
    }
    positions_.resize(words_[3]);
    SpirvId function = 0;
    for (auto rest = words().subspan(header_words); !rest.empty();) {
        Instruction instruction{.opcode = rest[0] & spv::OpCodeMask};
        const std::size_t length = rest[0] >> spv::WordCountShift;
        bool has_type = false;
        bool has_result = false;
        find_type_and_result(instruction.opcode, has_type, has_result);
        const std::size_t first_operand = 1 + (has_type ? 1 : 0) + (has_result ? 1 : 0);
        if (length < first_operand || length > rest.size()) {
            refuse_malformed("it is cut short");
        }
        instruction.type = has_type ? rest[1] : 0;
        instruction.result = has_result ? rest[first_operand - 1] : 0;
        instruction.operands = rest.subspan(first_operand, length - first_operand);
        function = instruction.opcode == spv::OpFunction ? instruction.result : function;
        instruction.function = function;
        add(instruction);
        function = instruction.opcode == spv::OpFunctionEnd ? 0 : function;
        rest = rest.subspan(length);
    }
    if (function != 0) {
        refuse_malformed("it is cut short");
    }
}

void SpirvModule::add(const Instruction& instruction) {
    instructions_.push_back(instruction);
    if (instruction.result != 0) {
        if (instruction.result >= positions_.size() || positions_[instruction.result] != 0) {
            refuse_malformed(text("id {} is out of bounds, or defined twice", instruction.result));
        }
        positions_[instruction.result] = instructions_.size();
    }
    const auto optional_operand = [&](std::size_t index) {
        return index < instruction.operands.size() ? instruction.operands[index] : 0;
    };
    if (instruction.opcode == spv::OpDecorate) {
        decorations_[{instruction.at(0), no_member, instruction.at(1)}] = optional_operand(2);
    } else if (instruction.opcode == spv::OpMemberDecorate) {
        decorations_[{instruction.at(0), instruction.at(1), instruction.at(2)}] = optional_operand(3);
    } else if (instruction.opcode == spv::OpName) {
        names_[instruction.at(0)] = instruction.string_at(1);
    }
}

void SpirvModule::validate() const {
    const std::unique_ptr<spv_context_t, decltype(&spvContextDestroy)> context(spvContextCreate(SPV_ENV_VULKAN_1_3),
                                                                               spvContextDestroy);
    const bool has_extensions = std::any_of(instructions_.begin(), instructions_.end(),
                                            [](const Instruction& each) { return each.opcode == spv::OpExtension; });
    if (has_extensions && spvBinaryParse(context.get(), nullptr, words_.data(), words_.size(), nullptr, nullptr,
                                         nullptr) != SPV_SUCCESS) {
        return;
    }
    const std::unique_ptr<spv_validator_options_t, decltype(&spvValidatorOptionsDestroy)> options(
        spvValidatorOptionsCreate(), spvValidatorOptionsDestroy);
    spvValidatorOptionsSetScalarBlockLayout(options.get(), true);
    spvValidatorOptionsSetWorkgroupScalarBlockLayout(options.get(), true);
    spvValidatorOptionsSetAllowLocalSizeId(options.get(), true);
    spv_const_binary_t binary{words_.data(), words_.size()};
    spv_diagnostic found = nullptr;
    const spv_result_t result = spvValidateWithOptions(context.get(), options.get(), &binary, &found);
    const std::unique_ptr<spv_diagnostic_t, decltype(&spvDiagnosticDestroy)> diagnostic(found, spvDiagnosticDestroy);
    if (result != SPV_SUCCESS) {
        const std::string_view reason = diagnostic ? diagnostic->error : "spirv-val rejects it";
        refuse_malformed(reason.substr(0, reason.find('\n')));
    }
}

const Instruction* SpirvModule::find(SpirvId id) const {
    return id < positions_.size() && positions_[id] != 0 ? &instructions_[positions_[id] - 1] : nullptr;
}

const Instruction& SpirvModule::definition(SpirvId id) const {
    const Instruction* const found = find(id);
    if (found == nullptr) {
        refuse_malformed(text("id {} is not defined", id));
    }
    return *found;
}

const Instruction& SpirvModule::pointee_of(const Instruction& pointer) const {
    return definition(definition(pointer.type).at(1));
}

std::optional<std::uint32_t> SpirvModule::storage_class_of(const Instruction& value) const {
    const Instruction* const type = find(value.type);
    return type != nullptr && type->opcode == spv::OpTypePointer ? std::optional(type->at(0)) : std::nullopt;
}

std::optional<std::uint32_t> SpirvModule::decoration(SpirvId id, spv::Decoration kind, std::uint32_t member) const {
    const auto found = decorations_.find({id, member, kind});
    return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

std::string SpirvModule::name_of(SpirvId id) const {
    const auto found = names_.find(id);
    return found == names_.end() ? "" : found->second;
}

}  // namespace d4r::replay::vulkan
