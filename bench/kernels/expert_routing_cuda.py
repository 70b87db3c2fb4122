"""Top-k expert routing, with one warp for each token."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int warp = 32;
constexpr int warps = 4;
constexpr int parts = 3;

__device__ float warp_sum(float value) {
    for (int reach = warp / 2; reach > 0; reach /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, reach);
    }
    return value;
}

template <class T>
__global__ void route_rows(const T* logits, T* shares, int64_t* experts, int rows, int columns,
                           int chosen) {
    const int lane = threadIdx.x;
    const int64_t row = blockIdx.x * warps + threadIdx.y;
    if (row >= rows) return;
    float scores[parts];
    for (int part = 0; part < parts; ++part) {
        const int i = part * warp + lane;
        scores[part] = i < columns ? static_cast<float>(logits[row * columns + i]) : -INFINITY;
    }
    float pick = -INFINITY;  // Each of the first lanes keeps the score of one pick.
    for (int slot = 0; slot < chosen; ++slot) {
        float best = -INFINITY;
        int expert = lane;
        for (int part = 0; part < parts; ++part) {
            if (scores[part] > best) {
                best = scores[part];
                expert = part * warp + lane;
            }
        }
        for (int reach = warp / 2; reach > 0; reach /= 2) {
            const float rival = __shfl_xor_sync(0xffffffff, best, reach);
            const int rival_expert = __shfl_xor_sync(0xffffffff, expert, reach);
            if (rival > best || (rival == best && rival_expert < expert)) {
                best = rival;
                expert = rival_expert;
            }
        }
        if (expert % warp == lane) scores[expert / warp] = -INFINITY;
        if (lane == slot) {
            pick = best;
            experts[row * chosen + slot] = expert;
        }
    }
    const float top = __shfl_sync(0xffffffff, pick, 0);
    const float power = expf(pick - top);
    const float total = warp_sum(power);
    if (lane < chosen) shares[row * chosen + lane] = static_cast<T>(power / total);
}

std::vector<torch::Tensor> route(torch::Tensor logits, int64_t chosen) {
    const int rows = logits.size(0), columns = logits.size(1);
    TORCH_CHECK(columns <= parts * warp && chosen <= warp, "there are too many experts");
    torch::Tensor shares = torch::empty({rows, chosen}, logits.options());
    torch::Tensor experts = torch::empty({rows, chosen}, logits.options().dtype(torch::kInt64));
    const dim3 blocks((rows + warps - 1) / warps);
    const auto dtype = logits.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "expert_routing", [&] {
        route_rows<<<blocks, dim3(warp, warps), 0, c10::cuda::getCurrentCUDAStream()>>>(
            logits.data_ptr<scalar_t>(), shares.data_ptr<scalar_t>(), experts.data_ptr<int64_t>(),
            rows, columns, static_cast<int>(chosen));
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return {shares, experts};
}
"""

extension = load_inline(
    "expert_routing_cuda",
    cpp_sources="std::vector<torch::Tensor> route(torch::Tensor, int64_t);",
    cuda_sources=CUDA_SOURCE,
    functions=["route"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, chosen):
        super().__init__()
        self.chosen = chosen

    def forward(self, logits):
        return tuple(extension.route(logits.contiguous(), self.chosen))
