#include "cpu/plan.hpp"

#include <algorithm>
#include <bit>

namespace vrank::cpu {
namespace {

// About as long to read as it takes to wake a team of threads.
constexpr int64_t task_bytes = 64 * kib;
// Enough to balance any usual number of threads; their partial totals stay within 1 MiB.
constexpr int64_t wanted_tasks = 128;
// Keeps the partial totals, which are written and read again, to a few percent of the input.
constexpr int64_t min_chunk_ranks = 128;
constexpr int64_t bundle_columns = 512;
constexpr int64_t innermost_ranks = 4;  // The narrowest vector.

int64_t choose_bundle_ranks(const Problem& problem) {
    const Axis& columns = problem.columns();
    const bool is_dense = columns.in_stride == 1 && problem.rank_stride == columns.size;
    if (!is_dense || problem.fold() == Fold::weighted) return 1;
    // Merging the bundle costs about as much as folding a few of them.
    const int64_t most = std::min(bundle_columns / columns.size, problem.ranks / 16);
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

Route choose_route(const Problem& problem) {
    if (problem.rank_stride == 1 && problem.ranks >= innermost_ranks) return Route::innermost;
    if (choose_bundle_ranks(problem) > 1) return Route::bundled;
    return problem.columns().in_stride == 1 ? Route::rows : Route::gathered;
}

void choose_tiles(const Problem& problem, Plan& plan) {
    const int64_t capacity = plan.route == Route::gathered
                                 ? gathered_tile_elements
                                 : tile_bytes / element_bytes(accumulator_dtype(problem.dtype));
    // Where each output has its own stretch of the input, a tile takes only a task's worth.
    const int64_t output_bytes = std::max<int64_t>(problem.ranks, 1) * element_bytes(problem.dtype);
    const int64_t worth = std::clamp<int64_t>(task_bytes / output_bytes, 1, capacity);
    const int64_t columns = problem.columns().size;
    const int64_t rows = problem.second_axis().size;

    plan.tile_columns = std::min(columns, plan.route == Route::innermost ? worth : capacity);
    if (plan.route == Route::rows || plan.route == Route::gathered) {
        plan.tile_rows = std::clamp<int64_t>(worth / columns, 1, rows);
    }
    plan.tiles = divide_up(columns, plan.tile_columns) * divide_up(rows, plan.tile_rows) *
                 (problem.rows() / rows);
}

}  // namespace

Plan make_plan(const Problem& problem) {
    Plan plan{choose_route(problem)};
    if (plan.route == Route::bundled) plan.bundle_ranks = choose_bundle_ranks(problem);
    choose_tiles(problem, plan);

    const int64_t tasks = std::min(wanted_tasks, problem.input_bytes() / task_bytes);
    const int64_t chunks = std::min(tasks / plan.tiles, problem.ranks / min_chunk_ranks);
    plan.chunk_ranks = problem.ranks;
    if (chunks > 1) {
        plan.chunk_ranks = round_up(divide_up(problem.ranks, chunks), 8 * plan.bundle_ranks);
        plan.chunks = divide_up(problem.ranks, plan.chunk_ranks);
    }
    plan.is_parallel = tasks > 1;
    return plan;
}

}  // namespace vrank::cpu
