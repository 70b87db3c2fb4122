#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "display/terminal.hpp"
#include "judge/check.hpp"

namespace warpjudge {

/// Prints a line for each finished stage and, on a terminal, a running one for the current stage.
class ProgressLines final : public Progress {
  public:
    explicit ProgressLines(Terminal terminal);
    ~ProgressLines() override;

    void working(const std::string& stage, const std::string& activity) override;
    void finished(const Verdict& verdict) override;

  private:
    void animate(const std::stop_token& stop);
    void erase_running_line();

    Terminal terminal_;
    std::mutex mutex_;
    std::string stage_;  ///< empty between stages
    std::string activity_;
    Stopwatch stage_time_;
    std::jthread animator_;
};

}  // namespace warpjudge
