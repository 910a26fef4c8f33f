// What one specialised entry point of a SPIR-V module asks of its bindings and of the device.
#pragma once

#include <array>

#include <set>
#include "replay/vulkan/constants.h"

namespace d4r::replay::vulkan {

enum class NumberKind { floating, unsigned_integer, signed_integer };

struct ImageType {
    std::uint32_t dimension = spv::Dim2D;
    bool is_arrayed = false;
    NumberKind number = NumberKind::floating;
    std::uint32_t format = spv::ImageFormatUnknown;

    friend bool operator==(const ImageType&, const ImageType&) = default;
};

struct ImageUses {
    bool sampled = false;  // through its sampler, which a fetch is not
    bool sampled_with_offset = false;
    bool sampled_with_projection = false;
    bool read = false;
    bool written = false;
    bool atomic = false;
};

// Where the shader takes addresses from within one block of memory.
struct AddressLoads {
    bool any = false;
    std::vector<std::uint64_t> offsets;  // those that are constant
};

struct Descriptor {
    std::string label;  // "binding 2 (history)"
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    std::uint64_t least_size = 0;  // buffers
    AddressLoads addresses;        // buffers
    ImageType image;
    ImageUses uses;

    bool is_buffer() const;
    bool is_surface() const;
    // "a storage buffer", "usampler2DArray"
    std::string type_name() const;
};

// A cooperative matrix type. The component is a VkComponentTypeKHR; the use is 0 for A, 1 for B, 2 for an accumulator.
struct MatrixType {
    std::uint32_t component = 0;
    std::uint32_t scope = 0;
    std::uint32_t rows = 0;
    std::uint32_t columns = 0;
    std::uint32_t use = 0;
};

struct MatrixProduct {
    std::array<MatrixType, 4> matrices;  // A, B, C and the result
    bool saturates = false;
};

struct FloatControl {
    std::uint32_t mode = 0;  // a SPIR-V execution mode
    std::uint32_t width = 0;
};

struct Shader {
    std::vector<std::uint32_t> capabilities;
    std::vector<std::string> extensions;
    std::set<std::string> atomic_features;  // by Vulkan's names, which tell buffers, shared memory and images apart
    std::vector<FloatControl> float_controls;
    std::vector<MatrixType> matrix_types;
    std::vector<MatrixProduct> matrix_products;
    Dimensions workgroup;
    std::uint64_t shared_bytes = 0;
    std::map<std::uint32_t, Descriptor> descriptors;  // by binding; only those that the entry point uses
    std::uint64_t push_bytes = 0;
    AddressLoads push_addresses;
    bool follows_stored_addresses = false;  // in memory that it reaches through another address
    SpecializationData specialization;
};

// Throws Refusal.
Shader describe_shader(const SpirvModule& module, const std::string& entry_point,
                       std::span<const Specialization> specializations, bool traces_addresses = true);

// "float16", for a VkComponentTypeKHR.
std::string component_name(std::uint32_t component);

}  // namespace d4r::replay::vulkan
