#pragma once

#include <deque>

#include "base/clock.hpp"
#include "serve/job_queue.hpp"
#include "serve/metrics.hpp"
#include "serve/task.hpp"

namespace warpjudge {

/// Past any of these, the oldest finished jobs are forgotten.
struct Retention {
    size_t jobs = 10'000;
    size_t result_bytes = size_t{256} << 20;
    double age_s = 3600;
};

/// The service's jobs, from their arrival until they are forgotten. Any thread may use it.
class JobBook {
  public:
    struct Job;
    /// Stays good after the book has forgotten the job.
    using Handle = std::shared_ptr<Job>;

    /// Beyond `jobs`, another `early_jobs` are performed, but count as queued until the judge
    /// admits them. `on_result` is called from the thread that ran the job.
    JobBook(size_t jobs, size_t early_jobs, Retention retention, Performer perform,
            ServiceMetrics& metrics, std::function<void()> on_result);

    Handle add(Task task);

    /// Null if there never was such a job, or it is forgotten.
    Handle find(const std::string& id);

    /// A job that has ended stays as it is.
    void cancel(const Handle& job);

    bool has_ended(const std::vector<Handle>& jobs) const;

    /// Its JSON, for a client.
    std::string hand_out(const Handle& job);

    /// Sets `queued` and `running`.
    ServiceLoad load() const;

    /// Whether a result that is younger than that has not been handed out.
    bool has_uncollected_result(double younger_than_s) const;

  private:
    class JobProgress;

    void run(const Handle& job, const Task& task);

    // These need `mutex_`.
    void count_as_running(Job& job);
    void end(const Handle& job, std::string_view status, std::optional<std::string> result);
    void forget_old_jobs();

    const size_t most_running_;
    const Retention retention_;
    const Performer perform_;
    ServiceMetrics& metrics_;
    const std::function<void()> on_result_;
    mutable std::mutex mutex_;  ///< for the jobs' members too
    std::map<std::string, Handle> jobs_;
    std::deque<Handle> ended_;  ///< the oldest first
    size_t result_bytes_ = 0;
    ServiceLoad load_;
    JobQueue queue_;  ///< last, since its jobs use the rest
};

}  // namespace warpjudge
