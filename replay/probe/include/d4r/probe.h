// Stage probes for CUDA and HIP kernels (docs/probes.md). They are compiled out unless d4r-replay asks for stages.
//
//     D4R_PROBE(name, value);                       this thread's next registers of the stage
//     D4R_PROBE_ELEMENT(name, row, column, value);  one element of the block's matrix, from any thread
//
// A value is a number, a vector, an array or a struct. Floats are rounded to the stage's element type; anything else
// is taken as the bits of registers. Define D4R_PROBE_BLOCK (a dim3) or D4R_PROBE_THREAD first where the kernel's
// blocks or threads stand for other ones of the recorded kernel.
#ifndef D4R_PROBE_H
#define D4R_PROBE_H

#ifndef D4R_PROBE_WORDS

#define D4R_PROBE(name, value) ((void)sizeof(value))
#define D4R_PROBE_ELEMENT(name, row, column, value) ((void)(sizeof(row) + sizeof(column) + sizeof(value)))

#else

#if defined(__HIP__) && !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif

#ifndef D4R_PROBE_BLOCK
#define D4R_PROBE_BLOCK blockIdx
#endif
#ifndef D4R_PROBE_THREAD
#define D4R_PROBE_THREAD ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x)
#endif

#define D4R_PROBE(name, value) D4R_PROBE_EMIT(#name, D4R_PROBE_THREAD, 0u, value)
#define D4R_PROBE_ELEMENT(name, row, column, value) \
    D4R_PROBE_EMIT(#name, ::d4r_probe::element_place(row, column), 1u << 17, value)
#define D4R_PROBE_EMIT(name, place, form, value)                                                                      \
    ::d4r_probe::emit<::d4r_probe::stage_number(name)>((D4R_PROBE_BLOCK).x, (D4R_PROBE_BLOCK).y, (D4R_PROBE_BLOCK).z, \
                                                       place, form, value)

// The log: words used, words in all, the grid's x and y, the block table's length, and from word 8 a bit for each
// wanted stage. The table follows from word 40, and then the records: stage, block, place, form, values.
extern "C" {
__device__ unsigned d4r_probe_words[D4R_PROBE_WORDS];
}

namespace d4r_probe {

// FNV-1a
__host__ __device__ constexpr unsigned stage_number(const char* name, unsigned hash = 2166136261u) {
    return *name == 0 ? hash : stage_number(name + 1, (hash ^ static_cast<unsigned char>(*name)) * 16777619u);
}

__device__ inline unsigned element_place(unsigned row, unsigned column) {
    return (row < 0xffffu ? row : 0xffffu) << 16 | (column < 0xffffu ? column : 0xffffu);
}

template <class Value, class = void>
struct HoldsFloats {
    static constexpr bool value = false;
};
template <>
struct HoldsFloats<float> {
    static constexpr bool value = true;
};
template <class Item, unsigned long count>
struct HoldsFloats<Item[count]> : HoldsFloats<Item> {};
template <class Vector>
struct HoldsFloats<Vector, decltype(void(sizeof(Vector::x)))> : HoldsFloats<decltype(Vector::x)> {};

template <unsigned stage, class Value>
__device__ inline void emit(unsigned x, unsigned y, unsigned z, unsigned place, unsigned form, const Value& value) {
    constexpr unsigned count = (sizeof(Value) + 3) / 4;
    static_assert(count < 1u << 16, "a probed value has at most 65535 words");
    unsigned* const log = d4r_probe_words;
    const unsigned block = (z * log[3] + y) * log[2] + x;
    if ((log[8 + stage / 32 % 32] >> stage % 32 & 1) == 0 || x >= log[2] || y >= log[3] || block >= log[4] ||
        log[40 + block] == 0 || log[0] >= 1u << 31) {
        return;
    }
    const unsigned at = atomicAdd(log, 4 + count);
    if (at + 4 + count > log[1]) {
        return;
    }
    log[at] = stage;
    log[at + 1] = block;
    log[at + 2] = place;
    log[at + 3] = form | (HoldsFloats<Value>::value ? 1u << 16 : 0u) | count;
    const unsigned char* const bytes = reinterpret_cast<const unsigned char*>(&value);
    for (unsigned word = 0; word < count; ++word) {
        unsigned bits = 0;
        for (unsigned byte = 0; byte < 4 && word * 4 + byte < sizeof(Value); ++byte) {
            bits |= static_cast<unsigned>(bytes[word * 4 + byte]) << 8 * byte;
        }
        log[at + 4 + word] = bits;
    }
}

}  // namespace d4r_probe

#endif
#endif
