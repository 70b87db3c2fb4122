#include "judge/request.hpp"

#include "base/sha256.hpp"
#include "judge/device_choice.hpp"
#include "judge/solution_folder.hpp"
#include "problem/formats/sol.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {

std::string Request::label() const {
    const Source& source = candidate ? *candidate : problem;
    return source.path + (source.folder ? "" : " " + sha256_hex(source.text).substr(0, 8));
}

std::string Request::problem_key() const {
    return settings.precision + " " + sha256_hex(problem.text);
}

std::vector<Source> Request::kernels() const {
    std::vector<Source> all;
    if (candidate) all.push_back(*candidate);
    if (opponent) all.push_back(*opponent);
    for (const Baseline& baseline : baselines) {
        if (baseline.source) all.push_back(*baseline.source);
    }
    return all;
}

Source read_judged_file(SourceFiles& files, const std::string& path,
                        std::optional<JudgedFile>& judged) {
    judged = {path, std::nullopt};
    const SourceFile& file = files.read(path);
    judged->sha256 = file.sha256;
    return unpacked(file.source);
}

Request read_request(CheckOptions& options, Subject subject) {
    const bool has_candidate = subject == Subject::candidate;
    Request request;
    Settings& settings = request.settings = options;
    if (!settings.seed)
        settings.seed = settings.rules().upstream_seeds || !has_candidate ? upstream_seed
                                                                          : fresh_verdict_seed();
    request.on_file_read = options.on_file_read;

    Verdict& verdict = request.blank;
    verdict.seed = settings.seed;
    verdict.precision = settings.precision;
    verdict.policy = settings.policy;
    verdict.tolerance = settings.tolerance;
    verdict.backward = settings.backward;
    verdict.problem = {options.problem_path, std::nullopt};
    if (has_candidate) verdict.candidate = {options.candidate_path, std::nullopt};
    try {
        parse_device(settings.device);
        request.problem = read_judged_file(options.files, options.problem_path, verdict.problem);
        check_same_definition(request.problem, request.problem, verdict);
        if (!has_candidate) return request;
        if (bundle_in(request.problem) && std::exchange(settings.stress, false)) {
            verdict.add({codes::stress_skipped,
                         "--stress was left out, since this problem has only the sizes of its own "
                         "workloads.",
                         "Add workloads with awkward and larger sizes."});
        }
        request.candidate =
            read_judged_file(options.files, options.candidate_path, verdict.candidate);
        request.judges_problem_itself =
            settings.allow_pytorch && request.candidate->text == request.problem.text;
        request.baselines = read_baselines(settings.baseline.value_or(""), options.files);
        for (Baseline& baseline : request.baselines) {
            if (!baseline.source) continue;
            baseline.source = unpacked(*baseline.source);
            // The problem runs in the baseline's worker too, and a client's must read no files.
            if (!request.problem.folder && !request.candidate->folder)
                baseline.source->folder.reset();
        }
        for (const Source& kernel : request.kernels())
            check_same_definition(request.problem, kernel, verdict);
    } catch (const Rejection& rejection) {
        verdict.add(rejection.finding);
    }
    return request;
}

}  // namespace warpjudge
