"""Group-wise int4 dequantisation, with one thread for each byte."""

from torch import nn
from torch.utils.cpp_extension import load_inline

CUDA_SOURCE = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads = 128;

template <class T>
__global__ void unpack_rows(const uint8_t* packed, const T* scales, const uint8_t* zeros, T* out,
                            int columns, int groups) {
    const int64_t row = blockIdx.x;
    const int column = blockIdx.y * threads + threadIdx.x;
    if (column >= columns) return;
    const int64_t group = row * groups + column / (columns / groups);
    const float scale = static_cast<float>(scales[group]);
    const int zero = zeros[group];
    const int64_t place = row * columns + column;
    const int both = packed[place];
    const int low = both & 15;
    const int high = both >> 4;
    out[2 * place] = static_cast<T>((low - zero) * scale);
    out[2 * place + 1] = static_cast<T>((high - zero) * scale);
}

torch::Tensor dequantise(torch::Tensor packed, torch::Tensor scales, torch::Tensor zeros) {
    const int rows = packed.size(0), columns = packed.size(1), groups = scales.size(1);
    torch::Tensor out = torch::empty({rows, 2 * columns}, scales.options());
    const dim3 blocks(rows, (columns + threads - 1) / threads);
    const auto dtype = scales.scalar_type();
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, dtype, "int4_dequantise", [&] {
        unpack_rows<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
            packed.data_ptr<uint8_t>(), scales.data_ptr<scalar_t>(), zeros.data_ptr<uint8_t>(),
            out.data_ptr<scalar_t>(), columns, groups);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}
"""

extension = load_inline(
    "int4_dequantise_cuda",
    cpp_sources="torch::Tensor dequantise(torch::Tensor, torch::Tensor, torch::Tensor);",
    cuda_sources=CUDA_SOURCE,
    functions=["dequantise"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, packed, scales, zeros):
        return extension.dequantise(packed.contiguous(), scales.contiguous(), zeros.contiguous())
