// Warps and barriers for any subgroup size and any control flow.
//
// Each thread runs until it must wait for others, and leaves its operands in `sent`. All then meet in take_turn(), where
// those whose partners have come get their results in `received`, and go on.

const uint WAITING = 0xffffffffu;

// What a thread waits for, besides the kernel's own kinds of warp instruction, which count from 4.
const uint NOTHING = 0u;
const uint NEXT_TURN = 1u;
const uint BARRIER = 2u;
const uint CONVERGENCE = 3u;

const uint WARPS = (THREADS + 31u) / 32u;

shared struct {
    uint mail[MAIL_WORDS * WARPS * 32u + 1u];
    uint arrived[KINDS * WARPS];  // masks of lanes, as are the next two
    uint ayes[WARPS];
    uint gone[WARPS];
    uint live_warps;
    uint last_busy_turn;
    uint barrier_warps[16];  // those that have arrived in the low half, and those of them that wait in the high half
    uint barrier_votes[16];  // those for in the low half, and those against in the high half
} meeting;

uint sent[SENT_WORDS];

uvec4 received = uvec4(0);

uint awaited = NOTHING;

uint awaited_lanes = 0u;

uint waiting_line = 0u;

uint resumption = 0u;

uint wait_for(uint kind, uint members, uint line, uint label) {
    awaited = kind;
    awaited_lanes = members;
    waiting_line = line;
    resumption = label;
    return WAITING;
}

uint partners = 0u;

#define present_lanes() partners

#define from_lane(value, slot, source) meeting.mail[((slot) * WARPS + warp) * 32u + (source)]

#define ballot(truth) (meeting.ayes[warp] & partners)

// There is one copy of each kind of mma, and lavapipe counts the turns of loops.
#define EACH_WORD [[unroll]]

void open_meeting() {
    [[unroll]] for (uint first = 0u; first < max(KINDS * WARPS, 16u); first += THREADS) {
        meeting.arrived[(first + thread) % (KINDS * WARPS)] = 0u;
        meeting.barrier_warps[(first + thread) & 15u] = 0u;
        meeting.barrier_votes[(first + thread) & 15u] = 0u;
    }
    if (lane == 0u) {
        meeting.gone[warp] = shl_b32(~0u, THREADS - thread);
        meeting.live_warps = WARPS;
    }
    sync_block();
}

void announce() {
    if (awaited == NOTHING) {
        if ((atomicOr(meeting.gone[warp], 1u << lane) | 1u << lane) == ~0u) {
            atomicAdd(meeting.live_warps, ~0u);
        }
        return;
    }
    [[unroll]] for (uint slot = 0u; slot < MAIL_WORDS - uint(HAS_CONVERGENCE); ++slot) {
        from_lane(0u, slot, lane) = sent[slot];
    }
#if HAS_CONVERGENCE
    from_lane(0u, MAIL_WORDS - 1u, lane) = resumption;
#endif
#if HAS_VOTES
    atomicAnd(meeting.ayes[warp], ~(1u << lane));
    atomicOr(meeting.ayes[warp], (sent[0] & 1u) << lane);
#endif
    atomicOr(meeting.arrived[awaited * WARPS + warp], 1u << lane);
}

// activemask waits for the lanes that are behind, as the GPU's lanes meet again where their paths do.
bool has_converged(uint live) {
    bool is_first = true;
    [[unroll]] for (uint other = 0u; other < 32u; ++other) {
        const uint place = from_lane(0u, MAIL_WORDS - 1u, other);
        is_first = is_first && ((live >> other & 1u) == 0u || place >= resumption);
        partners &= ~(uint(place != resumption) << other);
    }
    return is_first;
}

uint turn = 0u;

// Whether the thread's warp has been counted at its barrier.
bool is_counted = false;

// A barrier's operands are its vote, its number, its count of threads or 0, and whether it only arrives.
// Returns whether any thread is left.
bool take_turn(inout uint next, inout bool ran) {
    ++turn;
    if (ran) {
        meeting.last_busy_turn = turn;
        announce();
    }
    sync_block();
    const uint live = ~meeting.gone[warp];
    const uint live_warps = meeting.live_warps;
    const uint idle_turns = turn - meeting.last_busy_turn;
    partners = meeting.arrived[awaited * WARPS + warp];
    bool is_ready = awaited != NOTHING && (awaited_lanes & live & ~partners) == 0u;
#if HAS_CONVERGENCE
    if (awaited == CONVERGENCE) {
        is_ready = has_converged(live) || idle_turns > 0u;
        received.x = partners;
    }
#endif
    if (is_ready) {
        serve();
    }
#if HAS_BARRIERS
    const uint number = sent[1] & 15u;
    if (is_ready && awaited == BARRIER && !is_counted) {
        is_counted = true;
        if (lane == uint(findLSB(live))) {
            atomicAdd(meeting.barrier_warps[number], choose(sent[3] == 0u, 0x10001u, 1u));
#if HAS_VOTES
            atomicAdd(meeting.barrier_votes[number], uint(bitCount(ballot(0u)) | bitCount(live & ~ballot(0u)) << 16));
#endif
        }
    }
    sync_block();
    bool is_complete = false;
    if (is_counted) {
        // A barrier does not wait for warps that have exited.
        const uint warps = meeting.barrier_warps[number];
        const uint exited = choose(warps >> 16 == live_warps, WARPS - live_warps, 0u);
        is_complete = (warps & 0xffffu) + exited >= choose(sent[2] == 0u, live_warps, sent[2] / 32u);
        is_ready = is_complete || sent[3] != 0u;
        is_counted = !is_ready;
        received.x = meeting.barrier_votes[number];
    }
#endif
    sync_block();
#if HAS_BARRIERS
    if (is_complete) {
        meeting.barrier_warps[number] = 0u;
        meeting.barrier_votes[number] = 0u;
    }
#endif
    if (is_ready) {
        atomicAnd(meeting.arrived[awaited * WARPS + warp], ~(1u << lane));
        awaited = NOTHING;
    }
    note_fault(awaited != NOTHING && idle_turns > 1u, DEADLOCK, waiting_line);
    next = choose(is_ready, resumption, WAITING);
    ran = is_ready;
    return live_warps != 0u && idle_turns <= 1u;
}
