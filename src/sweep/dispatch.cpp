#include "sweep/dispatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <list>
#include <thread>

#include "base/wait.hpp"
#include "sweep/run_folder.hpp"

namespace warpjudge::sweep {
namespace {

constexpr std::chrono::milliseconds dispatch_poll(100);
constexpr double permit_retry_s = 0.5;  // each try asks the file server about every permit
constexpr double busy_retry_s = 2;
// A provider may reject one request and take the next, so one failure does not stop a model.
constexpr size_t most_failures_in_a_row = 3;

bool is_storage_failure(const std::system_error& error) {
    const int code = error.code().value();
    return code == ENOSPC || code == EDQUOT || code == EFBIG || code == EROFS || code == ENOLCK;
}

/// How a lane's model has behaved in this run. Its episodes' threads share it.
class LaneHealth final : public EpisodeListener {
  public:
    void replied(const Reply& /*reply*/) override {
        has_replied_ = true;
        failures_in_a_row_ = 0;
    }

    /// Whether to give up. An outage may pass, but not of a server that was never there.
    bool gives_up_after(const Pause& pause) {
        if (pause.cause != "model_error" || (has_replied_ && !pause.needs_user)) return false;
        return ++failures_in_a_row_ >= most_failures_in_a_row;
    }

  private:
    std::atomic<bool> has_replied_ = false;
    std::atomic<size_t> failures_in_a_row_ = 0;
};

class Dispatcher {
  public:
    Dispatcher(const Plan& plan, const Shift& shift, Ledger& ledger, Watcher& watcher)
        : plan_(plan),
          shift_(shift),
          ledger_(ledger),
          watcher_(watcher),
          queues_(plan.lanes.size()),
          due_s_(plan.items.size()),
          load_(shift.devices) {
        for (size_t item = 0; item < plan.items.size(); ++item) {
            if (ledger[item].state == Entry::State::open)
                queues_[plan.items[item].lane].items.push_back(item);
        }
        // Those that paused come last, and the latest the very last, so that items which always
        // fail cannot stop their lane for the others in every run.
        for (Queue& queue : queues_)
            std::ranges::stable_sort(queue.items, {},
                                     [&](size_t i) { return ledger[i].paused_at; });
    }
    Dispatcher(const Dispatcher&) = delete;
    ~Dispatcher() {
        // All before any is joined, since they may be waiting for each other.
        for (Play& play : plays_) play.thread.request_stop();
    }

    void run() {
        while (true) {
            start_plays();
            if (plays_.empty() && (!shift_.stays || ledger_.playable() == 0)) return;
            watcher_.tick(plays_.empty() ? "waiting for another command"
                                         : fmt::format("{} running", plays_.size()));
            await_a_play();
            plays_.remove_if([this](Play& play) { return conclude(play); });
            ledger_.refresh_now_and_then(watcher_);
        }
    }

  private:
    struct Queue {
        std::vector<size_t> items;
        size_t running = 0;
        double due_s = 0;  ///< when to ask for a permit again
        LaneHealth health;
    };

    struct Play {
        size_t item = 0;
        size_t device = 0;
        std::vector<FileLock> permits;
        std::future<Episode> episode;
        std::jthread thread;
    };

    /// Lanes take turns, so that each gets its part of the overall limit.
    void start_plays() {
        for (size_t refusals = 0; refusals < queues_.size() && has_room();) {
            refusals = start_in(next_lane_) ? 0 : refusals + 1;
            next_lane_ = (next_lane_ + 1) % queues_.size();
        }
    }

    bool has_room() const {
        return plays_.size() < std::min(std::max(shift_.most_at_once, shift_.most_now()),
                                        plan_.concurrency.value_or(SIZE_MAX));
    }

    bool start_in(size_t lane) {
        Queue& queue = queues_[lane];
        if (ledger_.stopped_lanes().contains(lane) || age_.elapsed_s() < queue.due_s ||
            queue.running == plan_.lanes[lane].concurrency) {
            return false;
        }
        const auto item = std::ranges::find_if(queue.items, [this](size_t i) { return is_due(i); });
        if (item == queue.items.end()) return false;
        std::optional<std::vector<FileLock>> permits = permits_for(plan_.lanes[lane]);
        if (!permits) {
            queue.due_s = age_.elapsed_s() + permit_retry_s;
            return false;
        }
        start(*item, queue, std::move(*permits));
        return true;
    }

