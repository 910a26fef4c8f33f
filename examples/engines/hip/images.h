// Access to single texels, whatever the sampler says. HIP's own functions have neither that nor an image's size.
//
// Stores take values that the image's format holds exactly, so the hardware's rounding plays no part.
#pragma once

#include "vectors.h"

#ifdef __HIP_PLATFORM_NVIDIA__

DEVICE vec4 fetch(Texture source, ivec2 texel) {
    vec4 value;
    asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)
        : "l"(source), "r"(texel.x), "r"(texel.y));
    return value;
}

DEVICE ivec2 size_of(Texture source) {
    ivec2 size;
    asm("txq.width.b32 %0, [%1];" : "=r"(size.x) : "l"(source));
    asm("txq.height.b32 %0, [%1];" : "=r"(size.y) : "l"(source));
    return size;
}

DEVICE void store(Handle surface, ivec2 texel, vec4 value) {
    asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, %2}], {%3, %4, %5, %6};"
                 :
                 : "l"(surface), "r"(texel.x), "r"(texel.y), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w));
}

#else

// On AMD a handle points to an image descriptor, which the image instructions take.
using Descriptor = int __attribute__((ext_vector_type(8)));
using Channels = float __attribute__((ext_vector_type(4)));
constexpr int all_channels = 15;

__device__ Channels image_load(int, int, int, Descriptor, int, int) __asm("llvm.amdgcn.image.load.2d.v4f32.i32");
__device__ Channels image_size(int, int, Descriptor, int, int) __asm("llvm.amdgcn.image.getresinfo.2d.v4f32.i32");
__device__ void image_store(Channels, int, int, int, Descriptor, int,
                            int) __asm("llvm.amdgcn.image.store.2d.v4f32.i32");

DEVICE Descriptor descriptor_of(Handle handle) {
    return *reinterpret_cast<const Descriptor __attribute__((address_space(4)))*>(handle);
}

DEVICE vec4 fetch(Texture source, ivec2 texel) {
    const Channels value = image_load(all_channels, texel.x, texel.y, descriptor_of(source), 0, 0);
    return vec4(value.x, value.y, value.z, value.w);
}

DEVICE ivec2 size_of(Texture source) {
    const Channels size = image_size(all_channels, 0, descriptor_of(source), 0, 0);
    return ivec2(__float_as_int(size.x), __float_as_int(size.y));
}

DEVICE void store(Handle surface, ivec2 texel, vec4 value) {
    image_store(Channels{value.x, value.y, value.z, value.w}, all_channels, texel.x, texel.y, descriptor_of(surface), 0,
                0);
}

#endif

// HIP has no normalised arrays, so such a surface holds plain bytes.
DEVICE void store_unorm8(Handle surface, ivec2 texel, vec4 value) {
    const vec4 steps = value * 255.0f;
    surf2Dwrite(make_uchar4(rintf(steps.x), rintf(steps.y), rintf(steps.z), rintf(steps.w)),
                reinterpret_cast<hipSurfaceObject_t>(surface), 4 * texel.x, texel.y);
}
