#include "agent/kernels.hpp"

#include <algorithm>

#include "agent/tools.hpp"
#include "base/text.hpp"
#include "problem/bundle.hpp"
#include "problem/markdown.hpp"
#include "verdict/credit.hpp"

namespace warpjudge {
namespace {

using Standing = SeenKernel::Standing;

/// Moves it to the end.
SeenKernel& see_kernel(std::vector<SeenKernel>& seen, const std::string& code) {
    const auto known = std::ranges::find(seen, code, &SeenKernel::code);
    if (known == seen.end()) return seen.emplace_back(SeenKernel{code});
    std::rotate(known, known + 1, seen.end());
    return seen.back();
}

void note_result(SeenKernel& kernel, const Tool* tool, const ToolResult& result) {
    if (tool == nullptr || kernel.standing == Standing::rejected) return;
    // The other tools do not run it as a verdict would, and a tuning that failed tried others.
    const bool was_judged = tool->needs == Tool::Needs::kernel_and_problem &&
                            (tool->name != tune_tool_name || result.kernel);
    if (was_judged && result.status() == Status::accepted) {
        kernel.standing = Standing::accepted;
        if (const auto speedup = least_speedup_in(result.verdict)) kernel.least_speedup = speedup;
    } else if (counts_against_kernel(result)) {
        if (was_judged) kernel.standing = Standing::rejected;
        if (kernel.standing == Standing::untried) kernel.standing = Standing::flawed;
    }
}

void keep_one_timer(std::vector<SeenKernel>& seen) {
    const auto is_by_device = [](const SeenKernel& kernel) {
        return kernel.least_speedup && kernel.least_speedup->timer == TimedBy::device;
    };
    if (std::ranges::none_of(seen, is_by_device)) return;
    for (SeenKernel& kernel : seen) {
        if (!is_by_device(kernel)) kernel.least_speedup.reset();
    }
}

/// The untimed ones, and then from the fastest down. Among equals, the latest first.
std::vector<SeenKernel> accepted_in_order(std::vector<SeenKernel> kernels) {
    std::erase_if(kernels,
                  [](const auto& kernel) { return kernel.standing != Standing::accepted; });
    std::ranges::reverse(kernels);
    std::ranges::stable_sort(kernels, std::greater(), [](const SeenKernel& kernel) {
        return std::pair(!kernel.least_speedup, kernel.least_speedup);
    });
    return kernels;
}

}  // namespace

std::vector<SeenKernel> kernels_in(const Episode& episode) {
    std::vector<SeenKernel> seen;
    for (const EpisodeTurn& turn : episode.turns) {
        const Reply& reply = turn.reply;
        if (reply.calls.empty() && reply.end == ReplyEnd::complete) {
            if (const auto code = kernel_in_text(reply.text, episode.opening.problem))
                see_kernel(seen, *code);
        }
        for (size_t i = 0; i < turn.results.size(); ++i) {
            const ToolResult& result = turn.results[i];
            const auto code = result.kernel ? result.kernel : kernel_of(reply.calls[i]);
            if (!code || result.status() == Status::bad_input) continue;
            note_result(see_kernel(seen, *code), find_tool(reply.calls[i].name), result);
        }
    }
    keep_one_timer(seen);
    return seen;
}

std::optional<SeenKernel> best_kernel(const Episode& episode) {
    const std::vector<SeenKernel> accepted = accepted_in_order(kernels_in(episode));
    if (accepted.empty()) return std::nullopt;
    const auto is_timed = [](const SeenKernel& kernel) { return kernel.least_speedup.has_value(); };
    const auto fastest = std::ranges::find_if(accepted, is_timed);
    return fastest != accepted.end() ? *fastest : accepted.front();
}

std::vector<SeenKernel> contenders_in(const Episode& episode) {
    const std::vector<SeenKernel> seen = kernels_in(episode);
    std::vector<SeenKernel> contenders = accepted_in_order(seen);
    const auto hopeful =
        std::ranges::find(seen.rbegin(), seen.rend(), Standing::untried, &SeenKernel::standing);
    if (hopeful != seen.rend()) contenders.insert(contenders.begin(), *hopeful);
    if (contenders.empty() && !seen.empty()) contenders.push_back(seen.back());
    return contenders;
}

std::optional<std::string> last_profiled_kernel(const Episode& episode) {
    std::optional<std::string> last;
    for (const EpisodeTurn& turn : episode.turns) {
        for (size_t i = 0; i < turn.results.size(); ++i) {
            const std::optional<Verdict>& verdict = turn.results[i].verdict;
            if (verdict && verdict->has_profile()) last = kernel_of(turn.reply.calls[i]);
        }
    }
    return last;
}

std::optional<std::string> kernel_in_text(const std::string& text, const ProblemRecord& problem) {
    std::string code = without_markdown(replace_all(text, "\r\n", "\n"));
    code.erase(0, code.find_first_not_of('\n'));
    const auto has_line = [&](const std::string& start) {
        return code.starts_with(start) || contains(code, "\n" + start);
    };
    const bool is_kernel = bundle_in({problem.path, problem.source})
                               ? has_line("def run(") || has_line("def custom_kernel(")
                               : has_line("class ModelNew");
    return is_kernel ? std::optional(code) : std::nullopt;
}

std::optional<LeastSpeedup> least_speedup_in(const std::optional<Verdict>& verdict) {
    if (!verdict || !verdict->speedup()) return std::nullopt;
    return LeastSpeedup{verdict->timing->timer, credited_speedup(*verdict)};
}

}  // namespace warpjudge
