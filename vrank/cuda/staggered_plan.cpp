// The thresholds here are estimates from the tall route's measurements, and have not been swept.
#include "cuda/staggered_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.hpp"

namespace vrank::cuda {
namespace {

// In shorter rows, too much of what is loaded belongs to the neighbouring rows.
constexpr int64_t least_row_bytes = 64;
// A column index may run a tile past the end, and has 32 bits.
constexpr int64_t most_columns = (int64_t{1} << 31) - 4 * kib;
// On a full card, threads take this many loads each before more of them share the ranks.
constexpr int64_t ample_thread_loads = 32;
// A block gets through this many loads in about the time that splitting it would add.
constexpr int64_t split_cost_loads = 8 * kib;
// With the pack that a tile shares with the next, these are one warp and two.
constexpr int64_t warp_tile_packs = warp_threads - 1;
constexpr int64_t most_tile_packs = 2 * warp_threads - 1;
// With more ranks, the few rank lanes of a wide tile would make long chains of additions.
constexpr int64_t wide_tile_ranks = 16 * kib;

// Narrower tiles reach more multiprocessors without a split, but more of their sectors are fetched
// twice, which only a brief kernel can afford.
int64_t least_tile_packs(int64_t input_bytes) {
    if (input_bytes <= 2 * mib) return 3;
    if (input_bytes <= 16 * mib) return 7;
    return input_bytes <= 128 * mib ? 15 : warp_tile_packs;
}

class StaggeredTiler {
  public:
    StaggeredTiler(const Problem& problem, int multiprocessors)
        : problem_(problem),
          multiprocessors_(multiprocessors),
          packs_(divide_up(problem.columns().size, pack_width_of(problem))),
          plan_{Route::staggered, packs_, 0} {}

    Plan shape() {
        cut_into(count_unsplit_tiles());
        if (needs_splits()) {
            cut_into(divide_up(packs_, most_tile_packs));
            set_rank_lanes(tile_threads / plan_.column_lanes, tile_threads);
            choose_splits();
        } else {
            choose_unsplit_rank_lanes();
        }
        return plan_;
    }

  private:
    // Every multiprocessor gets equally many tiles, so that none is left to finish alone.
    int64_t count_unsplit_tiles() const {
        const int64_t fewest =
            divide_up(packs_, problem_.ranks > wide_tile_ranks ? warp_tile_packs : most_tile_packs);
        if (fewest > multiprocessors_) return round_up(fewest, multiprocessors_);
        return std::min(multiprocessors_,
                        divide_up(packs_, least_tile_packs(problem_.input_bytes())));
    }

    void cut_into(int64_t tiles) {
        const int64_t tile_packs = divide_up(packs_, tiles);
        plan_.column_lanes = static_cast<int>(tile_packs + 1);
        plan_.blocks = divide_up(packs_, tile_packs);
    }

    // One multiprocessor can read well over its share of the card's bandwidth.
    bool needs_splits() const {
        const int64_t block_loads = problem_.ranks * plan_.column_lanes;
        const int64_t share_loads = block_loads * plan_.blocks / multiprocessors_;
        return block_loads > split_cost_loads + share_loads * 3 / 2;
    }

    void set_rank_lanes(int64_t wanted, int most_threads) {
        const int64_t period = offset_period(problem_);
        const int64_t most = most_threads / plan_.column_lanes / period * period;
        plan_.rank_lanes = static_cast<int>(std::min(round_up(wanted, period), most));
        plan_.threads = static_cast<int>(
            round_up(int64_t{plan_.column_lanes} * plan_.rank_lanes, warp_threads));
    }

    void choose_unsplit_rank_lanes() {
        const int64_t ranks = problem_.ranks;
        const int64_t to_fill_card =
            divide_up(multiprocessors_ * resident_threads, plan_.blocks * plan_.column_lanes);
        const int64_t wanted = std::min(std::max(to_fill_card, ranks / ample_thread_loads),
                                        divide_up(ranks, pack_batch));
        const bool needs_large_blocks =
            plan_.blocks <= multiprocessors_ ||
            ranks * plan_.column_lanes > most_thread_loads * tile_threads;
        set_rank_lanes(wanted, needs_large_blocks ? resident_threads : tile_threads);
    }

    // All blocks must be resident at once, to meet at the grid's barrier.
    void choose_splits() {
        const int64_t fitting =
            multiprocessors_ * (resident_threads / plan_.threads) / plan_.blocks;
        const int64_t thread_loads = divide_up(problem_.ranks, plan_.rank_lanes);
        const int64_t lone = multiprocessors_ / plan_.blocks;
        const bool lone_suffices = thread_loads <= lone * lone_block_thread_loads;
        const int64_t useful = divide_up(thread_loads, pack_batch);
        plan_.splits = static_cast<int>(std::min(useful, lone_suffices ? lone : fitting));
        const int64_t total_bytes =
            element_bytes(accumulator_dtype(problem_.dtype)) * (problem_.is_weighted() ? 2 : 1);
        if (plan_.splits > 1) plan_.partial_bytes = plan_.splits * problem_.outputs() * total_bytes;
    }

    const Problem& problem_;
    int64_t multiprocessors_;
    int64_t packs_;
    Plan plan_;
};

}  // namespace

int64_t offset_period(const Problem& problem) {
    return pack_width_of(problem) / std::gcd(problem.rank_stride, pack_width_of(problem));
}

bool fits_staggered(const Problem& problem) {
    const int64_t columns = problem.columns().size;
    // Packs reach into the neighbouring ranks, so ranks must not coincide.
    return problem.axes.size() == 1 && problem.ranks > unrolled_ranks &&
           problem.rank_stride >= columns && columns <= most_columns &&
           columns * element_bytes(problem.dtype) >= least_row_bytes;
}

Plan make_staggered_plan(const Problem& problem, int multiprocessors) {
    return StaggeredTiler(problem, multiprocessors).shape();
}

}  // namespace vrank::cuda
