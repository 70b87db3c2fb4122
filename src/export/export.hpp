#pragma once

#include "export/package.hpp"

namespace warpjudge {

struct ExportOptions {
    CheckOptions check;
    std::string name;
    std::string folder;
};

/// The steps of `warpjudge export`, between which a caller can print.
class Exporter {
  public:
    /// Throws Rejection for what no verdict could mend: the name, the folder or the files' format.
    explicit Exporter(ExportOptions options);

    Verdict judge(Progress& progress) { return judge_.judge(request_, progress).verdict; }

    /// Makes the package, has the judge try it, and only then writes it. Throws Rejection.
    KernelSurvey write(const Verdict& accepted, Progress& progress);

  private:
    void try_package(const Package& package, const KernelSurvey& survey, Progress& progress);

    ExportOptions options_;
    Texts runtime_;
    Request request_;
    Judge judge_{{.jobs = 1, .keep_warm = false}};
};

}  // namespace warpjudge
