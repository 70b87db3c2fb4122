#pragma once

#include "worker/roles/runner.hpp"

namespace warpjudge {

/// A problem's own test of an output, for one call. `_worker/checker.py` is its other half.
class Checker {
  public:
    /// Empty if the runner's model has none.
    static std::optional<Checker> of(Runner& runner, const Call& call);

    /// Whether these results have the nesting and shapes of the reference's output. Nothing else is
    /// safe to build from a contestant's description.
    static bool can_read(const Values& actual, const Values& expected);

    /// Why it rejects the output among these results, if it does.
    std::optional<std::string> objection_to(const Values& results) const;

    /// One that tests properties, such as a residual, allows other answers than the reference's.
    /// Both are false until it has run.
    bool tests_properties() const;
    bool compares_with_reference() const;

  private:
    Checker(Runner& runner, Call call, python::Object checker)
        : runner_(runner), call_(std::move(call)), checker_(std::move(checker)) {}

    Runner& runner_;
    Call call_;
    python::Object checker_;
};

}  // namespace warpjudge
