// The instructions through which a warp's lanes exchange values: shuffles, votes, matches and reductions.
#include "replay/cpu/instructions/decoders.h"
#include "replay/cpu/lane_offsets.h"

namespace d4r::cpu {
namespace {

using LaneWords = std::array<std::uint32_t, warp_size>;

void write_row(Warp& warp, Slot slot, const LaneWords& words) {
    std::uint32_t* const row = warp.row(slot);
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        row[lane] = words[lane];
    }
}

// A shuffle's operands are d, p, a, b, c and the member mask. This writes p, and finds the lane that each lane reads.
template <ptx::Modifier Mode>
[[gnu::always_inline]] inline void find_shuffle_sources(Warp& warp, const Operation& operation, LaneWords& sources) {
    const std::uint32_t* const choices = warp.row(operation.slots[3]);
    const std::uint32_t* const controls = warp.row(operation.slots[4]);
    std::uint32_t* const in_range = warp.row(operation.slots[1]);
    D4R_EACH_LANE
    for (std::int32_t lane = 0; lane < std::int32_t{warp_size}; ++lane) {
        const auto choice = static_cast<std::int32_t>(choices[lane] & 31);
        const auto segment = static_cast<std::int32_t>(controls[lane] >> 8 & 31);
        const std::int32_t limit = (lane & segment) | (static_cast<std::int32_t>(controls[lane] & 31) & ~segment);
        std::int32_t source = (lane & segment) | (choice & ~segment);
        if constexpr (Mode == ptx::Modifier::up) {
            source = lane - choice;
        } else if constexpr (Mode == ptx::Modifier::down) {
            source = lane + choice;
        } else if constexpr (Mode == ptx::Modifier::bfly) {
            source = lane ^ choice;
        }
        const bool is_valid = Mode == ptx::Modifier::up ? source >= limit : source <= limit;
        sources[lane] = is_valid ? source : lane;
        in_range[lane] = is_valid ? all_lanes : 0;
    }
}

// What an idle lane gives is undefined. Here it is 0, so that no result depends on stale registers.
template <ptx::Modifier Mode>
void shuffle(Warp& warp, const Operation& operation) {
    LaneWords sources;
    find_shuffle_sources<Mode>(warp, operation, sources);
    const std::uint32_t* const values = warp.row(operation.slots[2]);
    LaneWords results;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        results[lane] = values[sources[lane]] & lane_word(warp.active(), sources[lane]);
    }
    write_row(warp, operation.slots[0], results);
}

#ifdef D4R_AVX2
D4R_AVX2 inline __m256i select_by_top_bit(__m256i choices, __m256i if_clear, __m256i if_set) {
    return _mm256_castps_si256(
        _mm256_blendv_ps(_mm256_castsi256_ps(if_clear), _mm256_castsi256_ps(if_set), _mm256_castsi256_ps(choices)));
}

template <ptx::Modifier Mode>
D4R_AVX2 void shuffle_avx2(Warp& warp, const Operation& operation) {
    alignas(32) LaneWords sources;
    find_shuffle_sources<Mode>(warp, operation, sources);
    __m256i values[4];
#pragma GCC unroll 4
    for (unsigned part = 0; part < 4; ++part) {
        const __m256i bits = load_eighth(lane_bits.data(), part);
        values[part] =
            load_eighth(warp.row(operation.slots[2]), part) & _mm256_cmpeq_epi32(spread(warp.active()) & bits, bits);
    }
    std::uint32_t* const results = warp.row(operation.slots[0]);
#pragma GCC unroll 4
    for (unsigned part = 0; part < 4; ++part) {
        const __m256i source = load_eighth(sources.data(), part);
        const __m256i eights = _mm256_slli_epi32(source, 28);
        const __m256i low = select_by_top_bit(eights, _mm256_permutevar8x32_epi32(values[0], source),
                                              _mm256_permutevar8x32_epi32(values[1], source));
        const __m256i high = select_by_top_bit(eights, _mm256_permutevar8x32_epi32(values[2], source),
                                               _mm256_permutevar8x32_epi32(values[3], source));
        store_eighth(results, part, select_by_top_bit(_mm256_slli_epi32(source, 27), low, high));
    }
}
#endif

template <ptx::Modifier Mode>
Handler shuffle_handler() {
    return D4R_BY_PROCESSOR(plain<shuffle<Mode>>(), shuffle_avx2<Mode>);
}

// The operands are d, the predicate and the member mask. The immediate is the mode.
void vote(Warp& warp, const Operation& operation) {
    const LaneMask ayes = warp.lanes_where(operation.slots[1]);
    const std::uint32_t* const masks = warp.row(operation.slots[2]);
    std::uint32_t* const results = warp.row(operation.slots[0]);
    const LaneMask active = warp.active();
    const auto mode = static_cast<ptx::Modifier>(operation.immediate);
    const std::uint32_t if_all = mode == ptx::Modifier::any ? 0 : all_lanes;
    const std::uint32_t if_none = mode == ptx::Modifier::uni ? all_lanes : 0;
    const std::uint32_t if_some = mode == ptx::Modifier::any ? all_lanes : 0;
    const std::uint32_t wants_ballot = mode == ptx::Modifier::ballot ? all_lanes : 0;
    D4R_EACH_LANE
    for (unsigned lane = 0; lane < warp_size; ++lane) {
        const LaneMask members = masks[lane] & active;
        const LaneMask ballot = ayes & members;
        const std::uint32_t truth = (ballot == members ? if_all : 0) | (ballot == 0 ? if_none : if_some);
        results[lane] = (ballot & wants_ballot) | (truth & ~wants_ballot);
    }
}

