// The thresholds come from sweeps of every launch shape over 70 input shapes, in f32 and bf16, on
// an H200 with a cold L2. The times quoted are from there.
#include "cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "core/arithmetic.hpp"
#include "cuda/staggered_plan.hpp"

namespace vrank::cuda {
namespace {

constexpr int64_t max_index = std::numeric_limits<int32_t>::max();

// Up to here the tiny route is as fast as the wide one, or 0.06 µs faster.
constexpr int64_t tiny_aligned_outputs = 4 * kib;
// Against the unaligned route: 3.0 to 3.3 µs at 8 x 300001 in bf16, but 4.7 to 3.6 at 3 x 1000003.
constexpr int64_t tiny_unaligned_outputs = 512 * kib;
// In shorter rows, the warp that takes the two ends is too large a share.
constexpr int64_t unaligned_row_bytes = 4 * kib;
// The unaligned route needs this share of a card's threads to reach its bandwidth. A last wave with
// fewer takes as long: 1.04 waves cost 25% more than whole ones, and 1.27 waves 21%.
constexpr double unaligned_least_wave = 0.6;
// From here on, elements of four bytes are read faster on the staggered route even against whole
// waves: 12% over a plain read against 15% at 21 ranks.
constexpr int64_t staggered_wide_element_ranks = 20;
// From here on, what uneven or straddling tiles cost outweighs the staggered route's longer merge.
constexpr int64_t staggered_aligned_bytes = 48 * mib;
constexpr int cache_line_bytes = 128;
// In shorter runs, most elements would be loaded one by one anyway.
constexpr int64_t innermost_run_bytes = 64;

// A block gets through this many loads in about the 1.5 µs that splitting it would add, plus the
// time that the split blocks would take.
constexpr int64_t unsplit_tile_loads = 16 * kib;
constexpr int least_threads = 128;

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
    const int64_t width = pack_width_of(problem);
    const auto keeps_alignment = [&](const Axis& axis) { return axis.in_stride % width == 0; };
    return problem.columns().in_stride == 1 && problem.columns().size % width == 0 &&
           problem.rank_stride % width == 0 && is_pack_aligned(problem.in) &&
           std::all_of(problem.axes.begin() + 1, problem.axes.end(), keeps_alignment) &&
           std::all_of(problem.rank_table.begin(), problem.rank_table.end(), is_pack_aligned);
}

// What the first five routes need. A rank index may run one step past the end.
bool is_matrix(const Problem& problem) {
    const Axis& columns = problem.columns();
    const bool has_dense_rows =
        problem.axes.size() == 1 ||
        (problem.axes.size() == 2 && problem.axes[1].out_stride == columns.size);
    return problem.is_stacked() && !problem.in_place && columns.in_stride == 1 &&
           columns.out_stride == 1 && has_dense_rows && problem.outputs() <= max_index &&
           problem.ranks <= max_index / 2;
}

bool has_few_ranks(const Problem& problem) {
    return problem.ranks > 0 && problem.ranks <= unrolled_ranks;
}

bool suits_tiny(const Problem& problem, bool is_aligned) {
    return has_few_ranks(problem) && problem.axes.size() == 1 &&
           problem.outputs() <= (is_aligned ? tiny_aligned_outputs : tiny_unaligned_outputs) &&
           problem.rank_stride <= max_index / unrolled_ranks;
}

// That route cannot share ranks, so with more than a few it needs a card's worth of packs.
bool suits_unaligned(const Problem& problem, int multiprocessors) {
    const int64_t packs = problem.outputs() / pack_width_of(problem);
    const bool fills_card = packs >= int64_t{multiprocessors} * resident_threads * 3 / 4;
    return problem.columns().size * element_bytes(problem.dtype) >= unaligned_row_bytes &&
           (has_few_ranks(problem) || (fills_card && problem.ranks <= most_thread_loads));
}

int64_t count_items_per_row(const Problem& problem, Route route) {
    const int64_t columns = problem.columns().size;
    if (route == Route::tiny || route == Route::innermost) return columns;
    if (route == Route::gathered) {
        return divide_up(columns, gather_width(element_bytes(problem.dtype)));
    }
    const int64_t packs = columns / pack_width_of(problem);
    return route == Route::unaligned ? warp_threads + round_up(packs, warp_threads) : packs;
}

// Weighs the unaligned route's last wave against the staggered route's merge, each as a share of
// the time that reading takes.
bool suits_staggered(const Problem& problem, int multiprocessors) {
    const double width = static_cast<double>(pack_width_of(problem));
    const double packs = static_cast<double>(count_items_per_row(problem, Route::unaligned));
    const double waves = packs / multiprocessors / resident_threads;
    const int bytes = element_bytes(problem.dtype);
    if (problem.ranks > most_thread_loads || waves < 0.25 ||
        problem.columns().size * bytes < unaligned_row_bytes ||
        (bytes >= 4 && problem.ranks >= staggered_wide_element_ranks)) {
        return true;
    }
    const double last_wave = waves - (std::ceil(waves) - 1);
    const double unaligned_cost = std::max(0.0, unaligned_least_wave - last_wave) / waves;

    // A fit to the sweep: in bf16 the merge adds about 100% to two loads for each thread, 20% to
    // four and 5% to ten. Fewer rank lanes than half a pack's width do not shorten it.
    const double lanes = make_staggered_plan(problem, multiprocessors).rank_lanes;
    const double thread_loads = static_cast<double>(problem.ranks) / std::max(lanes, width / 2);
    return std::pow(width / 4 / thread_loads, 2) < unaligned_cost;
}

// The tall route's tiles are a power of two wide, and the staggered route's have any width.
bool tiles_badly(const Problem& problem, const Plan& tall, int multiprocessors) {
    // The busiest multiprocessor sets the time: 145 blocks on 132 take 36% longer than a read, 154
    // blocks 18%, and 208 blocks 9%.
    const int64_t blocks = tall.blocks * tall.splits;
    const bool is_uneven = round_up(blocks, multiprocessors) * 10 > blocks * 13;
    // A tile of one cache line touches two where rows do not start on one, which costs up to 18%.
    const bool straddles_lines =
        tall.column_lanes * pack_bytes <= cache_line_bytes && tall.items_per_row > warp_threads &&
        problem.rank_stride * element_bytes(problem.dtype) % cache_line_bytes != 0;
    return problem.input_bytes() >= staggered_aligned_bytes && (is_uneven || straddles_lines);
}

Route choose_route(const Problem& problem, int multiprocessors) {
    const bool reads_packs = input_is_whole_packs(problem);
    if (is_matrix(problem)) {
        const bool is_aligned = reads_packs && is_pack_aligned(problem.out);
        if (suits_tiny(problem, is_aligned)) return Route::tiny;
        if (is_aligned) return has_few_ranks(problem) ? Route::wide : Route::tall;
        if (fits_staggered(problem)) {
            return suits_staggered(problem, multiprocessors) ? Route::staggered : Route::unaligned;
        }
        if (suits_unaligned(problem, multiprocessors)) return Route::unaligned;
    }
    if (reads_packs) return Route::packed;
    const bool has_long_runs = problem.rank_stride == 1 &&
                               problem.ranks * element_bytes(problem.dtype) >= innermost_run_bytes;
    return has_long_runs && !problem.is_weighted() && !problem.in_place ? Route::innermost
                                                                        : Route::gathered;
}

// Shapes the tiles of the routes on which threads share ranks.
class Tiler {
  public:
    Tiler(const Problem& problem, Plan& plan, int multiprocessors)
        : problem_(problem),
          plan_(plan),
          multiprocessors_(multiprocessors),
          items_(plan.items_per_row * problem.rows()),
          loads_(problem.ranks / (plan.route == Route::innermost ? pack_width_of(problem) : 1)) {}

