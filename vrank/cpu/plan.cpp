#include "cpu/plan.hpp"

#include <algorithm>
#include <bit>

namespace vrank::cpu {
namespace {

// About as long to read as it takes to wake a team of threads.
constexpr int64_t task_bytes = 64 * kib;
// Enough to balance any usual number of threads; their partial totals stay within 2 MiB.
constexpr int64_t wanted_tasks = 128;
// Keeps the partial totals, which are written and read again, to a few percent of the input.
constexpr int64_t min_chunk_ranks = 128;
// Narrower tiles break the streams that hardware prefetchers follow.
constexpr int64_t min_tile_columns = 128;
// Tiles start on whole vectors and cache lines, where their row does.
constexpr int64_t tile_column_multiple = 32;
// Longer bundles take fewer calls, but each task has to merge one.
constexpr int64_t min_bundle_columns = 512;
constexpr int64_t max_bundle_columns = 2048;
constexpr int64_t task_bundles = 32;
static_assert(max_bundle_columns * sizeof(double) <= tile_bytes);
constexpr int64_t innermost_ranks = 4;  // The narrowest vector.

int64_t choose_bundle_ranks(const Problem& problem) {
    const Axis& columns = problem.columns();
    const bool is_dense = columns.in_stride == 1 && problem.rank_stride == columns.size;
    if (!is_dense || problem.fold() == Fold::weighted) return 1;
    const int64_t bundle_columns =
        std::clamp(problem.ranks * columns.size / (wanted_tasks * task_bundles), min_bundle_columns,
                   max_bundle_columns);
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

// Cuts long rows into equal tiles, and into more of them until no thread waits long for another.
void balance_tiles(const Problem& problem, int threads, Plan& plan) {
    const int64_t columns = problem.columns().size;
    int64_t pieces = divide_up(columns, plan.tile_columns);
    const int64_t rows = plan.tiles / pieces;
    const int64_t most_pieces = std::min(
        columns / min_tile_columns, 2 * problem.input_bytes() / task_bytes / (rows * plan.chunks));
    const auto is_uneven = [&](int64_t tasks) {
        return round_up(tasks, threads) * 16 > tasks * 17;
    };
    while (pieces < most_pieces && is_uneven(pieces * rows * plan.chunks)) ++pieces;
    if (pieces == 1) return;
    plan.tile_columns = round_up(divide_up(columns, pieces), tile_column_multiple);
    plan.tiles = divide_up(columns, plan.tile_columns) * rows;
}

}  // namespace

Plan make_plan(const Problem& problem, int threads) {
    Plan plan{choose_route(problem)};
    if (plan.route == Route::bundled) plan.bundle_ranks = choose_bundle_ranks(problem);
    choose_tiles(problem, plan);

    const int64_t tasks = std::min(wanted_tasks, problem.input_bytes() / task_bytes);
    const int64_t chunks = std::min(tasks / plan.tiles, problem.ranks / min_chunk_ranks);
    plan.chunk_ranks = problem.ranks;
    if (chunks > 1) {
        // A power of two divides among the usual numbers of threads.
        const auto even_chunks = static_cast<int64_t>(std::bit_floor<uint64_t>(chunks));
        plan.chunk_ranks = round_up(divide_up(problem.ranks, even_chunks), 8 * plan.bundle_ranks);
        plan.chunks = divide_up(problem.ranks, plan.chunk_ranks);
    }
    plan.is_parallel = tasks > 1;
    if (plan.route == Route::rows) balance_tiles(problem, std::max(threads, 1), plan);
    return plan;
}

}  // namespace vrank::cpu