// The operands are d, p, the value's two words and the member mask. The immediate is 1 for match.all.
void match(Warp& warp, const Operation& operation) {
    const std::uint32_t* const lows = warp.row(operation.slots[2]);
    const std::uint32_t* const highs = warp.row(operation.slots[3]);
    LaneWords results{};
    LaneWords unanimous{};
    for (const unsigned lane : Lanes(warp.active())) {
        const LaneMask members = warp.row(operation.slots[4])[lane] & warp.active();
        LaneMask equal = 0;
        for (unsigned other = 0; other < warp_size; ++other) {
            equal |= ((lows[other] ^ lows[lane]) | (highs[other] ^ highs[lane])) == 0 ? lane_bits[other] : 0;
        }
        unanimous[lane] = (equal & members) == members ? all_lanes : 0;
        results[lane] = members & (operation.immediate != 0 ? unanimous[lane] : equal);
    }
    write_row(warp, operation.slots[0], results);
    write_row(warp, operation.slots[1], unanimous);
}

constexpr std::uint64_t signed_reduction = 1 << 8;

// The operands are d, a and the member mask. The immediate is the operation, with signed_reduction.
void reduce(Warp& warp, const Operation& operation) {
    const auto mode = static_cast<ptx::Modifier>(operation.immediate % signed_reduction);
    const std::uint32_t sign = operation.immediate >= signed_reduction ? 0x80000000 : 0;
    const std::uint32_t* const values = warp.row(operation.slots[1]);
    LaneWords results{};
    LaneMask reduced = 0;
    std::uint32_t total = 0;
    for (const unsigned lane : Lanes(warp.active())) {
        const LaneMask members = (warp.row(operation.slots[2])[lane] & warp.active()) | lane_bit(lane);
        if (std::exchange(reduced, members) != members) {
            total = values[lane];
            for (const unsigned other : Lanes(members & ~lane_bit(lane))) {
                const std::uint32_t value = values[other];
                switch (mode) {
                    case ptx::Modifier::add: total += value; break;
                    case ptx::Modifier::min: total = std::min(total ^ sign, value ^ sign) ^ sign; break;
                    case ptx::Modifier::max: total = std::max(total ^ sign, value ^ sign) ^ sign; break;
                    case ptx::Modifier::and_: total &= value; break;
                    case ptx::Modifier::or_: total |= value; break;
                    default: total ^= value;
                }
            }
        }
        results[lane] = total;
    }
    write_row(warp, operation.slots[0], results);
}

// The operands are the leader's number, whether a lane is the leader, and the member mask.
void elect(Warp& warp, const Operation& operation) {
    for (const unsigned lane : Lanes(warp.active())) {
        const unsigned leader = *Lanes((warp.row(operation.slots[2])[lane] & warp.active()) | lane_bit(lane));
        warp.row(operation.slots[0])[lane] = leader;
        warp.row(operation.slots[1])[lane] = leader == lane ? all_lanes : 0;
    }
}

void read_active_mask(Warp& warp, const Operation& operation) {
    std::fill_n(warp.row(operation.slots[0]), warp_size, warp.active());
}

// `d` or `d|p`, always as two values.
std::vector<Value> result_and_predicate(Decoder& decoder, const ptx::Operand& operand) {
    std::vector<Value> outputs;
    decoder.add_destinations(outputs, operand);
    if (outputs.size() == 1) {
        outputs.push_back(decoder.temporary());
    }
    return outputs;
}

Handler shuffle_handler(const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    switch (instruction.which({up, down, bfly})) {
        case up: return shuffle_handler<up>();
        case down: return shuffle_handler<down>();
        case bfly: return shuffle_handler<bfly>();
        default: return shuffle_handler<idx>();
    }
}

}  // namespace

void decode_collective(Decoder& decoder, const ptx::Instruction& instruction) {
    using enum ptx::Modifier;
    const auto& operands = instruction.operands;
    if (instruction.opcode == ptx::Opcode::activemask) {
        decoder.emit(plain<read_active_mask>(), {decoder.destination(operands[0])}, {});
        return;
    }
    // The forms from before sm_70 have no mask, and take whichever lanes are running.
    const Value members = instruction.has(sync) ? decoder.source(operands.back()) : decoder.constant(all_lanes);
    switch (instruction.opcode) {
        case ptx::Opcode::shfl:
            decoder.emit_collective(
                shuffle_handler(instruction), result_and_predicate(decoder, operands[0]),
                {decoder.source(operands[1]), decoder.source(operands[2]), decoder.source(operands[3]), members});
            break;
        case ptx::Opcode::vote:
            decoder.emit_collective(vectorised<vote>(), {decoder.destination(operands[0])},
                                    {decoder.source(operands[1]), members},
                                    raw(instruction.which({all, any, uni, ballot})));
            break;
        case ptx::Opcode::match: {
            const Value value = decoder.source(operands[1]);
            decoder.emit_collective(vectorised<match>(), result_and_predicate(decoder, operands[0]),
                                    {value.low_word(), value.word(value.rows - 1), members},
                                    instruction.has(all) ? 1 : 0);
            break;
        }
        case ptx::Opcode::redux:
            decoder.emit_collective(plain<reduce>(), {decoder.destination(operands[0])},
                                    {decoder.source(operands[1]), members},
                                    raw(instruction.which({add, min, max, and_, or_, xor_})) +
                                        (ptx::is_signed(instruction.type()) ? signed_reduction : 0));
            break;
        case ptx::Opcode::elect:
            decoder.emit_collective(plain<elect>(), result_and_predicate(decoder, operands[0]), {members});
            break;
        default: decoder.refuse();
    }
}

}  // namespace d4r::cpu
