#include "worker/device/cuda/kernels.hpp"

#include <cub/block/block_reduce.cuh>
#include <cuda/std/chrono>

extern "C" __global__ void warpjudge_trace_mark(const volatile uint32_t* released, uint32_t number,
                                                uint64_t most_ns) {
    if (most_ns == 0) return;
    using Clock = cuda::std::chrono::system_clock;
    const auto end = Clock::now() + cuda::std::chrono::nanoseconds(most_ns);
    while (*released != number && Clock::now() < end) continue;
}

namespace warpjudge::kernels {
namespace {

constexpr int block_threads = 256;
constexpr int grid_blocks = partial_count;

template <class Visit>
__device__ void for_own_indices(int64_t count, Visit visit) {
    constexpr int64_t grid_threads = grid_blocks * block_threads;
    for (int64_t i = blockIdx.x * block_threads + threadIdx.x; i < count; i += grid_threads)
        visit(i);
}

template <class Reduction, class Result = typename Reduction::Result>
__device__ __forceinline__ void reduce_block(const Reduction& reduction, Result* partials) {
    Result own;
    for_own_indices(reduction.count(), [&](int64_t index) { reduction.add(index, own); });
    const Result block =
        cub::BlockReduce<Result, block_threads>().Reduce(own, [](Result a, Result b) {
            a.merge(b);
            return a;
        });
    if (threadIdx.x == 0) partials[blockIdx.x] = block;
}

template <class Reduction>
__global__ void __launch_bounds__(block_threads)
    reduce_kernel(const __grid_constant__ Reduction reduction,
                  typename Reduction::Result* partials) {
    reduce_block(reduction, partials);
}

// With a third block on each multiprocessor a comparison spills, and is still a fifth faster.
template <DType dtype, class Reduction>
__global__ void __launch_bounds__(block_threads, 3)
    reduce_dense_kernel(Reduction reduction, typename Reduction::Result* partials) {
    reduction.assume_dense(dtype);
    reduce_block(reduction, partials);
}

/// Large outputs are nearly always contiguous and of these types, which get kernels of their own.
template <class Reduction>
void launch_reduction(const Reduction& reduction, DType dtype, bool is_dense,
                      typename Reduction::Result* partials) {
    auto* kernel = reduce_kernel<Reduction>;
    if (is_dense && dtype == DType::float32) kernel = reduce_dense_kernel<DType::float32>;
    if (is_dense && dtype == DType::float16) kernel = reduce_dense_kernel<DType::float16>;
    if (is_dense && dtype == DType::bfloat16) kernel = reduce_dense_kernel<DType::bfloat16>;
    kernel<<<grid_blocks, block_threads>>>(reduction, partials);
}

template <class Action>
__global__ void apply_kernel(const Action action) {
    for_own_indices(action.count, [&](int64_t index) { action.apply(index); });
}

__global__ void fill_kernel(uint16_t* words, int64_t count, uint16_t value) {
    for_own_indices(count, [&](int64_t index) { words[index] = value; });
}

__global__ void sample_kernel(const __grid_constant__ ElementView tensor, Stride stride,
                              double* values) {
    for_own_indices(stride.count,
                    [&](int64_t i) { values[i] = tensor.at(stride.first + i * stride.step); });
}

__global__ void stall_kernel(uint64_t duration_ns) {
    using Clock = cuda::std::chrono::system_clock;
    const auto end = Clock::now() + cuda::std::chrono::nanoseconds(duration_ns);
    while (Clock::now() < end) continue;
}

__global__ void read_kernel(uint4* zeros, int64_t count) {
    unsigned seen = 0;
    for_own_indices(count, [&](int64_t index) {
        const uint4 word = zeros[index];
        seen |= word.x | word.y | word.z | word.w;
    });
    if (seen != 0) zeros->x = 0;  // never, but the compiler cannot know, so the loads stay
}

__global__ void empty_kernel() {}

__global__ void one_word_kernel(unsigned* zeros) {
    zeros[32] = zeros[0];  // in another cache line
}

constexpr int streamed_words = 4;  // of each thread, all in flight at once

__global__ void stream_kernel(uint4* zeros) {
    const uint4* own = zeros + size_t{blockIdx.x} * block_threads * streamed_words + threadIdx.x;
    unsigned seen = 0;
#pragma unroll
    for (int i = 0; i < streamed_words; ++i) {
        const uint4 word = __ldcs(own + i * block_threads);
        seen |= word.x | word.y | word.z | word.w;
    }
    if (seen != 0) zeros->x = 0;
}

constexpr int multiply_add_chains = 8;
constexpr int multiply_add_rounds = 1024;

__global__ void multiply_add_kernel(float* zeros) {
    float chains[multiply_add_chains];
    for (int i = 0; i < multiply_add_chains; ++i) chains[i] = static_cast<float>(threadIdx.x + i);
#pragma unroll 64
    for (int round = 0; round < multiply_add_rounds; ++round) {
        for (float& chain : chains) chain = fmaf(chain, chain, 0.25F);
    }
    float sum = 0;
    for (const float chain : chains) sum += chain;
    if (sum < 0) *zeros = 0;
}

}  // namespace

void reduce(const Digesting& digesting, Digest* partials) {
    reduce_kernel<<<grid_blocks, block_threads>>>(digesting, partials);
}

void reduce(const Summarize& summarize, Summary* partials) {
    launch_reduction(summarize, summarize.tensor.dtype, summarize.tensor.dimensions == 0, partials);
}

void reduce(const Differ& differ, Difference* partials) {
    const auto& [actual, expected, allowance] = differ;
    const bool is_dense =
        actual.dimensions == 0 && expected.dimensions == 0 && actual.dtype == expected.dtype;
    launch_reduction(differ, expected.dtype, is_dense, partials);
}

void reduce(const Widen& widen, Widest* partials) {
    reduce_kernel<<<grid_blocks, block_threads>>>(widen, partials);
}

void reduce(const Locate& locate, Whereabouts* partials) {
    reduce_kernel<<<grid_blocks, block_threads>>>(locate, partials);
}

void copy_shuffled(const Shuffle& shuffle) {
    apply_kernel<<<grid_blocks, block_threads>>>(shuffle);
}

void copy_salted(void* to, const void* from, size_t bytes, DType dtype, uint64_t salt) {
    with_salt(to, from, bytes, dtype, salt,
              [](const auto salting) { apply_kernel<<<grid_blocks, block_threads>>>(salting); });
}

void vary(void* data, size_t bytes, DType dtype, const Variation& variation) {
    with_vary(data, bytes, dtype, variation,
              [](const auto varying) { apply_kernel<<<grid_blocks, block_threads>>>(varying); });
}

void fill(uint16_t* words, size_t count, uint16_t value) {
    fill_kernel<<<grid_blocks, block_threads>>>(words, static_cast<int64_t>(count), value);
}

void sample(const ElementView& tensor, const Stride& stride, double* values) {
    sample_kernel<<<grid_blocks, block_threads>>>(tensor, stride, values);
}

void stall(uint64_t duration_ns) {
    stall_kernel<<<1, 1>>>(duration_ns);
}

void read_through_cache(void* zeros, size_t bytes) {
    read_kernel<<<grid_blocks, block_threads>>>(static_cast<uint4*>(zeros),
                                                static_cast<int64_t>(bytes / sizeof(uint4)));
}

void shuffle_placement(uint64_t seed) {
    constexpr unsigned most_launches = 3;
    constexpr unsigned most_blocks = 256;  // more than any GPU has multiprocessors
    for (uint64_t launch = mix(seed) % most_launches + 1; launch > 0; --launch) {
        empty_kernel<<<mix(seed + launch) % most_blocks + 1, 32>>>();
    }
}

void do_nothing() {
    empty_kernel<<<1, 32>>>();
}

void move_one_word(void* zeros) {
    one_word_kernel<<<1, 1>>>(static_cast<unsigned*>(zeros));
}

void stream(void* zeros, size_t bytes) {
    const size_t blocks = bytes / (sizeof(uint4) * streamed_words * block_threads);
    stream_kernel<<<blocks, block_threads>>>(static_cast<uint4*>(zeros));
}

void multiply_add(void* zeros) {
    constexpr auto blocks =
        static_cast<unsigned>(multiply_add_operations /
                              (2.0 * multiply_add_chains * multiply_add_rounds * block_threads));
    multiply_add_kernel<<<blocks, block_threads>>>(static_cast<float*>(zeros));
}

void mark(const uint32_t* released, uint32_t number, uint64_t most_ns) {
    warpjudge_trace_mark<<<1, 1>>>(released, number, most_ns);
}

}  // namespace warpjudge::kernels
