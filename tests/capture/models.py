"""What the tests capture. The first is a small decoder, and the rest are one oddity each."""

import collections
import dataclasses
import enum
import functools
import importlib
import os
import sys
import time
import types

import torch
from torch import nn

WIDTH = 32
x = "A secret, which only shares its name with an argument"


def rotated(x, cos):
    return x * cos + x.flip(-1) * (1 - cos)


class Norm(nn.Module):
    def __init__(self, eps=1e-6):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(WIDTH)), eps

    def forward(self, x):
        return self.weight * x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps)


class Gate(nn.Module):
    def forward(self, gate, up):
        return nn.functional.silu(gate) * up


@dataclasses.dataclass
class Config:
    heads: int = 2


class Attention(nn.Module):
    def __init__(self, index):
        super().__init__()
        self.config, self.index, self.qkv = Config(), index, nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x, *, cos, mask):
        q, k, v = self.qkv(rotated(x, cos)).unflatten(-1, (3, self.config.heads, -1)).unbind(2)
        heads = (part.transpose(1, 2) for part in (q, k, v))
        return nn.functional.scaled_dot_product_attention(*heads, mask).transpose(1, 2).flatten(2)


class Cache:
    pass


class Remembering(nn.Module):
    def forward(self, x, cache):
        return x.tanh()


class Layer(nn.Module):
    def __init__(self, index):
        super().__init__()
        self.norm, self.attention = Norm(), Attention(index)
        self.both, self.gate = nn.Linear(WIDTH, 2 * WIDTH), Gate()

    def forward(self, x, **tables):
        x = x + self.attention(self.norm(x), **tables)
        return x + self.gate(*self.both(x).chunk(2, -1))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.layers = nn.Embedding(50, WIDTH), nn.ModuleList(map(Layer, range(2)))
        self.norm, self.remembering, self.dropout = Norm(), Remembering(), nn.Dropout()

    def forward(self, ids):
        print("What the model prints is no part of the JSON.")
        places = torch.arange(ids.shape[1], device=ids.device)
        x = self.dropout(self.embedding(ids))
        cos = torch.outer(places, torch.arange(WIDTH, device=ids.device) / 7).cos().to(x.dtype)
        for layer in self.layers:
            x = layer(x, cos=cos, mask=places[:, None] >= places)
        return self.remembering(self.norm(x[:, -1].contiguous()), Cache())


def decoder():
    return Decoder().bfloat16(), {"ids": torch.randint(50, (2, 12))}


def row(*modules):
    return nn.Sequential(*modules), torch.randn(4, WIDTH)


def norm():
    return row(Norm())


def mismatched():
    return Norm(), torch.randn(4, 5)


def three_norms():
    return row(Norm(), Norm(), Norm(eps=0.5), nn.Softmax(0), nn.Softmax(1))


class Sleeping(nn.Module):
    def forward(self, x):
        time.sleep(0.02)
        return -x


def sleeping():
    return row(nn.Sequential(Sleeping(), Norm()), Sleeping())


def convolution():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True))
    images = torch.randn(2, 3, 8, 8)
    model(images)  # so that the statistics are not constant
    last = torch.channels_last
    return model.to(memory_format=last), images.contiguous(memory_format=last)


def bags():
    return nn.EmbeddingBag(100, 8), (torch.randint(100, (60,)), torch.arange(20) * 3)


def self_attention():
    tokens = torch.randn(2, 5, WIDTH)
    return nn.MultiheadAttention(WIDTH, 2, batch_first=True), (tokens, tokens, tokens)


Mode = enum.Enum("Mode", ["ADD", "SUBTRACT"])
Range = collections.namedtuple("Range", ["low", "high"])


class Configured(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode, self.range = Mode.SUBTRACT, Range(-1.0, float("inf"))
        self.scales = collections.defaultdict(float, größe=2.0)
        self.activation = functools.partial(nn.functional.gelu, approximate="tanh")
        self.unused, self.table = lambda: None, torch.linspace(0, 1, WIDTH)

    def forward(self, x):
        x = x - self.table if self.mode is Mode.SUBTRACT else x + self.table
        scale = self.scales["größe"] + self.scales["other"]
        return self.activation(x.clamp(self.range.low, self.range.high)) * scale


def configured():
    return row(Configured())


class Model(nn.Module):
    def forward(self, x):
        return x.sin()


def named_model():
    return row(Model())


STEPS = []
STEPS.append(torch.cos)


class Registered(nn.Module):
    def forward(self, x):
        return STEPS[0](x)


def registered():
    return row(Registered())


class Applying(nn.Module):
    def __init__(self):
        super().__init__()
        self.function = lambda x: x.cos()

    def forward(self, x):
        return self.function(x)


def with_lambda():
    return row(Applying())


def local_class():
    class Inner(nn.Module):
        def forward(self, x):
            return x.cos()

    return row(Inner())


def hooked():
    model, given = norm()
    model[0].register_forward_hook(lambda _, __, output: 2 * output)
    return model, given


class Blind(nn.Module):
    def forward(self, x):
        return torch.ones_like(x)


def blind():
    return row(Blind())


class Growing(nn.Sequential):
    rows = 0

    def forward(self, x):
        self.rows += 1
        return self[0](x.repeat(self.rows, 1))


def growing():
    return Growing(Norm()), torch.randn(1, WIDTH)


class Mixed(nn.Sequential):
    def forward(self, x):
        with torch.autocast(x.device.type, torch.bfloat16):
            return self[0](x)


def mixed():
    return Mixed(nn.Linear(WIDTH, 8)), torch.randn(4, WIDTH)


SETTINGS = {"scale": 2.0, "owner": "A secret"}
LOGIN = {"scale": 2.0, "api_key": "A secret"}


class Private(nn.Module):
    def __init__(self):
        super().__init__()
        self.note, self.rounding, self.in_training = "A secret", "floor", "trunc"
        self.config = Config()
        self.config.folders = ["A secret"]

    def forward(self, x):
        rounding = self.in_training if self.training else self.rounding
        return x.div(self.config.heads, rounding_mode=rounding) * SETTINGS["scale"]


class LoggedIn(nn.Module):
    def forward(self, x):
        return x * LOGIN.get("scale")


def private():
    return row(Private(), LoggedIn())


class Bounded(nn.Module):
    def forward(self, chances, edges, shares):
        return torch.bucketize(torch.log1p(-chances), edges) * shares


def bounded():
    values = torch.randn(4, WIDTH)
    return Bounded(), ((4 * values).sigmoid() * 0.9999, values[0].sort()[0], values.softmax(-1))


class Difference(nn.Module):
    def forward(self, more, less):
        return (more - less).sqrt()


def difference():
    less = torch.randn(4, WIDTH)
    return Difference(), (less + 0.1, less)


class Numbered(nn.Module):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def forward(self, x):
        return x * torch.tensor(float(self.number))


def numbered():
    return row(Numbered(1), Numbered(2), Numbered(2))


def swapped():
    swapper = types.SimpleNamespace(name="fast_norm")
    return row(type("Norm", (Norm,), {"_kernel_swapper": swapper})())


def elsewhere():
    sys.path.insert(0, os.environ["FOLDER_OF_CODE"])
    return row(importlib.import_module("far_away").Far())


def only_a_model():
    return Norm()


def no_module():
    return torch.sin, torch.ones(1)
