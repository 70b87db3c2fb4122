#pragma once

#include "base/slots.hpp"
#include "judge/check.hpp"
#include "judge/compile.hpp"
#include "judge/court.hpp"
#include "judge/survey.hpp"

namespace warpjudge {

/// Half the cores, and from 2 to 8: a build keeps two or three busy, and eight fill one GPU.
size_t default_jobs();

struct JudgeOptions {
    size_t jobs = default_jobs();  ///< how many verdicts go on at once
    bool keep_warm = true;         ///< whether to keep workers ready for the next verdict
};

/// Gives any number of verdicts, to any number of threads. It imports PyTorch once, and keeps
/// workers ready with their device open. Every candidate still gets a process of its own.
class Judge {
  public:
    explicit Judge(const JudgeOptions& options = {});

    /// The whole verdict, once fewer than `jobs` others are going on. Every failure becomes a
    /// finding; only Interrupted is thrown.
    Verdict check(const CheckOptions& options, Progress& progress);

    /// The same, held as the docket says: with the measurements for a profile, say.
    Verdict check(const CheckOptions& options, Docket docket, Progress& progress);

    /// Is the problem fit to judge with? There is no candidate, and no timing.
    Verdict audit(const CheckOptions& options, Progress& progress);

    /// Only the candidate's builds, as one of the `jobs`.
    Verdict compile(const CompileOptions& options, Progress& progress);

    /// What "auto", "cpu" or "cuda:N" stands for here.
    Survey survey(const std::string& device, bool with_ceilings, Progress& progress);

  private:
    Slots::Held take_slots(size_t count, Progress& progress);
    Verdict hear(const CheckOptions& options, Docket docket, Progress& progress);

    const size_t jobs_;
    Slots slots_;
    Court court_;
};

}  // namespace warpjudge
