// What every translated shader stands on. docs/translate.md says how the files of this folder make one library.

// Unlike ?:, this never becomes a branch.
#define choose(condition, yes, no) mix(no, yes, condition)

// No compiler can tell that these are 0 and 1. An operand that has passed through one is not a constant, so that
// x + 0 and x * 0 keep their signs and NaNs.
uint hidden_zero = uint(gl_WorkGroupID.x >= gl_NumWorkGroups.x);

double hidden_one = packDouble2x32(uvec2(hidden_zero, 0x3ff00000u));

// The workgroup is one row, so that subgroups are full whatever the block's shape.
uint thread = gl_LocalInvocationIndex;

uint lane = thread & 31u;

uint warp = thread >> 5;

uint block_number = (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x + gl_WorkGroupID.x;

// A shader that runs outside a replay has nobody to tell.
void note_fault(bool happened, uint kind, uint line) {}

void report_faults() {}

#define ALL_STORAGE (gl_StorageSemanticsBuffer | gl_StorageSemanticsShared | gl_StorageSemanticsImage)

#define BOTH_WAYS gl_SemanticsAcquireRelease

#define DEVICE_SCOPE gl_ScopeDevice

void sync_block() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, SYNCED_STORAGE, BOTH_WAYS);
}

void fence_block() {
    memoryBarrier(gl_ScopeWorkgroup, ALL_STORAGE, BOTH_WAYS);
}

void fence_device() {
    memoryBarrier(DEVICE_SCOPE, ALL_STORAGE, BOTH_WAYS);
}

uint low_word(uint64_t pair) {
    return unpackUint2x32(pair).x;
}

uint high_word(uint64_t pair) {
    return unpackUint2x32(pair).y;
}

uint64_t join_words(uint low, uint high) {
    return packUint2x32(uvec2(low, high));
}

#define low_half(word) ((word) & 0xffffu)

#define high_half(word) ((word) >> 16)

uint join_halves(uint low, uint high) {
    return (low & 0xffffu) | high << 16;
}
