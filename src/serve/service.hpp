#pragma once

// The HTTP service's routes, apart from its sockets. docs/service.md describes them.

#include "serve/access.hpp"
#include "serve/job_book.hpp"

namespace warpjudge {

struct ServiceLimits {
    size_t jobs = default_jobs();  ///< that run at once
    size_t queue = 256;            ///< how many more may wait
    size_t early_jobs = 0;         ///< how many of those that wait may build meanwhile
};

/// For one thread, which it never keeps waiting.
class Service {
  public:
    struct Answer {
        HttpTicket ticket;
        HttpReply reply;
    };

    /// Goes on with the jobs in `store`. `wake` is called, from other threads, when an answer may
    /// have become due.
    Service(Access access, TaskRules rules, const ServiceLimits& limits, JobStore store,
            Performer perform, std::function<void()> wake);

    void take(HttpTicket ticket, const ServedRequest& request);

    /// Cancels the jobs that this request started, unless it had a key by which to find them again.
    void hang_up(HttpTicket ticket);

    /// Each is given once.
    std::vector<Answer> due_answers();

    /// From now on new jobs are refused.
    void drain() { draining_ = true; }

    /// Whether all jobs have ended since, and their clients have had the time to fetch them.
    bool has_drained() const;

  private:
    struct Waiter {
        std::vector<JobBook::Handle> jobs;
        double patience_s = 0;
        bool is_batch = false;
        bool owns_them = false;
        Stopwatch waited = {};
    };

    void route(HttpTicket ticket, const ServedRequest& request);
    void start(HttpTicket ticket, const ServedRequest& request);
    void visit_job(HttpTicket ticket, const ServedRequest& request, const std::string& id);
    void require_room_for(size_t count) const;
    HttpReply reply_to(const Waiter& waiter, bool has_ended);
    HttpReply health() const;
    ServiceLoad load() const;

    const Access access_;
    const TaskRules rules_;
    const ServiceLimits limits_;
    bool draining_ = false;
    std::map<HttpTicket, Waiter> waiters_;
    std::vector<Answer> answers_;
    ServiceMetrics metrics_;
    JobBook book_;
};

}  // namespace warpjudge
