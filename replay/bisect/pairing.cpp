// Aligns the two kernels, and the functions that have one name on both sides.
#include "replay/bisect/pairing.h"

#include "ptx/analysis/alignment.h"
#include "ptx/analysis/control_flow.h"

namespace d4r::replay::bisect {

Pairing::Pairing(const Listing& expected, const Listing& actual)
    : listings_{&expected, &actual},
      partners_{std::vector(expected.sites().size(), no_index), std::vector(actual.sites().size(), no_index)},
      landmarks_(expected.sites().size()) {
    const bool are_same = expected.has_same_text(actual);
    std::vector<bool> is_taken(actual.routines().size());
    for (std::size_t one = 0; one < expected.routines().size(); ++one) {
        const Routine& routine = expected.routines()[one];
        for (std::size_t other = 0; other < is_taken.size(); ++other) {
            if (!is_taken[other] && (one == 0 || routine.function->name == actual.routines()[other].function->name)) {
                is_taken[other] = true;
                pair_routines(routine, actual.routines()[other], are_same);
                choose_landmarks(routine);
                break;
            }
        }
    }
    std::size_t unchanged = 0;
    for (SiteIndex site = 0; site < partners_[expected_side].size() && !are_same; ++site) {
        const SiteIndex other = partner(expected_side, site);
        unchanged += other != no_index && !is_changed(site, other) ? 1 : 0;
    }
    is_plausible_ = are_same || 2 * unchanged >= partners_[expected_side].size();
}

void Pairing::pair_routines(const Routine& expected, const Routine& actual, bool are_same) {
    const auto link = [&](SiteIndex one, SiteIndex other) {
        if (one != no_index && other != no_index) {
            partners_[expected_side][one] = other;
            partners_[actual_side][other] = one;
        }
    };
    const ptx::Alignment alignment =
        are_same ? ptx::Alignment()
                 : ptx::align(*expected.module, *expected.function, *actual.module, *actual.function);
    for (std::uint32_t index = 0; index < expected.function->instructions.size(); ++index) {
        if (const std::uint32_t edited = are_same ? index : alignment.edited_of[index]; edited != no_index) {
            const SiteIndex one = expected.first_site + index;
            const SiteIndex other = actual.first_site + edited;
            link(one, other);
            link((*listings_[expected_side])[one].entry, (*listings_[actual_side])[other].entry);
        }
    }
}

// An edit is least likely to have moved the middle of a block out of it.
void Pairing::choose_landmarks(const Routine& routine) {
    for (const ptx::BasicBlock& block : ptx::build_control_flow(*routine.function).blocks) {
        std::vector<SiteIndex> candidates;
        for (std::uint32_t index = block.begin; index < block.end; ++index) {
            const ptx::Instruction& instruction = routine.function->instructions[index];
            const bool is_needed = instruction.is_guarded() && candidates.empty();
            if (partner(expected_side, routine.first_site + index) != no_index &&
                (instruction.opcode != ptx::Opcode::bra || is_needed)) {
                candidates.push_back(routine.first_site + index);
            }
        }
        if (!candidates.empty()) {
            landmarks_[candidates[candidates.size() / 2]] = true;
        }
    }
}

bool Pairing::is_changed(SiteIndex expected, SiteIndex actual) const {
    const auto shape = [this](Side side, SiteIndex site) {
        return ptx::shape_of(*listings_[side]->routine_of(site).module, *(*listings_[side])[site].instruction);
    };
    return shape(expected_side, expected) != shape(actual_side, actual);
}

bool Pairing::is_landmark(Side side, SiteIndex site) const {
    const SiteIndex expected = side == expected_side ? site : partner(side, site);
    return expected != no_index && landmarks_[expected];
}

}  // namespace d4r::replay::bisect
