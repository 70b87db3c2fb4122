#include "agent/episode_loop.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/calls.hpp"
#include "agent/kernel_file.hpp"
#include "agent/kernels.hpp"
#include "agent/opening.hpp"
#include "agent/prompts.hpp"
#include "agent/terms.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "judge/file_access.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {
namespace {

/// Each has been retried already. Short of a limit, turns that cost nothing would never end.
constexpr size_t most_judge_errors = 3;

// As the model sees them in messages.
constexpr const char* kernel_name = "kernel.py";
constexpr const char* previous_kernel_name = "previous_kernel.py";

/// A verdict on the kernel itself, rather than a mistaken call or another's fault.
bool judges_kernel(const ToolResult& result) {
    return result.status() == Status::accepted || counts_against_kernel(result);
}

bool shows_unfit_problem(const ToolResult& result) {
    return result.status() == Status::bad_problem && !counts_against_kernel(result);
}

/// Takes one step at a time, each chosen from the record alone and then added to it. So there is no
/// other state to lose, and going on after a crash is no special case.
class Player {
  public:
    Player(Judge& judge, const EpisodeOptions& options, EpisodeListener& listener)
        : judge_(judge), options_(options), check_(options.check), listener_(listener) {}

    Episode play() {
        hold_baselines(check_);
        EpisodeOptions held = options_;
        held.check = check_;
        Opening opening = draft_opening(held, read_problem());
        if (fs::exists(options_.folder / episode_file_name)) file_.emplace(options_.folder);
        if (options_.model.api_is_default && is_open() && episode().has_begun() &&
            episode().opening.model.api == "responses")
            opening.model.api = "responses";
        if (is_open() && episode().has_begun())
            opening.precision = check_.precision =
                precision_to_resume(check_, episode().opening.precision);
        require_same_once_begun(opening);
        if (is_open() && episode().ending) return episode();
        begin(opening);
        while (!episode().ending && !paused_) take_step();
        return episode();
    }

  private:
    bool is_open() const { return file_ && file_->episode(); }
    const Episode& episode() const { return *file_->episode(); }

    /// Once, so that an edit in mid-episode changes nothing.
    Source read_problem() {
        std::string& path = check_.problem_path;  // must not be taken for a kernel's
        if (path == kernel_name || path == previous_kernel_name) path = "./" + path;
        return check_.files.read(path).source;
    }

    void require_same_once_begun(const Opening& wanted) const {
        if (!is_open() || !episode().has_begun()) return;
        const std::optional<std::string> difference = difference_between(episode().opening, wanted);
        if (!difference) return;
        refuse(fmt::format("{} holds an episode {}.", options_.folder.string(), *difference),
               "Repeat its options to go on with it, or name another folder.");
    }

    void begin(Opening& opening) {
        if (file_ && !is_open()) kernel_file_.set_aside();  // its record has been emptied
        if (kernel_file_.is_foreign(is_open() ? episode() : Episode())) {
            refuse(kernel_file_.path().string() + " is there already, and would be replaced.",
                   "Move it, or name another folder.");
        }
        require_hidden_files();
        if (opening.backend == "cpu" && check_.device == "auto") check_.device = "cpu";
        const Survey survey = survey_device(judge_, check_.device, false, listener_);
        require_fault_free(survey.verdict);
        complete_opening(opening, survey, check_);
        check_.device = survey.verdict.hardware->device;

        const bool has_turns = is_open() && !episode().turns.empty();
        const Verdict audit = has_turns ? Verdict() : judge_.audit(check_, listener_);
        require_fault_free(audit);
        if (lacks_a_module(audit)) throw Rejection{audit.error()};
        if (!file_) file_.emplace(options_.folder);
        require_same_once_begun(opening);
        // As after a mistyped name, which the server refused.
        if (is_open() && difference_between(episode().opening, opening)) file_->start_over();
        if (!is_open()) file_->open(opening);
        listener_.began(episode());
        if (audit.status == Status::bad_problem && !episode().ending)
            end(EndReason::bad_problem, std::nullopt, audit);
    }

    static void require_fault_free(const Verdict& verdict) {
        if (verdict.status == Status::bad_input || verdict.status == Status::judge_error)
            throw Rejection{verdict.error()};
    }

    void take_step() {
        const std::optional<SeenKernel> best = best_kernel(episode());
        kernel_file_.hold(best ? std::optional(best->code) : std::nullopt, episode());
        if (ends_with_last_result()) return;
        if (const ToolCall* call = next_call(episode())) return answer(ToolCall(*call));
        const Reply* last = episode().turns.empty() ? nullptr : &episode().turns.back().reply;
        if (last != nullptr && last->end == ReplyEnd::refused)
            return fall_back(EndReason::model_refused);
        if (const auto spent = spent_budget(episode(), options_.budgets)) return fall_back(*spent);
        ask();
    }

    bool ends_with_last_result() {
        if (episode().turns.empty() || episode().turns.back().results.empty()) return false;
        const EpisodeTurn& turn = episode().turns.back();
        const ToolResult& result = turn.results.back();
        const ToolCall& call = turn.reply.calls.at(turn.results.size() - 1);
        if (shows_unfit_problem(result)) {
            end(EndReason::bad_problem, std::nullopt, result.verdict);
        } else if (call.name == submit_tool_name && judges_kernel(result)) {
            end(EndReason::submitted, kernel_of(call), result.verdict);
        }
        return episode().ending.has_value();
    }

