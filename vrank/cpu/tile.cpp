#include "cpu/tile.hpp"

#include <algorithm>
#include <cstring>

namespace vrank::cpu {
namespace {

// Chains of additions end after 16 groups or 32 vectors. Above that, halves merge pairwise, so
// rounding error grows with the logarithm of the number of ranks.
constexpr int64_t leaf_groups = 16;
constexpr int64_t leaf_run_ranks = 1024;

template <int bytes>
void copy_as(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
             int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to + i * to_stride * bytes, from + i * from_stride * bytes, bytes);
    }
}

void copy_elements(int bytes, const std::byte* from, int64_t from_stride, std::byte* to,
                   int64_t to_stride, int64_t count) {
    if (from_stride == 1 && to_stride == 1) {
        std::memcpy(to, from, count * bytes);
        return;
    }
    const auto copy = bytes == 2 ? copy_as<2> : bytes == 4 ? copy_as<4> : copy_as<8>;
    copy(from, from_stride, to, to_stride, count);
}

}  // namespace

Tile::Tile(const Job& job, int64_t index)
    : job_(job),
      problem_(job.problem),
      element_bytes_(element_bytes(problem_.dtype)),
      total_bytes_(element_bytes(accumulator_dtype(problem_.dtype))) {
    // The index counts tiles along each axis in turn.
    const int64_t steps[] = {job.plan.tile_columns, job.plan.tile_rows};
    int64_t extents[] = {1, 1};
    for (size_t i = 0; i < problem_.axes.size(); ++i) {
        const Axis& axis = problem_.axes[i];
        const int64_t step = i < 2 ? steps[i] : 1;
        const int64_t tiles = divide_up(axis.size, step);
        const int64_t first = index % tiles * step;
        if (i < 2) extents[i] = std::min(step, axis.size - first);
        in_offset_ += first * axis.in_stride;
        out_offset_ += first * axis.out_stride;
        index /= tiles;
    }
    columns_ = extents[0];
    rows_ = extents[1];
}

std::byte* Tile::input(int64_t rank) const {
    void* start = problem_.is_stacked() ? problem_.in : problem_.rank_table[rank];
    return static_cast<std::byte*>(start) +
           (rank * problem_.rank_stride + in_offset_) * element_bytes_;
}

Factors Tile::factors(int64_t rank, int64_t step) const {
    if (!problem_.is_weighted()) return {.sign = problem_.op == Op::min ? -1.0 : 1.0};
    const auto* weights = static_cast<const std::byte*>(problem_.weights.data);
    return {weights + rank * element_bytes(problem_.weights.dtype), step,
            problem_.has_narrow_weights()};
}

void Tile::fold(RankRange ranks, std::byte* totals) const {
    if (job_.plan.route == Route::bundled) return fold_bundled(ranks, totals);
    fold_pairwise(ranks, totals);
}

void Tile::fold_bundled(RankRange ranks, std::byte* totals) const {
    const int64_t bundle = job_.plan.bundle_ranks;
    const int64_t loose_ranks = ranks.size() % bundle;
    TileBuffer sums;
    fold_pairwise({ranks.first, ranks.end - loose_ranks}, sums.bytes);
    const void* last_row = input(ranks.end - loose_ranks);
    job_.elements.fold_patches({&last_row, 1}, {loose_ranks * columns_}, factors(0), true,
                               sums.bytes);
    for (int64_t half = bundle / 2 * columns_; half >= columns_; half /= 2) {
        merge_into(sums.bytes, sums.bytes + half * total_bytes_, half);
    }
    std::memcpy(totals, sums.bytes, columns_ * total_bytes_);
}

template <class Leaf>
void Tile::fold_halves(int64_t first, int64_t end, int64_t leaf_size, std::byte* totals,
                       const Leaf& fold_leaf) const {
    if (end - first <= leaf_size) return fold_leaf(first, end, totals);
    const int64_t middle = first + round_up((end - first) / 2, leaf_size);
    fold_halves(first, middle, leaf_size, totals, fold_leaf);
    TileBuffer upper;
    fold_halves(middle, end, leaf_size, upper.bytes, fold_leaf);
    merge_into(totals, upper.bytes, size() * job_.plan.bundle_ranks);
}

