// Kernels in the styles that CUDA programs use every day.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

__constant__ float colour_matrix[3][3] = {{0.41f, 0.36f, 0.18f}, {0.21f, 0.72f, 0.07f}, {0.02f, 0.12f, 0.95f}};

static __device__ int thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void tone_map(const float* source, float* result, int count) {
    const int index = thread_index();
    const float4 pixel = reinterpret_cast<const float4*>(source)[index];
    const float exposure = 300.0f / count;
    for (int channel = 0; channel < 3; ++channel) {
        const float* const row = colour_matrix[channel];
        float value = fabsf(row[0] * pixel.x + row[1] * pixel.y + row[2] * pixel.z) * exposure;
        value = value * (2.51f * value + 0.03f) / (value * (2.43f * value + 0.59f) + 0.14f);
        if (pixel.w > 0) {
            result[index * 3 + channel] = value < 0.0031f ? 12.92f * value : 1.055f * powf(value, 0.4167f) - 0.055f;
        }
    }
}

extern "C" __global__ void gravity(const float* source, float* result, int count) {
    __shared__ float4 bodies[128];
    const float4 own = reinterpret_cast<const float4*>(source)[thread_index()];
    bodies[threadIdx.x] = own;
    __syncthreads();
    float3 pull = {};
    for (int other = 0; other < count / 20; ++other) {
        const float3 apart = {bodies[other].x - own.x, bodies[other].y - own.y, bodies[other].z - own.z};
        const float inverse = rsqrtf(apart.x * apart.x + apart.y * apart.y + apart.z * apart.z + 0.01f);
        const float strength = bodies[other].w * inverse * inverse * inverse;
        pull = {pull.x + apart.x * strength, pull.y + apart.y * strength, pull.z + apart.z * strength};
    }
    result[thread_index()] = pull.x * own.y - pull.y * own.x + pull.z / sqrtf(own.w * own.w + 1);
}

extern "C" __global__ void library_calls(const float* source, float* result, int count) {
    const float x = source[thread_index()];
    const double y = source[thread_index() + 512];
    result[thread_index()] = sinf(x * count * count) * expf(x) - logf(x * x + 1) * tanhf(x) + erff(x);
    reinterpret_cast<double*>(result + 512)[thread_index()] = exp(y) * y - log(y * y + 2) / sqrt(y + 3);
}

extern "C" __global__ void butterflies(const float* source, float* result, int count) {
    float real = source[thread_index()];
    float imaginary = source[thread_index() + count];
    for (int span = 1; span < 32; span *= 2) {
        const float angle = -3.14159265f * (threadIdx.x % span) / span;
        const float sign = (threadIdx.x & span) != 0 ? -1.0f : 1.0f;
        const float other_real = __shfl_xor_sync(~0U, real, span);
        const float other_imaginary = __shfl_xor_sync(~0U, imaginary, span);
        real = sign * real + (other_real * __cosf(angle) - other_imaginary * __sinf(angle));
        imaginary = sign * imaginary + (other_real * __sinf(angle) + other_imaginary * __cosf(angle));
    }
    result[thread_index()] = real;
    result[thread_index() + 512] = imaginary;
    atomicAdd(reinterpret_cast<unsigned*>(result) + 1024 + __popc(__ballot_sync(~0U, real > 0)), 1);
}

extern "C" __global__ void half_precision(const float* source, float* result, int count) {
    const float4 values = reinterpret_cast<const float4*>(source)[thread_index()];
    const __half2 x = __floats2half2_rn(values.x, values.y);
    const __half2 y = __floats2half2_rn(values.z, values.w);
    __half2 total = x * y + x * __float2half2_rn(0.3f);
    for (int step = 0; step < count / 100; ++step) {
        total = total * __float2half2_rn(0.6f) - __lowhigh2highlow(y) * x;
    }
    const __half low = __low2half(total) * __high2half(x) + -(__high2half(y) * __low2half(y));
    const __nv_bfloat16 wide = __float2bfloat16(values.x) * __float2bfloat16(values.y) + __float2bfloat16(values.z);
    reinterpret_cast<float4*>(result)[thread_index()] = {__low2float(h2exp(total)), __high2float(total / y),
                                                         __half2float(low), __bfloat162float(wide)};
}

extern "C" __global__ void tiles(const float* source, float* result, int count) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) float staged[512];
    __shared__ alignas(32) __half halves[512];
    __pipeline_memcpy_async(staged + threadIdx.x * 4, source + thread_index() * 4, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    for (int part = 0; part < 4; ++part) {
        halves[threadIdx.x * 4 + part] = __float2half(staged[threadIdx.x * 4 + part]);
    }
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> product;
    fill_fragment(product, 1.0f / count);
    load_matrix_sync(a, halves, 16);
    load_matrix_sync(b, halves + 256, 16);
    mma_sync(product, a, b, product);
    store_matrix_sync(result + thread_index() / 32 * 256, product, 16, mem_row_major);
}
