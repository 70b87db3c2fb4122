#pragma once

#include "cpu/plan.hpp"
#include "cpu/simd.hpp"

namespace vrank::cpu {

struct alignas(64) TileBuffer {
    std::byte bytes[tile_bytes];
};

struct RankRange {
    int64_t first;
    int64_t end;

    int64_t size() const { return end - first; }
};

// What all tiles of a call share.
struct Job {
    const Problem& problem;
    Plan plan;
    Kernels elements;  // Folds input elements.
    Kernels totals;    // Merges totals.
    double divisor;
};

// A piece of the output, and the steps that compute it.
class Tile {
  public:
    Tile(const Job& job, int64_t index);

    void fold(RankRange ranks, std::byte* totals) const;
    // Merges `count` sets of totals, `pitch_bytes` apart, into `totals`.
    void merge(const std::byte* first, int64_t pitch_bytes, int64_t count, std::byte* totals) const;
    // Writes the result to the output or, in place, to the given ranks.
    void write(const std::byte* totals, RankRange ranks) const;

  private:
    int64_t size() const { return rows_ * columns_; }
    std::byte* input(int64_t rank) const;
    Factors factors(int64_t rank, int64_t step = 1) const;
    void fold_pairwise(RankRange ranks, std::byte* totals) const;
    template <class Leaf>
    void fold_halves(int64_t first, int64_t end, int64_t leaf_size, std::byte* totals,
                     const Leaf& fold_leaf) const;
    void fold_group(RankRange ranks, int64_t step, int64_t next, bool accumulate,
                    std::byte* totals) const;
    void fold_bundled(RankRange ranks, std::byte* totals) const;
    void gather(int64_t rank, std::byte* dense) const;
    void scatter(const std::byte* dense, std::byte* start) const;
    void merge_into(std::byte* totals, const std::byte* other, int64_t count) const;

    const Job& job_;
    const Problem& problem_;
    int element_bytes_;
    int total_bytes_;
    int64_t columns_;
    int64_t rows_;
    int64_t in_offset_ = 0;  // In elements, from the start of a rank.
    int64_t out_offset_ = 0;
};

}  // namespace vrank::cpu
