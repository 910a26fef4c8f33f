// Sets flags[chunk] where data and copy differ. Each block of 256 threads takes one chunk of 64 KiB.
#include <hip/hip_runtime.h>

using Word = unsigned long long;

extern "C" __global__ void __launch_bounds__(256)
    d4r_find_changes(const unsigned char* data, const unsigned char* copy, Word size, unsigned char* flags) {
    const Word start = Word(blockIdx.x) << 16;
    const Word end = size - start < 65536 ? size : start + 65536;
    const bool is_aligned = ((Word(data) | Word(copy)) & 15) == 0;
    const Word vector_end = is_aligned ? end & ~Word(15) : start;
    unsigned difference = 0;
    for (Word at = start + 16 * threadIdx.x; at < vector_end; at += 16 * 256) {
        const uint4 now = *reinterpret_cast<const uint4*>(data + at);
        const uint4 old = *reinterpret_cast<const uint4*>(copy + at);
        difference |= (now.x ^ old.x) | (now.y ^ old.y) | (now.z ^ old.z) | (now.w ^ old.w);
    }
    for (Word at = vector_end + threadIdx.x; at < end; at += 256) {
        difference |= data[at] ^ copy[at];
    }
    if (difference != 0) {
        flags[blockIdx.x] = 1;
    }
}
