// A module's integer constants after specialisation, and the sizes of the types that depend on them.
#pragma once

#include "replay/vulkan/api.h"
#include "replay/vulkan/spirv.h"

namespace d4r::replay::vulkan {

// As VkSpecializationInfo wants them.
struct SpecializationData {
    std::vector<VkSpecializationMapEntry> entries;
    Bytes bytes;
};

class Constants {
public:
    // Refuses a value that its constant's type cannot hold.
    Constants(const SpirvModule& module, std::span<const Specialization> specializations);

    const SpecializationData& specialization() const { return specialization_; }
    std::optional<std::uint64_t> find(SpirvId id) const;
    // Refuses what is not a constant that can be worked out.
    std::uint64_t value_of(SpirvId id) const;
    std::optional<std::uint64_t> element_of(SpirvId composite, std::uint32_t index) const;
    // By its Offset and ArrayStride decorations, or else by the std430 rules. An array of no fixed length counts as
    // empty.
    std::uint64_t size_of(SpirvId type) const { return layout_of(type).size; }
    std::uint64_t alignment_of(SpirvId type) const { return layout_of(type).alignment; }

private:
    struct Layout {
        std::uint64_t size = 0;
        std::uint64_t alignment = 1;
    };

    std::uint32_t width_of(SpirvId type) const;
    std::uint64_t specialize(const Instruction& constant, const Specialization& wanted);
    std::optional<std::uint64_t> evaluate(const Instruction& operation) const;
    std::optional<Layout> lay_out(const Instruction& type) const;
    std::optional<Layout> lay_out_structure(const Instruction& type) const;
    Layout layout_of(SpirvId type) const;

    const SpirvModule& module_;
    SpecializationData specialization_;
    std::map<SpirvId, std::uint64_t> values_;
    std::map<SpirvId, Layout> layouts_;
};

}  // namespace d4r::replay::vulkan
