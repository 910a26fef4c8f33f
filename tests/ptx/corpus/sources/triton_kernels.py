"""Writes Triton's PTX for a few ordinary kernels into the folder named by the first argument."""

import pathlib
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    column = tl.arange(0, 512)
    index = tl.program_id(0) * 512 + column
    x = tl.load(source + index, mask=column < count, other=-float("inf")) * 1.7
    weight = tl.exp(x - tl.max(x, axis=0))
    tl.store(result + index, weight / tl.sum(weight, axis=0), mask=column < count)


@triton.jit
def layer_norm(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    column = tl.arange(0, 512)
    index = tl.program_id(0) * 512 + column
    x = tl.load(source + index, mask=column < count, other=0.0)
    centred = tl.where(column < count, x - tl.sum(x, axis=0) / count, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, axis=0) / 500 + 1e-5)
    y = centred * scale * tl.load(source + 4096 + column) + tl.load(source + 8192 + column)
    tl.store(result + index, y, mask=column < count)


@triton.jit
def activations(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    index = tl.program_id(0) * 128 + tl.arange(0, 128)
    x = tl.load(source + index)
    y = tl.load(source + 512 + index)
    tl.store(result + index, 0.5 * x * (1 + tl.erf(x * 0.70710678)) + x * tl.sigmoid(y))
    tl.store(result + 512 + index, x * tl.cos(y) - y * tl.sin(x) + tl.log(tl.abs(x) + 0.25))
    tl.store(result + 1024 + index, tl.rand(count, index) * x + tl.cumsum(x * y, axis=0))


@triton.jit
def half_mix(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    index = tl.program_id(0) * 256 + tl.arange(0, 256)
    x = tl.load(source + index).to(tl.float16)
    y = tl.load(source + 1024 + index).to(tl.float16)
    tl.store(result + index, ((x * y + x) * y - x * x).to(tl.float32))
    u = x.to(tl.bfloat16)
    v = y.to(tl.float32).to(tl.float8e4nv).to(tl.bfloat16)
    tl.store(result + 1024 + index, (u * v + u).to(tl.float32))


@triton.jit
def matmul(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    rows = tl.arange(0, 32)
    inner = tl.arange(0, 16)
    total = tl.zeros((32, 32), dtype=tl.float32)
    for step in range(count // 100):
        a = tl.load(source + tl.program_id(0) * 1024 + rows[:, None] * 128 + step * 16 + inner[None, :])
        b = tl.load(source + 8192 + (step * 16 + inner[:, None]) * 32 + rows[None, :])
        total += tl.dot(a, b)
    tl.store(result + tl.program_id(0) * 1024 + rows[:, None] * 32 + rows[None, :], total * 0.3 + 1)


@triton.jit
def attention(source: tl.tensor, result: tl.tensor, count: tl.tensor) -> None:
    tile = tl.arange(0, 64)[:, None] * 16 + tl.arange(0, 16)[None, :]
    small_tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    query = tl.load(source + tl.program_id(0) * 1024 + tile).to(tl.float16)
    peak = tl.full((64,), -float("inf"), tl.float32)
    mass = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 16), tl.float32)
    for step in range(count // 100):
        key = tl.load(source + 4096 + step * 256 + small_tile).to(tl.float16)
        score = tl.dot(query, tl.trans(key)) * 0.36
        new_peak = tl.maximum(peak, tl.max(score, 1))
        weight = tl.exp2(score - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        mass = mass * decay + tl.sum(weight, 1)
        value = tl.load(source + 8192 + step * 256 + small_tile).to(tl.float16)
        total = tl.dot(weight.to(tl.float16), value, total * decay[:, None])
        peak = new_peak
    tl.store(result + tl.program_id(0) * 1024 + tile, total / mass[:, None])


def write(kernel: triton.JITFunction, capability: int, path: pathlib.Path) -> None:
    signature = {"source": "*fp32", "result": "*fp32", "count": "i32"}
    aligned = [["tt.divisibility", 16]]
    source = ASTSource(kernel, signature, attrs={(0,): aligned, (1,): aligned})
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options={"num_warps": 4})
    path.write_text(compiled.asm["ptx"].replace(f"{pathlib.Path(__file__).resolve().parent}", "."))


def main() -> None:
    folder = pathlib.Path(sys.argv[1])
    for kernel in (softmax, layer_norm, activations, half_mix, matmul, attention):
        write(kernel, 89, folder / f"triton_{kernel.__name__}.ptx")
    write(attention, 90, folder / "refused_triton_wgmma.ptx")


if __name__ == "__main__":
    main()
