// Calls, pointers and control flow, with no headers, so that nvcc and clang can both compile it.
#ifdef __clang__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define THREAD (__nvvm_read_ptx_sreg_ctaid_x() * 128 + __nvvm_read_ptx_sreg_tid_x())
#else
#define THREAD (blockIdx.x * 128 + threadIdx.x)
#endif

struct Pair {
    float first;
    double second;
};

__device__ float squared_less(float x, float y) {
    return x * x - y;
}

__device__ float blended(float x, float y) {
    return x * 0.3f + y * 0.7f;
}

__device__ float (*operations[2])(float, float) = {squared_less, blended};
__device__ float weights[4] = {0.5f, -1.25f, 3.1f};
#ifdef __clang__
#define last_weights (weights + 1)  // clang 14 cannot put such an address in an initialiser
#else
__device__ float* last_weights = weights + 1;
#endif

__device__ __attribute__((noinline)) Pair folded(Pair pair, int depth) {
    if (depth == 0) {
        return pair;
    }
    const Pair inner = folded({pair.first * 0.9f, pair.second * pair.first + 1}, depth - 1);
    return {inner.first * pair.first + depth, inner.second - pair.second};
}

extern "C" __global__ void dispatch(const float* source, float* result, int count) {
    const int index = THREAD;
    float window[4];
    for (int tap = 0; tap < 4; ++tap) {
        window[tap] = source[(index + tap * 5) % count];
    }
    float value = operations[index % 2](window[index % 4], last_weights[index % 3]);
    switch (index % 7) {
        case 0: value = value * window[1] + window[2] * window[3]; break;
        case 1: value /= window[0]; break;
        case 2: value = static_cast<float>(static_cast<long long>(value * 1e9f) % 1000); break;
        case 3: return;
        case 4: value = static_cast<float>(folded({value, window[1]}, index % 5).second); break;
        default: value = -value * window[2];
    }
    result[index] = value + window[3];
}
