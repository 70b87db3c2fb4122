#pragma once

#include "judge/attempt.hpp"
#include "judge/compile.hpp"

namespace warpjudge {

/// Half the cores, and from 2 to 8: a build keeps two or three busy, and eight fill one GPU.
size_t default_jobs();

/// How many requests a caller should have under way for each job. Those that wait build meanwhile,
/// and one that does not compile is answered at once.
constexpr size_t requests_per_job = 8;

struct JudgeOptions {
    size_t jobs = default_jobs();  ///< how many verdicts have workers at once
    bool keep_warm = true;         ///< whether to keep workers ready for the next verdict
    Machine& machine = Machine::real();
};

/// Gives any number of verdicts, to any number of threads. It imports PyTorch once, and keeps
/// workers ready with their device open. Every candidate still gets a process of its own.
/// Every failure becomes a finding; only Interrupted is thrown.
class Judge {
  public:
    explicit Judge(const JudgeOptions& options = {});

    /// Judges every workload, once fewer than `jobs` other verdicts are going on.
    Judgement judge(const Request& request, Progress& progress);

    Verdict check(CheckOptions options, Progress& progress) {
        return judge(read_request(options), progress).verdict;
    }

    /// Is the problem fit to judge with? There is no candidate, and no timing.
    Verdict audit(CheckOptions options, Progress& progress) {
        return judge(read_request(options, Subject::problem_alone), progress).verdict;
    }

    /// Only the candidate's builds.
    Verdict compile(const CompileOptions& options, Progress& progress);

    WorkerPool& pool() { return pool_; }

  private:
    Judgement judge_with_retries(const Request& request, Progress& progress);

    Admission admission_;
    SharedOutputs shared_outputs_;
    WorkerPool pool_;
};

}  // namespace warpjudge
