"""Writes Numba's PTX for a few ordinary kernels into the folder named by the first argument."""

import math
import pathlib
import sys
from typing import Any

import numpy

# numba-cuda 0.30 refers to a name that later NumPy releases have dropped.
vars(numpy).setdefault("row_stack", numpy.vstack)

from numba import cuda, float32, int32, types  # noqa: E402


def escape_time(source: Any, result: Any, count: int) -> None:
    index = cuda.grid(1)
    if index < count:
        point = complex(source[index] * 0.5, source[index + 512] * 0.5)
        z = 0j
        steps = 0
        while steps < 20 and abs(z) < 2.0:
            z = z * z + point
            steps += 1
        result[index] = steps + z.real * z.imag


def block_statistics(source: Any, result: Any, count: int) -> None:
    partial = cuda.shared.array(128, float32)
    window = cuda.local.array(4, float32)
    index = cuda.grid(1)
    lane = cuda.threadIdx.x
    for tap in range(4):
        window[tap] = source[(index + tap * 7) % count]
    partial[lane] = window[lane // 32] * window[0] + math.exp(window[1]) * math.sqrt(abs(window[2]))
    stride = 64
    while stride > 0:
        cuda.syncthreads()
        if lane < stride:
            partial[lane] += partial[lane + stride]
        stride //= 2
    cuda.syncthreads()
    result[index] = window[3] / partial[0] + math.tanh(window[0])


def main() -> None:
    pointer = types.CPointer(float32)
    for kernel in (escape_time, block_statistics):
        ptx, _ = cuda.compile_ptx(kernel, (pointer, pointer, int32), cc=(8, 9))
        (pathlib.Path(sys.argv[1]) / f"numba_{kernel.__name__}.ptx").write_text(ptx)


if __name__ == "__main__":
    main()
