#pragma once

// What the service must not forget when it is killed: requests, their jobs, and groups' seeds.

#include "base/clock.hpp"
#include "base/files.hpp"
#include "store/database.hpp"

namespace warpjudge {

/// Past any of these the oldest are forgotten, but never a request that has a job to do.
struct Retention {
    size_t jobs = 10'000;
    size_t result_bytes = size_t{256} << 20;
    double age_s = 3600;
    size_t groups = 100'000;
    /// A group with no job to do loses its seed, so that its prompt meets another in a later epoch.
    double group_lifetime_s = 600;
};

/// As its client sent it. It is read again after a restart.
struct StoredRequest {
    std::string id;
    std::string route;
    std::string body;

    std::string digest() const;
};

struct StoredJob {
    std::string id;
    std::string kind;
    std::optional<uint64_t> seed = std::nullopt;  ///< its group's
    size_t starts = 0;
    bool has_ended = false;
    double queued_s = 0;
    double running_s = 0;
    std::optional<std::string> result = std::nullopt;  ///< JSON; unset if it was cancelled
};

/// For one thread at a time. All members throw DatabaseError, and have then changed nothing.
class JobStore {
  public:
    static constexpr const char* file_name = "jobs.sqlite";

    /// Seconds from any start, which never go back.
    using Clock = std::function<double()>;

    /// Without a folder, nothing outlives the process. Throws Rejection if the folder is unfit.
    JobStore(
        const std::optional<fs::path>& folder, Retention retention,
        Clock uptime_s = [watch = Stopwatch()] { return watch.elapsed_s(); });

    /// A group that is new, or has expired, gets `fresh_seed`.
    uint64_t seed_for(const std::string& group, uint64_t fresh_seed);

    void accept(const StoredRequest& request, const std::vector<StoredJob>& jobs);
    void count_start(const std::string& job_id);
    void end(const StoredJob& job);

    /// Each is unset or empty if there never was such a one, or it is forgotten.
    std::optional<StoredJob> find_job(const std::string& job_id);
    std::optional<std::string> digest_of(const std::string& request_id);
    std::vector<StoredJob> jobs_of(const std::string& request_id);

    /// Visits those that have a job to do, the oldest first.
    void visit_open_requests(const std::function<void(const StoredRequest&)>& visit);

  private:
    /// Counts only the time for which a service has run, so an outage makes nothing expire.
    double now_s() const { return opened_at_s_ + uptime_s_(); }

    void prepare();
    void forget_old_requests();

    const Retention retention_;
    const Clock uptime_s_;
    double opened_at_s_ = 0;
    Database database_;
};

}  // namespace warpjudge
