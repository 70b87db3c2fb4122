#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/slots.hpp"

namespace warpjudge {

/// Lets `jobs` verdicts have workers at once, and as many more build while they wait. Safe to use
/// from several threads.
class Admission {
  public:
    /// One workload's place, which it keeps through its retries.
    class Ticket {
      public:
        explicit Ticket(Admission& admission) : admission_(admission) {}

        /// Does nothing the second time.
        void enter() {
            if (!held_) held_.emplace(admission_.verdicts_, 1);
        }

        /// Waits until no other verdict has workers.
        void enter_alone() { held_.emplace(admission_.verdicts_, admission_.jobs_); }

        bool has_entered() const { return held_.has_value(); }
        Admission& admission() { return admission_; }

      private:
        Admission& admission_;
        std::optional<Slots::Held> held_;
    };

    explicit Admission(size_t jobs) : jobs_(jobs), verdicts_(jobs), builds_(jobs) {}

    Slots& build_slots() { return builds_; }

    /// Whether that source has been built early not long ago, and so needs no second try.
    bool has_built(const std::string& key) {
        const std::lock_guard lock(mutex_);
        return built_.contains(key);
    }

    void note_built(std::string key) {
        constexpr size_t most_keys = 1024;
        const std::lock_guard lock(mutex_);
        if (built_.size() == most_keys) built_.clear();
        built_.insert(std::move(key));
    }

  private:
    const size_t jobs_;
    Slots verdicts_;
    Slots builds_;
    std::mutex mutex_;
    std::set<std::string> built_;
};

}  // namespace warpjudge
