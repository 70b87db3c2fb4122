#pragma once

#include <map>

#include "judge/judge.hpp"

namespace warpjudge {

/// Why an accepted kernel makes no package. The message completes "It cannot be exported: ".
struct CannotExport : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// What running the two files once more has shown. python/warpjudge/_export/survey.py fills it in.
struct KernelSurvey {
    std::string judged;                 ///< JSON for the package, with Python's Infinity and NaN
    std::string class_name;             ///< of the modules that `apply` takes
    size_t calls = 0;                   ///< that differ in more than their tensors' values
    std::vector<std::string> settings;  ///< "eps=1e-06"
    std::vector<std::string> varied;    ///< the saved tensors that the candidate must follow
    std::map<std::string, std::string> modules;  ///< the folder of each of the user's own
    std::vector<std::string> problem_files;      ///< that the problem reads by itself
    std::vector<std::string> input_files;        ///< that only drawing inputs reads
    std::vector<std::string> installed;          ///< the folders of imported packages
    std::vector<std::string> requirements;       ///< beside PyTorch
    std::vector<std::string> graph_safe;         ///< the passes that work in a CUDA graph
    /// The user's other files that the package needs, by their absolute paths.
    std::map<std::string, std::string> files;
};
WARPJUDGE_JSON(KernelSurvey, judged, class_name, calls, settings, varied, modules, problem_files,
               input_files, installed, requirements, graph_safe)

/// For a request whose verdict is `accepted`. Throws CannotExport.
KernelSurvey survey_kernel(WorkerPool& pool, const Request& request, const Verdict& accepted,
                           const std::string& name, Progress& progress);

}  // namespace warpjudge
