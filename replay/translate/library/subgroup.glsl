// Warps that are the device's subgroups of 32.

uint thread = gl_SubgroupID * 32u + gl_SubgroupInvocationID;

uint lane = gl_SubgroupInvocationID;

#define from_lane(value, slot, source) subgroupShuffle(value, source)

#define ballot(truth) subgroupBallot((truth) != 0u).x

#define present_lanes() subgroupBallot(true).x

void sync_warp() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, SYNCED_STORAGE, BOTH_WAYS);
}

// Each mma is a copy of its code, so that is kept short.
#define EACH_WORD [[dont_unroll]]
