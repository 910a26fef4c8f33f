// The loop at the heart of the executor, and the waits within a warp.
#include "replay/cpu/scheduler.h"

#include <algorithm>

#include "replay/cpu/handlers.h"
#include "replay/cpu/lane_masks.h"

namespace d4r::cpu {
namespace {

// In the units of Step::cost. A slice ends only at a backward branch or a call.
constexpr std::int64_t slice_cost = 1 << 16;
// Lanes in a loop that does not poll keep their turn within the warp for this many slices, since any that go ahead of
// them may not meet them again.
constexpr std::uint32_t slices_before_yielding = 64;
// A build that makes no tail calls nests a frame for each operation of a run.
constexpr std::uint32_t longest_run = 128;

struct SpareRows {
    std::uint32_t* words = nullptr;
    std::uint32_t count = 0;
};

void save_rows(Warp& warp, const Operation& operation) {
    const SpareRows spare = operation.data<SpareRows>();
    for (std::uint32_t index = 0; index < spare.count; ++index) {
        const std::uint32_t* const row = warp.row(operation.slots[index]);
        std::uint32_t* const saved = spare.words + std::size_t{index} * warp_size;
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            saved[lane] = row[lane];
        }
    }
}

void restore_idle_lanes(Warp& warp, const Operation& operation) {
    const SpareRows spare = operation.data<SpareRows>();
    const LaneMask active = warp.active();
    for (std::uint32_t index = 0; index < spare.count; ++index) {
        std::uint32_t* const row = warp.row(operation.slots[index]);
        const std::uint32_t* const saved = spare.words + std::size_t{index} * warp_size;
        D4R_EACH_LANE
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            const std::uint32_t is_active = lane_word(active, lane);
            row[lane] = (row[lane] & is_active) | (saved[lane] & ~is_active);
        }
    }
}

template <auto Body>
void run_once(Warp& warp, const Code& code, const Operation& operation) {
#ifdef D4R_AVX2
    if (code.uses_avx2) {
        avx2_only<Body>().entry(warp, &operation, &operation + 1);
        return;
    }
#endif
    Body(warp, operation);
}

void copy_lanes(std::uint32_t* to, const std::uint32_t* from, LaneMask lanes) {
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const std::uint32_t is_chosen = lane_word(lanes, lane);
        to[lane] = (from[lane] & is_chosen) | (to[lane] & ~is_chosen);
    }
}

}  // namespace

Turn Scheduler::take_turn() {
    LaneGroup running;
    std::uint32_t rival_rank = 0;
    if (!pick(running, rival_rank)) {
        return Turn::could_not_run;
    }
    turn_ = Turn::ran;
    do {
        run_group(running, rival_rank);
    } while (!is_over_ && pick(running, rival_rank));

    for (LaneGroup& group : state_.groups) {
        group.wait = group.wait == Wait::yielded ? Wait::none : group.wait;
    }
    if (turn_ == Turn::polled_in_vain) {
        const std::uint64_t digest = register_digest();
        return std::exchange(state_.digest, digest) == digest ? Turn::polled_in_vain : Turn::polled;
    }
    return turn_;
}

// Takes the runnable lanes of the lowest rank out of the warp's groups, and finds the rank of the next ones.
bool Scheduler::pick(LaneGroup& running, std::uint32_t& rival_rank) {
    std::vector<LaneGroup>& groups = state_.groups;
    rival_rank = UINT32_MAX;
    std::uint32_t best_rank = UINT32_MAX;
    for (const LaneGroup& group : groups) {
        if (group.wait != Wait::none) {
            continue;
        }
        const std::uint32_t rank = code_.steps[group.step].rank;
        if (rank < best_rank) {
            rival_rank = std::exchange(best_rank, rank);
            running = group;
        } else if (rank == best_rank) {
            running.lanes |= group.lanes;
        } else {
            rival_rank = std::min(rival_rank, rank);
        }
    }
    if (best_rank == UINT32_MAX) {
        return false;
    }
    std::erase_if(groups, [&](const LaneGroup& group) { return (group.lanes & running.lanes) != 0; });
    return true;
}

void Scheduler::park(LaneGroup group) {
    for (LaneGroup& other : state_.groups) {
        if (other.step == group.step && other.wait == group.wait) {
            other.lanes |= group.lanes;
            return;
        }
    }
    state_.groups.push_back(group);
}

inline void Scheduler::run_operations(const Step& step) {
    const Operation* first = code_.operations.data() + step.first;
    const Operation* const end = code_.operations.data() + step.end;
    for (; end - first > longest_run; first += longest_run) {
        first->entry(warp_, first, first + longest_run);
    }
    first->entry(warp_, first, end);
}

