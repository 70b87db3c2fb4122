"""One program for all the heads of a token."""

import torch
import triton
import triton.language as tl

WARPS = 4
TUNE = {"WARPS": [1, 2, 4, 8]}


@triton.jit
def rotate(x, cosines, sines, out, length, HEADS: tl.constexpr, HALF: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    pairs = tl.arange(0, HALF)[None, :]
    angles = token % length * 2 * HALF + pairs
    places = (token * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + pairs
    first = tl.load(x + places).to(tl.float32)
    second = tl.load(x + places + HALF).to(tl.float32)
    tl.store(out + places, first * tl.load(cosines + angles) - second * tl.load(sines + angles))
    angles += HALF
    turned = second * tl.load(cosines + angles) + first * tl.load(sines + angles)
    tl.store(out + places + HALF, turned)


class ModelNew(Model):
    def forward(self, x, cosines, sines):
        x, cosines, sines = x.contiguous(), cosines.contiguous(), sines.contiguous()
        out, (batch, length, heads, width) = torch.empty_like(x), x.shape
        launch = rotate[(batch * length,)]
        launch(x, cosines, sines, out, length, heads, width // 2, num_warps=WARPS)
        return out
