"""A Llama-style decoder with random weights, for whole_path.py."""

import torch
from torch import nn
from torch.nn import functional

HEAD_WIDTH = 64
QUERIES_FOR_A_KEY = 4


class RMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(0.5 + torch.rand(width))
        self.eps = 1e-5

    def forward(self, x):
        wide = x.float() if x.itemsize < 4 else x
        normal = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        return self.weight * normal.to(x.dtype)


class Rotary(nn.Module):
    def forward(self, x, cosines, sines):
        first, second = x.chunk(2, -1)
        return x * cosines + torch.cat((-second, first), -1) * sines


class SwiGLU(nn.Module):
    def forward(self, gate, up):
        return functional.silu(gate) * up


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attention_norm, self.mlp_norm = RMSNorm(width), RMSNorm(width)
        self.rotary, self.swiglu = Rotary(), SwiGLU()
        self.query, self.out = (nn.Linear(width, width, False) for _ in range(2))
        self.key, self.value = (
            nn.Linear(width, width // QUERIES_FOR_A_KEY, False) for _ in range(2)
        )
        self.gate, self.up = (nn.Linear(width, 4 * width, False) for _ in range(2))
        self.down = nn.Linear(4 * width, width, False)

    def forward(self, x, cosines, sines):
        normal = self.attention_norm(x)
        projections = (self.query, self.key, self.value)
        q, k, v = (project(normal).unflatten(-1, (-1, HEAD_WIDTH)) for project in projections)
        q, k = self.rotary(q, cosines, sines), self.rotary(k, cosines, sines)
        attended = functional.scaled_dot_product_attention(
            *(one.transpose(1, 2) for one in (q, k, v)), is_causal=True, enable_gqa=True
        )
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        normal = self.mlp_norm(x)
        return x + self.down(self.swiglu(self.gate(normal), self.up(normal)))


class Llama(nn.Module):
    def __init__(self, width, layers, vocabulary, length):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.norm, self.head = RMSNorm(width), nn.Linear(width, vocabulary, False)
        rates = 10000 ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        angles = torch.outer(torch.arange(length), rates).repeat(1, 2)[:, None]
        self.register_buffer("cosines", angles.cos(), persistent=False)
        self.register_buffer("sines", angles.sin(), persistent=False)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, self.cosines, self.sines)
        return self.head(self.norm(x))


def build(width, layers, vocabulary, batch, length, dtype):
    torch.manual_seed(0)
    model = Llama(width, layers, vocabulary, length).to(getattr(torch, dtype))
    return model.eval(), [torch.randint(vocabulary, (batch, length))]
