// One of each thing that the split has to get right. Its result is the mean over ranks.

#include <c10/cuda/CUDAStream.h>
#include <cooperative_groups.h>

#define DEVICE_INLINE __device__ __forceinline__
#define LAUNCH(kernel, ...) \
    kernel<<<blocks, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(__VA_ARGS__)

namespace cg = cooperative_groups;

constexpr int threads = 128;
enum class Order { up, down };

struct Shape {
    char padding;
    int64_t width;
    int ranks;
};

struct Add {
    float zero;
    DEVICE_INLINE float operator()(float a, float b) const { return __fadd_rn(a, b) + zero; }
};

static __constant__ float scale;
namespace state {
static __device__ int offsets[2];
}
static torch::Tensor kept;

__host__ __device__ inline int ceil_div(int a, int b) {
    return (a + b - 1) / b;
}

DEVICE_INLINE int64_t column() {
#if __CUDA_ARCH__ >= 800
    return cg::this_thread_block().thread_rank() + blockIdx.x * int64_t{threads};
#else
    return threadIdx.x + blockIdx.x * int64_t{threads};
#endif
}

template <class T, Order order, class Op>
__global__ void __launch_bounds__(threads)
    sum(const T* __restrict__ x, float* out, Shape shape, Op op) {
    if (column() >= shape.width) return;
    float total = 0;
#pragma unroll 2
    for (int i = 0; i < shape.ranks; ++i) {
        const int rank = order == Order::up ? i : shape.ranks - 1 - i;
        total = op(total, static_cast<float>(x[rank * shape.width + column()]));
    }
    out[column()] = total;
}

namespace {
__global__ void rescale(float* out, int64_t width, __half one) {
    extern __shared__ float staged[];
    if (column() >= width) return;
    staged[threadIdx.x] = fminf(out[column()], FLT_MAX) * __half2float(one);
    out[column()] = staged[threadIdx.x] * scale;
}
}  // namespace

static __global__ void shift(float* out) {
    out[0] += state::offsets[1] - 7;
}

extern "C" __global__ void nothing() {}

torch::Tensor mean(torch::Tensor x) {
    kept = x.contiguous();
    const Shape shape{0, x[0].numel(), static_cast<int>(x.size(0))};
    torch::Tensor out = torch::empty(x[0].sizes(), x.options().dtype(torch::kFloat));
    const int blocks = max(ceil_div(shape.width, threads), 1);
    const float inverse = 1.0f / shape.ranks;
    const int offsets[2] = {0, 7};
    cudaMemcpyToSymbol(scale, &inverse, sizeof inverse);
    cudaMemcpyToSymbol(state::offsets, offsets, sizeof offsets);
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "mean", [&] {
        const auto kernel = sum<scalar_t, Order::down, Add>;
        LAUNCH(kernel, kept.data_ptr<scalar_t>(), out.data_ptr<float>(), shape, Add{0});
    });
    constexpr int beyond_48_kib = 64 << 10;
    cudaFuncSetAttribute(rescale, cudaFuncAttributeMaxDynamicSharedMemorySize, beyond_48_kib);
    rescale<<<blocks, threads, beyond_48_kib>>>(out.data_ptr<float>(), shape.width,
                                                __float2half(1));
    shift<<<1, 1>>>(out.data_ptr<float>());
    nothing<<<dim3(1, 2, 3), 1>>>();
    return out.to(x.dtype());
}
