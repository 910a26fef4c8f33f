// Reads an entry point's declarations.
#include "replay/vulkan/shader.h"

#include <algorithm>

#include "replay/vulkan/flow.h"

namespace d4r::replay::vulkan {
namespace {

constexpr std::uint32_t no_variant = UINT32_MAX;

struct Component {
    std::uint32_t value;  // VkComponentTypeKHR
    const char* name;
    std::uint32_t opcode;
    std::uint32_t width;
    std::uint32_t variant = no_variant;  // the type's second operand: signedness, or a float's encoding
};

constexpr Component matrix_components[] = {
    {0, "float16", spv::OpTypeFloat, 16},
    {1, "float32", spv::OpTypeFloat, 32},
    {2, "float64", spv::OpTypeFloat, 64},
    {3, "int8", spv::OpTypeInt, 8, 1},
    {4, "int16", spv::OpTypeInt, 16, 1},
    {5, "int32", spv::OpTypeInt, 32, 1},
    {6, "int64", spv::OpTypeInt, 64, 1},
    {7, "uint8", spv::OpTypeInt, 8, 0},
    {8, "uint16", spv::OpTypeInt, 16, 0},
    {9, "uint32", spv::OpTypeInt, 32, 0},
    {10, "uint64", spv::OpTypeInt, 64, 0},
    {1000141000, "bfloat16", spv::OpTypeFloat, 16, 0},
    {1000491002, "e4m3", spv::OpTypeFloat, 8, 4214},
    {1000491003, "e5m2", spv::OpTypeFloat, 8, 4215},
};

constexpr std::uint32_t saturating_accumulation = 0x10;

SpirvId find_entry_point(const SpirvModule& module, const std::string& name) {
    std::string others;
    for (const Instruction& each : module.instructions()) {
        if (each.opcode == spv::OpEntryPoint && each.at(0) == spv::ExecutionModelGLCompute) {
            if (each.string_at(2) == name && module.definition(each.at(1)).opcode == spv::OpFunction) {
                return each.at(1);
            }
            others += (others.empty() ? "" : ", ") + each.string_at(2);
        }
    }
    refuse("the shader has no compute entry point \"{}\"; it has {}", name, others.empty() ? "none" : others);
}

bool is_atomic(std::uint32_t opcode) {
    return (opcode >= spv::OpAtomicLoad && opcode <= spv::OpAtomicXor) || opcode == spv::OpAtomicFAddEXT ||
           opcode == spv::OpAtomicFMinEXT || opcode == spv::OpAtomicFMaxEXT;
}

bool has_texel_offset(const Instruction& sampling) {
    const std::uint32_t offsets =
        spv::ImageOperandsConstOffsetMask | spv::ImageOperandsOffsetMask | spv::ImageOperandsConstOffsetsMask;
    const std::size_t mask = sampling.opcode == spv::OpImageGather ? 3 : 2;
    return sampling.operands.size() > mask && (sampling.at(mask) & offsets) != 0;
}

class ShaderReader {
public:
    ShaderReader(const SpirvModule& module, SpirvId entry_point, std::span<const Specialization> specializations)
        : module_(module),
          entry_point_(entry_point),
          constants_(module, specializations),
          flow_(module, constants_, entry_point) {}

    Shader read(bool traces_addresses) {
        shader_.specialization = constants_.specialization();
        for (const Instruction& each : module_.instructions()) {
            if (each.function == 0) {
                read_declaration(each);
            }
        }
        for (const SpirvId variable : flow_.globals()) {
            read_variable(module_.definition(variable));
        }
        for (const Instruction* each : flow_.instructions()) {
            read_use(*each);
        }
        for (const AddressSource& source : traces_addresses ? flow_.address_sources() : std::set<AddressSource>()) {
            read_address_source(source);
        }
        return std::move(shader_);
    }

private:
    std::uint32_t small_value(SpirvId id) const { return std::min<std::uint64_t>(constants_.value_of(id), UINT32_MAX); }

    // The WorkgroupSize constant, which comes after the execution modes, overrides them.
    void read_declaration(const Instruction& each) {
        if (each.opcode == spv::OpCapability) {
            shader_.capabilities.push_back(each.at(0));
        } else if (each.opcode == spv::OpExtension) {
            shader_.extensions.push_back(each.string_at(0));
        } else if (each.opcode == op_type_cooperative_matrix) {
            shader_.matrix_types.push_back(matrix_type(each.result));
        } else if (each.opcode == spv::OpExecutionMode || each.opcode == spv::OpExecutionModeId) {
            if (each.at(0) == entry_point_) {
                read_mode(each);
            }
        } else if (module_.decoration(each.result, spv::DecorationBuiltIn) == spv::BuiltInWorkgroupSize) {
            const auto size = [&](std::uint32_t axis) {
                return static_cast<std::uint32_t>(constants_.element_of(each.result, axis).value_or(0));
            };
            shader_.workgroup = {size(0), size(1), size(2)};
        }
    }

