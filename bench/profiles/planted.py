"""Small kernels that are each slow for one known reason, or for none."""

from dataclasses import dataclass
from pathlib import Path

_PROBLEM = """\
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        {reference}


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn({rows}, {columns})]
"""

_CANDIDATE = '''\
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
{kernel}

torch::Tensor run(torch::Tensor input) {{
    torch::Tensor output = torch::empty_like(input);
    const float* x = input.data_ptr<float>();
    float* y = output.data_ptr<float>();
    const int rows = input.size(0), columns = input.size(1), count = rows * columns;
    {launch}
    return output;
}}
"""

extension = load_inline(
    "{name}",
    cpp_sources="torch::Tensor run(torch::Tensor input);",
    cuda_sources=SOURCE,
    functions=["run"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.run(x)
'''


@dataclass(frozen=True)
class Planted:
    name: str
    cause: str  # the class, or the first hint's code
    shape: tuple[int, int]
    reference: str
    kernel: str
    launch: str

    def write(self, folder: Path) -> tuple[Path, Path]:
        """The problem and the candidate."""
        problem, candidate = folder / f"{self.name}_problem.py", folder / f"{self.name}.py"
        rows, columns = self.shape
        problem.write_text(_PROBLEM.format(reference=self.reference, rows=rows, columns=columns))
        candidate.write_text(
            _CANDIDATE.format(name=self.name, kernel=self.kernel, launch=self.launch)
        )
        return problem, candidate


_DOUBLE = """
__global__ void twice(const float* x, float* y, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        y[i] = 2 * x[i];
}"""


def multiply_adds(name: str, rounds: int) -> Planted:
    """Halves its input in as many steps as it is given."""
    return Planted(
        name,
        "compute",
        (2048, 2048),
        "return x * 0.5",
        f"""
__global__ void halve_in_steps(const float* x, float* y, float factor, float zero) {{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
#pragma unroll 100
    for (int round = 0; round < {rounds}; ++round) value = fmaf(value, factor, zero);
    y[i] = value;
}}""",
        f"halve_in_steps<<<count / 256, 256>>>(x, y, {0.5 ** (1 / rounds)}f, 0);",
    )


KERNELS = [
    Planted(
        "streaming",
        "memory",
        (4096, 6144),
        "return x * 2",
        """
__global__ void twice(const float4* x, float4* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 v = x[i];
    y[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
}""",
        "twice<<<count / 1024, 256>>>((const float4*)x, (float4*)y);",
    ),
    Planted(
        "strided_loads",
        "uncoalesced_loads",
        (4096, 4096),
        "return x.t().contiguous()",
        """
__global__ void transpose(const float* x, float* y, int side) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
    y[row * side + column] = x[column * side + row];
}""",
        "transpose<<<dim3(columns / 256, rows), 256>>>(x, y, rows);",
    ),
    Planted(
        "bank_conflicts",
        "bank_conflicts",
        (4096, 4096),
        "return x.t().contiguous()",
        """
__global__ void transpose(const float* x, float* y, int side) {
    __shared__ float tile[32][32];
    const int left = blockIdx.x * 32, top = blockIdx.y * 32, lane = threadIdx.x;
    for (int i = threadIdx.y; i < 32; i += 8) tile[i][lane] = x[(top + i) * side + left + lane];
    __syncthreads();
    for (int i = threadIdx.y; i < 32; i += 8) y[(left + i) * side + top + lane] = tile[lane][i];
}""",
        "transpose<<<dim3(columns / 32, rows / 32), dim3(32, 8)>>>(x, y, rows);",
    ),
    Planted(
        "register_spills",
        "register_spills",
        (64, 270336),
        "for _ in range(8):\n            x = (x + x.roll(-1, 0)) * 0.5\n        return x",
        """
__global__ void __launch_bounds__(1024, 2)
smooth(const float* x, float* y, int columns, int steps) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    float v[64];
#pragma unroll
    for (int i = 0; i < 64; ++i) v[i] = x[i * columns + column];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        const float first = v[0];
#pragma unroll
        for (int i = 0; i < 64; ++i) v[i] = (v[i] + (i < 63 ? v[(i + 1) % 64] : first)) * 0.5f;
    }
#pragma unroll
    for (int i = 0; i < 64; ++i) y[i * columns + column] = v[i];
}""",
        "smooth<<<columns / 1024, 1024>>>(x, y, columns, 8);",
    ),
    Planted(
        "small_grid",
        "small_grid",
        (1024, 1024),
        "return x * 2",
        _DOUBLE,
        "twice<<<4, 256>>>(x, y, count);",
    ),
    multiply_adds("fma_bound", 1000),
    Planted(
        "tiny_launches",
        "many_launches",
        (64, 256),
        "return x * 2",
        _DOUBLE,
        "for (int row = 0; row < rows; ++row)\n"
        "        twice<<<1, 256>>>(x + row * columns, y + row * columns, columns);",
    ),
]
