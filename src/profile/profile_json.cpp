#include <array>

#include "profile/report.hpp"

namespace warpjudge {
namespace {

template <class T>
OrderedJson ordered(const T& value) {
    return OrderedJson(Json(value));
}

OrderedJson work_json(const Breakdown& breakdown) {
    OrderedJson all = OrderedJson::array();
    for (const Work& work : breakdown.work) {
        all.push_back(ordered(work));
        all.back()["counters"] = ordered(counters_from(work.metrics));
    }
    return all;
}

OrderedJson side_json(const Timing& timing, Times Race::*side, double HostTimes::*host,
                      const std::optional<Breakdown>& breakdown) {
    const double time_us = (timing.race().*side).median_us;
    const std::optional<Race>& device = timing.device;
    const auto when_traced = [&](auto measure) {
        return breakdown ? OrderedJson(measure()) : OrderedJson();
    };
    return {{"call_us", (timing.call.*side).median_us},
            {"device_us", device ? OrderedJson(((*device).*side).median_us) : OrderedJson()},
            {"host_us", timing.host ? OrderedJson(*timing.host.*host) : OrderedJson()},
            {"busy_us", when_traced([&] { return breakdown->busy_us; })},
            {"idle_us", when_traced([&] { return std::max(time_us - breakdown->busy_us, 0.0); })},
            {"work", when_traced([&] { return work_json(*breakdown); })}};
}

OrderedJson roofline_json(const Floor& floor) {
    constexpr std::array limits{"launch", "memory", "compute"};
    const auto unless_zero = [](double time_us) {
        return time_us > 0 ? Figure(time_us) : Figure();
    };
    return {{"floor_us", unless_zero(floor.is_known() ? floor.time_us() : 0)},
            {"limit", floor.is_known() ? OrderedJson(limits.at(static_cast<size_t>(floor.limit())))
                                       : OrderedJson()},
            {"launch_us", floor.launch_us},
            {"memory_us", unless_zero(floor.memory_us)},
            {"compute_us", unless_zero(floor.compute_us)},
            {"bytes_per_s", floor.bytes_per_s},
            {"least_work", floor.was_counted ? ordered(floor.work) : OrderedJson()},
            {"ceilings", ordered(floor.ceilings)}};
}

OrderedJson delta_json(const Delta& delta) {
    constexpr std::array changes{"none", "better", "worse"};
    const Timing& timing = delta.timing;
    OrderedJson json{{"change", changes.at(static_cast<size_t>(delta.change()))},
                     {"timer", name_of(timing.timer)}};
    store_speedup(timing.race().speedup, "", json);
    store_speedup(timing.call.speedup, "call_", json);
    store_speedup(timing.device ? timing.device->speedup : std::nullopt, "device_", json);
    json.update(
        {{"path", delta.earlier.path},
         {"sha256", delta.earlier.sha256},
         {"status", name_of(delta.earlier_status)},
         {"candidate", side_json(timing, &Race::candidate, &HostTimes::candidate_us, std::nullopt)},
         {"earlier",
          side_json(timing, &Race::reference, &HostTimes::reference_us, delta.earlier_breakdown)}});
    return json;
}

OrderedJson profile_json(const Profile& profile) {
    const Observation& seen = profile.observation.value();
    const Timing& timing = seen.timing;
    const std::optional<Diagnosis>& diagnosis = profile.diagnosis;
    const Bottleneck* bottleneck =
        diagnosis && diagnosis->bottleneck ? &*diagnosis->bottleneck : nullptr;
    return {{"class", bottleneck ? OrderedJson(bottleneck->name()) : OrderedJson()},
            {"reason", bottleneck ? OrderedJson(bottleneck->reason) : OrderedJson()},
            {"timer", name_of(timing.timer)},
            {"speed_of_light", timing.speed_of_light},
            {"at_floor", diagnosis ? OrderedJson(diagnosis->at_floor) : OrderedJson()},
            {"hints", diagnosis ? ordered(diagnosis->hints) : OrderedJson()},
            {"candidate",
             side_json(timing, &Race::candidate, &HostTimes::candidate_us, seen.candidate)},
            {"reference",
             side_json(timing, &Race::reference, &HostTimes::reference_us, seen.reference)},
            {"roofline", seen.floor ? roofline_json(*seen.floor) : OrderedJson()},
            {"delta", profile.delta ? delta_json(*profile.delta) : OrderedJson()},
            {"text", to_text(profile)}};
}

}  // namespace

Verdict verdict_of(const Profile& profile) {
    Verdict verdict = profile.verdict;
    verdict.profile = profile.observation ? profile_json(profile) : OrderedJson();
    return verdict;
}

}  // namespace warpjudge
