"""Forward and backward passes of a small transformer under torch.compile, which replays both as CUDA graphs."""
import hashlib
import os

import torch
import torch._inductor.config
import torch.utils.deterministic
from torch import nn

# A run that found the compiled code in a cache would leave out the kernels that compiling launches.
torch._inductor.config.force_disable_caches = True
# Tuning by the clock would launch other kernels in every run.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True, warn_only=True)
torch.utils.deterministic.fill_uninitialized_memory = False
torch._inductor.config.triton.autotune_pointwise = False
torch._inductor.config.dynamic_scale_rblock = False
torch._inductor.config.shape_padding = False
# These only shorten the compilation.
torch._inductor.config.compile_threads = 1
torch._inductor.config.pattern_matcher = False
torch.backends.cuda.enable_cudnn_sdp(False)

WIDTH, HEADS, BATCH, LENGTH = 64, 2, 2, 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, elementwise_affine=False)
        self.attend = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.expand = nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.shrink = nn.Linear(2 * WIDTH, WIDTH, bias=False)

    def forward(self, tokens):
        heads = self.attend(self.norm(tokens)).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], is_causal=True)
        tokens = tokens + attended.transpose(1, 2).reshape(tokens.shape)
        return tokens + self.shrink(nn.functional.gelu(self.expand(self.norm(tokens))))


torch.manual_seed(1)
model = Block().to("cuda", torch.bfloat16)
compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
# One step warms up, one is captured into graphs, and the rest replay them.
for step in range(4):
    torch.compiler.cudagraph_mark_step_begin()
    model.zero_grad()
    result = compiled(torch.randn(BATCH, LENGTH, WIDTH, dtype=torch.bfloat16).cuda())
    result.backward(torch.ones_like(result))
    values = [result.detach()] + [weight.grad for weight in model.parameters()]
    print(hashlib.sha256(b"".join(value.cpu().float().numpy().tobytes() for value in values)).hexdigest())
