#include "export/export.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "problem/bundle.hpp"

namespace warpjudge {
namespace {

/// Shows all stages of the package's verdict as one.
class TrialProgress final : public Progress {
  public:
    explicit TrialProgress(Progress& outer) : outer_(outer) {}

    void working(const std::string&, const std::string& activity) override {
        outer_.working("export", "judging the package: " + activity);
    }

  private:
    Progress& outer_;
};

/// Only its values are in question, at the shapes that were judged.
Settings trial_settings(Settings settings) {
    settings.allow_pytorch = settings.no_timing = true;
    settings.stress = settings.require_device_time = false;
    settings.baseline = settings.save_failure = settings.trace = std::nullopt;
    settings.min_speedup = std::nullopt;
    return settings;
}

[[noreturn]] void refuse_failed_package(const Verdict& trial) {
    const Finding& error = trial.error();
    if (trial.status == Status::judge_error) throw Rejection{error};
    const bool has_run = trial.status == Status::wrong || trial.status == Status::unsound;
    refuse(fmt::format(
               "It cannot be exported: as a package, on a model's own parameters, it fails. {}",
               error.message),
           has_run ? "The kernel must read its parameters in every call. It cannot keep what its "
                     "constructor or an earlier call has computed from them."
                   : "In a package, the kernel finds its files beside __file__, and has its "
                     "parameters only during a call.");
}

}  // namespace

Exporter::Exporter(ExportOptions options)
    : options_(std::move(options)),
      runtime_(runtime_files_for(options_.name)),
      request_(read_request(options_.check)) {
    if (options_.folder.empty()) refuse("--out needs a folder's name.");
    require_free_folder(options_.folder);
    if (request_.blank.is_accepted() && bundle_in(request_.problem)) {
        refuse(
            fmt::format("{} is in another judge's format, and has no module to swap a kernel into.",
                        options_.check.problem_path),
            "Export takes a problem that defines Model. `warpjudge init` writes one.");
    }
}

KernelSurvey Exporter::write(const Verdict& accepted, Progress& progress) {
    try {
        KernelSurvey survey =
            survey_kernel(judge_.pool(), request_, accepted, options_.name, progress);
        const Package package = make_package(options_.name, runtime_, request_, accepted, survey);
        try_package(package, survey, progress);
        require_free_folder(options_.folder);
        write_package(package, options_.folder);
        return survey;
    } catch (const CannotExport& cause) {
        refuse(fmt::format("It cannot be exported: {}.", cause.what()),
               "docs/export.md lists what a package needs.");
    }
}

/// The verdict was on a ModelNew with parameters of its own. In a package it gets a model's.
void Exporter::try_package(const Package& package, const KernelSurvey& survey, Progress& progress) {
    const ScratchFolder scratch(cache_folder() / "scratch");
    write_package(package, scratch.path());
    const std::string varied = dump(Json(survey.varied));
    const std::string import = "\n__import__('warpjudge._export.trial')._export.trial";

    Request trial = request_;
    trial.settings = trial_settings(request_.settings);
    trial.baselines.clear();
    trial.judges_problem_itself = false;
    trial.problem.text += fmt::format("{}.vary_parameters(Model, {})\n", import, varied);
    trial.candidate = {
        scratch.path() / "package",
        fmt::format("from warpjudge._export.trial import with_package\n"
                    "ModelNew = with_package({}, {}, Model, {})\n",
                    dump(Json(options_.name)),
                    dump(Json((scratch.path() / package.code_folder).string())), varied),
        scratch.path()};
    std::set<std::string> read;
    trial.on_file_read = [&](const std::string& path) {
        read.insert(fs::path(path).lexically_normal());
    };
    TrialProgress shown(progress);
    const Verdict verdict = judge_.judge(trial, shown).verdict;
    if (!verdict.is_accepted()) refuse_failed_package(verdict);

    for (const std::string& path : survey.problem_files)
        read.erase(fs::path(path).lexically_normal());
    for (const std::string& path : read) {
        if (!survey.files.contains(path)) continue;
        throw CannotExport(fmt::format(
            "it would go on reading {}, and not the package's copy. Find that file from __file__",
            path));
    }
}

}  // namespace warpjudge
