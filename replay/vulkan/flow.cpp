// Walks backwards from the uses of images and addresses to their origins.
#include "replay/vulkan/flow.h"

#include <algorithm>

namespace d4r::replay::vulkan {
namespace {

bool is_access_chain(const Instruction& instruction) {
    return instruction.opcode == spv::OpAccessChain || instruction.opcode == spv::OpInBoundsAccessChain ||
           instruction.opcode == spv::OpPtrAccessChain;
}

// The operands that can be pointers. Others may be literals, which must not be taken for ids.
std::span<const std::uint32_t> pointer_operands(const Instruction& instruction) {
    const auto first = [&](std::size_t count) {
        return instruction.operands.first(std::min(count, instruction.operands.size()));
    };
    const std::uint32_t opcode = instruction.opcode;
    switch (opcode) {
        case spv::OpStore:
        case spv::OpCopyMemory: return first(2);
        case spv::OpSelect:
        case spv::OpPhi:
        case spv::OpPtrEqual:
        case spv::OpPtrNotEqual:
        case spv::OpPtrDiff:
        case spv::OpFunctionCall: return instruction.operands;
        case spv::OpExtInst: return instruction.operands.subspan(first(2).size());
        case spv::OpLoad:
        case spv::OpCopyObject:
        case spv::OpReturnValue:
        case spv::OpArrayLength:
        case spv::OpImageTexelPointer:
        case spv::OpAtomicFAddEXT:
        case spv::OpAtomicFMinEXT:
        case spv::OpAtomicFMaxEXT:
        case op_cooperative_matrix_load:
        case op_cooperative_matrix_store: return first(1);
        default:
            const bool is_atomic = opcode >= spv::OpAtomicLoad && opcode <= spv::OpAtomicXor;
            return first(is_atomic || is_access_chain(instruction) ? 1 : 0);
    }
}

// The operands whose bits, rather than some function of them, can end up in the result.
std::span<const std::uint32_t> carried_operands(const Instruction& instruction) {
    const auto first = [&](std::size_t count) {
        return instruction.operands.first(std::min(count, instruction.operands.size()));
    };
    switch (instruction.opcode) {
        case spv::OpIAdd:
        case spv::OpIAddCarry:
        case spv::OpBitwiseOr:
        case spv::OpBitwiseAnd:
        case spv::OpPhi:
        case spv::OpCompositeConstruct: return instruction.operands;
        case spv::OpSelect: return instruction.operands.subspan(first(1).size());
        case spv::OpCompositeInsert:
        case spv::OpVectorShuffle: return first(2);
        case spv::OpISub:
        case spv::OpLoad:
        case spv::OpFunctionCall:
        case spv::OpCopyObject:
        case spv::OpCopyLogical:
        case spv::OpCompositeExtract:
        case spv::OpVectorExtractDynamic:
        case spv::OpBitcast:
        case spv::OpUConvert:
        case spv::OpConvertUToPtr:
        case spv::OpConvertPtrToU:
        case spv::OpImage:
        case spv::OpSampledImage: return first(1);
        default: return first(is_access_chain(instruction) ? 1 : 0);
    }
}

bool is_filled_from_outside(std::optional<std::uint32_t> storage) {
    switch (storage.value_or(spv::StorageClassMax)) {
        case spv::StorageClassStorageBuffer:
        case spv::StorageClassUniform:
        case spv::StorageClassPushConstant:
        case spv::StorageClassPhysicalStorageBuffer: return true;
        default: return false;
    }
}

}  // namespace

Flow::Flow(const SpirvModule& module, const Constants& constants, SpirvId entry_point)
    : module_(module), constants_(constants) {
    std::map<SpirvId, std::vector<const Instruction*>> bodies;
    for (const Instruction& each : module.instructions()) {
        bodies[each.function].push_back(&each);
        if (each.opcode == spv::OpFunctionParameter) {
            parameters_[each.function].push_back(each.result);
        }
    }
    std::set<SpirvId> reached{0, entry_point};
    for (std::vector<SpirvId> waiting{entry_point}; !waiting.empty();) {
        const std::vector<const Instruction*>& body = bodies[waiting.back()];
        waiting.pop_back();
        for (const Instruction* each : body) {
            instructions_.push_back(each);
            note_operands(*each);
            if (each->opcode == spv::OpFunctionCall && reached.insert(each->at(0)).second) {
                waiting.push_back(each->at(0));
            }
        }
    }
}

void Flow::note_operands(const Instruction& instruction) {
    for (const SpirvId id : pointer_operands(instruction)) {
        const Instruction* const operand = module_.find(id);
        if (operand != nullptr && operand->opcode == spv::OpVariable && operand->function == 0) {
            globals_.insert(id);
        }
    }
    if (instruction.opcode == spv::OpStore) {
        if (!is_filled_from_outside(module_.storage_class_of(module_.definition(instruction.at(0))))) {
            inflows_.emplace(root_of(instruction.at(0)), instruction.at(1));
        }
    } else if (instruction.opcode == spv::OpReturnValue) {
        inflows_.emplace(instruction.function, instruction.at(0));
    } else if (instruction.opcode == spv::OpFunctionCall) {
        const std::vector<SpirvId>& parameters = parameters_[instruction.at(0)];
        for (std::size_t index = 0; index < parameters.size(); ++index) {
            const SpirvId argument = instruction.at(index + 1);
            inflows_.emplace(parameters[index], argument);
            if (module_.storage_class_of(module_.definition(argument)) == spv::StorageClassFunction) {
                inflows_.emplace(root_of(argument), parameters[index]);
            }
        }
    }
}

// Definitions come before their uses, which keeps this and offset_of() from going round in a malformed module.
SpirvId Flow::root_of(SpirvId pointer) const {
    const Instruction* step = &module_.definition(pointer);
    while (is_access_chain(*step) && &module_.definition(step->at(0)) < step) {
        step = &module_.definition(step->at(0));
    }
    return step->result;
}

std::optional<std::uint64_t> Flow::offset_of(const Instruction& pointer) const {
    std::uint64_t offset = 0;
    for (const Instruction* step = &pointer; step->opcode != spv::OpVariable;) {
        if (!is_access_chain(*step) || step->opcode == spv::OpPtrAccessChain || module_.find(step->at(0)) >= step) {
            return std::nullopt;
        }
        const Instruction& base = module_.definition(step->at(0));
        const Instruction* type = &module_.pointee_of(base);
        for (const SpirvId id : step->operands.subspan(1)) {
            const auto index = constants_.find(id);
            if (!index || type->opcode == spv::OpTypeMatrix) {
                return std::nullopt;
            }
            const bool is_member = type->opcode == spv::OpTypeStruct;
            const SpirvId element = type->at(is_member ? *index : 0);
            if (is_member) {
                offset += module_.decoration(type->result, spv::DecorationOffset, *index).value_or(0);
            } else {
                const auto stride = module_.decoration(type->result, spv::DecorationArrayStride);
                offset += *index * (stride ? *stride : constants_.size_of(element));
            }
            type = &module_.definition(element);
        }
        step = &base;
    }
    return offset;
}

bool Flow::may_hold_address(SpirvId type) const {
    std::set<SpirvId> seen;
    for (std::vector<SpirvId> waiting{type}; !waiting.empty();) {
        const Instruction& part = module_.definition(waiting.back());
        waiting.pop_back();
        if (part.opcode == spv::OpTypePointer || (part.opcode == spv::OpTypeInt && part.at(0) == 64)) {
            return true;
        }
        if (!seen.insert(part.result).second) {
            continue;
        }
        if (part.opcode == spv::OpTypeStruct) {
            waiting.insert(waiting.end(), part.operands.begin(), part.operands.end());
        } else if (part.opcode == spv::OpTypeVector || part.opcode == spv::OpTypeArray) {
            waiting.push_back(part.at(0));
        }
    }
    return false;
}

std::set<SpirvId> Flow::variables_behind(SpirvId image) const {
    std::set<SpirvId> seen;
    std::set<SpirvId> variables;
    for (std::vector<SpirvId> waiting{image}; !waiting.empty();) {
        const Instruction& value = module_.definition(waiting.back());
        waiting.pop_back();
        if (!seen.insert(value.result).second) {
            continue;
        }
        if (globals_.contains(value.result)) {
            variables.insert(value.result);
        }
        const auto carried = carried_operands(value);
        waiting.insert(waiting.end(), carried.begin(), carried.end());
        for (auto [inflow, end] = inflows_.equal_range(value.result); inflow != end; ++inflow) {
            waiting.push_back(inflow->second);
        }
    }
    return variables;
}

// A narrow value that is merely widened is an offset. It counts as half of an address only on a path that packs it,
// with a bit cast or a shift by 32.
std::set<AddressSource> Flow::address_sources() const {
    std::vector<std::pair<SpirvId, bool>> waiting;
    for (const Instruction* each : instructions_) {
        for (const SpirvId id : pointer_operands(*each)) {
            const Instruction* const operand = module_.find(id);
            if (operand != nullptr && module_.storage_class_of(*operand) == spv::StorageClassPhysicalStorageBuffer) {
                waiting.emplace_back(id, false);
            }
        }
    }
    std::set<std::pair<SpirvId, bool>> seen;
    std::set<AddressSource> sources;
    while (!waiting.empty()) {
        const auto [id, is_packed] = waiting.back();
        waiting.pop_back();
        const Instruction* const value = module_.find(id);
        if (value == nullptr || !seen.emplace(id, is_packed).second) {
            continue;
        }
        if (value->opcode == spv::OpLoad) {
            const Instruction& pointer = module_.definition(value->at(0));
            if (const auto storage = module_.storage_class_of(pointer); is_filled_from_outside(storage)) {
                if (is_packed || may_hold_address(value->type)) {
                    const bool is_named = storage != spv::StorageClassPhysicalStorageBuffer;
                    sources.insert(is_named ? AddressSource{root_of(pointer.result), offset_of(pointer)}
                                            : AddressSource{});
                }
                continue;
            }
        }
        if (value->opcode == spv::OpShiftLeftLogical && constants_.find(value->at(1)) == 32U) {
            waiting.emplace_back(value->at(0), true);
        }
        const bool packs = value->opcode == spv::OpBitcast && may_hold_address(value->type) &&
                           !may_hold_address(module_.definition(value->at(0)).type);
        for (const SpirvId operand : carried_operands(*value)) {
            waiting.emplace_back(operand, is_packed || packs);
        }
        for (auto [inflow, end] = inflows_.equal_range(id); inflow != end; ++inflow) {
            waiting.emplace_back(inflow->second, is_packed);
        }
    }
    return sources;
}

}  // namespace d4r::replay::vulkan
