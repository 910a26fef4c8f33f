// Finds the branches at which a block's threads may part, and looks at what lies between each and its join.
#include "replay/translate/convergence.h"

#include <algorithm>

#include "ptx/analysis/control_flow.h"

namespace d4r::translate {
namespace {

class Divergence {
public:
    explicit Divergence(const ptx::Function& kernel)
        : kernel_(kernel),
          flow_(ptx::build_control_flow(kernel)),
          joins_(ptx::immediate_post_dominators(flow_)),
          varies_(kernel.registers.size()),
          parts_(flow_.blocks.size()),
          is_partial_(flow_.blocks.size()) {
        while (spread()) {
        }
    }

    // Whether some of a block's threads may come to the instruction without the rest.
    bool is_partial(std::uint32_t index) const {
        const ptx::Instruction& instruction = kernel_.instructions[index];
        return is_partial_[flow_.block_of[index]] || (instruction.is_guarded() && varies_[instruction.guard]);
    }

    bool is_in_loop(std::uint32_t index) const {
        const ptx::BlockIndex block = flow_.block_of[index];
        return reached_from(flow_.blocks[block].successors, ptx::no_index)[block];
    }

    // Since Volta, a shuffle on one side of a branch can complete with another on the other side.
    bool may_pair_across_branches = false;

private:
    std::vector<bool> reached_from(std::vector<ptx::BlockIndex> pending, ptx::BlockIndex stop) const {
        std::vector<bool> reached(flow_.blocks.size());
        while (!pending.empty()) {
            const ptx::BlockIndex block = pending.back();
            pending.pop_back();
            if (block != stop && !reached[block]) {
                reached[block] = true;
                pending.insert(pending.end(), flow_.blocks[block].successors.begin(),
                               flow_.blocks[block].successors.end());
            }
        }
        return reached;
    }

    bool reads_varying(const ptx::Instruction& instruction) const {
        using enum ptx::SpecialRegister;
        const bool may_be_private = instruction.opcode == ptx::Opcode::ld &&
                                    instruction.space() != ptx::Space::global &&
                                    instruction.space() != ptx::Space::constant &&
                                    instruction.space() != ptx::Space::shared && !reads_kernel_parameter(instruction);
        bool varies = may_be_private || may_poll(instruction) || is_warp_instruction(instruction) ||
                      instruction.opcode == ptx::Opcode::atom || instruction.opcode == ptx::Opcode::addc ||
                      instruction.opcode == ptx::Opcode::subc || instruction.opcode == ptx::Opcode::madc;
        const auto is_own = [](const ptx::Operand& operand) {
            return operand.kind == ptx::OperandKind::special &&
                   (operand.special() < ntid_x || operand.special() > nctaid_z);
        };
        for (const ptx::Operand& operand : instruction.operands) {
            varies = varies || is_own(operand) || std::any_of(operand.elements.begin(), operand.elements.end(), is_own);
        }
        ptx::for_each_read(instruction, [&](ptx::RegisterIndex index) { varies = varies || varies_[index]; });
        return varies;
    }

    bool reads_kernel_parameter(const ptx::Instruction& instruction) const {
        const auto base = instruction.operands[1].elements;
        return !base.empty() && base[0].kind == ptx::OperandKind::variable &&
               std::any_of(kernel_.parameters.begin(), kernel_.parameters.end(),
                           [&](const ptx::Operand& parameter) { return parameter.index == base[0].index; });
    }

    bool has_unaligned_warp_instruction(ptx::BlockIndex block) const {
        const auto first = kernel_.instructions.begin();
        return std::any_of(first + flow_.blocks[block].begin, first + flow_.blocks[block].end, [](const auto& each) {
            return is_warp_instruction(each) && each.family != ptx::Family::matrix;
        });
    }

    void part_at(ptx::BlockIndex branch) {
        parts_[branch] = true;
        std::vector<std::vector<bool>> sides;
        for (const ptx::BlockIndex successor : flow_.blocks[branch].successors) {
            sides.push_back(reached_from({successor}, joins_[branch]));
        }
        std::size_t sides_with_own = 0;
        for (const std::vector<bool>& side : sides) {
            bool has_own = false;
            for (ptx::BlockIndex block = 0; block < side.size(); ++block) {
                const auto reaches = [block](const std::vector<bool>& other) { return other[block]; };
                is_partial_[block] = is_partial_[block] || side[block];
                has_own = has_own || (side[block] && !std::all_of(sides.begin(), sides.end(), reaches) &&
                                      has_unaligned_warp_instruction(block));
            }
            sides_with_own += has_own ? 1 : 0;
        }
        may_pair_across_branches = may_pair_across_branches || sides_with_own > 1;
    }

    bool spread() {
        bool has_changed = false;
        for (std::uint32_t index = 0; index < kernel_.instructions.size(); ++index) {
            const ptx::Instruction& instruction = kernel_.instructions[index];
            const ptx::BlockIndex block = flow_.block_of[index];
            const bool varies = reads_varying(instruction);
            if (varies && index + 1 == flow_.blocks[block].end && flow_.blocks[block].successors.size() > 1 &&
                !parts_[block]) {
                part_at(block);
                has_changed = true;
            }
            ptx::for_each_write(instruction, [&](ptx::RegisterIndex written) {
                if ((varies || is_partial_[block]) && !varies_[written]) {
                    varies_[written] = true;
                    has_changed = true;
                }
            });
        }
        return has_changed;
    }

