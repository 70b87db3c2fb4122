"""Right, on the CPU: SwiGLU and its gradients, each in one pass."""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <cmath>

using Half = at::BFloat16;

static float sigmoid_of(float x) { return 1 / (1 + std::exp(-x)); }

torch::Tensor forward(torch::Tensor gates, torch::Tensor ups) {
    torch::Tensor result = torch::empty_like(gates);
    const Half *gate = gates.data_ptr<Half>(), *up = ups.data_ptr<Half>();
    Half* out = result.data_ptr<Half>();
    for (int64_t i = 0, count = gates.numel(); i < count; ++i)
        out[i] = float(gate[i]) * sigmoid_of(gate[i]) * float(up[i]);
    return result;
}

std::vector<torch::Tensor> backward(torch::Tensor gates, torch::Tensor ups,
                                    torch::Tensor upstream) {
    torch::Tensor of_gates = torch::empty_like(gates), of_ups = torch::empty_like(ups);
    const Half *gate = gates.data_ptr<Half>(), *up = ups.data_ptr<Half>();
    const Half* dy = upstream.data_ptr<Half>();
    Half *d_gate = of_gates.data_ptr<Half>(), *d_up = of_ups.data_ptr<Half>();
    for (int64_t i = 0, count = gates.numel(); i < count; ++i) {
        const float x = gate[i], sigmoid = sigmoid_of(x);
        d_gate[i] = float(dy[i]) * float(up[i]) * sigmoid * (1 + x * (1 - sigmoid));
        d_up[i] = float(dy[i]) * x * sigmoid;
    }
    return {of_gates, of_ups};
}
"""

FLAGS = ["-O3", "-march=native", "-fopenmp-simd"]
extension = load_inline("swiglu_cpu", SOURCE, functions=["forward", "backward"], extra_cflags=FLAGS)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        return extension.forward(gate, up)

    @staticmethod
    def backward(ctx, upstream):
        return tuple(extension.backward(*ctx.saved_tensors, upstream.contiguous()))


class ModelNew(nn.Module):
    def forward(self, gate, up):
        return SwiGlu.apply(gate.contiguous(), up.contiguous())