    void read_mode(const Instruction& each) {
        const std::uint32_t mode = each.at(1);
        if (mode == spv::ExecutionModeLocalSize) {
            shader_.workgroup = {each.at(2), each.at(3), each.at(4)};
        } else if (mode == spv::ExecutionModeLocalSizeId) {
            shader_.workgroup = {small_value(each.at(2)), small_value(each.at(3)), small_value(each.at(4))};
        } else if (mode >= spv::ExecutionModeDenormPreserve && mode <= spv::ExecutionModeRoundingModeRTZ) {
            shader_.float_controls.push_back({mode, each.at(2)});
        }
    }

    MatrixType matrix_type(SpirvId id) const {
        const Instruction& type = module_.definition(id);
        const Instruction& number = module_.definition(type.at(0));
        const std::uint32_t variant = number.operands.size() > 1 ? number.at(1) : no_variant;
        for (const Component& component : matrix_components) {
            if (component.opcode == number.opcode && component.width == number.at(0) && component.variant == variant) {
                return {component.value, small_value(type.at(1)), small_value(type.at(2)), small_value(type.at(3)),
                        small_value(type.at(4))};
            }
        }
        refuse_malformed("a cooperative matrix has components of an unknown type");
    }

    void read_variable(const Instruction& variable) {
        const Instruction& type = module_.pointee_of(variable);
        switch (variable.at(0)) {
            case spv::StorageClassWorkgroup:
                // Blocks lie over one another; plain variables follow one another.
                if (module_.decoration(type.result, spv::DecorationBlock)) {
                    shader_.shared_bytes = std::max(shader_.shared_bytes, constants_.size_of(type.result));
                } else {
                    shader_.shared_bytes = round_up(shader_.shared_bytes, constants_.alignment_of(type.result)) +
                                           constants_.size_of(type.result);
                }
                break;
            case spv::StorageClassPushConstant: shader_.push_bytes = constants_.size_of(type.result); break;
            case spv::StorageClassUniform:
            case spv::StorageClassUniformConstant:
            case spv::StorageClassStorageBuffer: read_descriptor(variable, type); break;
            default: break;
        }
    }

    void read_descriptor(const Instruction& variable, const Instruction& type) {
        const auto binding = module_.decoration(variable.result, spv::DecorationBinding);
        if (!binding) {
            refuse_malformed("a descriptor has no binding");
        }
        std::string name = module_.name_of(variable.result);
        name = name.empty() ? module_.name_of(type.result) : name;
        Descriptor descriptor{.label = text("binding {}{}", *binding, name.empty() ? "" : " (" + name + ")")};
        if (const auto set = module_.decoration(variable.result, spv::DecorationDescriptorSet); set.value_or(0) != 0) {
            refuse("the shader's {} is in set {}; only set 0 is bound", descriptor.label, *set);
        }
        if (type.opcode == spv::OpTypeStruct) {
            const bool is_uniform = variable.at(0) == spv::StorageClassUniform &&
                                    !module_.decoration(type.result, spv::DecorationBufferBlock);
            descriptor.type = is_uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
            descriptor.least_size = constants_.size_of(type.result);
        } else if (type.opcode == spv::OpTypeImage || type.opcode == spv::OpTypeSampledImage) {
            read_image(type, descriptor);
        } else {
            refuse(
                "the shader's {} is an array of descriptors or a lone sampler; give each buffer, combined sampler "
                "and image a binding of its own",
                descriptor.label);
        }
        Descriptor& known = shader_.descriptors.try_emplace(*binding, descriptor).first->second;
        if (known.type != descriptor.type || known.image != descriptor.image) {
            refuse("the shader declares {} both as {} and as {}", known.label, known.type_name(),
                   descriptor.type_name());
        }
        known.least_size = std::max(known.least_size, descriptor.least_size);
        descriptors_[variable.result] = &known;
    }

    void read_image(const Instruction& type, Descriptor& descriptor) const {
        const bool has_sampler = type.opcode == spv::OpTypeSampledImage;
        const Instruction& image = has_sampler ? module_.definition(type.at(0)) : type;
        const Instruction& number = module_.definition(image.at(0));
        descriptor.image = {.dimension = image.at(1),
                            .is_arrayed = image.at(3) != 0,
                            .number = number.opcode == spv::OpTypeFloat ? NumberKind::floating
                                      : number.at(1) != 0               ? NumberKind::signed_integer
                                                                        : NumberKind::unsigned_integer,
                            .format = image.at(6)};
        const bool is_linear = image.at(1) == spv::DimBuffer;
        if (image.at(2) == 1 || image.at(4) != 0 || (image.at(1) > spv::DimCube && !is_linear)) {
            refuse("the shader's {} is a shadow, multisampled or rectangle image, which CUDA does not have",
                   descriptor.label);
        }
        if (image.at(5) == 2) {
            descriptor.type = is_linear ? VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
        } else {
            descriptor.type = is_linear     ? VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER
                              : has_sampler ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
                                            : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
        }
    }