    void ask() {
        Conversation conversation{episode().opening.system_prompt,
                                  {},
                                  episode().turns,
                                  next_prompt(episode(), options_.budgets)};
        for (const Tool& tool : all_tools()) {
            if (std::ranges::count(episode().opening.tools, tool.name) == 0) continue;
            conversation.tools.push_back(
                {std::string(tool.name), std::string(tool.description), parameters_of(tool)});
        }
        const double left_s =
            options_.budgets.time_s.value_or(std::numeric_limits<double>::infinity()) -
            spending_in(episode().opening, episode().turns).time_s;
        ModelSettings model = options_.model;
        model.api = episode().opening.model.api;
        listener_.asking(episode());
        const Stopwatch asking;
        try {
            file_->add_reply(conversation.prompt,
                             ask_model(model, conversation, left_s, listener_));
            listener_.replied(episode().turns.back().reply);
        } catch (const ModelError& error) {
            using enum ModelError::Kind;
            if (error.kind == needs_responses_api && model.api_is_default &&
                episode().turns.empty())
                return start_over_with_responses_api();
            // If not even the task fits, the model never had a chance.
            if (error.kind == context_full && !episode().turns.empty())
                return fall_back(EndReason::context_full);
            if (error.kind != out_of_time)
                return pause("model_error", error.what(), error.kind != unavailable);
            cut_reply_s_ = asking.elapsed_s();
            fall_back(EndReason::out_of_time);
        }
    }

    /// Only before the first reply, since a reply's items can go back only to their own API.
    void start_over_with_responses_api() {
        listener_.retrying("this model needs the Responses API", 0);
        Opening opening = episode().opening;
        opening.model.api = "responses";
        file_->start_over();
        file_->open(opening);
    }

    void answer(const ToolCall& call) {
        listener_.calling(call);
        ToolResult result;
        if (const auto objection = objection_to_next_call(episode(), options_.budgets)) {
            result.output = tool_output(printable(shorten(call.name, 60)), false, *objection);
        } else {
            result = run(*find_tool(call.name), kernel_of(call).value_or(""));
        }
        if (is_judges_fault(result)) result.output += "\nThis call and this turn were not counted.";
        file_->add_result(result);
        listener_.called(call, result);
        if (is_judges_fault(result) && ++judge_errors_ == most_judge_errors)
            pause("judge_error", result.verdict->error().message, false);
    }

    ToolResult run(const Tool& tool, const std::string& code) {
        ToolRequest request{check_};
        request.check.candidate_path = kernel_name;
        request.check.files.give(kernel_name, code);
        if (const auto previous = last_profiled_kernel(episode()); previous && *previous != code) {
            request.previous_path = previous_kernel_name;
            request.check.files.give(previous_kernel_name, *previous);
        }
        if (check_.seed) request.check.seed = seed_for(tool);
        return run_tool(judge_, tool, request, listener_);
    }

    /// No call before the submission has its seed, or any other call's.
    uint64_t seed_for(const Tool& tool) const {
        const Seeds seeds(check_.seed.value());
        if (tool.name == submit_tool_name) return seeds.derive("submission");
        size_t calls = 0;
        for (const EpisodeTurn& turn : episode().turns) calls += turn.results.size();
        return seeds.derive("tool call", calls);
    }

    /// Submits for the model each kernel that could be its best.
    void fall_back(EndReason reason) {
        const std::vector<SeenKernel> contenders = contenders_in(episode());
        if (!contenders.empty()) listener_.falling_back(reason);
        std::optional<std::string> best;
        std::optional<Verdict> best_verdict;
        for (const SeenKernel& kernel : contenders) {
            const ToolResult result = run(*find_tool(submit_tool_name), kernel.code);
            if (is_judges_fault(result))
                return pause("judge_error", result.verdict->error().message, false);
            if (shows_unfit_problem(result))
                return end(EndReason::bad_problem, std::nullopt, result.verdict);
            if (!judges_kernel(result)) continue;
            const std::optional<LeastSpeedup> speedup = least_speedup_in(result.verdict);
            if (!best || speedup > least_speedup_in(best_verdict)) {
                best = kernel.code;
                best_verdict = result.verdict;
            }
            // The rest were timed slower, which says nothing if the timer has changed since.
            if (result.success && kernel.least_speedup &&
                (!speedup || speedup->timer == kernel.least_speedup->timer))
                break;
        }
        // Each that had been accepted has now been rejected.
        if (!least_speedup_in(best_verdict)) kernel_file_.hold(std::nullopt, episode());
        end(reason, best, best_verdict);
    }

    void end(EndReason reason, const std::optional<std::string>& kernel,
             const std::optional<Verdict>& verdict) {
        if (kernel && verdict.value().is_accepted()) kernel_file_.hold(kernel, episode());
        file_->end({utc_now(), reason, kernel, verdict, cut_reply_s_});
    }

    void pause(const std::string& cause, const std::string& message, bool needs_user) {
        file_->pause({utc_now(), cause, message, needs_user});
        paused_ = true;
    }

    Judge& judge_;
    const EpisodeOptions& options_;
    CheckOptions check_;
    EpisodeListener& listener_;
    std::optional<EpisodeFile> file_;
    KernelFile kernel_file_{options_.folder};
    double cut_reply_s_ = 0;
    size_t judge_errors_ = 0;  ///< since it was last taken up
    bool paused_ = false;
};

}  // namespace

Episode play_episode(Judge& judge, const EpisodeOptions& options, EpisodeListener& listener) {
    return Player(judge, options, listener).play();
}

}  // namespace warpjudge
