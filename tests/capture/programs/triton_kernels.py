"""Triton: a softmax, and a small matrix product with a normalisation, compiled with and without fused multiply-adds."""
import hashlib

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(output, values, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(values + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(output + offsets, powers / tl.sum(powers, axis=0), mask=inside)


# Tiles of 32 rows are too small for wgmma, so this uses mma.sync on every GPU.
@triton.jit
def normalised_product(output, left, right, depth, SIDE: tl.constexpr):
    across = tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, depth, SIDE):
        left_tile = tl.load(left + across[:, None] * depth + start + across[None, :])
        total += tl.dot(left_tile, tl.load(right + (start + across[:, None]) * SIDE + across[None, :]))
    centred = total - tl.sum(total, axis=1)[:, None] / SIDE
    scaled = centred * tl.rsqrt(tl.sum(centred * centred, axis=1)[:, None] / SIDE + 1e-5) * 1.7 + 0.3
    tl.store(output + across[:, None] * SIDE + across[None, :], scaled)


def show(tensor):
    print(hashlib.sha256(tensor.cpu().numpy().tobytes()).hexdigest())


torch.manual_seed(1)
matrix = torch.randn(7, 781).cuda()
result = torch.zeros(7, 781).cuda()
softmax[(7,)](result, matrix, 781, BLOCK=1024)
show(result)
for fuses in (True, False):
    operands = torch.randn(2, 32 * 128).half().cuda()
    normalised_product[(1,)](result, operands[0], operands[1], 128, SIDE=32, enable_fp_fusion=fuses)
    show(result)
