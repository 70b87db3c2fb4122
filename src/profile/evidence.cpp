#include "profile/evidence.hpp"

#include <array>

#include "base/text.hpp"

namespace warpjudge {
namespace {

// Reading and writing at once reaches some 90% of a plain read's rate.
constexpr double most_time_over_floor = 1.15;

constexpr double limiting_share = 0.6;
constexpr double always_ready_warps = 2;

}  // namespace

double Evidence::busy_us() const {
    // Work on another thread, or in numpy, is not seen, but it takes no less than the floor.
    if (!on_gpu)
        return std::min(time_us, std::max({breakdown.busy_us, floor.memory_us, floor.compute_us}));
    // The device time of one launch is the same thing, from far more calls.
    return std::min(time_us, launches() == 1 && !gpu_waits_for_host ? time_us : breakdown.busy_us);
}

double Evidence::launches() const {
    double count = 0;
    for (const Work& work : breakdown.work) count += static_cast<double>(work.count);
    return count;
}

bool Evidence::has_tiny_launches() const {
    constexpr double tiny_ratio = 3;  // of the least launch
    return on_gpu && busy_us() <= tiny_ratio * floor.launch_us * launches();
}

bool Evidence::is_tiny_cpu_call() const {
    constexpr double most_ratio = 8;  // an operator of PyTorch's takes up to that many least calls
    return !on_gpu && floor.is_known() &&
           std::max(floor.memory_us, floor.compute_us) < floor.launch_us / 4 &&
           time_us <= most_ratio * floor.launch_us;
}

bool Evidence::is_at_floor() const {
    if (!floor.is_known()) return false;
    if (!on_gpu) return time_us <= most_time_over_floor * floor.time_us();
    // Starting comes on top of moving the bytes, though the floor counts only the larger.
    return launches() > 0 &&
           judged_us() <= most_time_over_floor * floor.time_us() + floor.launch_us / 2;
}

Busiest busiest_unit(const Counters& counters, const Floor& floor) {
    std::array<Busiest, 8> units{{
        {"DRAM", true, std::min(counters.dram_bytes_per_s() / floor.bytes_per_s, 1.0),
         "Move fewer bytes: fuse passes, and read each value once."},
        {"L2", true, counters.l2_share.value_or(0),
         "Load each tile once into shared memory or registers, and reuse it there."},
        {"L1 and shared memory", true, counters.l1_share.value_or(0),
         "Reuse values in registers: give each thread several outputs, and load 16 bytes at once."},
        {"the FMA pipe", false, counters.fma_share.value_or(0),
         "Only fewer operations help, or tensor cores where the precision allows them."},
        {"the tensor cores", false, counters.tensor_share.value_or(0),
         "Overlap the loads with the products, and pad no tile."},
        {"the fp64 pipe", false, counters.fp64_share.value_or(0),
         "Look for doubles: write 0.5f for 0.5, and expf for exp."},
        {"the special-function unit", false, counters.special_function_share.value_or(0),
         "Compute fewer exponentials, roots and quotients: hoist them, and multiply by "
         "reciprocals."},
        // Every instruction is issued, so this unit counts only where no pipe is nearly as busy.
        {"instruction issue", false, counters.issue_share.value_or(0),
         "Run fewer instructions: load 16 bytes at once, and hoist index arithmetic and division."},
    }};
    // With a warp always ready no latency shows, though register ports may hold a pipe to half its
    // rate.
    const bool hides_latency = counters.eligible_warps >= always_ready_warps;
    for (Busiest& unit : units)
        unit.is_limit =
            unit.share >= (hides_latency && !unit.is_memory ? limiting_share / 2 : limiting_share);
    const Busiest& pipe =
        *std::max_element(units.begin(), units.end() - 1, [](const Busiest& a, const Busiest& b) {
            return std::tie(a.is_limit, a.share) < std::tie(b.is_limit, b.share);
        });
    const Busiest& issue = units.back();
    return pipe.share >= (pipe.is_limit ? 0.75 : 1) * issue.share ? pipe : issue;
}

std::string short_name(const Work& work) {
    constexpr size_t most_bytes = 40;
    if (work.kind != WorkKind::kernel) return shorten(work.name, most_bytes);
    std::string name = replace_all(work.name, "(anonymous namespace)::", "");
    name = name.substr(0, name.find_first_of("<("));
    return shorten(name.substr(name.find_last_of(": ") + 1), most_bytes);
}

}  // namespace warpjudge
