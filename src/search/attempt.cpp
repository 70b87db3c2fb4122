#include "search/attempt.hpp"

#include "agent/kernels.hpp"
#include "agent/model_text.hpp"
#include "agent/opening.hpp"
#include "problem/markdown.hpp"
#include "problem/seeds.hpp"
#include "search/parents.hpp"
#include "search/rounds.hpp"

namespace warpjudge {
namespace {

SearchCost cost_of(const Episode& episode) {
    const Spending spent = spending_in(episode.opening, episode.turns);
    // A reply that was cut off is a turn too, so that every attempt brings the end nearer.
    return {std::max<size_t>(spent.turns, episode.ending ? 1 : 0), spent.tool_calls, spent.tokens,
            spent.time_s + (episode.ending ? episode.ending->cut_reply_s : 0)};
}

/// A model may submit a kernel that is wrong, or slower than one that it had.
std::optional<std::string> accepted_kernel_of(const Episode& episode) {
    const Ending& ending = episode.ending.value();
    if (ending.reason != EndReason::submitted)
        return ending.verdict && ending.verdict->is_accepted() ? ending.kernel : std::nullopt;
    const std::optional<SeenKernel> best = best_kernel(episode);
    return best ? std::optional(best->code) : std::nullopt;
}

AttemptOutcome outcome_of(EpisodeServices& services, const CheckOptions& check, SearchNode node,
                          const Episode& episode, Progress& progress) {
    const Ending& ending = episode.ending.value();
    if (ending.reason == EndReason::bad_problem)
        return {.node = std::move(node), .unfit_problem = ending.verdict};
    node.reason = ending.reason;
    if (const std::optional<std::string> code = accepted_kernel_of(episode))
        return measure_kernel(services, check, std::move(node), without_markdown(*code), progress);
    node.is_done = true;
    if (!ending.kernel || ending.verdict.value().is_accepted()) return {std::move(node)};
    const std::string code = without_markdown(*ending.kernel);
    node.kernel = {code, *ending.verdict, findings_for_model(ending.verdict->findings)};
    return {std::move(node), {code}};
}

}  // namespace

ToolResult run_on_fresh_inputs(EpisodeServices& services, std::string_view tool,
                               const CheckOptions& check, const std::string& code,
                               const std::string& purpose, Progress& progress) {
    ToolRequest request = request_for_kernel(check, code);
    request.check.seed = check.seed ? Seeds(*check.seed).derive(purpose) : fresh_verdict_seed();
    return services.run(*find_tool(tool), request, progress);
}

AttemptOutcome measure_kernel(EpisodeServices& services, const CheckOptions& check, SearchNode node,
                              const std::string& code, Progress& progress) {
    const ToolResult result =
        run_on_fresh_inputs(services, profile_tool_name, check, code, "profile", progress);
    Verdict verdict = result.verdict.value();
    if (shows_unfit_problem(result)) return {.node = std::move(node), .unfit_problem = verdict};
    if (!judges_kernel(result)) {
        return {.node = std::move(node),
                .pause = Pause{utc_now(), "judge_error", verdict.error().message}};
    }
    const bool at_floor = is_at_floor(verdict);
    verdict.profile.reset();  // its text is enough
    node.kernel = {code, std::move(verdict), result.output, at_floor};
    node.cost.time_s += result.elapsed_s;
    node.is_done = true;
    AttemptOutcome outcome{std::move(node)};
    if (counts_against_kernel(result)) outcome.rejected.push_back(code);
    return outcome;
}

AttemptOutcome play_attempt(EpisodeServices& services, EpisodeOptions options,
                            const SearchRecord& record, size_t attempt, EpisodeListener& listener) {
    SearchNode node = record.attempts.at(attempt);
    const Allowance& allowance = node.allowance;
    options.folder /= attempt_folder(attempt);
    options.budgets = {allowance.turns, allowance.tool_calls, allowance.tokens, allowance.time_s};
    options.briefing = briefing_for(record, attempt);
    options.placement.sample = static_cast<int>(attempt);
    if (auto& seed = options.check.seed) seed = Seeds(*seed).derive("attempt", attempt);
    const Episode episode = play_episode(services, options, listener);
    node.cost = cost_of(episode);
    if (!episode.ending) return {.node = node, .pause = episode.pause};
    AttemptOutcome outcome = outcome_of(services, options.check, node, episode, listener);
    for (const SeenKernel& kernel : kernels_in(episode)) {
        if (kernel.standing == SeenKernel::Standing::rejected)
            outcome.rejected.push_back(without_markdown(kernel.code));
    }
    return outcome;
}

}  // namespace warpjudge
