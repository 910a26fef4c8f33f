// A program on the CUDA runtime, with a texture, a module variable and a pointer in a struct.
#include <cstdio>

__constant__ float gain = 1.5F;

struct Job {
    float* output;
    cudaTextureObject_t input;
};

template <int Step>
__global__ void filter(Job job) {
    job.output[threadIdx.x] += gain * tex2D<float>(job.input, threadIdx.x * 0.25F, Step);
}

int main() {
    constexpr int side = 8;
    constexpr int count = side * side;
    float values[count];
    for (int index = 0; index < count; ++index) {
        values[index] = index * 0.37F;
    }
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc storage{};
    cudaTextureDesc sampler{};
    Job job{};
    cudaMallocArray(&storage.res.array.array, &format, side, side);
    cudaMemcpy2DToArray(storage.res.array.array, 0, 0, values, side * 4, side * 4, side, cudaMemcpyHostToDevice);
    cudaCreateTextureObject(&job.input, &storage, &sampler, nullptr);
    cudaMalloc(&job.output, sizeof values);
    cudaMemset(job.output, 0, sizeof values);
    filter<1><<<1, count>>>(job);
    cudaMemcpyToSymbol(gain, &values[3], sizeof(float));
    filter<2><<<1, count>>>(job);
    const cudaError_t result = cudaMemcpy(values, job.output, sizeof values, cudaMemcpyDeviceToHost);
    std::printf("%s %a %a\n", cudaGetErrorName(result), values[1], values[count - 1]);
    return result == cudaSuccess ? 0 : 1;
}
