// Reads any 16 bytes of a resource as the archive lays them out. Images are read as the program's kernels read them, by
// handle, so neither their layout nor their usage has to change.
#pragma once

#include "capture/vulkan/gate/protocol.h"

namespace d4r::capture::vulkan::gate {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

struct Bits {
    u64 low = 0;
    u64 high = 0;

    // No field crosses the middle.
    __device__ void insert(u64 field, u32 shift) {
        low |= shift < 64 ? field << shift : 0;
        high |= shift < 64 ? 0 : field << (shift - 64);
    }
};

struct Texel {
    u64 handle;
    u32 x, y, z;
};

#define D4R_LOAD_SURFACE(geometry, coordinates)                                                                     \
    asm volatile(                                                                                                   \
        "{ .reg .pred %%p; .reg .b16 %%h; mov.b16 %%h, 0;\n"                                                        \
        "setp.eq.u32 %%p, %8, 1; @%%p suld.b." geometry ".b8.clamp {%%h}, [%4, " coordinates                        \
        "];\n"                                                                                                      \
        "setp.eq.u32 %%p, %8, 2; @%%p suld.b." geometry ".b16.clamp {%%h}, [%4, " coordinates                       \
        "];\n"                                                                                                      \
        "cvt.u32.u16 %0, %%h;\n"                                                                                    \
        "setp.eq.u32 %%p, %8, 4; @%%p suld.b." geometry ".b32.clamp {%0}, [%4, " coordinates                        \
        "];\n"                                                                                                      \
        "setp.eq.u32 %%p, %8, 8; @%%p suld.b." geometry ".v2.b32.clamp {%0, %1}, [%4, " coordinates                 \
        "];\n"                                                                                                      \
        "setp.eq.u32 %%p, %8, 16; @%%p suld.b." geometry ".v4.b32.clamp {%0, %1, %2, %3}, [%4, " coordinates "]; }" \
        : "+r"(word[0]), "+r"(word[1]), "+r"(word[2]), "+r"(word[3])                                                \
        : "l"(texel.handle), "r"(texel.x * bytes), "r"(texel.y), "r"(texel.z), "r"(bytes))

__device__ inline Bits read_surface(const ImageLayout& image, const Texel& texel) {
    const u32 bytes = image.texel_bytes;
    u32 word[4] = {};
    if (image.dimensions == 1) {
        D4R_LOAD_SURFACE("1d", "{%5}");
    } else if (image.dimensions == 2) {
        D4R_LOAD_SURFACE("2d", "{%5, %6}");
    } else {
        D4R_LOAD_SURFACE("3d", "{%5, %6, %7, %7}");
    }
    word[0] &= bytes == 1 ? 0xff : ~0U;
    return {u64{word[1]} << 32 | word[0], u64{word[3]} << 32 | word[2]};
}

#define D4R_LOAD_TEXTURE(geometry, coordinates)                                                              \
    asm volatile("tex.level." geometry ".v4.u32.f32 {%0, %1, %2, %3}, [%4, " coordinates "], 0f00000000;"    \
                 : "=r"(result[0]), "=r"(result[1]), "=r"(result[2]), "=r"(result[3])                        \
                 : "l"(texel.handle), "f"(middle(texel.x, plane.width)), "f"(middle(texel.y, plane.height)), \
                   "f"(middle(texel.z, plane.depth)), "r"(texel.y))

__device__ inline float middle(u32 texel, u32 size) {
    return __fdividef(static_cast<float>(texel) + 0.5F, static_cast<float>(size));
}

__device__ inline u32 half_bits_of(u32 single) {
    if ((single & 0x7fffffff) > 0x7f800000) {
        return (single >> 16 & 0x8000) | 0x7c00 | (single >> 13 & 0x3ff);  // A conversion would lose the payload.
    }
    unsigned short half = 0;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(__uint_as_float(single)));
    return half;
}

