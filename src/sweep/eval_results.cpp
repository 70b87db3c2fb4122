#include "sweep/eval_results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scores/change.hpp"
#include "scores/summary.hpp"

namespace warpjudge::sweep {
namespace {

constexpr double excessive_speedup = 10;

OrderedJson device_fields(const std::optional<Hardware>& hardware) {
    if (!hardware) return OrderedJson::object();
    return {{"hardware", hardware->name()}, {"device", hardware->device}};
}

OrderedJson runtime_stats(const Times& times, const std::optional<Hardware>& hardware) {
    std::vector<double> blocks_ms = times.block_us;
    for (double& time : blocks_ms) time /= 1e3;
    // A mean over workloads has no blocks.
    if (blocks_ms.empty() && times.median_us > 0) blocks_ms = {times.median_us / 1e3};
    if (blocks_ms.empty()) return OrderedJson::object();
    const auto count = static_cast<double>(blocks_ms.size());
    const double mean = std::accumulate(blocks_ms.begin(), blocks_ms.end(), 0.0) / count;
    double squares = 0;
    for (const double block : blocks_ms) squares += (block - mean) * (block - mean);
    OrderedJson stats{{"mean", mean},
                      {"std", std::sqrt(squares / count)},
                      {"min", std::ranges::min(blocks_ms)},
                      {"max", std::ranges::max(blocks_ms)},
                      {"num_trials", times.calls}};
    stats.update(device_fields(hardware));
    return stats;
}

std::string error_key(const Verdict& verdict) {
    if (verdict.status == Status::wrong || verdict.status == Status::unsound)
        return "correctness_issue";
    if (verdict.status == Status::bad_problem) return "problem_error";
    return was_compiled(verdict) ? "runtime_error" : "compilation_error";
}

Race race_of(const std::optional<Verdict>& verdict) {
    return verdict && verdict->timing ? verdict->timing->race() : Race();
}

OrderedJson metadata_of(const Verdict& verdict) {
    OrderedJson metadata = device_fields(verdict.hardware);
    if (const auto& checked = verdict.correctness) {
        metadata["correctness_trials"] =
            fmt::format("({} / {})", checked->trials_passed, checked->trials);
        for (const auto& [key, error] : {std::pair{"max_difference", checked->max_abs_error},
                                         std::pair{"avg_difference", checked->mean_abs_error}}) {
            if (error && verdict.status == Status::wrong)
                metadata[key] = OrderedJson::array({fmt::format("{:.6f}", *error)});
        }
    }
    if (!verdict.is_accepted()) {
        metadata[error_key(verdict)] = verdict.error().message;
        metadata[error_key(verdict) + "_name"] = verdict.error().code;
    }
    const Race race = race_of(verdict);
    if (race.speedup && race.speedup->ratio > excessive_speedup)
        metadata["excessive_speedup"] = true;
    metadata["warpjudge"] = {
        {"status", name_of(verdict.status)},
        {"warnings", warnings_of(verdict)},
        {"speedup", race.speedup ? OrderedJson(race.speedup->ratio) : OrderedJson()},
        {"timer", verdict.timing ? OrderedJson(name_of(verdict.timing->timer)) : OrderedJson()},
        {"ref_runtime", runtime_stats(race.reference, {}).value("mean", -1.0)}};
    if (verdict.timing && !verdict.timing->baselines.empty())
        metadata["warpjudge"]["baselines"] = stored(verdict.timing->baselines);
    return metadata;
}

}  // namespace

OrderedJson upstream_result(const Ending& ending, int sample) {
    const std::optional<Verdict>& verdict = ending.verdict;
    const OrderedJson stats =
        runtime_stats(race_of(verdict).candidate, verdict ? verdict->hardware : std::nullopt);
    return {
        {"sample_id", sample},
        {"compiled", verdict && was_compiled(*verdict)},
        {"correctness", verdict && verdict->is_accepted()},
        {"metadata", verdict ? metadata_of(*verdict)
                             : OrderedJson{{"error", "The run holds no kernel for this sample."}}},
        {"runtime", stats.value("mean", -1.0)},
        {"runtime_stats", stats}};
}

}  // namespace warpjudge::sweep
