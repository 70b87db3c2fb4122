#include "search/search.hpp"

#include <atomic>
#include <future>

#include "agent/kernel_file.hpp"
#include "agent/opening.hpp"
#include "base/sha256.hpp"
#include "base/wait.hpp"
#include "judge/file_access.hpp"
#include "problem/bundle.hpp"
#include "sandbox/view.hpp"
#include "search/attempt.hpp"

namespace warpjudge {
namespace {

constexpr std::chrono::milliseconds attempt_poll(50);

/// The attempts of a round share it.
struct RoundActivity final : EpisodeListener {
    void replied(const Reply& /*reply*/) override { ++replies; }
    void retrying(const std::string& /*why*/, double /*wait_s*/) override { ++retries; }

    std::string text(size_t attempts) const {
        return fmt::format("{} going on, after {}{}", count_of(attempts, "attempt"),
                           count_of(replies, "turn"),
                           retries > 0 ? " and " + count_of(retries, "repeated request") : "");
    }

    std::atomic<size_t> replies = 0;
    std::atomic<size_t> retries = 0;
};

/// Like an episode, it chooses each step from the record and then stores it.
class Searcher {
  public:
    Searcher(EpisodeServices& services, SearchOptions options, SearchListener& listener)
        : services_(services), options_(std::move(options)), listener_(listener) {}

    SearchRecord run() {
        Opening opening = draft();
        if (fs::exists(folder() / search_file_name)) take_record(opening);
        if (record_.ending && !has_more_to_do()) return record_;
        begin(opening);
        while (!record_.ending && !record_.pause) take_step();
        return record_;
    }

  private:
    const fs::path& folder() const { return options_.episode.folder; }
    const CheckOptions& check() const { return options_.episode.check; }

    Opening draft() {
        Opening opening = draft_opening(options_.episode);
        // These may change from one command to the next.
        for (const char* budget : {"max_turns", "max_tool_calls", "max_tokens", "max_time_s"})
            opening.settings.erase(budget);
        if (options_.start_path) {
            const Source start = SourceFiles().read(*options_.start_path).source;
            if (bundle_in(start) || trim(start.text).empty())
                refuse(fmt::format("--start needs a kernel in one Python file, and {} is none.",
                                   start.path));
            start_ = start.text;
            // Its verdict goes to the model, which is not told what variables are set.
            Verdict remarks;
            warn_of_withheld_variables(start, remarks);
            for (const Finding& remark : remarks.findings) listener_.warned(remark);
        }
        opening.settings["start"] = start_ ? OrderedJson(sha256_hex(*start_)) : OrderedJson();
        return opening;
    }

    /// Locks the folder, and reads its record unless that is of another search which never began.
    void take_record(const Opening& wanted) {
        fs::create_directories(folder());
        lock_ = FileLock::try_acquire(folder() / ".search.lock");
        if (!lock_) throw RecordBusy("Another process is searching in " + folder().string() + ".");
        hide_from_candidates(folder());
        std::optional<SearchRecord> recorded = read_search(folder());
        if (!recorded) {
            if (!fs::exists(folder() / attempts_folder_name)) return;
            refuse(fmt::format("{} has {}, but no {}.", folder().string(), attempts_folder_name,
                               search_file_name),
                   "Name another folder.");
        }
        record_ = std::move(*recorded);
        const std::optional<std::string> difference = difference_between(record_.opening, wanted);
        if (!difference) return;
        if (has_begun()) {
            refuse(fmt::format("{} holds a search {}.", folder().string(), *difference),
                   "Repeat its options to go on with it, or name another folder.");
        }
        // As after a mistyped name, which the server refused.
        kernel_file_.hold(std::nullopt, record_);
        record_ = {};
    }

    bool has_begun() const {
        for (size_t number = 1; number < record_.attempts.size(); ++number) {
            const auto episode =
                read_episode(folder() / attempt_folder(number) / episode_file_name);
            if (record_.attempts[number].is_done || (episode && episode->has_begun())) return true;
        }
        return record_.ending.has_value();
    }

    bool has_more_to_do() const {
        return record_.ending->reason != SearchEnd::bad_problem &&
               !reason_to_stop(record_, options_.episode.budgets);
    }

    void begin(Opening& opening) {
        kernel_file_.require_no_foreign(record_);
        complete_opening(opening, options_.episode, services_, listener_);
        const Verdict audit = audit_problem(check(), services_, listener_);
        if (!lock_) take_record(opening);
        if (record_.attempts.empty()) {
            record_ = {opening, {SearchNode{.is_done = !start_}}};
        } else if (record_.opening.hardware != opening.hardware) {
            refuse(fmt::format("{} holds a search on {}, whose speeds say nothing of {}.",
                               folder().string(), record_.opening.hardware, opening.hardware),
                   "Name another folder, and give its kernel.py as --start.");
        }
        record_.pause.reset();
        record_.ending.reset();
        if (audit.status == Status::bad_problem) end(SearchEnd::bad_problem, std::nullopt, audit);
        store();
        listener_.began(record_);
    }

