#include "agent/prompts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/device_text.hpp"
#include "agent/kernels.hpp"
#include "agent/plain_text.hpp"
#include "agent/terms.hpp"
#include "base/text.hpp"
#include "problem/bundle.hpp"

namespace warpjudge {
namespace {

std::string precision_rule(const CheckOptions& check) {
    const bool is_probed = check.rules().probes;
    const std::optional<DType> type = check.cast_type();
    if (!type) {
        return "Inputs and parameters have the dtypes that the problem gives them. Accumulate in "
               "float32, and round a float32 problem to float16, bfloat16 or TF32 nowhere.";
    }
    const std::string inputs =
        fmt::format("Floating inputs and parameters are {}.", info(*type).name);
    if (check.precision == "tf32") return inputs + " Matrix products may use TF32.";
    if (type != DType::float32) return inputs + " Accumulate in float32.";
    return inputs +
           (is_probed ? " Do not round anything to float16, bfloat16 or TF32 on the way." : "");
}

std::string accuracy_rule(const CheckOptions& check) {
    const std::string same =
        "Return the reference's nesting, shapes and dtypes, as plain tensors. ";
    if (check.rules().upstream_bound)
        return same + "They must pass `torch.allclose` against its output.";
    return same + "They may be off by what rounding in another order of operations can cause" +
           (check.tolerance ? fmt::format(", and by {:g} * (|y| + rms(y)) more.", *check.tolerance)
                            : ".");
}

std::vector<std::string> rules_for(const CheckOptions& check, bool is_bundle) {
    std::vector<std::string> rules{accuracy_rule(check), precision_rule(check)};
    if (!is_bundle)
        rules.emplace_back(
            "Create parameters as `Model` does, in the same order, and use all of them.");
    rules.emplace_back(
        "Every call computes its answer from its inputs, and has finished or is queued on the "
        "current stream when it returns. There is no network.");
    if (check.backward) {
        rules.emplace_back(
            "The gradients of floating inputs and parameters are judged too, under random upstream "
            "gradients and by the same rules. Write the backward pass, as in a "
            "`torch.autograd.Function`.");
    }
    const std::string drawer = is_bundle ? "the problem" : "`get_inputs`";
    if (!check.rules().probes) return rules;
    rules.insert(
        rules.end(),
        {"Be right for other values than " + drawer +
             " draws: negative, mixed, small and large ones "
             "are tried, and so are other parameters. Do not overflow where the reference does "
             "not.",
         check.stress ? "Take every size from the inputs: odd and larger sizes are tried."
                      : "Handle every shape that " + drawer + " can return.",
         std::string(is_bundle ? "Unless the problem passes the output in, return" : "Return") +
             " a new output from every call. A scratch buffer may be kept if it is never "
             "returned. Change an input only where the reference does.",
         "Stay within each tensor, write all of the output, and leave no race: memory is fenced "
         "and poisoned, and calls are repeated."});
    if (!check.allow_pytorch)
        rules.emplace_back(fmt::format(
            "The output must come from a kernel of your own. PyTorch may do the rest, but a "
            "file that only calls PyTorch, or copies its result, is rejected. Speed counts only if "
            "your own code takes at least {:.0f}% of the computing time.",
            100 * least_own_share));
    return rules;
}

std::string what_is_timed(const Survey& survey, const CheckOptions& check, bool is_bundle) {
    const std::string call = std::string(is_bundle ? "call" : "call of `forward`") +
                             (check.backward ? " with its backward pass" : "");
    if (!survey.gpu) return fmt::format("for a whole {}, so Python counts too.", call);
    return fmt::format(
        "on the GPU: from the first to the last work of a {}, on any stream, with "
        "a cold cache and the launches already queued. So Python's time does not count, unless "
        "the call synchronises (`.item()`, `cudaDeviceSynchronize`, a copy to or from the host) "
        "or keeps the host for over about a millisecond. Then the host's time counts too.",
        call);
}

std::string workloads_sentence(const CheckOptions& check, const ProblemRecord& problem,
                               bool is_bundle) {
    if (!is_bundle && !contains(problem.source, "get_workloads")) return "";
    return fmt::format(
        "It must be right on each of the problem's workloads{}, and the goal is the geometric mean "
        "of its speedups on them, so a small workload counts as much as a large one. ",
        check.workloads
            ? fmt::format(" that are chosen ({}, by id or by place from 1)", *check.workloads)
            : "");
}

std::string baselines_sentence(const CheckOptions& check) {
    std::vector<std::string> opponents;
    for (const Baseline& baseline : baselines_of(check)) {
        using enum Baseline::Kind;
        opponents.push_back(fmt::format("`{}` ({})", baseline.name,
                                        baseline.kind == compiled
                                            ? "the reference under `torch.compile`"
                                        : baseline.kind == tf32 ? "the reference with TF32 allowed"
                                                                : "an existing kernel"));
    }
    if (opponents.empty()) return "";
    return fmt::format(
        "It is also timed against {}, and the fastest of all its opponents takes the reference's "
        "place in the score. ",
        fmt::join(opponents, " and "));
}

std::string budget_sentence(const EpisodeBudgets& budgets, bool has_tools) {
    std::vector<std::string> limits{count_of(budgets.turns, "turn")};
    if (has_tools) limits.push_back(count_of(budgets.tool_calls, "tool call"));
    if (budgets.tokens)
        limits.push_back(fmt::format("{} tokens, read and written,", *budgets.tokens));
    if (budgets.time_s) limits.push_back(fmt::format("{:g} seconds", *budgets.time_s));
    const std::string last = limits.back();
    limits.pop_back();
    if (limits.empty()) return "You have " + last;
    std::string sentence = fmt::format("You have {} and {}", fmt::join(limits, ", "), last);
    if (sentence.ends_with(',')) sentence.pop_back();
    return replace_all(sentence, ",,", ",");
}

std::string problem_text(const ProblemRecord& problem) {
    const std::optional<Bundle> bundle = bundle_in({problem.path, problem.source});
    if (!bundle)
        return "Write a faster `ModelNew` for this problem.\n\n" + fenced_python(problem.source);
    std::string text = "Write a faster kernel for this problem.\n\n" + trim(bundle->statement);
    const Bundle::File& code = bundle->files.front();
    if (contains(text, trim(code.text))) return text;
    return fmt::format("{}\n\nThis is its `{}`:\n\n{}", text,
                       fs::path(code.path).filename().string(), fenced_python(code.text));
}

std::string task_prompt(const Opening& opening, const EpisodeBudgets& budgets,
                        const std::string& briefing) {
    const bool has_tools = !is_plain_text(opening);
    std::string task = problem_prompt(opening.problem);
    add_paragraph(task, briefing);
    return fmt::format(
        "{}\n\n{}. A turn is one reply{}", task, budget_sentence(budgets, has_tools),
        has_tools
            ? ", and may call several tools. `submit_kernel` costs no call, and its verdict "
              "ends the work."
            : ". Give the whole file in one ```python block: it is checked and timed, and you "
              "are told the result. To have constants tuned, assign them at its top level "
              "and list values, as in `TUNE = {\"BLOCK\": [64, 128]}`. Your fastest accepted "
              "kernel counts. Reply DONE, with no code, when you cannot improve on it.");
}

std::string remark_on(const Reply& reply, const Opening& opening) {
    if (reply.end == ReplyEnd::truncated)
        return "Your reply was cut off at the limit on its length. Write less.";
    if (!reply.calls.empty()) return "";
    if (is_plain_text(opening)) {
        return "Your reply held no kernel. Give the whole file, with what the problem asks for, in "
               "one ```python block. DONE counts only once a kernel has been accepted.";
    }
    if (kernel_in_text(reply.text, opening.problem))
        return "Code in a reply is not run. Pass it to a tool as `kernel_code`.";
    return "Your reply called no tool. Call one, or finish with `submit_kernel`.";
}

std::string budget_warning(const Episode& episode, const EpisodeBudgets& budgets) {
    const size_t left = turns_left(episode, budgets);
    if (is_plain_text(episode.opening)) return left == 1 ? "This is your last turn." : "";
    if (left == 1) return "This is your last turn: call `submit_kernel` with your best kernel.";
    if (left > budgets.warn_turns_left) return "";
    return fmt::format("You have {} turns left, with this one. Submit by the last.", left);
}

}  // namespace

std::string fenced_python(const std::string& source) {
    std::string fence = "```";
    while (contains(source, fence)) fence += '`';
    return fmt::format("{0}python\n{1}\n{0}", fence, trim(source));
}

std::string system_prompt(const Language& language, const Survey& survey, const CheckOptions& check,
                          const ProblemRecord& problem) {
    const Guide& guide = *language.guide;
    const bool is_bundle = bundle_in({problem.path, problem.source}).has_value();
    const char* form =
        is_bundle ? "the function that the problem names. The example below has a class in that "
                    "function's place, and you need none."
                  : "`ModelNew`, with the same constructor and `forward` arguments as the "
                    "problem's `Model`.";
    return fmt::format(
        "You make PyTorch models faster by writing kernels in {language}. A judge checks and times "
        "them.\n\n"
        "# The machine: {device}\n{specs}\n"
        "# The kernel\nIt is one Python file that defines {form} {advice} For `a * x + 1` in "
        "float32:\n\n"
        "{example}\n\n"
        "# The rules\nThe judge goes by what the code does, and rejects a kernel that breaks any "
        "rule.\n- {rules}\n\n"
        "# The score\nAn accepted kernel scores the reference's time over its own, {timed} "
        "{workloads}{baselines}A rejected kernel scores nothing. Get it right first, then make it "
        "fast, and stop when it "
        "is at the hardware's floor.",
        fmt::arg("form", form),
        fmt::arg("workloads", workloads_sentence(check, problem, is_bundle)),
        fmt::arg("baselines", baselines_sentence(check)),
        fmt::arg("timed", what_is_timed(survey, check, is_bundle)),
        fmt::arg("language", language.name), fmt::arg("device", device_name(survey)),
        fmt::arg("specs", specs_to_text(survey)), fmt::arg("advice", guide.advice),
        fmt::arg("example", fenced_python(std::string(guide.example))),
        fmt::arg("rules", fmt::to_string(fmt::join(rules_for(check, is_bundle), "\n- "))));
}

std::string problem_prompt(const ProblemRecord& problem) {
    return problem_text(problem) + (contains(problem.source, "popcorn_pri")
                                        ? "\n\n`popcorn_pri` draws sizes near the given ones anew "
                                          "for each trial, so shapes vary."
                                        : "");
}

std::string next_prompt(const Episode& episode, const EpisodeBudgets& budgets,
                        const std::string& briefing) {
    const std::string first = episode.turns.empty()
                                  ? task_prompt(episode.opening, budgets, briefing)
                                  : remark_on(episode.turns.back().reply, episode.opening);
    return trim(first + " " + budget_warning(episode, budgets));
}

}  // namespace warpjudge
