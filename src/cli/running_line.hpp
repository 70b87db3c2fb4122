#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "display/terminal.hpp"

namespace warpjudge {

/// A terminal's last line, which shows what is going on and for how long. In a pipe there is none.
class RunningLine {
  public:
    explicit RunningLine(Terminal terminal);
    ~RunningLine();

    /// Its clock starts anew with each new label.
    void show(const std::string& label, const std::string& activity);

    /// Prints lasting text in its place. It is gone until the next `show`.
    void replace_with(std::string_view text);

  private:
    void animate(const std::stop_token& stop);

    Terminal terminal_;
    std::mutex mutex_;
    std::string label_;  ///< empty while nothing is shown
    std::string activity_;
    Stopwatch label_time_;
    std::jthread animator_;
};

}  // namespace warpjudge