    void shape() {
        choose_column_lanes();
        const bool splits = needs_splits(plan_.column_lanes);
        choose_rank_lanes(splits ? tile_threads : resident_threads);
        plan_.threads = std::max(least_threads, plan_.column_lanes * plan_.rank_lanes);
        if (splits) choose_splits();
    }

  private:
    bool gathers() const { return plan_.route == Route::gathered; }
    // The loads that a thread has in flight. Ranks are not shared more finely than this.
    int64_t batch() const { return plan_.route >= Route::gathered ? 4 : pack_batch; }
    int64_t tiles(int column_lanes) const { return divide_up(items_, column_lanes); }
    int64_t card_threads() const { return int64_t{multiprocessors_} * resident_threads; }

    // One multiprocessor can read twice its share of the card's bandwidth, so half of them do.
    bool needs_splits(int column_lanes) const {
        return tiles(column_lanes) * 9 < multiprocessors_ * 4 &&
               loads_ * column_lanes > unsplit_tile_loads;
    }

    void choose_column_lanes() {
        const bool ranks_are_nearest = problem_.is_stacked() && problem_.rank_stride > 0 &&
                                       problem_.rank_stride < problem_.columns().in_stride;
        if (plan_.route == Route::innermost || ranks_are_nearest) return;

        // Narrower tiles reach more multiprocessors, but below 128 bytes they read up to 20%
        // slower, which only an input that is over in microseconds can afford.
        int& lanes = plan_.column_lanes;
        const int efficient_lanes = gathers() ? 16 : 8;
        const auto leaves_card_idle = [&] { return tiles(lanes) * 10 < multiprocessors_ * 9; };
        lanes = ceil_power_of_two(plan_.items_per_row, warp_threads);
        while (lanes > efficient_lanes && leaves_card_idle()) lanes /= 2;
        const bool is_brief = loads_ * (lanes / 2) <= unsplit_tile_loads;
        if (lanes == efficient_lanes && leaves_card_idle() && is_brief &&
            tiles(lanes / 2) <= multiprocessors_ / (gathers() ? 2 : 1)) {
            lanes /= 2;
        }
    }