// The operations run as they do for a whole warp, and then the other lanes get back what they had.
void Scheduler::run_for_some_lanes(const Step& step, LaneMask lanes) {
    warp_.active_ = lanes;
    const SpareRows spare{reinterpret_cast<std::uint32_t*>(block_.spare_rows_.get()),
                          step.end_lasting - step.first_lasting};
    if (spare.count == 0) {
        run_operations(step);
        return;
    }
    const Operation rows{.slots = &code_.lasting_rows[step.first_lasting], .side_data = &spare};
    run_once<save_rows>(warp_, code_, rows);
    run_operations(step);
    run_once<restore_idle_lanes>(warp_, code_, rows);
}

// Runs some lanes until they wait, exit, part, or pass other lanes that should go first.
void Scheduler::run_group(LaneGroup running, std::uint32_t rival_rank) {
    const Step* const steps = code_.steps.data();
    const Step* step = steps + running.step;
    LaneMask lanes = running.lanes;
    while (true) {
        state_.instructions += step->instructions;
        state_.spent += step->cost;
        state_.effects |= step->effects;
        LaneMask chosen = lanes;
        if (step->guarded == Guarded::operations) {
            chosen &= warp_.lanes_where(step->guard) ^ step->guard_flip;
        }
        if (step->first != step->end && chosen != 0) {
            if (chosen == state_.live) {
                warp_.active_ = chosen;
                run_operations(*step);
            } else {
                run_for_some_lanes(*step, chosen);
            }
        }
        if (step->guarded == Guarded::control) {
            chosen &= warp_.lanes_where(step->guard) ^ step->guard_flip;
        }

        const Step* next = step + 1;
        if (step->control == Control::next || chosen == 0) {
            // All the lanes go on.
        } else if (step->control == Control::branch) {
            next = steps + step->target;
            if (chosen != lanes) {
                park({static_cast<std::uint32_t>(step + 1 - steps), lanes & ~chosen});
                rival_rank = std::min(rival_rank, step[1].rank);
                lanes = chosen;
            }
            if (next <= step && state_.spent > slice_cost) {
                give_way({step->target, lanes});
                return;
            }
        } else if (step->control == Control::collective && chosen == state_.live) {
            const Operation* const operation = code_.operations.data() + step->end;
            warp_.active_ = chosen;
            operation->entry(warp_, operation, operation + 1);
        } else if (step->control != Control::converge || chosen != state_.live) {
            const auto index = static_cast<std::uint32_t>(step - steps);
            if (chosen != lanes) {
                park({index + 1, lanes & ~chosen});
            }
            steer(index, chosen);
            return;
        }
        step = next;
        if (step->rank >= rival_rank) {
            park({static_cast<std::uint32_t>(step - steps), lanes});
            return;
        }
    }
}

// Carries out a step's control for lanes that stop running with it.
void Scheduler::steer(std::uint32_t index, LaneMask lanes) {
    const Step& step = code_.steps[index];
    switch (step.control) {
        case Control::branch_table: {
            const BranchTable& table = code_.branch_tables[step.target];
            for (const unsigned lane : Lanes(lanes)) {
                const std::uint32_t choice = warp_.row(table.index)[lane];
                if (choice >= table.targets.size()) {
                    block_.fault(
                        step.line, warp_.index(), lane, KernelFault::Kind::illegal_instruction,
                        text("brx.idx has the index {} and {}", choice, counted(table.targets.size(), "target")));
                }
                park({table.targets[choice], lane_bit(lane)});
            }
            break;
        }
        case Control::call: call(index, lanes); break;
        case Control::return_to_caller: return_from(step, lanes); return;
        case Control::exit: exit_lanes(lanes); return;
        case Control::converge:
            park({index, lanes, Wait::converge});
            release_converged();
            return;
        case Control::collective:
            park({index, lanes, Wait::collective});
            release_collectives();
            return;
        default:
            park({index, lanes, Wait::barrier});
            block_.try_to_arrive(state_);
            return;
    }
    // Branch tables and calls can close a loop too.
    if (state_.spent > slice_cost) {
        LaneGroup moved;
        std::uint32_t rival_rank = 0;
        pick(moved, rival_rank);
        give_way(moved);
    }
}

// Ends a time slice. Lanes that poll may be waiting for others of their own warp, so those go next.
void Scheduler::give_way(LaneGroup running) {
    const std::uint8_t effects = std::exchange(state_.effects, 0);
    state_.spent = 0;
    if ((effects & effect_polls) != 0) {
        const Turn turn = (effects & effect_stores) != 0 ? Turn::polled : Turn::polled_in_vain;
        turn_ = turn_ == Turn::ran ? turn : std::min(turn_, turn);
        running.wait = Wait::yielded;
    } else {
        turn_ = Turn::used_its_slice;
        is_over_ = ++state_.long_turns % slices_before_yielding != 0;
        running.wait = is_over_ ? Wait::none : Wait::yielded;
    }
    park(running);
}

