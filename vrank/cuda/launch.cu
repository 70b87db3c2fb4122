// From a plan to a kernel instance and its arguments.
#include "cuda/launch.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "cuda/general_items.cuh"
#include "cuda/matrix_kernels.cuh"
#include "cuda/shared_kernel.cuh"
#include "cuda/staggered_kernel.cuh"

namespace vrank::cuda {
namespace {

struct Grid {
    dim3 blocks;
    dim3 threads;
    cudaStream_t stream;
    size_t shared_bytes = 0;
};

// Blocks along y meet at a barrier, so they need a cooperative launch. These two calls take 0.15 µs
// less on the host than cudaLaunchKernelEx.
template <class... Parameters>
cudaError_t start(void (*kernel)(Parameters...), const Grid& grid,
                  std::type_identity_t<Parameters>... arguments) {
    void* addresses[] = {&arguments...};
    if (grid.blocks.y > 1) {
        return cudaLaunchCooperativeKernel(kernel, grid.blocks, grid.threads, addresses,
                                           grid.shared_bytes, grid.stream);
    }
    return cudaLaunchKernel(kernel, grid.blocks, grid.threads, addresses, grid.shared_bytes,
                            grid.stream);
}

// Kernel arguments carry a long list's pointers to the device. Unlike a copy from pageable memory,
// that neither waits nor leaves a captured graph pointing at host memory.
struct TablePiece {
    static constexpr int capacity = 480;  // Arguments are limited to 4 KiB.
    void* pointers[capacity];
};

__global__ void write_table_kernel(void** table, const __grid_constant__ TablePiece piece) {
    table[threadIdx.x] = piece.pointers[threadIdx.x];
}

cudaError_t write_table(std::span<void* const> pointers, void** table, cudaStream_t stream) {
    for (size_t first = 0; first < pointers.size(); first += TablePiece::capacity) {
        const unsigned count = std::min<size_t>(pointers.size() - first, TablePiece::capacity);
        TablePiece piece{};
        std::copy_n(&pointers[first], count, piece.pointers);
        const cudaError_t status =
            start(write_table_kernel, {1, count, stream}, table + first, piece);
        if (status != cudaSuccess) return status;
    }
    return cudaSuccess;
}

template <class T, Fold fold>
class Launcher {
  public:
    Launcher(const Problem& problem, const Plan& plan, std::byte* scratch, cudaStream_t stream)
        : problem_(problem),
          plan_(plan),
          scratch_(scratch),
          grid_{dim3(plan.blocks, plan.splits), dim3(plan.threads), stream} {}

    cudaError_t launch() const {
        constexpr auto rank_counts = std::make_integer_sequence<int, unrolled_ranks>();
        switch (plan_.route) {
            case Route::tiny: return tiny(rank_counts);
            case Route::wide: return wide(rank_counts);
            case Route::unaligned:
                return start(unaligned_kernel<T, fold>, grid_, matrix_arguments());
            case Route::staggered: return staggered();
            case Route::tall: return shared<TallItem<T, fold>>(matrix_arguments());
            case Route::packed: return shared<PackItem<T, fold>>(general_arguments());
            case Route::gathered: return shared<GatheredItem<T, fold>>(general_arguments());
            case Route::innermost:
                if constexpr (fold != Fold::weighted) {
                    return shared<InnermostItem<T, fold>>(general_arguments());
                }
        }
        return cudaErrorInvalidConfiguration;
    }

  private:
    T* in() const { return static_cast<T*>(problem_.in); }
    T* out() const { return static_cast<T*>(problem_.out); }
    int64_t items() const { return plan_.items_per_row * problem_.rows(); }

    Scaling<T> scaling() const {
        const bool is_mean = problem_.op == Op::mean;
        const double sign = problem_.op == Op::min ? -1 : 1;
        return {.weights = problem_.weights.data,
                .factor = static_cast<Accumulator<T>>(is_mean ? 1.0 / problem_.ranks : sign),
                .divides_by_weight = is_mean,
                .narrow_weights = problem_.has_narrow_weights()};
    }

    template <int... counts>
    cudaError_t tiny(std::integer_sequence<int, counts...>) const {
        const std::array kernels{tiny_kernel<T, fold, counts + 1>...};
        return start(kernels[problem_.ranks - 1], grid_, in(), out(), items(), problem_.rank_stride,
                     scaling());
    }

    template <int... counts>
    cudaError_t wide(std::integer_sequence<int, counts...>) const {
        const std::array kernels{wide_kernel<T, fold, counts + 1>...};
        return start(kernels[problem_.ranks - 1], grid_, matrix_arguments());
    }

