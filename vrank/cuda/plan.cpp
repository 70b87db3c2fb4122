#include "cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>

#include "core/arithmetic.hpp"

namespace vrank::cuda {
namespace {

constexpr int64_t tiny_outputs = 128 * kib;
constexpr int unaligned_ranks = 128;
constexpr int64_t unaligned_row_bytes = 8 * kib;
constexpr int64_t innermost_run_bytes = 64;
constexpr int64_t ranks_per_thread = 8;
constexpr int64_t max_ranks_per_thread = 256;
constexpr int64_t split_input_bytes = 2 * mib;

constexpr int64_t max_index = std::numeric_limits<int32_t>::max();
constexpr int64_t max_total_bytes = 48;  // A pack of eight floats and a weight, padded.

int64_t pack_width(const Problem& problem) {
    return pack_bytes / element_bytes(problem.dtype);
}

int floor_power_of_two(int64_t value, int limit) {
    return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, limit)));
}

int ceil_power_of_two(int64_t value, int limit) {
    return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(value, 1, limit)));
}

bool is_pack_aligned(const void* data) {
    return reinterpret_cast<uintptr_t>(data) % pack_bytes == 0;
}

bool input_is_whole_packs(const Problem& problem) {
    const int64_t width = pack_width(problem);
    const auto keeps_alignment = [&](const Axis& axis) { return axis.in_stride % width == 0; };
    return problem.columns().in_stride == 1 && problem.columns().size % width == 0 &&
           problem.rank_stride % width == 0 && is_pack_aligned(problem.in) &&
           std::all_of(problem.axes.begin() + 1, problem.axes.end(), keeps_alignment) &&
           std::all_of(problem.rank_table.begin(), problem.rank_table.end(), is_pack_aligned);
}

// What the kernels with one thread for each item need: contiguous rows in, a dense matrix out.
bool is_plain_matrix(const Problem& problem) {
    const Axis& columns = problem.columns();
    const bool dense_rows =
        problem.axes.size() == 1 ||
        (problem.axes.size() == 2 && problem.axes[1].out_stride == columns.size);
    return problem.is_stacked() && !problem.in_place && columns.in_stride == 1 &&
           columns.out_stride == 1 && dense_rows && problem.outputs() <= max_index &&
           problem.ranks <= max_index / 2;
}

bool has_few_ranks(const Problem& problem) {
    return problem.ranks > 0 && problem.ranks <= unrolled_ranks;
}

bool suits_tiny(const Problem& problem) {
    return has_few_ranks(problem) && problem.axes.size() == 1 &&
           problem.outputs() <= tiny_outputs && problem.rank_stride <= max_index / unrolled_ranks;
}

bool suits_unaligned(const Problem& problem, int multiprocessors) {
    const int64_t packs = problem.outputs() / pack_width(problem);
    return problem.columns().size * element_bytes(problem.dtype) >= unaligned_row_bytes &&
           problem.ranks <= unaligned_ranks &&
           packs >= int64_t{multiprocessors} * resident_threads / 2;
}

Plan plan_tiny(const Problem& problem) {
    Plan plan{Route::tiny, problem.outputs(), problem.outputs() <= 16 * kib ? 128 : 512};
    plan.blocks = divide_up(plan.items_per_row, plan.threads);
    return plan;
}

Plan plan_wide(const Problem& problem) {
    Plan plan{Route::wide, problem.columns().size / pack_width(problem), 256};
    plan.blocks = divide_up(plan.items_per_row * problem.rows(), plan.threads);
    return plan;
}

Plan plan_unaligned(const Problem& problem) {
    // The first warp of each row takes the elements at its two ends.
    Plan plan{Route::unaligned, warp_threads + problem.columns().size / pack_width(problem), 256};
    plan.items_per_row = round_up(plan.items_per_row, warp_threads);
    plan.blocks = divide_up(plan.items_per_row * problem.rows(), plan.threads);
    return plan;
}

Plan choose_tile_route(const Problem& problem) {
    const int64_t columns = problem.columns().size;
    const int bytes = element_bytes(problem.dtype);
    if (input_is_whole_packs(problem)) {
        const bool is_tall = is_plain_matrix(problem) && is_pack_aligned(problem.out);
        return {is_tall ? Route::tall : Route::packed, columns / pack_width(problem), 256};
    }
    if (problem.rank_stride == 1 && problem.ranks * bytes >= innermost_run_bytes &&
        problem.fold() != Fold::weighted && !problem.in_place) {
        return {Route::innermost, columns, 256};
    }
    return {Route::gathered, divide_up(columns, gather_width(bytes)), 256};
}

Plan plan_tiles(const Problem& problem, int multiprocessors) {
    Plan plan = choose_tile_route(problem);
    const int64_t items = plan.items_per_row * problem.rows();
    const bool is_innermost = plan.route == Route::innermost;
    const int64_t loads = is_innermost ? problem.ranks / pack_width(problem) : problem.ranks;

    // How many threads should share an item: enough to fill the card and keep sums short.
    const int64_t card_threads = int64_t{multiprocessors} * resident_threads;
    int64_t sharers = std::max(card_threads / items, divide_up(loads, max_ranks_per_thread));
    sharers =
        std::clamp<int64_t>(divide_up(loads, ranks_per_thread), 1, std::max<int64_t>(sharers, 1));

    const bool ranks_are_nearest =
        problem.is_stacked() && problem.rank_stride < problem.columns().in_stride;
    if (is_innermost || ranks_are_nearest) {
        sharers = std::max<int64_t>(sharers, std::min<int64_t>(loads / 4, warp_threads));
    } else {
        const int fewest = plan.route == Route::gathered                ? 16
                           : plan.items_per_row * problem.rows() >= 512 ? 4
                                                                        : 8;
        const int lanes = std::max(fewest, floor_power_of_two(512 / sharers, warp_threads));
        plan.column_lanes = std::min(lanes, ceil_power_of_two(plan.items_per_row, warp_threads));
    }
    plan.rank_lanes = floor_power_of_two(sharers, 512 / plan.column_lanes);
    plan.threads = std::max(plan.threads, plan.column_lanes * plan.rank_lanes);
    const int64_t items_per_block = plan.threads / plan.rank_lanes;
    plan.blocks = divide_up(items, items_per_block);

    if (problem.input_bytes() >= split_input_bytes && plan.blocks * 2 <= multiprocessors) {
        const int64_t fitting = card_threads / plan.threads / plan.blocks;
        plan.splits = static_cast<int>(std::clamp<int64_t>(sharers / plan.rank_lanes, 1, fitting));
    }
    if (plan.splits > 1) {
        plan.partial_bytes = plan.splits * plan.blocks * items_per_block * max_total_bytes;
    }
    if (std::ssize(problem.rank_table) > inline_ranks) {
        plan.table_bytes = static_cast<int64_t>(problem.rank_table.size_bytes());
    }
    return plan;
}

}  // namespace

Plan make_plan(const Problem& problem, int multiprocessors) {
    if (problem.axes.size() > max_axes) {
        throw std::invalid_argument(
            "on a GPU, a tensor may have at most 25 axes that do not merge");
    }
    if (is_plain_matrix(problem)) {
        const bool is_aligned = input_is_whole_packs(problem) && is_pack_aligned(problem.out);
        if (suits_tiny(problem)) return plan_tiny(problem);
        if (is_aligned && has_few_ranks(problem)) return plan_wide(problem);
        if (!is_aligned && suits_unaligned(problem, multiprocessors))
            return plan_unaligned(problem);
    }
    return plan_tiles(problem, multiprocessors);
}

}  // namespace vrank::cuda
