// What an entry point reaches, and where its images and addresses come from. The order of instructions is ignored.
#pragma once

#include <set>

#include "replay/vulkan/constants.h"

namespace d4r::replay::vulkan {

// Memory from which the shader loads a value that it goes on to use as an address.
struct AddressSource {
    SpirvId variable = 0;                 // a buffer or the push constants; 0 for memory behind another address
    std::optional<std::uint64_t> offset;  // within the variable, if it is constant

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that an ordering is compared with for a pointer
    friend auto operator<=>(const AddressSource&, const AddressSource&) = default;
};

class Flow {
public:
    Flow(const SpirvModule& module, const Constants& constants, SpirvId entry_point);

    // Those of the entry point and of all that it calls.
    const std::vector<const Instruction*>& instructions() const { return instructions_; }
    // The module's variables that those instructions name.
    const std::set<SpirvId>& globals() const { return globals_; }
    // The variables that an image or a sampled image may have been loaded from.
    std::set<SpirvId> variables_behind(SpirvId image) const;
    std::set<AddressSource> address_sources() const;

private:
    void note_operands(const Instruction& instruction);
    SpirvId root_of(SpirvId pointer) const;
    std::optional<std::uint64_t> offset_of(const Instruction& pointer) const;
    bool may_hold_address(SpirvId type) const;

    const SpirvModule& module_;
    const Constants& constants_;
    std::vector<const Instruction*> instructions_;
    std::set<SpirvId> globals_;
    // What is stored in a variable, passed for a parameter, or returned by a function.
    std::multimap<SpirvId, SpirvId> inflows_;
    std::map<SpirvId, std::vector<SpirvId>> parameters_;
};

}  // namespace d4r::replay::vulkan