    cudaError_t staggered() const {
        const int tile_columns = (plan_.column_lanes - 1) * pack_width<T>;
        // Slices are whole sectors of partials.
        const int slice_columns = round_up(divide_up(tile_columns, plan_.splits), 8);
        Grid grid = grid_;
        grid.shared_bytes = staggered_shared_bytes<T, fold>(plan_.threads, plan_.rank_lanes);
        return start(
            staggered_kernel<T, fold>, grid,
            {.in = in(),
             .out = out(),
             .rank_stride = problem_.rank_stride,
             .ranks = static_cast<int>(problem_.ranks),
             .columns = static_cast<int>(problem_.columns().size),
             .first_offset =
                 static_cast<int>(reinterpret_cast<uintptr_t>(in()) % pack_bytes / sizeof(T)),
             .last_share =
                 static_cast<int>((problem_.ranks - 1) % (plan_.rank_lanes * plan_.splits)),
             .column_lanes = plan_.column_lanes,
             .by_column_lanes = Divisor(plan_.column_lanes),
             .scaling = scaling(),
             .in_block = MergeShape(plan_.rank_lanes, tile_columns, plan_.threads),
             .across_blocks = MergeShape(plan_.splits, slice_columns, plan_.threads),
             .partials = scratch_});
    }

    MatrixArguments<T> matrix_arguments() const {
        return {
            .in = in(),
            .out = out(),
            .rank_stride = problem_.rank_stride,
            .row_stride = problem_.second_axis().in_stride,
            .items = static_cast<uint32_t>(items()),
            .items_per_row = static_cast<uint32_t>(plan_.items_per_row),
            .by_items_per_row = Divisor(plan_.items_per_row),
            .ranks = static_cast<int>(problem_.ranks),
            .columns = static_cast<int>(problem_.columns().size),
            .scaling = scaling(),
        };
    }

    GeneralArguments<T> general_arguments() const {
        GeneralArguments<T> args{
            .in = in(),
            .out = out(),
            .ranks = problem_.ranks,
            .rank_stride = problem_.rank_stride,
            .items = items(),
            .items_per_row = plan_.items_per_row,
            .axis_count = static_cast<int>(problem_.axes.size()),
            .is_stacked = problem_.is_stacked(),
            .scaling = scaling(),
        };
        std::copy(problem_.axes.begin(), problem_.axes.end(), args.axes);
        if (plan_.table_bytes > 0) {
            args.long_table = reinterpret_cast<T* const*>(scratch_ + plan_.partial_bytes);
        } else {
            std::transform(problem_.rank_table.begin(), problem_.rank_table.end(), args.short_table,
                           [](void* rank) { return static_cast<T*>(rank); });
        }
        return args;
    }

    template <class Item>
    cudaError_t shared(const typename Item::Arguments& args) const {
        static_assert(sizeof(typename Item::Sum) <= max_total_bytes);
        Grid grid = grid_;
        if (plan_.rank_lanes * plan_.splits > 1) {
            grid.shared_bytes = plan_.threads * sizeof(typename Item::Sum);
        }
        const Sharing sharing{.column_bits = std::countr_zero<unsigned>(plan_.column_lanes),
                              .rank_bits = std::countr_zero<unsigned>(plan_.rank_lanes),
                              .items_per_block = plan_.threads / plan_.rank_lanes,
                              .splits = plan_.splits,
                              .partials = scratch_};
        return start(shared_kernel<Item>, grid, sharing, args);
    }

    const Problem& problem_;
    const Plan& plan_;
    std::byte* scratch_;
    Grid grid_;
};

template <class T, class... Rest>
cudaError_t launch_as(const Problem& problem, const Rest&... rest) {
    switch (problem.fold()) {
        case Fold::sum: return Launcher<T, Fold::sum>(problem, rest...).launch();
        case Fold::weighted: return Launcher<T, Fold::weighted>(problem, rest...).launch();
        case Fold::extreme: return Launcher<T, Fold::extreme>(problem, rest...).launch();
    }
    return cudaErrorInvalidValue;
}

}  // namespace

cudaError_t launch(const Problem& problem, const Plan& plan, std::byte* scratch,
                   cudaStream_t stream) {
    if (plan.table_bytes > 0) {
        void** table = reinterpret_cast<void**>(scratch + plan.partial_bytes);
        const cudaError_t status = write_table(problem.rank_table, table, stream);
        if (status != cudaSuccess) return status;
    }
    switch (problem.dtype) {
        case DType::f16: return launch_as<__half>(problem, plan, scratch, stream);
        case DType::bf16: return launch_as<__nv_bfloat16>(problem, plan, scratch, stream);
        case DType::f32: return launch_as<float>(problem, plan, scratch, stream);
        case DType::f64: return launch_as<double>(problem, plan, scratch, stream);
    }
    return cudaErrorInvalidValue;
}

}  // namespace vrank::cuda
