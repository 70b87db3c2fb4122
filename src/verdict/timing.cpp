#include "verdict/timing.hpp"

#include <cmath>

namespace warpjudge {
namespace {

void store_times(const Times* times, const std::string& clock, OrderedJson& side) {
    for (const char* key : {"_us", "_iqr_us", "_blocks_us"}) side[clock + key] = nullptr;
    if (times == nullptr) return;
    side[clock + "_us"] = times->median_us;
    side[clock + "_iqr_us"] = times->iqr_us;
    OrderedJson& blocks = side[clock + "_blocks_us"] = OrderedJson::array();
    // Hundreds of blocks at 17 digits would be most of a verdict.
    for (const double time_us : times->block_us) blocks.push_back(std::round(time_us * 1e4) / 1e4);
}

OrderedJson stored_side(const Timing& timing, Times Race::*side, double HostTimes::*host) {
    OrderedJson json{{"calls", (timing.race().*side).calls}};
    store_times(&(timing.call.*side), "call", json);
    store_times(timing.device ? &(*timing.device.*side) : nullptr, "device", json);
    json["host_us"] = timing.host ? OrderedJson(*timing.host.*host) : OrderedJson();
    return json;
}

Times restored_times(Field side, const std::string& clock) {
    Times times;
    restore(side[clock + "_us"], times.median_us);
    restore(side[clock + "_iqr_us"], times.iqr_us);
    restore(side[clock + "_blocks_us"], times.block_us);
    restore(side["calls"], times.calls);
    return times;
}

std::optional<Speedup> restored_speedup(Field json, const std::string& prefix) {
    const std::optional<double> ratio = json[prefix + "speedup"].positive();
    if (!ratio) return std::nullopt;
    const std::vector<Field> ends = json[prefix + "speedup_interval"].items();
    if (ends.size() != 2) return Speedup{*ratio, {*ratio, *ratio}};
    return Speedup{*ratio,
                   {ends[0].positive().value_or(*ratio), ends[1].positive().value_or(*ratio)}};
}

Race restored_race(Field json, const std::string& clock, const std::string& prefix) {
    return {restored_times(json["candidate"], clock), restored_times(json["reference"], clock),
            restored_speedup(json, prefix)};
}

}  // namespace

void store_speedup(const std::optional<Speedup>& speedup, const std::string& prefix,
                   OrderedJson& json) {
    json[prefix + "speedup"] = speedup ? OrderedJson(speedup->ratio) : OrderedJson();
    json[prefix + "speedup_interval"] =
        speedup ? OrderedJson{speedup->interval.low, speedup->interval.high} : OrderedJson();
}

TimeRatio ratio_of(const Race& race) {
    return {race.speedup.value(), race.candidate.median_us, race.reference.median_us};
}

OrderedJson to_stored(const TimeRatio& ratio) {
    OrderedJson json;
    store_speedup(ratio.speedup, "", json);
    json.update({{"candidate_us", ratio.candidate_us}, {"opponent_us", ratio.opponent_us}});
    if (ratio.cached) json["cached"] = *ratio.cached;
    return json;
}

void from_stored(Field json, TimeRatio& ratio) {
    const std::optional<Speedup> speedup = restored_speedup(json, "");
    if (!speedup) throw std::runtime_error(fmt::format("{} has no speedup", json.name()));
    ratio.speedup = *speedup;
    restore(json["candidate_us"], ratio.candidate_us);
    restore(json["opponent_us"], ratio.opponent_us);
    restore(json["cached"], ratio.cached);
}

std::pair<std::string, Speedup> Timing::against_best() const {
    std::pair<std::string, Speedup> best{reference_name, race().speedup.value_or(Speedup())};
    for (const auto& [name, baseline] : baselines) {
        if (baseline.speedup.ratio < best.second.ratio) best = {name, baseline.speedup};
    }
    return best;
}

OrderedJson to_stored(const Timing& timing) {
    OrderedJson json;
    json["timer"] = name_of(timing.timer);
    store_speedup(timing.race().speedup, "", json);
    json["change"] = name_of(timing.change);
    store_speedup(timing.call.speedup, "call_", json);
    store_speedup(timing.device ? timing.device->speedup : std::nullopt, "device_", json);
    json.update({{"speed_of_light", timing.speed_of_light},
                 {"floor_us", timing.floor_us},
                 {"call_timer", "host_clock"},
                 {"device_timer", timing.device ? OrderedJson("cupti") : OrderedJson()},
                 {"cache", timing.flushes_cache ? "flushed" : "warm"},
                 {"inputs", timing.inputs},
                 {"checked_calls", timing.checked_calls},
                 {"candidate", stored_side(timing, &Race::candidate, &HostTimes::candidate_us)},
                 {"reference", stored_side(timing, &Race::reference, &HostTimes::reference_us)},
                 {"passes", stored(timing.passes)},
                 {"baselines", stored(timing.baselines)}});
    const auto [best, speedup] = timing.against_best();
    json["best_baseline"] = best;
    store_speedup(timing.race().speedup ? std::optional(speedup) : std::nullopt, "best_", json);
    return json;
}

void from_stored(Field json, Timing& timing) {
    // Schema 1 names no timer, and its speedup is that of call times.
    restore(json["timer"], timing.timer);
    timing.call = restored_race(json, "call", json["timer"] ? "call_" : "");
    if (json["candidate"]["device_us"]) timing.device = restored_race(json, "device", "device_");
    if (timing.timer == TimedBy::device && !timing.device)
        throw std::runtime_error("a timing by device time has none");
    const auto candidate_host_us = json["candidate"]["host_us"].positive();
    if (const auto reference_host_us = json["reference"]["host_us"].positive();
        candidate_host_us && reference_host_us)
        timing.host = {*candidate_host_us, *reference_host_us};
    if (const auto& speedup = timing.race().speedup) timing.change = change_of(*speedup);
    restore(json["change"], timing.change);  // the rule of its day decides
    restore(json["inputs"], timing.inputs);
    restore(json["checked_calls"], timing.checked_calls);
    timing.flushes_cache = json["cache"].text() == "flushed";
    timing.floor_us = json["floor_us"].positive();
    timing.speed_of_light = json["speed_of_light"].positive();
    restore(json["passes"], timing.passes);
    restore(json["baselines"], timing.baselines);
}

}  // namespace warpjudge
