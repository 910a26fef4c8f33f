// What reads by index and reads through a sampler share: their operands, and their passes over images and levels.
#pragma once

#include <cstring>

#include "replay/cpu/texture/fetch.h"

namespace d4r::cpu::texture {

class FetchOperands {
public:
    FetchOperands(Warp& warp, const Operation& operation) : warp_(warp), operation_(operation) {}

    const Fetch& fetch() const { return operation_.data<Fetch>(); }
    const std::uint32_t* row(unsigned slot) const { return warp_.row(operation_.slots[slot]); }

    std::array<float, 3> floats(unsigned first_slot, unsigned lane) const {
        return std::bit_cast<std::array<float, 3>>(
            std::array{row(first_slot)[lane], row(first_slot + 1)[lane], row(first_slot + 2)[lane]});
    }

    // The instruction has room for 4 bits of each offset, or 6 when it gathers. ptxas does not mask a lone offset, so
    // its next bits move the row.
    std::int32_t offset(unsigned direction, unsigned lane) const {
        const int unused = fetch().gathers ? 26 : 28;
        const bool is_lone = direction == 1 && coordinate_count(fetch().geometry) == 1;
        const std::uint32_t given =
            is_lone ? row(FetchSlot::offsets)[lane] >> 4 : row(FetchSlot::offsets + direction)[lane];
        return static_cast<std::int32_t>(given << unused) >> unused;
    }

private:
    Warp& warp_;
    const Operation& operation_;
};

// Faults if the instruction cannot read the texture.
[[gnu::noinline]] void check_fetch(Warp& warp, const Operation& operation, const ImageView& view, LaneMask lanes);

// Calls visit(level, lanes) for each level of the view that is the whole part of some lane's level of detail. Lanes
// nearly always agree, so each level gets a pass of its own.
template <typename Visit>
void for_each_level(const ImageView& view, const PerLane<std::int32_t>& details, LaneMask lanes, Visit visit) {
    while (lanes != 0) {
        const std::int32_t level = details[*Lanes(lanes)] >> 8;
        LaneMask alike = 0;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            alike |= static_cast<LaneMask>(details[lane] >> 8 == level) << lane;
        }
        if (static_cast<std::uint32_t>(level) < view.level_count) {
            visit(level, lanes & alike);
        }
        lanes &= ~alike;
    }
}

// `Read` takes the operands, a view, lanes and the results, in which it sets those lanes; they are 0 before.
template <auto Read>
void run_fetch(Warp& warp, const Operation& operation) {
    Results results{};
    for_each_image(warp, operation, operation.slots[FetchSlot::handle], ObjectKind::texture,
                   [&](const ImageView& view, LaneMask lanes) {
                       check_fetch(warp, operation, view, lanes);
                       Read(FetchOperands(warp, operation), view, lanes, results);
                   });
    for (unsigned index = 0; index < 4; ++index) {
        std::memcpy(warp.row(operation.slots[FetchSlot::results + index]), results[index].data(), row_bytes);
    }
}

}  // namespace d4r::cpu::texture
