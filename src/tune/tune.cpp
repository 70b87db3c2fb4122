#include "tune/tune.hpp"

#include <atomic>
#include <future>

#include "base/sha256.hpp"
#include "base/wait.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {
namespace {

struct Round {
    size_t most_entrants;
    double share_of_budget;  ///< of `--timing-budget`
};

// Each timing has a process of its own, which costs more than a short timing. So the field shrinks
// faster than by halves.
constexpr std::array later_rounds{Round{8, 1}, Round{3, 3}};
constexpr double first_share_of_budget = 0.1;

// A fault that only a whole verdict finds is mostly one of every configuration.
constexpr size_t most_whole_verdicts = 8;

struct Entrant {  // NOLINT(bugprone-exception-escape)
    TriedConfiguration tried;
    Verdict verdict{};
};

using Entrants = std::vector<Entrant*>;

/// Speedups by call time say nothing beside those by device time.
auto standing_of(const std::optional<Timing>& timing) {
    return timing ? std::pair(timing->timer, timing->race().speedup.value().ratio)
                  : std::pair(TimedBy::call, 0.0);
}

class Search {
  public:
    Search(const SearchSpace& space, const Request& request, const JudgeRequest& judge,
           size_t threads, Progress& progress)
        : space_(space), request_(request), judge_(judge), threads_(threads), progress_(progress) {}

    Tuning run(const TuneOptions& options) {
        for (const Configuration& values :
             space_.configurations(options.most_configurations, request_.settings.seed.value()))
            all_.push_back({{values, space_.describe(values)}});
        result_.as_written = all_.front().tried.values;
        for (Entrant& entrant : all_) ranking_.push_back(&entrant);
        time_all(ranking_, first_share_of_budget);
        for (const Round& round : later_rounds) {
            const Entrants entrants = best(round.most_entrants, options.per_workload);
            if (entrants.size() > 1) time_all(entrants, round.share_of_budget);
        }
        if (!obstacle_) choose_winner(options.per_workload);
        if (obstacle_) result_.verdict = *obstacle_;
        for (const Entrant* entrant : ranking_) result_.tried.push_back(entrant->tried);
        return std::move(result_);
    }

  private:
    Request request_for(const std::string& source) const {
        Request request = request_;
        request.candidate.value().text = source;
        request.blank.candidate.value().sha256 = sha256_hex(source);
        return request;
    }

    void time_all(const Entrants& entrants, double share_of_budget) {
        if (obstacle_) return;
        ++round_;
        std::atomic<size_t> next = 0;
        std::atomic<size_t> finished = 0;
        std::atomic<bool> is_blocked = false;
        std::stop_source stopping;
        const auto work = [&] {
            interrupt_this_thread_on(stopping.get_token());
            for (size_t at = next++; at < entrants.size() && !is_blocked; at = next++) {
                time_one(*entrants[at], share_of_budget);
                if (entrants[at]->verdict.status >= Status::bad_input) is_blocked = true;
                ++finished;
            }
        };
        std::vector<std::future<void>> threads(std::min(threads_, entrants.size()));
        for (auto& thread : threads) thread = std::async(std::launch::async, work);
        try {
            for (auto& thread : threads) {
                while (thread.wait_for(std::chrono::milliseconds(50)) !=
                       std::future_status::ready) {
                    progress_.working(fmt::format("round {}", round_),
                                      fmt::format("{} of {} timed", finished.load(),
                                                  count_of(entrants.size(), "configuration")));
                    wait_readable({}, 0);
                }
                thread.get();
            }
        } catch (...) {
            stopping.request_stop();
            throw;
        }
        for (const Entrant* entrant : entrants) note_obstacle(entrant->verdict);
        rank();
    }

    void time_one(Entrant& entrant, double share_of_budget) const {
        Request request = request_for(space_.source_for(entrant.tried.values));
        request.is_screening = true;
        request.baselines.clear();
        request.settings.trials = 1;
        request.settings.stress = false;
        request.settings.min_speedup.reset();
        request.settings.timing_budget_s *= share_of_budget;
        entrant.verdict = judge_(request);
        entrant.tried.rounds = round_;
        entrant.tried.speedup = entrant.verdict.speedup();
        if (!entrant.verdict.is_accepted()) entrant.tried.error = entrant.verdict.error();
    }

    /// A fault of the problem's or the judge's is no reason to prefer another configuration.
    void note_obstacle(const Verdict& verdict) {
        if (!obstacle_ && verdict.status >= Status::bad_input) obstacle_ = verdict;
    }

    /// A longer timing counts for more than a lucky short one.
    void rank() {
        std::ranges::stable_sort(ranking_, std::greater(), [](const Entrant* one) {
            return std::tuple(!one->tried.error, one->tried.rounds,
                              standing_of(one->verdict.timing));
        });
    }