    bool is_due(size_t item) {
        const auto is_open = [&] { return ledger_[item].state == Entry::State::open; };
        if (!is_open() || age_.elapsed_s() < due_s_[item]) return false;
        ledger_.refresh(item, watcher_);
        return is_open();
    }

    std::optional<std::vector<FileLock>> permits_for(const Lane& lane) const {
        std::vector<FileLock> permits;
        const auto take = [&](const std::string& name, std::optional<size_t> count) {
            if (!count) return true;
            std::optional<FileLock> permit = try_permit(plan_.folder, name, *count);
            if (permit) permits.push_back(std::move(*permit));
            return permit.has_value();
        };
        if (take("model-" + lane.name, lane.concurrency) && take("all", plan_.concurrency))
            return permits;
        return std::nullopt;
    }

    void start(size_t item, Queue& queue, std::vector<FileLock> permits) {
        const size_t device = std::ranges::min_element(load_) - load_.begin();
        std::promise<Episode> promise;
        Play& play =
            plays_.emplace_back(Play{item, device, std::move(permits), promise.get_future(), {}});
        ++load_[device];
        ++queue.running;
        due_s_[item] = std::numeric_limits<double>::infinity();
        play.thread = std::jthread([this, item, device, &queue, promise = std::move(promise)](
                                       const std::stop_token& stop) mutable {
            interrupt_this_thread_on(stop);
            try {
                promise.set_value(shift_.play(item, device, queue.health));
            } catch (...) {
                promise.set_exception(std::current_exception());
            }
            const std::lock_guard lock(mutex_);
            any_finished_ = true;
            finished_.notify_one();
        });
    }

    void await_a_play() {
        wait_readable({}, 0);  // which notices Ctrl-C
        std::unique_lock lock(mutex_);
        finished_.wait_for(lock, dispatch_poll, [this] { return any_finished_; });
        any_finished_ = false;
    }

    /// Says whether it was over.
    bool conclude(Play& play) {
        if (play.episode.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
            return false;
        Queue& queue = queues_[plan_.items[play.item].lane];
        --load_[play.device];
        --queue.running;
        queue.due_s = due_s_[play.item] = 0;
        try {
            take_result(play);
        } catch (const RecordBusy&) {
            due_s_[play.item] = age_.elapsed_s() + busy_retry_s;
        } catch (const Rejection& rejection) {
            fail(play.item, rejection.finding.status, rejection.finding.message);
        } catch (const std::system_error& error) {
            if (is_storage_failure(error)) throw;
            fail(play.item, Status::judge_error, error.what());
        } catch (const std::exception& error) {
            fail(play.item, Status::judge_error, error.what());
        }
        return true;
    }

    void take_result(Play& play) {
        const Item& item = plan_.items[play.item];
        try {
            const Episode episode = play.episode.get();
            ledger_.refresh(play.item, watcher_);
            const Pause pause =
                episode.pause.value_or(Pause{"", "judge_error", "Its record is gone."});
            // Whatever the record says by now, it is not played twice in one run.
            ledger_.hold(play.item, pause.cause, pause.message, watcher_);
            if (queues_[item.lane].health.gives_up_after(pause))
                ledger_.stop_lane(item.lane, pause.message, watcher_);
        } catch (const UnreadableRecord&) {
            if (!mended_.insert(play.item).second) throw;
            if (const auto news = set_damaged_record_aside(plan_.folder, item.folder))
                watcher_.say(*news);
        }
    }

    void fail(size_t item, Status status, const std::string& message) {
        ledger_.refresh(item, watcher_);
        ledger_.hold(item, std::string(name_of(status)), message, watcher_);
    }

    const Plan& plan_;
    const Shift& shift_;
    Ledger& ledger_;
    Watcher& watcher_;
    Stopwatch age_;
    std::vector<Queue> queues_;  ///< for each lane
    std::vector<double> due_s_;  ///< for each item, when it may be tried; never while it is running
    std::vector<size_t> load_;   ///< for each device
    std::set<size_t> mended_;
    size_t next_lane_ = 0;
    std::mutex mutex_;
    std::condition_variable finished_;
    bool any_finished_ = false;
    std::list<Play> plays_;
};

}  // namespace

void dispatch(const Plan& plan, const Shift& shift, Ledger& ledger, Watcher& watcher) {
    Dispatcher(plan, shift, ledger, watcher).run();
}

}  // namespace warpjudge::sweep
