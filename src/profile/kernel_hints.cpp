// What one kernel's counters say is wrong with it. Each gain assumes that its cause alone sets the
// kernel's time, so it is an upper bound.

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "profile/hints.hpp"

namespace warpjudge {
namespace {

constexpr double least_wasteful_ratio = 1.5;  // a misaligned row costs a quarter more, and no time
constexpr double least_conflicting_share = 0.25;  // the counter also has other replays in it
constexpr double least_local_share = 0.1;
constexpr double low_occupancy = 0.5;
constexpr double nearly_all = 0.75;  // of the multiprocessors

class KernelAdviser {
  public:
    KernelAdviser(const Work& kernel, const Counters& counters, const Evidence& evidence)
        : kernel_(kernel), counters_(counters), busiest_(busiest_unit(counters, evidence.floor)) {}

    std::vector<Hint> advise() {
        if (kernel_.author != Author::own) {
            add("library_kernel", 1 - busiest_.share, describe_busiest(),
                advice_on_library(kernel_.author));
            return std::move(hints_);
        }
        scattered_accesses("uncoalesced_loads", "loads", counters_.load_sectors);
        scattered_accesses("uncoalesced_stores", "stores", counters_.store_sectors);
        bank_conflicts();
        local_memory();
        if (kernel_.launch && kernel_.residency && !busiest_.is_limit)
            too_few_warps(*kernel_.launch, *kernel_.residency);
        // A busy unit or a stall is only the symptom of any cause above.
        const auto explains_much = [&](const Hint& hint) {
            return 4 * hint.most_gain_us > kernel_.time_us;
        };
        if (std::none_of(hints_.begin(), hints_.end(), explains_much)) symptom();
        return std::move(hints_);
    }

  private:
    void add(const char* code, double share_of_time, const std::string& evidence,
             std::string advice) {
        hints_.push_back({code, short_name(kernel_) + " " + evidence, std::move(advice),
                          std::min(share_of_time, 1.0) * kernel_.time_us, kernel_.name});
    }

    std::string describe_busiest() const {
        return fmt::format("keeps {} {} busy.", busiest_.unit, format_percent(busiest_.share));
    }

    /// A busy pipe's time remains, however well memory is used.
    double waiting_share(double share) const {
        return busiest_.is_memory ? share : std::min(share, 1 - busiest_.share);
    }

    /// Only L2 sees asynchronous copies.
    double all_sectors() const {
        const double loads =
            counters_.load_sectors.value_or(Sectors()).moved + counters_.local_sectors.value_or(0);
        return std::max(loads, counters_.l2_load_sectors.value_or(0)) +
               counters_.store_sectors.value_or(Sectors()).moved;
    }

    void scattered_accesses(const char* code, const char* verb,
                            const std::optional<Sectors>& sectors) {
        if (!sectors || sectors->needed <= 0 ||
            sectors->moved < least_wasteful_ratio * sectors->needed)
            return;
        add(code, waiting_share((sectors->moved - sectors->needed) / all_sectors()),
            fmt::format("{} {:.1f}x the sectors that it needs.", verb,
                        sectors->moved / sectors->needed),
            "Let neighbouring threads touch neighbouring addresses, or go through a shared tile.");
    }

    void bank_conflicts() {
        const double share = counters_.conflict_share().value_or(0);
        if (share <= least_conflicting_share) return;
        if (!counters_.cycles || !kernel_.launch || !kernel_.residency) return;
        // A multiprocessor serves one wavefront a cycle.
        const double used =
            std::min<double>(kernel_.launch->blocks(), kernel_.residency->multiprocessors);
        add("bank_conflicts", waiting_share(*counters_.bank_conflicts / used / *counters_.cycles),
            fmt::format("loses {} of its shared-memory cycles to bank conflicts.",
                        format_percent(share)),
            "Pad each row of the shared array by one access width, or swizzle its index.");
    }

    void local_memory() {
        const double sectors = counters_.local_sectors.value_or(0);
        if (sectors <= least_local_share * all_sectors()) return;
        add("register_spills", waiting_share(sectors / all_sectors()),
            fmt::format("has {} of its memory traffic in local memory.",
                        format_percent(sectors / all_sectors())),
            "Keep fewer values live, loosen __launch_bounds__, and index arrays only by "
            "constants.");
    }

    void too_few_warps(const Launch& launch, const Residency& residency) {
        const double filled = launch.blocks() / residency.multiprocessors;
        const double resident = std::min(filled / residency.blocks_per_multiprocessor, 1.0);
        const bool has_few_warps =
            resident <= 0.5 && resident * residency.occupancy < low_occupancy / 2;
        if (filled < nearly_all || has_few_warps) {
            add("small_grid", 1 - std::max(busiest_.share, resident),
                fmt::format("runs {} of {} threads on {} multiprocessors.",
                            count_of(static_cast<size_t>(launch.blocks()), "block"),
                            launch.block_threads(), residency.multiprocessors),
                "Spread the work over more blocks; split a long reduction among them.");
        } else if (residency.occupancy < low_occupancy) {
            add("low_occupancy", 1 - std::max(busiest_.share, residency.occupancy),
                fmt::format("can reach only {} occupancy, for its {}.",
                            format_percent(residency.occupancy),
                            residency.limit == "blocks" ? "small blocks" : residency.limit),
                residency.limit == "blocks" ? "Give each block 128 threads or more."
                                            : "Use less for each block, or keep more loads in "
                                              "flight in each thread.");
        }
    }

    void symptom() {
        if (busiest_.is_limit) {
            return add(busiest_.is_memory ? "memory_traffic" : "arithmetic", 1, describe_busiest(),
                       busiest_.advice);
        }
        if (counters_.stalls.empty()) return;
        const Stall& stall = counters_.stalls.front();
        add("stalls", 1 - busiest_.share,
            fmt::format("has {} of its stalls in {}.", format_percent(stall.share), stall.reason),
            advice_on_stall(stall.reason));
    }

    static std::string advice_on_stall(const std::string& reason) {
        static const std::map<std::string, std::string> advice{
            {"long_scoreboard",
             "It waits for global memory. Start more loads before using any: unroll, and load 16 "
             "bytes at once."},
            {"short_scoreboard",
             "It waits for shared memory or special functions. Keep more in registers."},
            {"mio_throttle", "Make fewer and wider shared-memory accesses."},
            {"lg_throttle", "Make fewer and wider global accesses, and fewer atomics."},
            {"barrier",
             "Warps wait for each other. Balance their work, or reduce with warp shuffles."},
            {"membar", "Use fewer fences, or ones of narrower scope."},
            {"no_instruction", "The code overflows the instruction cache. Unroll less."},
            {"branch_resolving", "Branch less: unroll short loops, and select values instead."}};
        const auto found = advice.find(reason);
        return found != advice.end()
                   ? found->second
                   : "Give each thread more independent work, such as several sums.";
    }

    const Work& kernel_;
    const Counters& counters_;
    const Busiest busiest_;
    std::vector<Hint> hints_;
};

}  // namespace

const char* advice_on_library(Author author) {
    return author == Author::vendor
               ? "It is a tuned library's. Only a kernel that is made for this shape could beat it."
               : "It is PyTorch's. Replace it with a kernel that is made for this shape.";
}

std::vector<Hint> hints_for_kernel(const Work& kernel, const Counters& counters,
                                   const Evidence& evidence) {
    return KernelAdviser(kernel, counters, evidence).advise();
}

}  // namespace warpjudge
