#pragma once

// A run as people and programs read it.

#include "display/terminal.hpp"
#include "sweep/ledger.hpp"

namespace warpjudge::sweep {

struct Pace {
    size_t settled = 0;  ///< since the command began
    size_t open = 0;
};

/// The time until the slowest lane is done. Empty until some item has settled.
std::optional<double> estimate_s(std::span<const Pace> lanes, double elapsed_s);

/// "40 s", "12 min", "3 h 05 min".
std::string format_wait(double seconds);

/// Prints a line for each item that settles and, on a terminal, a bar below them.
class RunDisplay final : public Watcher {
  public:
    /// Without a terminal it prints nothing, and only keeps the news.
    RunDisplay(const Plan& plan, const Ledger& ledger, std::optional<Terminal> terminal);
    RunDisplay(const RunDisplay&) = delete;
    ~RunDisplay() override { erase_bar(); }

    void settled(size_t item) override;
    void say(const std::string& news) override;
    void tick(const std::string& activity) override;

    void erase_bar();
    const std::vector<std::string>& news() const { return news_; }

  private:
    std::string time_left() const;

    const Plan& plan_;
    const Ledger& ledger_;
    std::optional<Terminal> terminal_;
    std::vector<size_t> settled_;  ///< for each lane
    std::vector<std::string> news_;
    std::string bar_;  ///< as it is on the screen
    Stopwatch age_;
    double last_settled_s_ = 0;
};

/// What the run is, and the plan's notes.
std::string opening_text(const Plan& plan, const Ledger& ledger, const Terminal& terminal);

/// A row for each model.
std::string lanes_text(const Plan& plan, const Ledger& ledger);

/// How far it has come, why the rest is left, and what to do next.
std::string closing_text(const Plan& plan, const Ledger& ledger, const Terminal& terminal);

/// docs/sweep.md gives the fields.
OrderedJson summary_json(const Plan& plan, const Ledger& ledger);
OrderedJson items_json(const Plan& plan, const Ledger& ledger);

}  // namespace warpjudge::sweep
