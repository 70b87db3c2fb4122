#include "serve/job_queue.hpp"

#include "base/wait.hpp"

namespace warpjudge {

JobQueue::JobQueue(size_t threads) {
    while (threads_.size() < threads)
        threads_.emplace_back([this](const std::stop_token& closing) { take_jobs(closing); });
}

JobQueue::~JobQueue() {
    // All before any is joined, since they may be waiting for each other.
    for (std::jthread& thread : threads_) thread.request_stop();
    const std::lock_guard lock(mutex_);
    for (auto& [id, stop] : running_) stop.request_stop();
}

JobQueue::Id JobQueue::add(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace(++last_id_, std::move(work));
    added_.notify_one();
    return last_id_;
}

void JobQueue::cancel(Id id) {
    const std::lock_guard lock(mutex_);
    waiting_.erase(id);
    if (const auto job = running_.find(id); job != running_.end()) job->second.request_stop();
}

void JobQueue::take_jobs(const std::stop_token& closing) {
    std::unique_lock lock(mutex_);
    while (added_.wait(lock, closing, [this] { return !waiting_.empty(); }) &&
           !closing.stop_requested()) {
        const auto job = waiting_.extract(waiting_.begin());
        interrupt_this_thread_on(running_[job.key()].get_token());
        lock.unlock();
        try {
            job.mapped()();
        } catch (const Interrupted& interrupted) {
            if (interrupted.signal != 0) return;  // the main thread is on its way out too
        }
        lock.lock();
        running_.erase(job.key());
    }
}

}  // namespace warpjudge