void Scheduler::exit_lanes(LaneMask lanes) {
    state_.live &= ~lanes;
    if (state_.live == 0) {
        block_.note_warp_exited();
        return;
    }
    release_converged();
    release_collectives();
    block_.try_to_arrive(state_);
}

void Scheduler::release_converged() {
    LaneGroup& group = state_.groups.front();
    if (group.wait == Wait::converge && group.lanes == state_.live) {
        group = {group.step + 1, group.lanes};
    }
}

// Lanes meet if they wait at the same kind of instruction, which need not be the same instruction.
void Scheduler::release_collectives() {
    const auto operation_of = [&](const LaneGroup& group) { return &code_.operations[code_.steps[group.step].end]; };
    for (std::size_t index = 0; index < state_.groups.size(); ++index) {
        const LaneGroup group = state_.groups[index];
        if (group.wait != Wait::collective) {
            continue;
        }
        const Operation& kind = *operation_of(group);
        LaneMask present = 0;
        std::array<LaneMask, warp_size> members{};
        for (const LaneGroup& other : state_.groups) {
            if (other.wait != Wait::collective || operation_of(other)->entry != kind.entry ||
                operation_of(other)->immediate != kind.immediate) {
                continue;
            }
            present |= other.lanes;
            const CollectiveSite& site = code_.collectives[code_.steps[other.step].target];
            copy_lanes(members.data(), warp_.row(operation_of(other)->slots[site.outputs + site.inputs - 1]),
                       other.lanes);
        }
        LaneMask ready = 0;
        for (const unsigned lane : Lanes(present)) {
            ready |= (members[lane] & state_.live & ~present) == 0 ? lane_bit(lane) : 0;
        }
        if (ready != 0) {
            run_collective(code_.steps[group.step], ready);
            index = SIZE_MAX;  // the groups have changed, so start again
        }
    }
}

// Gathers each lane's operands from its own instruction, runs the operation once, and hands the results back.
void Scheduler::run_collective(const Step& step, LaneMask ready) {
    const CollectiveSite& site = code_.collectives[step.target];
    std::array<Slot, most_collective_operands> staging{};
    for (unsigned index = 0; index < staging.size(); ++index) {
        staging[index] = Slot{raw(code_.staging) + index * row_bytes};
    }
    const auto slots_of = [&](const LaneGroup& group) { return code_.operations[code_.steps[group.step].end].slots; };
    for (const LaneGroup& group : state_.groups) {
        for (unsigned index = site.outputs; index < site.outputs + site.inputs && (group.lanes & ready) != 0; ++index) {
            copy_lanes(warp_.row(staging[index]), warp_.row(slots_of(group)[index]), group.lanes);
        }
    }
    Operation staged = code_.operations[step.end];
    staged.slots = staging.data();
    std::copy_n(staging.begin(), staged.first_slots.size(), staged.first_slots.begin());
    warp_.active_ = ready;
    staged.entry(warp_, &staged, &staged + 1);

    for (std::size_t position = state_.groups.size(); position-- > 0;) {
        const LaneGroup group = state_.groups[position];
        if ((group.lanes & ready) == 0) {
            continue;
        }
        for (unsigned index = 0; index < site.outputs; ++index) {
            copy_lanes(warp_.row(slots_of(group)[index]), warp_.row(staging[index]), group.lanes & ready);
        }
        state_.groups[position].lanes &= ~ready;
        state_.groups.push_back({group.step + 1, group.lanes & ready});
    }
    std::erase_if(state_.groups, [](const LaneGroup& group) { return group.lanes == 0; });
}

// Covers the registers that outlast a step in the live lanes. Anything else that a loop can change, it stores.
std::uint64_t Scheduler::register_digest() const {
    std::array<std::uint32_t, warp_size> sums{};
    for (const FunctionCode& function : code_.functions) {
        for (const Slot slot : function.rows) {
            const std::uint32_t* const row = warp_.row(slot);
            for (unsigned lane = 0; lane < warp_size; ++lane) {
                sums[lane] = sums[lane] * 33 + row[lane];
            }
        }
    }
    std::uint64_t digest = state_.live;
    for (const unsigned lane : Lanes(state_.live)) {
        digest = (digest ^ sums[lane]) * 0x9e3779b97f4a7c15;
    }
    return digest;
}

}  // namespace d4r::cpu
