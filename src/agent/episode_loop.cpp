#include "agent/episode_loop.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/calls.hpp"
#include "agent/kernel_file.hpp"
#include "agent/kernels.hpp"
#include "agent/opening.hpp"
#include "agent/plain_text.hpp"
#include "agent/prompts.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {
namespace {

/// Each has been retried already. Short of a limit, turns that cost nothing would never end.
constexpr size_t most_judge_errors = 3;

/// Takes one step at a time, each chosen from the record alone and then added to it. So there is no
/// other state to lose, and going on after a crash is no special case.
class Player {
  public:
    Player(EpisodeServices& services, EpisodeOptions options, EpisodeListener& listener)
        : services_(services), options_(std::move(options)), listener_(listener) {}

    Episode play() {
        Opening opening = draft_opening(options_);
        if (fs::exists(options_.folder / episode_file_name)) file_.emplace(options_.folder);
        if (is_open() && episode().has_begun()) keep_defaults_of(episode().opening, opening);
        require_same_once_begun(opening);
        if (is_open() && episode().ending) return episode();
        begin(opening);
        while (!episode().ending && !paused_) take_step();
        return episode();
    }

  private:
    bool is_open() const { return file_ && file_->episode(); }
    const Episode& episode() const { return *file_->episode(); }

    /// What the user has left to a default stays as it was when the episode began.
    void keep_defaults_of(const Opening& recorded, Opening& wanted) {
        if (options_.model.api_is_default && recorded.model.api == "responses")
            wanted.model.api = "responses";
        if (options_.tools.empty()) wanted.tools = recorded.tools;
        wanted.precision = check_.precision = precision_to_resume(check_, recorded.precision);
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
        kernel_file_.require_no_foreign(is_open() ? episode() : Episode());
        complete_opening(opening, options_, services_, listener_);
        const bool has_turns = is_open() && !episode().turns.empty();
        const Verdict audit = has_turns ? Verdict() : audit_problem(check_, services_, listener_);
        if (!file_) file_.emplace(options_.folder);
        require_same_once_begun(opening);
        // As after a mistyped name, which the server refused.
        if (is_open() && difference_between(episode().opening, opening)) file_->start_over();
        if (!is_open()) file_->open(opening);
        listener_.began(episode());
        if (audit.status == Status::bad_problem && !episode().ending)
            end(EndReason::bad_problem, std::nullopt, audit);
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
        const std::string prompt = next_prompt(episode(), options_.budgets, options_.briefing);
        const double left_s =
            options_.budgets.time_s.value_or(std::numeric_limits<double>::infinity()) -
            spending_in(episode().opening, episode().turns).time_s;
        ModelSettings model = options_.model;
        model.api = episode().opening.model.api;
        listener_.asking(episode());
        const Stopwatch asking;
        try {
            file_->add_reply(prompt, options_.plain_text ? ask_in_text(model, prompt, left_s)
                                                         : ask_with_tools(model, prompt, left_s));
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

    Reply ask_with_tools(const ModelSettings& model, const std::string& prompt, double left_s) {
        Conversation conversation{episode().opening.system_prompt, {}, episode().turns, prompt};
        for (const Tool& tool : all_tools()) {
            if (std::ranges::count(episode().opening.tools, tool.name) == 0) continue;
            conversation.tools.push_back(
                {std::string(tool.name), std::string(tool.description), parameters_of(tool)});
        }
        return services_.ask(model, conversation, left_s, listener_);
    }

    Reply ask_in_text(const ModelSettings& model, const std::string& prompt, double left_s) {
        const TextHistory history = as_text(episode().turns, prompt);
        Reply reply = services_.ask(
            model, {episode().opening.system_prompt, {}, history.turns, history.prompt}, left_s,
            listener_);
        if (auto call = call_meant_by(reply, episode(), options_.budgets))
            reply.calls.push_back(std::move(*call));
        return reply;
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
        ToolRequest request = request_for_kernel(check_, code);
        if (const auto previous = last_profiled_kernel(episode()); previous && *previous != code) {
            request.previous_path = previous_kernel_name;
            request.check.files.give(previous_kernel_name, *previous);
        }
        if (check_.seed) request.check.seed = seed_for(tool);
        return services_.run(tool, request, listener_);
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

    EpisodeServices& services_;
    EpisodeOptions options_;
    CheckOptions& check_ = options_.check;
    EpisodeListener& listener_;
    std::optional<EpisodeFile> file_;
    KernelFile kernel_file_{options_.folder};
    double cut_reply_s_ = 0;
    size_t judge_errors_ = 0;  ///< since it was last taken up
    bool paused_ = false;
};

}  // namespace

Episode play_episode(EpisodeServices& services, const EpisodeOptions& options,
                     EpisodeListener& listener) {
    return Player(services, options, listener).play();
}

}  // namespace warpjudge
