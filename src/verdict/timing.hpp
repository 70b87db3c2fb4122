#pragma once

#include "verdict/statistics.hpp"

namespace warpjudge {

/// The candidate and its baseline under one timer.
struct Race {
    Times candidate;
    Times reference;
    std::optional<Speedup> speedup;
};

/// Which race gives the speedup. Speedups by different timers cannot be compared.
enum class TimedBy : uint8_t { call, device };

inline Names names_of(TimedBy) {
    static constexpr std::array<std::string_view, 2> names{"call", "device"};
    return names;
}

/// What a call costs a warm host.
struct HostTimes {
    double candidate_us = 0;
    double reference_us = 0;
};

/// A further race, in brief.
struct TimeRatio {
    Speedup speedup;
    double candidate_us = 0;
    double opponent_us = 0;
    std::optional<bool> cached{};  ///< for `torch.compile`: whether it had nothing to compile
};

/// The race must have a speedup.
TimeRatio ratio_of(const Race& race);

OrderedJson to_stored(const TimeRatio& ratio);
void from_stored(Field json, TimeRatio& ratio);

/// The name of the first opponent, beside those of the baselines.
inline constexpr std::string_view reference_name = "reference";

struct Timing {
    /// The race that gives the speedup.
    const Race& race() const { return timer == TimedBy::device ? device.value() : call; }

    /// The reference or the baseline that the candidate does worst against.
    std::pair<std::string, Speedup> against_best() const;

    TimedBy timer = TimedBy::call;
    Race call;
    std::optional<Race> device;
    std::optional<HostTimes> host;  ///< unset in a verdict of schema 1
    Change change = Change::none;
    std::vector<std::string> inputs;
    size_t checked_calls = 0;
    bool flushes_cache = false;
    std::optional<double> floor_us;
    std::optional<double> speed_of_light;  ///< the floor over the candidate's time
    std::map<std::string, TimeRatio> baselines;
    std::map<std::string, TimeRatio> passes;  ///< "forward" and "backward", against the reference
};

/// Of every figure, over at least one workload. The ends of the intervals are averaged too, since
/// most of their width is the same for all the workloads of one process.
Timing geometric_mean(const std::vector<Timing>& timings);

OrderedJson to_stored(const Timing& timing);
void from_stored(Field json, Timing& timing);

/// Adds `speedup` and `speedup_interval`, each with the prefix, or nulls.
void store_speedup(const std::optional<Speedup>& speedup, const std::string& prefix,
                   OrderedJson& json);

}  // namespace warpjudge
