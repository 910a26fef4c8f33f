// How a shader tells the replay that it went wrong.

layout(binding = STATUS_BINDING) coherent buffer Status {
    uint fault;
    uint block;
    uint thread;
} status;

// The line, and then the kind in the low four bits.
uint first_fault = ~0u;

void note_fault(bool happened, uint kind, uint line) {
    first_fault = min(first_fault, choose(happened, line << 4 | kind, ~0u));
}

void report_faults() {
#if CHECKS_LOOPS
    // Once lavapipe has counted 65,535 turns of any loops, it leaves each later loop after one turn.
    uint turns = 0u;
    [[dont_unroll]] do {
        ++turns;
    } while (turns < 5u + hidden_zero);
    note_fault(turns != 5u, LOOP_CUT, 0u);
#endif
#if CHECKS_HALVES
    note_fault(floatBitsToUint(unpackHalf2x16(1u + hidden_zero).x) != 0x33800000u, HALVES_FLUSHED, 0u);
#endif
    if (first_fault != ~0u && atomicCompSwap(status.fault, 0u, first_fault) == 0u) {
        status.block = block_number;
        status.thread = thread;
    }
}
