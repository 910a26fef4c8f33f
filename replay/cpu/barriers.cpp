// A block's sixteen numbered barriers. They count whole warps: a warp arrives once all its live lanes have.
#include "replay/cpu/block.h"
#include "replay/cpu/checker.h"

namespace d4r::cpu {

void Block::try_to_arrive(WarpState& state) {
    if (state.groups.empty()) {
        return;
    }
    Warp& warp = *state.warp;
    const auto site_of = [&](const LaneGroup& group) -> const BarrierSite& {
        return code_.barriers[code_.steps[group.step].target];
    };
    const auto number_of = [&](const LaneGroup& group) {
        return warp.row(site_of(group).number)[*Lanes(group.lanes)] % barriers_.size();
    };
    const LaneGroup first = state.groups.front();
    for (const LaneGroup& group : state.groups) {
        if (group.wait != Wait::barrier || number_of(group) != number_of(first)) {
            return;
        }
    }

    const unsigned number = number_of(first);
    Barrier& barrier = barriers_[number];
    if (checker_) {
        checker_->arrive_at_barrier(state, number);
    }
    ++barrier.arrived;
    barrier.expected =
        site_of(first).has_threads ? warp.row(site_of(first).threads)[*Lanes(first.lanes)] / warp_size : 0;
    for (LaneGroup& group : state.groups) {
        const BarrierSite& site = site_of(group);
        if (site.kind == BarrierKind::arrive) {
            group = {group.step + 1, group.lanes};
            continue;
        }
        group.wait = Wait::arrived;
        barrier.waiting |= 1U << warp.index();
        if (site.kind != BarrierKind::sync) {
            barrier.threads += std::popcount(group.lanes);
            barrier.votes += std::popcount(group.lanes & warp.lanes_where(site.predicate));
        }
    }
    try_to_release(number);
}

void Block::try_to_release(unsigned number) {
    const Barrier barrier = barriers_[number];
    // A barrier does not wait for warps that have exited.
    const bool all_wait = static_cast<std::uint32_t>(std::popcount(barrier.waiting)) == live_warps_;
    const std::size_t exited = all_wait ? warps_.size() - live_warps_ : 0;
    const std::uint32_t expected = barrier.expected == 0 ? live_warps_ : barrier.expected;
    if (barrier.arrived == 0 || barrier.arrived + exited < expected) {
        return;
    }
    barriers_[number] = {};
    barrier_released_ = true;
    if (checker_) {
        checker_->release_barrier(warps_, number, barrier.waiting, all_wait);
    }
    for (const unsigned index : Lanes(barrier.waiting)) {
        WarpState& state = warps_[index];
        for (LaneGroup& group : state.groups) {
            if (group.wait != Wait::arrived) {
                continue;
            }
            const BarrierSite& site = code_.barriers[code_.steps[group.step].target];
            if (site.kind != BarrierKind::sync) {
                const bool holds = site.kind == BarrierKind::all ? barrier.votes == barrier.threads : barrier.votes > 0;
                const std::uint32_t truth = holds ? all_lanes : 0;
                for (const unsigned lane : Lanes(group.lanes)) {
                    state.warp->row(site.result)[lane] = site.kind == BarrierKind::count ? barrier.votes : truth;
                }
            }
            group = {group.step + 1, group.lanes};
        }
    }
}

void Block::note_warp_exited() {
    --live_warps_;
    for (unsigned number = 0; number < barriers_.size(); ++number) {
        if (barriers_[number].waiting != 0) {
            try_to_release(number);
        }
    }
}

}  // namespace d4r::cpu
