#pragma once

#include <condition_variable>
#include <mutex>

namespace warpjudge {

/// A semaphore that serves threads in order, so that one that wants many slots is not starved.
class Slots {
  public:
    /// Gives its slots back when it is destroyed.
    class Held {
      public:
        Held(const Held&) = delete;
        ~Held() {
            const std::lock_guard lock(slots_.mutex_);
            slots_.free_ += count_;
            slots_.changed_.notify_all();
        }

      private:
        friend Slots;
        Held(Slots& slots, size_t count) : slots_(slots), count_(count) {}

        Slots& slots_;
        size_t count_;
    };

    explicit Slots(size_t count) : free_(count) {}

    [[nodiscard]] Held take(size_t count) {
        std::unique_lock lock(mutex_);
        const size_t place = arrived_++;
        changed_.wait(lock, [&] { return place == served_ && free_ >= count; });
        ++served_;
        free_ -= count;
        changed_.notify_all();
        return {*this, count};
    }

  private:
    std::mutex mutex_;
    std::condition_variable changed_;
    size_t free_;
    size_t arrived_ = 0;
    size_t served_ = 0;
};

}  // namespace warpjudge
