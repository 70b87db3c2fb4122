#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace warpjudge {

/// Runs jobs in the order that they came, on a fixed number of threads. Any thread may use it.
class JobQueue {
  public:
    using Id = uint64_t;

    explicit JobQueue(size_t threads);
    JobQueue(const JobQueue&) = delete;

    /// Interrupts the running jobs and waits for them. The others never start.
    ~JobQueue();

    /// `work` may throw Interrupted, and nothing else.
    Id add(std::function<void()> work);

    /// A waiting job never starts, and a running one is interrupted at its next wait.
    void cancel(Id id);

  private:
    void take_jobs(const std::stop_token& closing);

    std::mutex mutex_;
    std::condition_variable_any added_;
    Id last_id_ = 0;
    std::map<Id, std::function<void()>> waiting_;
    std::map<Id, std::stop_source> running_;
    std::vector<std::jthread> threads_;  ///< last, since they use the rest
};

}  // namespace warpjudge
