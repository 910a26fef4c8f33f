// What the test kernels take, and the trace in which each launch notes itself. Tests and kernels share this.
#pragma once

struct TraceEntry {
    unsigned kernel;
    unsigned grid[3];
    unsigned block[3];
};

struct Trace {
    unsigned count;
    TraceEntry entries[64];
};

constexpr unsigned prep_number = 100;  // the kernel itself is 0, and _postK is K

struct LayerArguments {
    const unsigned* weights;
    const unsigned* more_weights;
    Trace* trace;
    unsigned* output;
};

struct ImageArguments {
    unsigned long long handle;
    void* buffer;
    unsigned width;
};