    void choose_rank_lanes(int most_threads) {
        const int limit = most_threads / plan_.column_lanes;
        const bool is_sparse = gathers() || tiles(plan_.column_lanes) * 3 < multiprocessors_ * 2;
        const int fill_limit = is_sparse ? limit : tile_threads / plan_.column_lanes;
        const int to_fill_card = std::min(floor_power_of_two(card_threads() / items_, fill_limit),
                                          ceil_power_of_two(divide_up(loads_, batch()), limit));
        const int for_accuracy = ceil_power_of_two(divide_up(loads_, most_thread_loads), limit);
        // Where rows are short, a warp reads whole cache lines only if it spans several ranks.
        const int to_coalesce = floor_power_of_two(loads_ / 4, warp_threads / plan_.column_lanes);
        plan_.rank_lanes = std::max({to_fill_card, for_accuracy, to_coalesce});
    }

    // All blocks must be resident at once, to meet at the grid's barrier.
    void choose_splits() {
        const int64_t items_per_block = plan_.threads / plan_.rank_lanes;
        const int64_t blocks = divide_up(items_, items_per_block);
        const int64_t fitting = multiprocessors_ * (resident_threads / plan_.threads) / blocks;
        const int64_t thread_loads = loads_ / plan_.rank_lanes;
        const int64_t lone = multiprocessors_ / blocks;
        const bool lone_suffices = !gathers() && thread_loads <= lone * lone_block_thread_loads;
        const int64_t useful = std::min(thread_loads / batch(), lone_suffices ? lone : fitting);
        plan_.splits = static_cast<int>(std::clamp<int64_t>(useful, 1, fitting));
        if (plan_.splits > 1) plan_.partial_bytes = plan_.splits * items_ * max_total_bytes;
    }

    const Problem& problem_;
    Plan& plan_;
    int64_t multiprocessors_;
    int64_t items_;
    int64_t loads_;  // For each item.
};

}  // namespace

Plan make_plan(const Problem& problem, int multiprocessors) {
    if (problem.axes.size() > max_axes) {
        throw std::invalid_argument("on a GPU, at most 25 axes of a tensor may fail to merge");
    }
    const Route route = choose_route(problem, multiprocessors);
    if (route == Route::staggered) return make_staggered_plan(problem, multiprocessors);
    Plan plan{route, count_items_per_row(problem, route),
              route == Route::tiny ? tiny_threads : wide_threads};
    if (route >= Route::tall) Tiler(problem, plan, multiprocessors).shape();
    plan.blocks = divide_up(plan.items_per_row * problem.rows(), plan.threads / plan.rank_lanes);
    if (route == Route::tall && fits_staggered(problem) &&
        tiles_badly(problem, plan, multiprocessors)) {
        return make_staggered_plan(problem, multiprocessors);
    }
    if (std::ssize(problem.rank_table) > inline_ranks) {
        plan.table_bytes = static_cast<int64_t>(problem.rank_table.size_bytes());
    }
    return plan;
}

}  // namespace vrank::cuda
