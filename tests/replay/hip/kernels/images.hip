// Kernels that move texels between images and buffers, one block for each row. The mock runtime compiles this file for
// the host too.
#include <hip/hip_runtime.h>

#include "trace.h"

#define TEXEL(type) static_cast<type*>(arguments.buffer)[blockIdx.x * arguments.width + threadIdx.x]

extern "C" {

__global__ void sample(ImageArguments arguments) {
    TEXEL(float4) = tex2D<float4>((hipTextureObject_t)arguments.handle, threadIdx.x + 0.5f, blockIdx.x + 0.5f);
}

__global__ void paint_bytes(ImageArguments arguments) {
    surf2Dwrite(TEXEL(uchar4), (hipSurfaceObject_t)arguments.handle, 4 * threadIdx.x, blockIdx.x);
}

__global__ void paint_floats(ImageArguments arguments) {
    surf2Dwrite(TEXEL(float4), (hipSurfaceObject_t)arguments.handle, 16 * threadIdx.x, blockIdx.x);
}

__global__ void copy_surface_record(ImageArguments arguments) {
    TEXEL(unsigned) = reinterpret_cast<const unsigned*>(arguments.handle)[threadIdx.x];
}
}
