// Kernels that move texels between images and buffers, one block for each row. The mock runtime compiles this file for
// the host too.
#include <hip/hip_runtime.h>

#include "trace.h"

template <typename Texel>
__device__ Texel& own_texel(const ImageArguments& arguments) {
    return static_cast<Texel*>(arguments.buffer)[blockIdx.x * arguments.width + threadIdx.x];
}

extern "C" {

__global__ void sample(ImageArguments arguments) {
    own_texel<float4>(arguments) =
        tex2D<float4>((hipTextureObject_t)arguments.handle, threadIdx.x + 0.5f, blockIdx.x + 0.5f);
}

__global__ void paint_bytes(ImageArguments arguments) {
    surf2Dwrite(own_texel<uchar4>(arguments), (hipSurfaceObject_t)arguments.handle, 4 * threadIdx.x, blockIdx.x);
}

__global__ void paint_floats(ImageArguments arguments) {
    surf2Dwrite(own_texel<float4>(arguments), (hipSurfaceObject_t)arguments.handle, 16 * threadIdx.x, blockIdx.x);
}

__global__ void copy_surface_record(ImageArguments arguments) {
    own_texel<unsigned>(arguments) = reinterpret_cast<const unsigned*>(arguments.handle)[threadIdx.x];
}
}