    void mark(const Instruction& instruction, bool ImageUses::*use) {
        for (const SpirvId variable : flow_.variables_behind(instruction.at(0))) {
            if (const auto found = descriptors_.find(variable); found != descriptors_.end()) {
                found->second->uses.*use = true;
            }
        }
    }

    void read_atomic(const Instruction& atomic) {
        const Instruction& pointer = module_.definition(atomic.at(0));
        const Instruction& number = module_.pointee_of(pointer);
        const std::optional<std::uint32_t> storage = module_.storage_class_of(pointer);
        const char* const place = storage == spv::StorageClassWorkgroup ? "Shared"
                                  : storage == spv::StorageClassImage   ? "Image"
                                                                        : "Buffer";
        if (number.opcode == spv::OpTypeFloat) {
            const char* const operation = atomic.opcode == spv::OpAtomicFAddEXT ? "AtomicAdd"
                                          : atomic.opcode > spv::OpAtomicXor    ? "AtomicMinMax"
                                                                                : "Atomics";
            shader_.atomic_features.insert(text("shader{}Float{}{}", place, number.at(0), operation));
        } else if (number.opcode == spv::OpTypeInt && number.at(0) == 64) {
            shader_.atomic_features.insert(text("shader{}Int64Atomics", place));
        }
    }

    void read_use(const Instruction& each) {
        if (is_atomic(each.opcode)) {
            read_atomic(each);
        }
        switch (each.opcode) {
            case spv::OpImageSampleProjExplicitLod: mark(each, &ImageUses::sampled_with_projection); [[fallthrough]];
            case spv::OpImageSampleExplicitLod:
            case spv::OpImageGather:
                mark(each, &ImageUses::sampled);
                if (has_texel_offset(each)) {
                    mark(each, &ImageUses::sampled_with_offset);
                }
                break;
            case spv::OpImageRead: mark(each, &ImageUses::read); break;
            case spv::OpImageTexelPointer: mark(each, &ImageUses::atomic); [[fallthrough]];
            case spv::OpImageWrite: mark(each, &ImageUses::written); break;
            case op_cooperative_matrix_multiply: {
                const auto operand = [&](std::size_t index) {
                    return matrix_type(module_.definition(each.at(index)).type);
                };
                shader_.matrix_products.push_back(
                    {{operand(0), operand(1), operand(2), matrix_type(each.type)},
                     each.operands.size() > 3 && (each.at(3) & saturating_accumulation) != 0});
                break;
            }
            default: break;
        }
    }

    void read_address_source(const AddressSource& source) {
        const auto descriptor = descriptors_.find(source.variable);
        const Instruction* const variable = module_.find(source.variable);
        const bool is_pushed =
            variable != nullptr && module_.storage_class_of(*variable) == spv::StorageClassPushConstant;
        if (descriptor == descriptors_.end() && !is_pushed) {
            shader_.follows_stored_addresses = true;
            return;
        }
        AddressLoads& loads = is_pushed ? shader_.push_addresses : descriptor->second->addresses;
        loads.any = true;
        if (source.offset) {
            loads.offsets.push_back(*source.offset);
        }
    }

    const SpirvModule& module_;
    SpirvId entry_point_;
    Constants constants_;
    Flow flow_;
    Shader shader_;
    std::map<SpirvId, Descriptor*> descriptors_;  // by variable
};

}  // namespace

bool Descriptor::is_buffer() const {
    return type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER || type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
}

bool Descriptor::is_surface() const {
    return type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE || type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
}

std::string Descriptor::type_name() const {
    if (is_buffer()) {
        return type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER ? "a storage buffer" : "a uniform buffer";
    }
    constexpr const char* prefixes[] = {"", "u", "i"};
    constexpr const char* dimensions[] = {"1D", "2D", "3D", "Cube", "2DRect", "Buffer"};
    const char* const kind = is_surface() ? "image" : type == VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE ? "texture" : "sampler";
    return text("{}{}{}{}", prefixes[raw(image.number)], kind, dimensions[image.dimension],
                image.is_arrayed ? "Array" : "");
}

Shader describe_shader(const SpirvModule& module, const std::string& entry_point,
                       std::span<const Specialization> specializations, bool traces_addresses) {
    return ShaderReader(module, find_entry_point(module, entry_point), specializations).read(traces_addresses);
}

std::string component_name(std::uint32_t component) {
    for (const Component& known : matrix_components) {
        if (known.value == component) {
            return known.name;
        }
    }
    return text("component type {}", component);
}

}  // namespace d4r::replay::vulkan