    const ptx::Function& kernel_;
    ptx::ControlFlow flow_;
    std::vector<ptx::BlockIndex> joins_;
    std::vector<bool> varies_;  // by register
    std::vector<bool> parts_;   // by block, as is the next
    std::vector<bool> is_partial_;
};

}  // namespace

bool is_block_barrier(const ptx::Instruction& instruction) {
    return instruction.opcode == ptx::Opcode::bar || instruction.opcode == ptx::Opcode::barrier;
}

bool is_warp_instruction(const ptx::Instruction& instruction) {
    return instruction.family == ptx::Family::warp || instruction.family == ptx::Family::matrix ||
           instruction.opcode == ptx::Opcode::bar_warp_sync;
}

bool may_poll(const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    if (instruction.opcode != ptx::Opcode::atom) {
        return instruction.opcode == ptx::Opcode::ld && instruction.which({volatile_, relaxed, acquire, cv}) != none;
    }
    // atomicAdd(&flag, 0) and its kin are reads.
    const ptx::Operand& operand = instruction.operands[2];
    return instruction.which({cas, exch}) != none || (operand.is_immediate() && operand.value == 0);
}

bool has_fence(const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    if (instruction.family == ptx::Family::memory) {
        return instruction.which({acquire, release, volatile_, relaxed, cv}) != none;
    }
    return instruction.opcode == ptx::Opcode::membar || instruction.opcode == ptx::Opcode::fence ||
           (instruction.family == ptx::Family::atomic && instruction.which({acquire, release, acq_rel}) != none);
}

// Debian 12's lavapipe takes a fence for a barrier, so none may lie in a loop that threads leave at different times.
bool yields(const ptx::Instruction& instruction, const Target& target) {
    return may_poll(instruction) || (target.may_be_lavapipe && has_fence(instruction));
}

bool passes_values_through_global_memory(const ptx::Function& kernel) {
    using enum ptx::Modifier;
    enum class Stage { unreached, clean, written, synchronised };
    const ptx::ControlFlow flow = ptx::build_control_flow(kernel);
    std::vector<Stage> stages(flow.blocks.size());
    std::vector<std::pair<ptx::BlockIndex, Stage>> pending{{0, Stage::clean}};
    while (!pending.empty()) {
        auto [block, stage] = pending.back();
        pending.pop_back();
        if (stages[block] >= stage) {
            continue;
        }
        stages[block] = stage;
        for (std::uint32_t index = flow.blocks[block].begin; index < flow.blocks[block].end; ++index) {
            const ptx::Instruction& each = kernel.instructions[index];
            const bool is_access = each.family == ptx::Family::memory || each.family == ptx::Family::atomic;
            const bool is_global = (is_access && each.space() <= ptx::Space::global) ||
                                   each.family == ptx::Family::surface || each.opcode == ptx::Opcode::cp_async;
            if (is_global && (stage == Stage::synchronised ||
                              each.which({volatile_, relaxed, acquire, release, acq_rel, cv}) != none)) {
                return true;
            }
            if (is_global && (each.opcode == ptx::Opcode::st || each.opcode == ptx::Opcode::sust ||
                              each.family == ptx::Family::atomic)) {
                stage = Stage::written;
            } else if (stage == Stage::written && (each.family == ptx::Family::barrier || may_poll(each))) {
                stage = Stage::synchronised;
            }
        }
        for (const ptx::BlockIndex successor : flow.blocks[block].successors) {
            pending.emplace_back(successor, stage);
        }
    }
    return false;
}

bool fits_device_synchronisation(const ptx::Function& kernel, const Request& request) {
    const auto waits = [&](const ptx::Instruction& each) {
        return is_block_barrier(each) || is_warp_instruction(each) || yields(each, request.target);
    };
    if (std::none_of(kernel.instructions.begin(), kernel.instructions.end(), waits)) {
        return true;
    }
    // Drivers write out every call, and NVIDIA's takes 18 s for 96 exact products. In turns there is one copy.
    constexpr std::ptrdiff_t most_exact_products = 80;
    const bool has_exact_products = !request.relaxed.matrices || request.target.matrices == Matrices::none;
    if (request.has_recorded_addresses && has_exact_products &&
        std::ranges::count(kernel.instructions, ptx::Opcode::mma, &ptx::Instruction::opcode) > most_exact_products) {
        return false;
    }
    const Divergence divergence(kernel);
    const bool has_warps = request.target.has_warp_subgroups && request.block.volume() % 32 == 0;
    for (std::uint32_t index = 0; index < kernel.instructions.size(); ++index) {
        const ptx::Instruction& instruction = kernel.instructions[index];
        const bool is_partial = divergence.is_partial(index);
        if (is_block_barrier(instruction) &&
            (is_partial || instruction.operands.size() != 1 || !instruction.operands[0].is_immediate())) {
            return false;
        }
        const bool pairs_by_guard = is_partial && instruction.is_guarded() && instruction.family != ptx::Family::matrix;
        if (is_warp_instruction(instruction) &&
            (!has_warps || pairs_by_guard || (is_partial && !request.target.reconverges))) {
            return false;
        }
        // Old code passes values round a warp through volatile shared memory, and trusts it to run in step.
        const bool trusts_step = instruction.space() == ptx::Space::shared && instruction.has(ptx::Modifier::volatile_);
        if (may_poll(instruction) && (trusts_step || divergence.is_in_loop(index))) {
            return false;
        }
        if (is_partial && yields(instruction, request.target) && divergence.is_in_loop(index)) {
            return false;
        }
    }
    return !divergence.may_pair_across_branches;
}

}  // namespace d4r::translate
