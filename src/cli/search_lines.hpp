#pragma once

#include "cli/running_line.hpp"
#include "search/search.hpp"

namespace warpjudge {

/// The live view of a search: a line for each attempt and, on a terminal, a running one.
class SearchLines final : public SearchListener {
  public:
    SearchLines(Terminal terminal, const EpisodeBudgets& budgets)
        : terminal_(terminal), budgets_(budgets), line_(terminal) {}
    ~SearchLines() override { line_.replace_with(""); }

    void warned(const Finding& about_start) override;
    void began(const SearchRecord& record) override;
    void round_began(const SearchRecord& record) override;
    void working(const std::string& stage, const std::string& activity) override;
    void attempt_ended(const SearchRecord& record, size_t attempt) override;
    void overturned(size_t attempt, const Verdict& verdict) override;

  private:
    Terminal terminal_;
    EpisodeBudgets budgets_;
    RunningLine line_;
};

/// How it ended and what it cost, for a person.
std::string summary_of(const SearchRecord& record, const fs::path& folder,
                       const Terminal& terminal);

}  // namespace warpjudge
