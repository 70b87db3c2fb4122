#include "cluster/cluster.hpp"

#include <fmt/ranges.h>

#include "base/wait.hpp"

namespace warpjudge::cluster {
namespace {

constexpr double quiet_wait_s = 20;
// The first judge to be ready would otherwise draw every family to its own model.
constexpr double longest_wait_for_the_rest_s = 30;

void tell_user(const std::string& news) {
    std::fputs(printable(news + "\n").c_str(), stderr);
}

}  // namespace

Cluster::Cluster(const ClusterOptions& options)
    : router_(std::bind_front(&Bridge::send, &bridge_), tell_user) {
    if (options.device != "auto" && options.device != "cpu" && options.device != "cuda") {
        refuse("With --engine ray, --device must be auto, cpu or cuda, since Ray chooses the GPUs.",
               "To take only some, give --judges or --node-label.");
    }
    joined_ = bridge_.start(options, router_);
    await_judges();
}

std::string Cluster::description() const {
    std::vector<std::string> counts;
    for (const auto& [model, count] : router_.census().judges)
        counts.push_back(fmt::format("{} with {}", count_of(count, "judge"), model));
    return fmt::format("{}, in {}: {}", device(),
                       joined_.is_own
                           ? "a Ray cluster of this machine alone (RAY_ADDRESS is not set)"
                           : "the Ray cluster",
                       fmt::join(counts, ", "));
}

ToolResult Cluster::perform(const Task& task, Progress& progress) {
    const std::optional<uint64_t>& seed = task.request.check.seed;
    return ask(std::string(task.kind()), task.request,
               seed ? std::optional(std::to_string(*seed)) : std::nullopt, progress)
        .result;
}

Answer Cluster::ask(const std::string& kind, const ToolRequest& request,
                    const std::optional<std::string>& family, Progress& progress) {
    try {
        return router_.ask(order_for(kind, request), family, progress);
    } catch (const Rejection& rejection) {
        return failed_answer(kind, rejection.finding);
    } catch (const std::exception& error) {
        return failed_answer(kind, {codes::judge_failed, error.what()});
    }
}

void Cluster::await_judges() const {
    bool has_told = false;
    for (Stopwatch waited, since_first;; sleep_for(0.05)) {
        const Census census = router_.census();
        if (census.jobs > 0) {
            if (census.starting == 0 || since_first.elapsed_s() > longest_wait_for_the_rest_s)
                return;
            continue;
        }
        since_first = {};
        if (census.starting > 0) continue;
        if (census.failures >= joined_.judges) {
            throw Rejection{{codes::judge_failed, "No judge could start. " + census.last_failure,
                             "Run `warpjudge doctor` on that node."}};
        }
        if (waited.elapsed_s() > quiet_wait_s && !std::exchange(has_told, true))
            tell_user(
                "Waiting for Ray to find room for a judge. `ray status` shows what is in use.");
    }
}

Survey ClusterServices::survey(const std::string& device, Progress& progress) {
    ToolRequest request;
    request.check.device = device;
    return cluster_.ask(kinds::survey, request, family_, progress).survey.value();
}

Verdict ClusterServices::audit(const CheckOptions& options, Progress& progress) {
    return cluster_.ask(kinds::audit, {options}, family_, progress).result.verdict.value();
}

Verdict ClusterServices::check(const CheckOptions& options, Progress& progress) {
    return cluster_.ask(kinds::verdict, {options}, family_, progress).result.verdict.value();
}

ToolResult ClusterServices::run(const Tool& tool, const ToolRequest& request, Progress& progress) {
    return cluster_.ask(std::string(tool.name), request, family_, progress).result;
}

}  // namespace warpjudge::cluster
