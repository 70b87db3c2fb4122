// The thresholds come from a sweep of launch shapes over 100 random input shapes, in f32 and bf16,
// on an H200 with a cold L2. Percentages are the time beyond that of a plain read.
#include "cuda/staggered_plan.hpp"

#include <algorithm>
#include <bit>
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
// A warp in which only some threads have a full batch waits for memory twice, so a thread that
// could do with one batch gets at most this many loads: 27% against 62% at 583 x 1325 in f32.
constexpr int64_t short_batch = pack_batch - 1;
// A column's totals merge eight at a time. On a full card, 16 rank lanes for 56 to 170 ranks cost
// 22% to 50% in bf16, and 8 cost 9% to 21%.
constexpr int64_t short_block_rank_lanes = 8;
// Between these loads for a lone block, tile_threads read faster than twice as many: 8% against
// 17% at 5326 x 23527 in bf16. Beyond them, the chains of additions would be too long.
constexpr int64_t least_lone_block_loads = int64_t{64} * tile_threads;
constexpr int64_t most_lone_block_loads = 2 * most_thread_loads * tile_threads;

// After this many ranks, rows start equally far into a pack again.
int64_t offset_period(const Problem& problem) {
    return pack_width_of(problem) / std::gcd(problem.rank_stride, pack_width_of(problem));
}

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
        if (has_short_blocks()) {
            shape_short_blocks();
            return plan_;
        }
        cut_into(count_unsplit_tiles());
        if (needs_splits()) {
            cut_into(fewest_tiles());
            set_rank_lanes(tile_threads / plan_.column_lanes, tile_threads);
            choose_splits();
        } else {
            choose_unsplit_rank_lanes();
        }
        return plan_;
    }

  private:
    int64_t fewest_tiles() const { return divide_up(packs_, most_tile_packs); }
    int64_t block_loads() const { return problem_.ranks * plan_.column_lanes; }

    // Three tenths of a card's threads reach its bandwidth, and a fifth cost 27% to 35%. A weighted
    // fold has half as many loads in flight.
    bool saturates_memory(int64_t blocks) const {
        const int64_t tenths = problem_.is_weighted() ? 6 : 3;
        return blocks * plan_.threads * 10 >= multiprocessors_ * resident_threads * tenths;
    }

    bool has_short_blocks() const {
        return fewest_tiles() > multiprocessors_ &&
               problem_.ranks <= short_block_rank_lanes * ample_thread_loads;
    }

    // Small blocks keep a multiprocessor loading while some of them merge, and a warp within one
    // rank lane never diverges.
    void shape_short_blocks() {
        const int64_t for_one_batch =
            static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(problem_.ranks, short_batch)));
        const int64_t lanes =
            std::clamp(for_one_batch, offset_period(problem_), short_block_rank_lanes);
        cut_into(lanes < short_block_rank_lanes ? fewest_tiles()
                                                : divide_up(packs_, warp_tile_packs));
        set_rank_lanes(lanes, tile_threads);
    }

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
        const int64_t share_loads = block_loads() * plan_.blocks / multiprocessors_;
        return block_loads() > split_cost_loads + share_loads * 3 / 2 ||
               (block_loads() > most_lone_block_loads && fewest_tiles() * 2 <= multiprocessors_);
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
                                        divide_up(ranks, short_batch));
        set_rank_lanes(wanted, tile_threads);
        if (needs_large_blocks()) set_rank_lanes(wanted, resident_threads);
    }

    bool needs_large_blocks() const {
        if (plan_.blocks > multiprocessors_)
            return block_loads() > most_thread_loads * tile_threads;
        return block_loads() < least_lone_block_loads || block_loads() > most_lone_block_loads ||
               !saturates_memory(plan_.blocks);
    }

    // All blocks must be resident at once, to meet at the grid's barrier.
    void choose_splits() {
        const int64_t fitting =
            multiprocessors_ * (resident_threads / plan_.threads) / plan_.blocks;
        const int64_t thread_loads = divide_up(problem_.ranks, plan_.rank_lanes);
        const int64_t lone = multiprocessors_ / plan_.blocks;
        // A second block on each multiprocessor lengthens the merge, which costs up to 3%.
        const int64_t lone_loads =
            saturates_memory(lone * plan_.blocks) ? most_thread_loads : lone_block_thread_loads;
        const bool lone_suffices = thread_loads <= lone * lone_loads;
        const int64_t useful = divide_up(thread_loads, short_batch);
        plan_.splits = static_cast<int>(std::min(useful, lone_suffices ? lone : fitting));
        const int64_t total_bytes = element_bytes(accumulator_dtype(problem_.dtype)) *
                                    int64_t{problem_.is_weighted() ? 2 : 1};
        if (plan_.splits > 1) plan_.partial_bytes = plan_.splits * problem_.outputs() * total_bytes;
    }

    const Problem& problem_;
    int64_t multiprocessors_;
    int64_t packs_;
    Plan plan_;
};

}  // namespace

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
