// Runs one warp for one turn: picks which of its lanes go next, steps them, and brings them back together.
#pragma once

#include "replay/cpu/block.h"

namespace d4r::cpu {

enum class Turn {
    could_not_run,
    ran,  // until it exited or had to wait
    used_its_slice,
    polled,          // it used its slice in a loop that reads what other threads write
    polled_in_vain,  // and nothing has changed since the last time
};

class Scheduler {
public:
    Scheduler(Block& block, WarpState& state) : block_(block), code_(block.code()), state_(state), warp_(*state.warp) {}

    Turn take_turn();

private:
    bool pick(LaneGroup& running, std::uint32_t& rival_rank);
    void run_group(LaneGroup running, std::uint32_t rival_rank);
    void run_operations(const Step& step);
    void run_for_some_lanes(const Step& step, LaneMask lanes);
    void steer(std::uint32_t index, LaneMask lanes);
    void give_way(LaneGroup running);
    void park(LaneGroup group);
    void exit_lanes(LaneMask lanes);
    void release_converged();
    void release_collectives();
    void run_collective(const Step& step, LaneMask ready);
    std::uint64_t register_digest() const;

    // calls.cpp
    void call(std::uint32_t index, LaneMask lanes);
    void enter(std::uint32_t index, unsigned lane, const FunctionCode& callee);
    void call_builtin(const Step& step, unsigned lane, const FunctionCode& callee);
    void return_from(const Step& step, LaneMask lanes);

    Block& block_;
    const Code& code_;
    WarpState& state_;
    Warp& warp_;
    Turn turn_ = Turn::could_not_run;
    bool is_over_ = false;
};

}  // namespace d4r::cpu
