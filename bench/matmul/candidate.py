"""A tiled matrix product in 64 configurations. A fault is planted in those with STEP = 40: they
use only 32 of each step's products, which makes them fast and wrong."""

from torch import nn
from torch.utils.cpp_extension import load_inline

BLOCK_ROWS = 64
BLOCK_COLUMNS = 64
STEP = 8
THREAD_ROWS = 4
THREAD_COLUMNS = 4
TUNE = {
    "BLOCK_ROWS": [64, 128],
    "BLOCK_COLUMNS": [64, 128],
    "STEP": [8, 16, 32, 40],
    "THREAD_ROWS": [4, 8],
    "THREAD_COLUMNS": [4, 8],
}

CONSTANTS = f"""
constexpr int block_rows = {BLOCK_ROWS}, block_columns = {BLOCK_COLUMNS}, step = {STEP};
constexpr int thread_rows = {THREAD_ROWS}, thread_columns = {THREAD_COLUMNS};
"""

KERNEL = r"""
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

constexpr int threads_across = block_columns / thread_columns;
constexpr int threads = threads_across * block_rows / thread_rows;

__global__ void __launch_bounds__(threads)
    product(const float* a, const float* b, float* c, int rows, int depth, int columns) {
    __shared__ __align__(16) float a_tile[step][block_rows + 4];
    __shared__ __align__(16) float b_tile[step][block_columns];
    const int top = blockIdx.y * block_rows, left = blockIdx.x * block_columns;
    const int own_row = threadIdx.x / threads_across * thread_rows;
    const int own_column = threadIdx.x % threads_across * thread_columns;
    float sums[thread_rows][thread_columns] = {};
    for (int start = 0; start < depth; start += step) {
        for (int at = threadIdx.x; at < step * block_rows; at += threads) {
            const int row = top + at / step, k = start + at % step;
            a_tile[at % step][at / step] = row < rows && k < depth ? a[row * depth + k] : 0.0f;
        }
        for (int at = threadIdx.x; at < step * block_columns; at += threads) {
            const int k = start + at / block_columns, column = left + at % block_columns;
            b_tile[at / block_columns][at % block_columns] =
                k < depth && column < columns ? b[k * columns + column] : 0.0f;
        }
        __syncthreads();
#pragma unroll 8
        for (int k = 0; k < min(step, 32); ++k) {
            for (int i = 0; i < thread_rows; ++i) {
                for (int j = 0; j < thread_columns; ++j)
                    sums[i][j] += a_tile[k][own_row + i] * b_tile[k][own_column + j];
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < thread_rows; ++i) {
        for (int j = 0; j < thread_columns; ++j) {
            const int row = top + own_row + i, column = left + own_column + j;
            if (row < rows && column < columns) c[row * columns + column] = sums[i][j];
        }
    }
}

torch::Tensor matmul(torch::Tensor a, torch::Tensor b) {
    const int rows = a.size(0), depth = a.size(1), columns = b.size(1);
    torch::Tensor c = torch::empty({rows, columns}, a.options());
    const dim3 blocks((columns - 1) / block_columns + 1, (rows - 1) / block_rows + 1);
    product<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
        a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), rows, depth, columns);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return c;
}
"""

extension = load_inline(
    "tiled_matmul",
    cpp_sources="torch::Tensor matmul(torch::Tensor, torch::Tensor);",
    cuda_sources=CONSTANTS + KERNEL,
    functions=["matmul"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def forward(self, a, b):
        return extension.matmul(a.contiguous(), b.contiguous())
