#pragma once

#include <functional>

#include "problem/baseline.hpp"
#include "problem/settings.hpp"
#include "problem/source.hpp"

namespace warpjudge {

/// Is told of the user's other files that the problem, the candidate or a build read or looked for.
using OnFileRead = std::function<void(const std::string& path)>;

/// A request as a caller gives it, with its files by their names.
struct CheckOptions : Settings {
    std::string problem_path;
    std::string candidate_path;
    SourceFiles files;  ///< those that are given as text, or have been read already
    OnFileRead on_file_read;
};

/// What to measure for a profile.
struct ProfilePlan {
    std::vector<std::string> metrics;
    bool with_listings = false;  ///< of SASS and PTX
};

/// What was asked. No retry changes it.
struct Request {        // NOLINT(bugprone-exception-escape): Json's destructor allocates
    Settings settings;  ///< with a seed
    Source problem;
    std::optional<Source> candidate;  ///< unset if the problem is only audited
    std::optional<Source> opponent;   ///< another candidate, to be timed in the reference's place
    std::vector<Baseline> baselines;
    /// The reference plays the candidate, so that no failure is a candidate's.
    bool judges_problem_itself = false;
    bool is_screening = false;  ///< for `tune`: only trials and a timing, so no real verdict
    bool is_resized = false;    ///< by `--stress`
    std::optional<ProfilePlan> profile;
    OnFileRead on_file_read;
    /// What every attempt's verdict starts from. If it has an error, the rest is incomplete.
    Verdict blank;

    const Rules& rules() const { return settings.rules(); }

    /// For the timeline. Sources that came as text all have one path, so it has their hash too.
    std::string label() const;

    /// Equal for requests that one oracle can serve in turn.
    std::string problem_key() const;

    /// The candidate and every other kernel that will run.
    std::vector<Source> kernels() const;
};

enum class Subject : uint8_t { candidate, problem_alone };

/// Reads the files into `options.files`, and draws a seed if none is given.
Request read_request(CheckOptions& options, Subject subject = Subject::candidate);

/// Notes the file's name in `judged`, and then its hash. Throws Rejection.
Source read_judged_file(SourceFiles& files, const std::string& path,
                        std::optional<JudgedFile>& judged);

}  // namespace warpjudge