void Tile::fold_pairwise(RankRange ranks, std::byte* totals) const {
    const int64_t bundle = job_.plan.bundle_ranks;
    if (job_.plan.route == Route::innermost) {
        const auto fold_runs = [&](int64_t first, int64_t end, std::byte* to) {
            job_.elements.fold_runs(input(first), problem_.columns().in_stride, end - first,
                                    columns_, factors(first), to);
        };
        return fold_halves(ranks.first, ranks.end, leaf_run_ranks, totals, fold_runs);
    }
    // The rows of a group lie far apart, and the next group takes the row after each. Short rows
    // then form eight sequential streams, which on Zen 3 are read 1.5 to 2 times as fast as eight
    // adjacent rows.
    const int64_t groups = std::max<int64_t>(divide_up(ranks.size(), group_rows * bundle), 1);
    const int64_t pitch = bundle * problem_.rank_stride;
    fold_halves(0, groups, leaf_groups, totals, [&](int64_t first, int64_t end, std::byte* to) {
        for (int64_t group = first; group < end; ++group) {
            // After the last group comes the first one of the next tile.
            const int64_t next = group + 1 < groups ? pitch : columns_ - group * pitch;
            fold_group({ranks.first + group * bundle, ranks.end}, groups * bundle, next,
                       group > first, to);
        }
    });
}

void Tile::fold_group(RankRange ranks, int64_t step, int64_t next, bool accumulate,
                      std::byte* totals) const {
    const bool gathers = job_.plan.route == Route::gathered;
    alignas(64) std::byte gathered[group_rows][gathered_tile_elements * sizeof(double)];
    const void* starts[group_rows];
    size_t count = 0;
    for (int64_t rank = ranks.first; rank < ranks.end; rank += step, ++count) {
        if (gathers) gather(rank, gathered[count]);
        starts[count] = gathers ? gathered[count] : input(rank);
    }
    const int64_t pitch = problem_.second_axis().in_stride;
    const Patch in_input{columns_ * job_.plan.bundle_ranks, rows_, pitch, rows_ > 1 ? pitch : next};
    job_.elements.fold_patches({starts, count}, gathers ? Patch{size()} : in_input,
                               factors(ranks.first, step), accumulate, totals);
}

void Tile::gather(int64_t rank, std::byte* dense) const {
    for (int64_t row = 0; row < rows_; ++row) {
        copy_elements(
            element_bytes_, input(rank) + row * problem_.second_axis().in_stride * element_bytes_,
            problem_.columns().in_stride, dense + row * columns_ * element_bytes_, 1, columns_);
    }
}

void Tile::scatter(const std::byte* dense, std::byte* start) const {
    for (int64_t row = 0; row < rows_; ++row) {
        copy_elements(element_bytes_, dense + row * columns_ * element_bytes_, 1,
                      start + row * problem_.second_axis().out_stride * element_bytes_,
                      problem_.columns().out_stride, columns_);
    }
}

void Tile::merge_into(std::byte* totals, const std::byte* other, int64_t count) const {
    const void* start = other;
    job_.totals.fold_patches({&start, 1}, {count}, {}, true, totals);
}

void Tile::merge(const std::byte* first, int64_t pitch_bytes, int64_t count,
                 std::byte* totals) const {
    const void* starts[group_rows];
    for (int64_t done = 0; done < count; done += group_rows) {
        const int64_t group = std::min(group_rows, count - done);
        for (int64_t i = 0; i < group; ++i) starts[i] = first + (done + i) * pitch_bytes;
        job_.totals.fold_patches({starts, starts + group}, {size()}, {}, done > 0, totals);
    }
}

void Tile::write(const std::byte* totals, RankRange ranks) const {
    std::byte* out = problem_.in_place
                         ? nullptr
                         : static_cast<std::byte*>(problem_.out) + out_offset_ * element_bytes_;
    const bool is_dense = problem_.columns().out_stride == 1 &&
                          (rows_ == 1 || problem_.second_axis().out_stride == columns_);
    if (out != nullptr && is_dense) return job_.elements.finish(totals, size(), job_.divisor, out);

    TileBuffer result;
    job_.elements.finish(totals, size(), job_.divisor, result.bytes);
    if (out != nullptr) return scatter(result.bytes, out);
    for (int64_t rank = ranks.first; rank < ranks.end; ++rank) scatter(result.bytes, input(rank));
}

}  // namespace vrank::cpu