    Entrants best(size_t count, bool per_workload) const {
        Entrants chosen;
        for (Entrant* entrant : ranking_) {
            if (chosen.size() < count && !entrant->tried.error) chosen.push_back(entrant);
        }
        const size_t workloads = chosen.empty() ? 0 : chosen.front()->verdict.workloads.size();
        for (size_t at = 0; per_workload && at < workloads; ++at) {
            if (Entrant* leader = leader_on(at); std::ranges::count(chosen, leader) == 0)
                chosen.push_back(leader);
        }
        return chosen;
    }

    /// Some configuration must be left.
    Entrant* leader_on(size_t workload) const {
        return *std::ranges::max_element(ranking_, {}, [&](const Entrant* one) {
            const bool is_left = !one->tried.error && one->verdict.timing;
            return std::tuple(
                is_left, one->tried.rounds,
                standing_of(is_left ? one->verdict.workloads.at(workload).timing : std::nullopt));
        });
    }

    void choose_winner(bool per_workload) {
        result_.verdict = all_.front().verdict;  // if all are dropped, the file's own fault is told
        for (size_t count = 0; count < most_whole_verdicts && !obstacle_; ++count) {
            Entrant& leader = *ranking_.front();
            if (leader.tried.error) return;
            if (accepts(space_.source_for(leader.tried.values))) {
                if (per_workload) add_exceptions(leader);
                return;
            }
            leader.tried.error = result_.verdict.error();
            rank();
        }
    }

    /// Takes it for the result, if so. One that only misses `--min-speedup` is still the best.
    bool accepts(const std::string& source) {
        progress_.working("verdict", "judging the winner on fresh inputs");
        Request request = request_for(source);
        const uint64_t seed = Seeds(*request_.settings.seed).derive("whole verdict", ++verdicts_);
        request.blank.seed = request.settings.seed = seed;
        Verdict verdict = judge_(request);
        note_obstacle(verdict);
        const bool is_right = verdict.is_accepted() || verdict.status == Status::too_slow;
        if (is_right) result_.source = source;
        if (is_right || !result_.source) result_.verdict = std::move(verdict);
        return is_right;
    }

    /// They stay only if the file with them is accepted too, and is faster for all its dispatching.
    void add_exceptions(const Entrant& winner) {
        std::vector<ShapeChoice> choices;
        std::map<std::string, std::string> described;
        for (size_t at = 0; at < winner.verdict.workloads.size(); ++at) {
            const WorkloadResult& usual = winner.verdict.workloads[at];
            const Entrant& leader = *leader_on(at);
            const std::optional<Timing>& timing = leader.verdict.workloads.at(at).timing;
            if (!timing || !usual.timing ||
                timing->race().speedup->ratio <= usual.timing->race().speedup->interval.high)
                continue;
            choices.push_back({timing->inputs, leader.tried.values});
            described[usual.id] = leader.tried.description;
        }
        if (choices.empty()) return;
        Tuning without = result_;
        const bool is_accepted = accepts(space_.source_for(winner.tried.values, choices));
        if (is_accepted &&
            standing_of(result_.verdict.timing) > standing_of(without.verdict.timing)) {
            result_.exceptions = described;
        } else {
            result_ = std::move(without);
            obstacle_.reset();
        }
    }

    const SearchSpace& space_;
    const Request& request_;
    const JudgeRequest& judge_;
    const size_t threads_;
    Progress& progress_;
    std::deque<Entrant> all_;
    Entrants ranking_;
    size_t round_ = 0;
    size_t verdicts_ = 0;
    std::optional<Verdict> obstacle_;
    Tuning result_;
};

}  // namespace

Tuning search(const SearchSpace& space, const Request& request, const TuneOptions& options,
              const JudgeRequest& judge, size_t threads, Progress& progress) {
    Tuning tuning = Search(space, request, judge, threads, progress).run(options);
    for (const TunedConstant& constant : space.constants()) tuning.names.push_back(constant.name);
    tuning.grid_size = space.size();
    return tuning;
}

Tuning tune(Judge& judge, TuneOptions options, Progress& progress) {
    const Stopwatch stopwatch;
    options.check.no_timing = false;
    const Request request = read_request(options.check);
    Tuning tuning;
    tuning.verdict = request.blank;
    if (!request.blank.is_accepted()) return tuning;
    const auto judge_quietly = [&judge](const Request& asked) {
        Progress quiet;
        return judge.judge(asked, quiet).verdict;
    };
    try {
        // Those that wait for a job build meanwhile.
        const size_t threads = 2 * std::max<size_t>(judge.pool().warm_jobs(), 1);
        tuning = search(SearchSpace::of(request.candidate.value()), request, options, judge_quietly,
                        threads, progress);
    } catch (const Rejection& rejection) {
        tuning.verdict.add(rejection.finding);
    }
    tuning.elapsed_s = stopwatch.elapsed_s();
    return tuning;
}

}  // namespace warpjudge
