// Kernels that use what CUDA C++ builds on the driver's help. library.ptx is made from this file with
//     nvcc -ptx -arch=sm_89 -std=c++17 library.cu
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>

// Each round, every thread takes the value of its mirror image in the grid.
extern "C" __global__ void mirror_rounds(unsigned* values, unsigned rounds) {
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    const unsigned index = grid.thread_rank();
#pragma unroll 1
    for (unsigned round = 0; round < rounds; ++round) {
        const unsigned taken = values[grid.size() - 1 - index];
        grid.sync();
        values[index] = taken * 3 + index;
        grid.sync();
    }
}

extern "C" __global__ void report(int* returned) {
    *returned = printf("%d.%d %5.2f|%-4s|%llx %c %%%*d\n", blockIdx.x, threadIdx.x, 1.5F * blockIdx.x, "ab",
                       0x1234567890ULL, 'z', 3, -7);
}

extern "C" __global__ void insist(unsigned limit) {
    assert(blockIdx.x * blockDim.x + threadIdx.x < limit);
}

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual unsigned area() const = 0;
};

struct Square : Shape {
    __device__ explicit Square(unsigned length) : side(length) {}
    __device__ unsigned area() const override { return side * side; }
    unsigned side;
};

struct Strip : Shape {
    __device__ explicit Strip(unsigned size) : length(size) {}
    __device__ unsigned area() const override { return 2 * length; }
    unsigned length;
};

extern "C" __global__ void make_shapes(Shape** shapes) {
    const unsigned index = threadIdx.x;
    shapes[index] = index % 3 == 0 ? static_cast<Shape*>(new Square(index)) : new Strip(index);
}

extern "C" __global__ void measure_shapes(Shape** shapes, unsigned* areas) {
    areas[threadIdx.x] = shapes[threadIdx.x]->area();
    delete shapes[threadIdx.x];
}
