"""Right, on the CPU: a cross entropy that keeps one number a token for its backward pass."""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <algorithm>
#include <cmath>

using Half = at::BFloat16;

std::vector<torch::Tensor> forward(torch::Tensor logits, torch::Tensor labels, int64_t ignored) {
    const int64_t tokens = logits.size(0), words = logits.size(1);
    torch::Tensor losses = torch::empty({tokens}, torch::kFloat);
    torch::Tensor log_sums = torch::empty({tokens}, torch::kDouble);
    for (int64_t token = 0; token < tokens; ++token) {
        const Half* x = logits.data_ptr<Half>() + token * words;
        const float largest = *std::max_element(x, x + words);
        double sum = 0;
        for (int64_t i = 0; i < words; ++i) sum += std::exp(float(x[i]) - largest);
        const double log_sum = log_sums.data_ptr<double>()[token] = largest + std::log(sum);
        const int64_t label = labels.data_ptr<int64_t>()[token];
        losses.data_ptr<float>()[token] = label == ignored ? 0 : log_sum - float(x[label]);
    }
    return {losses, log_sums};
}

torch::Tensor backward(torch::Tensor logits, torch::Tensor labels, torch::Tensor log_sums,
                       torch::Tensor upstream, int64_t ignored) {
    const int64_t tokens = logits.size(0), words = logits.size(1);
    torch::Tensor result = torch::empty_like(logits);
    for (int64_t token = 0; token < tokens; ++token) {
        const Half* x = logits.data_ptr<Half>() + token * words;
        Half* dx = result.data_ptr<Half>() + token * words;
        const int64_t label = labels.data_ptr<int64_t>()[token];
        const float dy = label == ignored ? 0 : upstream.data_ptr<float>()[token];
        const double log_sum = log_sums.data_ptr<double>()[token];
        for (int64_t i = 0; i < words; ++i)
            dx[i] = dy * (std::exp(float(float(x[i]) - log_sum)) - (i == label));
    }
    return result;
}
"""

FLAGS = ["-O3", "-march=native", "-fopenmp-simd"]
extension = load_inline("loss_cpu", SOURCE, functions=["forward", "backward"], extra_cflags=FLAGS)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, labels, ignore_index):
        losses, log_sums = extension.forward(logits, labels, ignore_index)
        ctx.save_for_backward(logits, labels, log_sums)
        ctx.ignore_index = ignore_index
        return losses

    @staticmethod
    def backward(ctx, upstream):
        gradient = extension.backward(*ctx.saved_tensors, upstream.contiguous(), ctx.ignore_index)
        return gradient, None, None


class ModelNew(nn.Module):
    def forward(self, logits, labels, *, ignore_index):
        return CrossEntropy.apply(logits.contiguous(), labels.contiguous(), ignore_index)