__device__ inline u32 encode_channel(Encoding encoding, u32 result, u32 bits, bool is_alpha) {
    float value = __uint_as_float(result);
    if (encoding == Encoding::bits) {
        return result;
    }
    if (encoding == Encoding::small_float) {
        return half_bits_of(result) >> (bits == 16 ? 0 : 15 - bits);
    }
    if (encoding == Encoding::srgb && !is_alpha) {
        value = value <= 0.0031308F ? 12.92F * value : 1.055F * __powf(value, 1 / 2.4F) - 0.055F;
    }
    const u32 steps = 1U << (encoding == Encoding::snorm ? bits - 1 : bits);
    return __float2int_rn(fmaf(value, static_cast<float>(steps), -value));
}

// A value has several encodings, and this is the one with the least exponent.
__device__ inline u32 encode_shared_exponent(const u32 (&result)[4]) {
    const int exponent = max(static_cast<int>(max(max(result[0], result[1]), result[2]) >> 23) - 127 + 16, 0);
    const float scale = __uint_as_float((127 + 24 - exponent) << 23);
    u32 word = exponent << 27;
    for (int channel = 0; channel < 3; ++channel) {
        word |= __float2uint_rn(__uint_as_float(result[channel]) * scale) << (9 * channel);
    }
    return word;
}

__device__ inline Bits read_texture(const ImageLayout& image, const Plane& plane, const Texel& texel) {
    u32 result[4];
    if (image.dimensions == 1) {
        D4R_LOAD_TEXTURE("a1d", "{%8, %5}");
    } else if (image.dimensions == 2) {
        D4R_LOAD_TEXTURE("2d", "{%5, %6}");
    } else {
        D4R_LOAD_TEXTURE("3d", "{%5, %6, %7, %7}");
    }
    if (image.encoding == Encoding::shared_exponent) {
        return {encode_shared_exponent(result), 0};
    }
    Bits all;
    for (int channel = 0; channel < 4; ++channel) {
        if (const u32 bits = image.bits[channel]) {
            const u32 code = encode_channel(image.encoding, result[channel], bits, channel == 3);
            all.insert(code & (~0U >> (32 - bits)), image.shifts[channel]);
        }
    }
    return all;
}

__device__ inline Bits read_texel(const Source& source, u32 index) {
    const auto* planes = reinterpret_cast<const Plane*>(source.address);
    u32 first = 0;
    for (u32 end = source.image.plane_count; end - first > 1;) {
        const u32 half = (first + end) / 2;
        (planes[half].first_texel <= index ? first : end) = half;
    }
    const Plane plane = planes[first];
    const u32 within = index - plane.first_texel;
    const u32 row = within / plane.width;
    const Texel texel{plane.handle, within % plane.width, row % plane.height, row / plane.height};
    return source.access == Access::surface ? read_surface(source.image, texel)
                                            : read_texture(source.image, plane, texel);
}

__device__ inline Bits read_bytes(u64 address, u32 count) {
    Bits all;
#pragma unroll 1
    for (u32 byte = 0; byte < count; ++byte) {
        all.insert(__ldcg(reinterpret_cast<const unsigned char*>(address + byte)), 8 * byte);
    }
    return all;
}

// The offset is a multiple of 16. Past the end of the resource there are zeros.
__device__ inline Bits read_block(const Source& source, u64 offset) {
    const u32 count = source.size - offset < 16 ? source.size - offset : 16;
    if (source.access == Access::memory) {
        if (count < 16 || source.address % 16 != 0) {
            return read_bytes(source.address + offset, count);
        }
        const ulonglong2 both = __ldcg(reinterpret_cast<const ulonglong2*>(source.address + offset));
        return {both.x, both.y};
    }
    const u32 texel_bytes = source.image.texel_bytes;
    u32 index = offset >> (__ffs(texel_bytes) - 1);
    Bits all;
#pragma unroll 1
    for (u32 byte = 0; byte < count; byte += texel_bytes) {
        const Bits texel = read_texel(source, index++);
        all.insert(texel.low, 8 * byte);
        all.high |= texel.high;
    }
    return all;
}

}  // namespace d4r::capture::vulkan::gate
