#pragma once

// What the workers of one verdict may read. docs/sandbox.md gives the rules to users.

#include "build/build_service.hpp"
#include "pool/lease.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// Throws Rejection if this machine's sandbox cannot keep a model's code from the user's files.
void require_hidden_files();

/// Source that lies in a file is the user's own, and reads the folders around it. Source that is
/// given as text comes from a model or a run folder, and reads only what the problem needs.
class FileAccess {
  public:
    /// Throws Rejection if the sandbox is too weak for one of the `kernels`.
    FileAccess(Zygote& zygote, const Source& problem, const std::vector<Source>& kernels);

    /// For a worker that runs the problem alone.
    const View& for_problem() const { return for_problem_; }

    /// For a worker that runs the kernel, once the problem has been seen to read these files.
    View for_kernel(const Source& kernel, const std::vector<std::string>& problem_reads) const;

  private:
    View for_problem_;
    View for_models_code_;
};

/// Where a worker lists the user's files that it reads, if it is asked to.
std::string read_log_of(const WorkerLease& lease);

/// Those, and the user's files that these builds read.
std::vector<std::string> files_used_by(const WorkerLease& lease,
                                       const std::vector<BuildRecord>& builds);

/// Records which layers of the sandbox hold, with a warning if some do not.
void report_sandbox(Verdict& verdict);

/// For the variables that are set here, that the sandbox withholds, and that the source reads.
void warn_of_withheld_variables(const Source& source, Verdict& verdict);

}  // namespace warpjudge
