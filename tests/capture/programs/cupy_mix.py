"""CuPy: element-wise kernels, a reduction, a matrix product, a transform, and a raw kernel with a module variable."""
import hashlib

import cupy
import numpy

SOURCE = """
__device__ float offset = 0.25f;
extern "C" __global__ void shift(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] += offset; }
"""

matrix = cupy.asarray(numpy.random.default_rng(1).standard_normal((128, 128), dtype=numpy.float32))
product = cupy.tanh(matrix @ matrix.T) * 0.5
cupy.RawKernel(SOURCE, "shift")((128,), (128,), (product,))
result = cupy.abs(cupy.fft.fft(product)).sum(axis=0)
print(hashlib.sha256(result.get().tobytes()).hexdigest())
