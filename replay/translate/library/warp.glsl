// Warp instructions, over from_lane(), ballot() and present_lanes(). subgroup.glsl and scheduler.glsl each give those.
//
// The second argument of from_lane() counts the words of a function's operands, to say which of them the first is.

// These four give the lane that a shuffle reads, or its own plus 32 where that one is out of range.
uint last_lane(uint control) {
    const uint segment = control >> 8 & 31u;
    return (lane & segment) | (control & 31u & ~segment);
}

uint lane_up(uint choice, uint control) {
    const uint source = lane - (choice & 31u);
    return choose(int(source) >= int(last_lane(control)), source, lane | 32u);
}

uint lane_if_in_range(uint source, uint control) {
    return choose(source <= last_lane(control), source, lane | 32u);
}

uint lane_down(uint choice, uint control) {
    return lane_if_in_range(lane + (choice & 31u), control);
}

uint lane_bfly(uint choice, uint control) {
    return lane_if_in_range(lane ^ (choice & 31u), control);
}

uint lane_idx(uint choice, uint control) {
    const uint segment = control >> 8 & 31u;
    return lane_if_in_range((lane & segment) | (choice & 31u & ~segment), control);
}

// A lane that takes no part gives zero.
uint shuffle(uint value, uint source) {
    return from_lane(value, 0u, source & 31u) & (0u - (present_lanes() >> (source & 31u) & 1u));
}

uint vote_ballot(uint truth, uint members) {
    return ballot(truth) & members;
}

uint vote_any(uint truth, uint members) {
    return uint(vote_ballot(truth, members) != 0u);
}

uint vote_all(uint truth, uint members) {
    return uint(vote_ballot(truth, members) == (members & present_lanes()));
}

uint vote_uni(uint truth, uint members) {
    return vote_all(truth, members) | (vote_any(truth, members) ^ 1u);
}

uint match_any(uvec2 value, uint members) {
    uint alike = 0u;
    [[dont_unroll]] for (uint other = 0u; other < 32u; ++other) {
        alike |= uint(uvec2(from_lane(value.x, 0u, other), from_lane(value.y, 1u, other)) == value) << other;
    }
    return alike & members & present_lanes();
}

uint match_all(uvec2 value, uint members) {
    const uint team = members & present_lanes();
    return choose(match_any(value, members) == team, team, 0u);
}

// The operations are add, and, or, xor, and then min and max, for which `top` flips a sign bit.
uint redux(uint value, uint members, const uint operation, const uint top) {
    const uint others = members & present_lanes() & ~(1u << lane);
    uint total = value;
    [[dont_unroll]] for (uint other = 0u; other < 32u; ++other) {
        const uint more = from_lane(value, 0u, other);
        const uint results[6] = uint[](total + more, total & more, total | more, total ^ more,
                                       min(total ^ top, more ^ top) ^ top, max(total ^ top, more ^ top) ^ top);
        total = choose((others >> other & 1u) != 0u, results[operation], total);
    }
    return total;
}

uint elect(uint members) {
    return uint(findLSB((members & present_lanes()) | 1u << lane));
}

// A register is an 8x8 tile of halves, row after row.
uint transposed(uint tile, const uint slot) {
    const uint source = (lane & 3u) * 8u + (lane >> 3);
    const uint first = from_lane(tile, slot, source);
    const uint second = from_lane(tile, slot, source + 4u);
    return choose((lane & 4u) == 0u, join_halves(first, second), join_halves(high_half(first), high_half(second)));
}

uint movmatrix(uint tile) {
    return transposed(tile, 0u);
}

// Lane 8t + n gives the address of row n of tile t.
uint tile_row(uint address, const uint tile, uint row, const uint line) {
    return in_shared(from_lane(address, 0u, 8u * tile + row), 16u, line);
}

uint load_tile(uint address, uint line, const uint tile, const bool transposes) {
    if (!transposes) {
        return load_shared_32(tile_row(address, tile, lane >> 2, line) + (lane & 3u) * 4u);
    }
    const uint column = (lane >> 2) * 2u;
    return join_halves(load_shared_16(tile_row(address, tile, (lane & 3u) * 2u, line) + column),
                       load_shared_16(tile_row(address, tile, (lane & 3u) * 2u + 1u, line) + column));
}

// No loop: NVIDIA's driver counts the lanes again at each turn of one.
#define ldmatrix(address, line, tiles, transposes) \
    uvec4(load_tile(address, line, 0u, transposes), tiles > 1u ? load_tile(address, line, 1u, transposes) : 0u, \
          tiles > 2u ? uvec2(load_tile(address, line, 2u, transposes), load_tile(address, line, 3u, transposes)) : uvec2(0))

void stmatrix(uint address, uvec4 values, uint line, const uint tiles, const bool transposes) {
    [[unroll]] for (uint tile = 0u; tile < tiles; ++tile) {
        const uint value = transposes ? transposed(values[tile], 1u + tile) : values[tile];
        store_shared_32(tile_row(address, tile, lane >> 2, line) + (lane & 3u) * 4u, value);
    }
}
