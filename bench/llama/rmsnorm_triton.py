"""One program for each row."""

import torch
import triton
import triton.language as tl

WARPS = 4
TUNE = {"WARPS": [2, 4, 8, 16]}


@triton.jit
def normalise(x, weight, out, width, eps, LANES: tl.constexpr):
    lanes = tl.arange(0, LANES)
    inside = lanes < width
    places = tl.program_id(0).to(tl.int64) * width + lanes
    row = tl.load(x + places, mask=inside, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + eps)
    weights = tl.load(weight + lanes, mask=inside).to(tl.float32)
    tl.store(out + places, row * scale * weights, mask=inside)


class ModelNew(Model):
    def forward(self, x):
        x, width = x.contiguous(), x.shape[-1]
        out, lanes = torch.empty_like(x), triton.next_power_of_2(width)
        launch = normalise[(x.numel() // width,)]
        launch(x, self.weight, out, width, self.eps, lanes, num_warps=WARPS)
        return out
