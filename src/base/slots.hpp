#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/wait.hpp"

namespace warpjudge {

/// A semaphore that serves threads in order, so that one that wants many slots is not starved.
class Slots {
  public:
    /// Gives its slots back when it is destroyed.
    class Held {
      public:
        /// Waits for them. Throws Interrupted.
        Held(Slots& slots, size_t count) : slots_(slots), count_(count) { slots.take(count); }
        Held(const Held&) = delete;
        ~Held() {
            const std::lock_guard lock(slots_.mutex_);
            slots_.free_ += count_;
            slots_.changed_.notify_all();
        }

      private:
        Slots& slots_;
        size_t count_;
    };

    explicit Slots(size_t count) : free_(count) {}

  private:
    void take(size_t count) {
        constexpr std::chrono::milliseconds between_looks(50);
        std::unique_lock lock(mutex_);
        const auto place = waiting_.insert(waiting_.end(), count);
        const auto leave_queue = [&] {
            waiting_.erase(place);
            changed_.notify_all();
        };
        const auto has_come = [&] { return place == waiting_.begin() && free_ >= count; };
        try {
            while (!changed_.wait_for(lock, between_looks, has_come)) wait_readable({}, 0);
        } catch (const Interrupted&) {
            leave_queue();
            throw;
        }
        free_ -= count;
        leave_queue();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    size_t free_;
    std::list<size_t> waiting_;
};

}  // namespace warpjudge
