#include "cpu/plan.hpp"

#include <algorithm>
#include <bit>

namespace vrank::cpu {
namespace {

constexpr int64_t task_bytes = 64 * kib;
constexpr int64_t wanted_tasks = 128;
constexpr int64_t min_chunk_ranks = 64;
constexpr int64_t bundle_columns = 512;
constexpr int64_t short_row_columns = 8;
constexpr int64_t innermost_ranks = 16;

int64_t choose_bundle_ranks(const Problem& problem) {
    const Axis& columns = problem.columns();
    const bool is_dense = columns.in_stride == 1 && problem.rank_stride == columns.size;
    if (!is_dense || problem.fold() == Fold::weighted) return 1;
    // Merging the bundle costs about as much as folding a few of them.
    const int64_t most = std::min(bundle_columns / columns.size, problem.ranks / 16);
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

void move_longest_axis_to_front(Problem& problem) {
    const auto by_size = [](const Axis& a, const Axis& b) { return a.size < b.size; };
    const auto longest = std::max_element(problem.axes.begin(), problem.axes.end(), by_size);
    std::rotate(problem.axes.begin(), longest, longest + 1);
}

Route choose_route(Problem& problem) {
    if (problem.rank_stride == 1 && problem.ranks >= innermost_ranks) return Route::innermost;
    if (choose_bundle_ranks(problem) > 1) return Route::bundled;
    if (problem.columns().size < short_row_columns) move_longest_axis_to_front(problem);
    return problem.columns().in_stride == 1 ? Route::rows : Route::gathered;
}

int64_t most_tile_columns(const Problem& problem, Route route) {
    const int64_t capacity = tile_bytes / element_bytes(accumulator_dtype(problem.dtype));
    if (route == Route::gathered) return gathered_tile_columns;
    if (route != Route::innermost) return capacity;
    const int64_t run_bytes = problem.ranks * element_bytes(problem.dtype);
    return std::clamp<int64_t>(task_bytes / run_bytes, 1, capacity);
}

}  // namespace

Plan make_plan(Problem& problem) {
    Plan plan{choose_route(problem)};
    if (plan.route == Route::bundled) plan.bundle_ranks = choose_bundle_ranks(problem);
    plan.tile_columns = std::min(problem.columns().size, most_tile_columns(problem, plan.route));
    plan.tiles_per_row = divide_up(problem.columns().size, plan.tile_columns);

    const int64_t tiles = plan.tiles_per_row * problem.rows();
    const int64_t tasks = std::min(wanted_tasks, problem.input_bytes() / task_bytes);
    const int64_t chunks = std::min(tasks / tiles, problem.ranks / min_chunk_ranks);
    plan.chunk_ranks = problem.ranks;
    if (chunks > 1) {
        plan.chunk_ranks = round_up(divide_up(problem.ranks, chunks), 8 * plan.bundle_ranks);
        plan.chunks = divide_up(problem.ranks, plan.chunk_ranks);
    }
    plan.is_parallel = tasks > 1 && tiles * plan.chunks > 1;
    return plan;
}

}  // namespace vrank::cpu
