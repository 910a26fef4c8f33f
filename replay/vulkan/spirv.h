// A SPIR-V module, split into instructions that can be looked up by id.
//
// SPIRV-Tools' parser stops at anything newer than itself, such as cooperative matrices on Debian 12. This one needs to
// know only the instructions that it is asked about.
#pragma once

#define SPV_ENABLE_UTILITY_CODE
#include <spirv/unified1/spirv.hpp>

#include <map>
#include <optional>
#include <tuple>

#include "formats/bytes.h"

namespace d4r::replay::vulkan {

using SpirvId = std::uint32_t;

// Opcodes that older headers lack.
constexpr std::uint32_t op_type_cooperative_matrix = 4456;
constexpr std::uint32_t op_cooperative_matrix_load = 4457;
constexpr std::uint32_t op_cooperative_matrix_store = 4458;
constexpr std::uint32_t op_cooperative_matrix_multiply = 4459;
constexpr std::uint32_t op_constant_replicate = 4461;
constexpr std::uint32_t op_spec_constant_replicate = 4462;
constexpr std::uint32_t op_construct_replicate = 4463;

struct Instruction {
    std::uint32_t opcode = 0;
    SpirvId type = 0;
    SpirvId result = 0;
    SpirvId function = 0;                     // 0 outside of functions
    std::span<const std::uint32_t> operands;  // after the type and the result

    std::uint32_t at(std::size_t index) const;
    std::string string_at(std::size_t index) const;
};

// Whatever finds the module malformed throws Refusal.
class SpirvModule {
public:
    static bool is_spirv(ByteView image);

    explicit SpirvModule(ByteView image);
    SpirvModule(const SpirvModule&) = delete;
    SpirvModule& operator=(const SpirvModule&) = delete;

    // By Vulkan's rules, unless the module uses an extension that is newer than SPIRV-Tools.
    void validate() const;

    std::span<const std::uint32_t> words() const { return words_; }
    std::span<const Instruction> instructions() const { return instructions_; }
    const Instruction* find(SpirvId id) const;
    const Instruction& definition(SpirvId id) const;
    // The type that a variable or another pointer points at.
    const Instruction& pointee_of(const Instruction& pointer) const;
    // Nothing unless the value is a pointer.
    std::optional<std::uint32_t> storage_class_of(const Instruction& value) const;

    static constexpr std::uint32_t no_member = UINT32_MAX;
    // Its first operand, or 0 for a decoration that has none.
    std::optional<std::uint32_t> decoration(SpirvId id, spv::Decoration kind, std::uint32_t member = no_member) const;
    // Empty where the module has no debug names.
    std::string name_of(SpirvId id) const;

private:
    void add(const Instruction& instruction);

    std::vector<std::uint32_t> words_;
    std::vector<Instruction> instructions_;
    std::vector<std::uint32_t> positions_;  // by id: 1 + its place in instructions_, or 0
    std::map<std::tuple<SpirvId, std::uint32_t, std::uint32_t>, std::uint32_t> decorations_;
    std::map<SpirvId, std::string> names_;
};

[[noreturn]] void refuse_malformed(std::string_view reason);

}  // namespace d4r::replay::vulkan
