// Kernels for d4r's contract. GLOBALS defines the d4r_* variables, and PREP and POSTS add the companions. The mock
// runtime compiles this file for the host too.
#include "trace.h"

// Built-in functions alone, as d4r's kernels use them, which also compiles ten times faster.
#ifdef __AMDGCN__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define POSITION(axis) (__builtin_amdgcn_workitem_id_##axis() | __builtin_amdgcn_workgroup_id_##axis())
#define BLOCK(axis) __builtin_amdgcn_workgroup_size_##axis()
#define GRID(axis) (__builtin_amdgcn_grid_size_##axis() / BLOCK(axis))
#else
#define POSITION(axis) (threadIdx.axis | blockIdx.axis)
#define BLOCK(axis) blockDim.axis
#define GRID(axis) gridDim.axis
#endif

extern "C" {

#ifdef GLOBALS
__device__ unsigned GLOBALS;
#endif
__device__ unsigned prepared_weight;
__device__ unsigned counter;

// True in the launch's first thread.
__device__ bool note(const LayerArguments& arguments, unsigned kernel) {
    if ((POSITION(x) | POSITION(y) | POSITION(z)) != 0) {
        return false;
    }
    Trace& trace = *arguments.trace;
    trace.entries[trace.count++ % 64] = {kernel, {GRID(x), GRID(y), GRID(z)}, {BLOCK(x), BLOCK(y), BLOCK(z)}};
    return true;
}

__global__ void __launch_bounds__(256) layer(LayerArguments arguments) {
    if (note(arguments, 0)) {
        *arguments.output += prepared_weight;
        ++counter;
    }
}

#ifdef PREP
__global__ void layer_prep(LayerArguments arguments) {
    if (note(arguments, prep_number) && arguments.weights != nullptr) {
        prepared_weight = 2 * *arguments.weights;
    }
}
#endif

// Bit K of POSTS makes layer_postK.
#define POST(number)                                               \
    __global__ void layer_post##number(LayerArguments arguments) { \
        note(arguments, number);                                   \
    }
#if POSTS & 2
POST(1)
#endif
#if POSTS & 4
POST(2)
#endif
#if POSTS & 8
POST(3)
#endif
#if POSTS & 16
POST(4)
POST(5)
POST(6)
POST(7)
POST(8)
POST(9)
#endif
}