    void take_step() {
        const SearchNode& root = record_.attempts.front();
        if (!root.is_done) {
            take(0, measure_kernel(services_, check(), root, start_.value(), listener_));
        } else if (!std::ranges::all_of(record_.attempts, &SearchNode::is_done)) {
            play_round();
        } else if (const auto reason = reason_to_stop(record_, options_.episode.budgets)) {
            judge_best(*reason);
        } else {
            for (SearchNode& node : plan_round(record_, options_.shape, options_.episode.budgets))
                record_.attempts.push_back(std::move(node));
        }
        store();
    }

    void play_round() {
        listener_.round_began(record_);
        const SearchRecord before = record_;
        RoundActivity activity;
        std::stop_source stopping;
        const auto play = [&](size_t number) {
            interrupt_this_thread_on(stopping.get_token());
            return play_attempt(services_, options_.episode, before, number, activity);
        };
        std::map<size_t, std::future<AttemptOutcome>> running;
        try {
            for (size_t number = 1; number < before.attempts.size(); ++number) {
                if (!before.attempts[number].is_done)
                    running[number] = std::async(std::launch::async, play, number);
            }
            while (!running.empty()) {
                listener_.working(fmt::format("round {}", before.attempts.back().round),
                                  activity.text(running.size()));
                running.begin()->second.wait_for(attempt_poll);
                wait_readable({}, 0);  // for Ctrl-C
                for (auto& [number, attempt] : running) {
                    if (attempt.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
                        continue;
                    take(number, attempt.get());
                    store();
                }
                std::erase_if(running, [](const auto& one) { return !one.second.valid(); });
            }
        } catch (...) {
            stopping.request_stop();
            throw;
        }
    }

    void take(size_t number, AttemptOutcome outcome) {
        if (outcome.pause) record_.pause = outcome.pause;
        if (outcome.unfit_problem) end(SearchEnd::bad_problem, std::nullopt, outcome.unfit_problem);
        record_.attempts[number].cost = outcome.node.cost;
        if (!outcome.node.is_done) return;
        for (const std::string& code : outcome.rejected)
            record_.rejected.push_back(sha256_hex(code));
        record_.attempts[number] = std::move(outcome.node);
        listener_.attempt_ended(record_, number);
    }

    /// The best of many timings is a lucky one, so the result is another verdict's.
    void judge_best(SearchEnd reason) {
        const std::vector<size_t> ranking = record_.ranking();
        if (ranking.empty()) return end_without_result(reason);
        const size_t best = ranking.front();
        FoundKernel& kernel = *record_.attempts[best].kernel;
        const ToolResult result =
            run_on_fresh_inputs(services_, submit_tool_name, check(), kernel.code,
                                fmt::format("result {}", best), listener_);
        if (result.success) return end(reason, best, result.verdict);
        if (shows_unfit_problem(result))
            return end(SearchEnd::bad_problem, std::nullopt, result.verdict);
        if (!judges_kernel(result)) {
            record_.pause = {utc_now(), "judge_error", result.verdict.value().error().message};
            return;
        }
        record_.rejected.push_back(sha256_hex(kernel.code));
        kernel = {kernel.code, *result.verdict, result.output};
        listener_.overturned(best, kernel.verdict);
    }

    /// The last rejection says why there is none.
    void end_without_result(SearchEnd reason) {
        for (size_t number = record_.attempts.size(); number-- > 0;) {
            const std::optional<FoundKernel>& kernel = record_.attempts[number].kernel;
            if (kernel && !kernel->verdict.is_accepted())
                return end(reason, number, kernel->verdict);
        }
        end(reason, std::nullopt, std::nullopt);
    }

    void end(SearchEnd reason, std::optional<size_t> attempt,
             const std::optional<Verdict>& verdict) {
        record_.ending = {utc_now(), reason, attempt, verdict};
    }

    /// The record comes first, or after a crash `kernel.py` would look like the user's.
    void store() {
        write_search(folder(), record_);
        const std::vector<size_t> ranking = record_.ranking();
        kernel_file_.hold(ranking.empty()
                              ? std::nullopt
                              : std::optional(record_.attempts[ranking.front()].kernel->code),
                          record_);
    }

    EpisodeServices& services_;
    SearchOptions options_;
    SearchListener& listener_;
    std::optional<std::string> start_;
    std::optional<FileLock> lock_;
    SearchRecord record_;
    KernelFile kernel_file_{folder()};
};

}  // namespace

SearchRecord run_search(EpisodeServices& services, const SearchOptions& options,
                        SearchListener& listener) {
    return Searcher(services, options, listener).run();
}

}  // namespace warpjudge
