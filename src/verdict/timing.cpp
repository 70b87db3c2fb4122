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

Race restored_race(Field json, const std::string& clock, const std::string& prefix) {
    Race race{restored_times(json["candidate"], clock), restored_times(json["reference"], clock),
              std::nullopt};
    const std::optional<double> ratio = json[prefix + "speedup"].positive();
    if (!ratio) return race;
    race.speedup = {*ratio, {*ratio, *ratio}};
    if (const auto ends = json[prefix + "speedup_interval"].items(); ends.size() == 2)
        race.speedup->interval = {ends[0].positive().value_or(*ratio),
                                  ends[1].positive().value_or(*ratio)};
    return race;
}

}  // namespace

void store_speedup(const std::optional<Speedup>& speedup, const std::string& prefix,
                   OrderedJson& json) {
    json[prefix + "speedup"] = speedup ? OrderedJson(speedup->ratio) : OrderedJson();
    json[prefix + "speedup_interval"] =
        speedup ? OrderedJson{speedup->interval.low, speedup->interval.high} : OrderedJson();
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
                 {"reference", stored_side(timing, &Race::reference, &HostTimes::reference_us)}});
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
}

}  // namespace warpjudge
