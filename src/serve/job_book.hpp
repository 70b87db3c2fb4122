#pragma once

#include "serve/job_queue.hpp"
#include "serve/metrics.hpp"
#include "serve/task.hpp"
#include "store/job_store.hpp"

namespace warpjudge {

/// The service's jobs. Those that have ended are in the store alone. Any thread may use it.
class JobBook {
  public:
    struct Job;
    /// Stays good after the book has forgotten the job.
    using Handle = std::shared_ptr<Job>;

    /// Gives a request's tasks, and throws BadArguments if it has none.
    using RequestReader = std::function<std::vector<Task>(const StoredRequest&)>;

    /// Beyond `jobs`, another `early_jobs` are performed, but count as queued until the judge
    /// admits them. `on_result` is called from the thread that ran the job.
    JobBook(size_t jobs, size_t early_jobs, JobStore store, Performer perform,
            ServiceMetrics& metrics, std::function<void()> on_result);

    /// Queues the jobs that an earlier service left undone.
    void resume(const RequestReader& read);

    /// Stores the request before any job starts. A batch's jobs are named ID.0, ID.1 and so on,
    /// and any other job has the request's own id.
    std::vector<Handle> add(const StoredRequest& request, std::vector<Task> tasks, bool is_batch);

    struct Earlier {
        bool is_the_same = false;
        std::vector<Handle> jobs;
    };
    /// The request that was accepted under this one's id, if any.
    std::optional<Earlier> find_earlier(const StoredRequest& request);

    /// Null if there never was such a job, or it is forgotten.
    Handle find(const std::string& id);

    /// A job that has ended stays as it is.
    void cancel(const Handle& job);

    bool has_ended(const std::vector<Handle>& jobs) const;

    /// Its JSON, for a client.
    std::string hand_out(const Handle& job);

    /// Sets `queued` and `running`.
    ServiceLoad load() const;

    /// Whether a result of the last few seconds has not been handed out.
    bool has_uncollected_result() const;

  private:
    class JobProgress;

    void run(const Handle& job, const Task& task);

    // These need `mutex_`.
    Handle handle_for(StoredJob stored) const;
    Handle admit(StoredJob stored);
    void enqueue(const Handle& job, Task task);
    void count_as_running(Job& job);
    void give_up(const Handle& job, const std::string& reason);
    void end(const Handle& job, std::string_view status, std::optional<std::string> result);
    void store_ended_jobs();

    const size_t most_running_;
    const Performer perform_;
    ServiceMetrics& metrics_;
    const std::function<void()> on_result_;
    mutable std::mutex mutex_;  ///< for the store and the jobs' members too
    JobStore store_;
    std::map<std::string, Handle> jobs_;  ///< until the store has their end
    std::vector<Handle> to_store_;        ///< empty unless the disk is failing
    std::map<std::string, Stopwatch> uncollected_;
    ServiceLoad load_;
    JobQueue queue_;  ///< last, since its jobs use the rest
};

}  // namespace warpjudge
