#include "profile/bottleneck.hpp"

#include <fmt/format.h>

#include <array>

#include "base/text.hpp"

namespace warpjudge {
namespace {

using Cause = Bottleneck::Kind;

constexpr double near_roof_share = 0.4;

std::optional<Bottleneck> overhead_on_gpu(const Evidence& evidence) {
    const double launches = evidence.launches();
    if (launches == 0) return {{Cause::host, "Nothing runs on the GPU."}};
    if (evidence.gpu_waits_for_host && evidence.idle_us() > evidence.busy_us()) {
        return {{Cause::host, fmt::format("The GPU waits for the host {} of the time.",
                                          format_percent(evidence.idle_us() / evidence.time_us))}};
    }
    const double mean_us = evidence.busy_us() / launches;
    if (!evidence.has_tiny_launches()) return std::nullopt;
    return {{Cause::launch,
             fmt::format("{} {}; one that moves a single word takes {}.",
                         launches == 1 ? "Its one launch takes"
                                       : fmt::format("Its {} launches average", launches),
                         format_duration(mean_us), format_duration(evidence.floor.launch_us))}};
}

std::optional<Bottleneck> overhead_on_cpu(const Evidence& evidence) {
    const Floor& floor = evidence.floor;
    if (evidence.is_tiny_cpu_call()) {
        return {
            {Cause::host, fmt::format("The problem is so small that calling is its cost: a call "
                                      "that does nothing takes {}.",
                                      format_duration(floor.launch_us))}};
    }
    if (evidence.idle_us() <= evidence.busy_us()) return std::nullopt;
    return {{Cause::host, fmt::format("{} of the call is outside operators and native functions.",
                                      format_percent(evidence.idle_us() / evidence.time_us))}};
}

Bottleneck by_counters(const Work& kernel, const Counters& counters, const Floor& floor) {
    const Busiest busiest = busiest_unit(counters, floor);
    if (!busiest.is_limit) {
        return {Cause::latency,
                fmt::format("{} keeps no unit busy; the busiest is {}, at {}.", short_name(kernel),
                            busiest.unit, format_percent(busiest.share))};
    }
    return {busiest.is_memory ? Cause::memory : Cause::compute,
            fmt::format("{} keeps {} {} busy.", short_name(kernel), busiest.unit,
                        format_percent(busiest.share))};
}

std::optional<Bottleneck> by_roofline(const Evidence& evidence) {
    const Floor& floor = evidence.floor;
    if (!floor.is_known()) return std::nullopt;
    const bool is_memory = floor.memory_us >= floor.compute_us;
    const double share =
        std::min(std::max(floor.memory_us, floor.compute_us) / evidence.judged_us(), 1.0);
    const char* roof = is_memory ? "bandwidth" : "arithmetic rate";
    if (share < near_roof_share) {
        return {
            {Cause::latency,
             fmt::format("It reaches {} of the {}, the nearer ceiling. Arithmetic that the floor "
                         "leaves out may be the cause.",
                         format_percent(share), roof)}};
    }
    return {{is_memory ? Cause::memory : Cause::compute,
             fmt::format("It reaches {} of the {}.", format_percent(share), roof)}};
}

}  // namespace

const char* Bottleneck::name() const {
    constexpr std::array names{"launch", "host", "memory", "compute", "latency"};
    return names.at(static_cast<size_t>(kind));
}

std::optional<Bottleneck> find_bottleneck(const Evidence& evidence) {
    if (auto overhead = evidence.on_gpu ? overhead_on_gpu(evidence) : overhead_on_cpu(evidence))
        return overhead;
    if (evidence.breakdown.work.empty() || evidence.is_at_floor()) return by_roofline(evidence);
    const Work& longest = evidence.breakdown.work.front();
    if (longest.kind == WorkKind::copy || longest.kind == WorkKind::memset)
        return {{Cause::memory, fmt::format("Its longest step is a {}.", short_name(longest))}};
    const std::optional<Counters> counters = counters_from(longest.metrics);
    // Chips that share the CPU's memory count no DRAM traffic, so idle units prove nothing there.
    const bool tells = counters && (counters->dram_read_bytes_per_s ||
                                    busiest_unit(*counters, evidence.floor).is_limit);
    return tells ? by_counters(longest, *counters, evidence.floor) : by_roofline(evidence);
}

}  // namespace warpjudge
