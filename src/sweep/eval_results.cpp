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

OrderedJson device_fields(Field hardware) {
    if (!hardware) return OrderedJson::object();
    return {{"hardware", hardware[hardware["gpu"] ? "gpu" : "cpu"].text()},
            {"device", hardware["device"].text()}};
}

OrderedJson runtime_stats(Field side, Field hardware) {
    std::vector<double> blocks_ms;
    for (const Field block : side["call_blocks_us"].items())
        blocks_ms.push_back(block.number().value_or(0) / 1e3);
    if (blocks_ms.empty()) return OrderedJson::object();
    const auto count = static_cast<double>(blocks_ms.size());
    const double mean = std::accumulate(blocks_ms.begin(), blocks_ms.end(), 0.0) / count;
    double squares = 0;
    for (const double block : blocks_ms) squares += (block - mean) * (block - mean);
    OrderedJson stats{{"mean", mean},
                      {"std", std::sqrt(squares / count)},
                      {"min", std::ranges::min(blocks_ms)},
                      {"max", std::ranges::max(blocks_ms)},
                      {"num_trials", side["calls"].json()}};
    stats.update(device_fields(hardware));
    return stats;
}

std::string error_key(const std::string& status, bool compiled) {
    if (status == "wrong" || status == "unsound") return "correctness_issue";
    if (status == "bad_problem") return "problem_error";
    return compiled ? "runtime_error" : "compilation_error";
}

OrderedJson metadata_of(Field verdict) {
    if (!verdict) return {{"error", "The run holds no kernel for this sample."}};
    const std::string& status = verdict["status"].text();
    OrderedJson metadata = device_fields(verdict["hardware"]);
    if (const Field checked = verdict["correctness"]) {
        metadata["correctness_trials"] = fmt::format(
            "({} / {})", dump(checked["trials_passed"].json()), dump(checked["trials"].json()));
        for (const auto& [key, ours] : {std::pair{"max_difference", "max_abs_error"},
                                        std::pair{"avg_difference", "mean_abs_error"}}) {
            if (const auto error = checked[ours].number(); error && status == "wrong")
                metadata[key] = OrderedJson::array({fmt::format("{:.6f}", *error)});
        }
    }
    if (const auto findings = verdict["findings"].items();
        status != "accepted" && !findings.empty()) {
        const std::string key = error_key(status, was_compiled(verdict));
        metadata[key] = findings.front()["message"].text();
        metadata[key + "_name"] = findings.front()["code"].text();
    }
    const Field timing = verdict["timing"];
    if (timing["speedup"].number() > excessive_speedup) metadata["excessive_speedup"] = true;
    metadata["warpjudge"] = {
        {"status", status},
        {"warnings", warnings_of(verdict)},
        {"speedup", timing["speedup"].json()},
        {"ref_runtime", runtime_stats(timing["reference"], {}).value("mean", -1.0)}};
    return metadata;
}

}  // namespace

OrderedJson upstream_result(const Ending& ending, int sample) {
    const Field verdict(ending.verdict, "the verdict");
    const OrderedJson stats = runtime_stats(verdict["timing"]["candidate"], verdict["hardware"]);
    return {{"sample_id", sample},
            {"compiled", was_compiled(verdict)},
            {"correctness", verdict["status"].text() == "accepted"},
            {"metadata", metadata_of(verdict)},
            {"runtime", stats.value("mean", -1.0)},
            {"runtime_stats", stats}};
}

}  // namespace warpjudge::sweep
