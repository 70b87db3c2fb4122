#include "cpu/run.hpp"

#include <algorithm>
#include <memory>

#include "cpu/tile.hpp"

namespace vrank::cpu {
namespace {

// OpenMP, because PyTorch's threads are OpenMP's: a second pool would compete with them while
// they spin. The team is whole or absent, as libgomp ends the threads that a smaller team leaves.
template <class Task>
void run_tasks(int64_t count, int threads, const Task& task) {
    if (threads <= 1 || count <= 1) {
        for (int64_t index = 0; index < count; ++index) task(index);
        return;
    }
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int64_t index = 0; index < count; ++index) task(index);
}

Job make_job(const Problem& problem, double divisor, int threads) {
    const Fold merge = problem.fold() == Fold::extreme ? Fold::extreme : Fold::sum;
    return {problem, make_plan(problem, threads), select_kernels(problem.dtype, problem.fold()),
            select_kernels(accumulator_dtype(problem.dtype), merge), divisor};
}

// The weights are folded as the ranks of one element, whose total is taken before any rounding.
template <class A>
double sum_weights(const Problem& problem) {
    const Problem weights{.op = Op::sum,
                          .dtype = problem.weights.dtype,
                          .ranks = problem.ranks,
                          .in = const_cast<void*>(problem.weights.data),
                          .rank_stride = 1,
                          .axes = {{1, 1, 1}}};
    A sum = 0;
    Tile(make_job(weights, 1, 1), 0).fold({0, problem.ranks}, reinterpret_cast<std::byte*>(&sum));
    return sum;
}

double divisor(const Problem& problem) {
    if (problem.op != Op::mean) return problem.op == Op::min ? -1 : 1;
    if (!problem.is_weighted()) return static_cast<double>(problem.ranks);
    return problem.dtype == DType::f64 ? sum_weights<double>(problem) : sum_weights<float>(problem);
}

void run_whole_tiles(const Job& job, int threads) {
    const RankRange all{0, job.problem.ranks};
    run_tasks(job.plan.tiles, threads, [&](int64_t index) {
        const Tile tile(job, index);
        TileBuffer totals;
        tile.fold(all, totals.bytes);
        tile.write(totals.bytes, all);
    });
}

void run_in_chunks(const Job& job, int threads) {
    const Plan& plan = job.plan;
    const int64_t tiles = plan.tiles;
    const auto chunk_of = [&](int64_t task) {
        const int64_t first = task / tiles * plan.chunk_ranks;
        return RankRange{first, std::min(first + plan.chunk_ranks, job.problem.ranks)};
    };
    // Whole cache lines, so that no two tasks share one.
    const int total_bytes = element_bytes(accumulator_dtype(job.problem.dtype));
    const int64_t slot_bytes =
        round_up(plan.tile_rows * plan.tile_columns * total_bytes, alignof(TileBuffer));
    const int64_t tasks = tiles * plan.chunks;
    const auto scratch =
        std::make_unique_for_overwrite<TileBuffer[]>(divide_up(tasks * slot_bytes, tile_bytes));
    std::byte* partials = reinterpret_cast<std::byte*>(scratch.get());

    run_tasks(tasks, threads, [&](int64_t task) {
        Tile(job, task % tiles).fold(chunk_of(task), partials + task * slot_bytes);
    });
    // In place, each chunk merges the partials for itself and then overwrites its own ranks.
    run_tasks(job.problem.in_place ? tasks : tiles, threads, [&](int64_t task) {
        const Tile tile(job, task % tiles);
        TileBuffer totals;
        tile.merge(partials + task % tiles * slot_bytes, tiles * slot_bytes, plan.chunks,
                   totals.bytes);
        tile.write(totals.bytes, chunk_of(task));
    });
}

}  // namespace

void run(const Problem& problem, const Cpu& device) {
    const Job job = make_job(problem, divisor(problem), device.threads);
    const int threads = job.plan.is_parallel ? device.threads : 1;
    if (job.plan.chunks == 1) return run_whole_tiles(job, threads);
    run_in_chunks(job, threads);
}

}  // namespace vrank::cpu
