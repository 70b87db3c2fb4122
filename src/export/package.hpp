#pragma once

// The files of an exported package. Its code lies where Hugging Face's `kernels` looks for it, in
// build/torch-cpu or build/torch-cuda, and a build backend of its own gives that folder to pip.

#include "export/survey.hpp"

namespace warpjudge {

using Texts = std::map<std::string, std::string>;

struct Package {
    std::string code_folder;  ///< "build/torch-cpu"
    Texts files;              ///< by their paths within the package
};

/// The Python files that every package holds. Throws Rejection if none can have that name.
Texts runtime_files_for(const std::string& name);

Package make_package(const std::string& name, const Texts& runtime, const Request& request,
                     const Verdict& verdict, const KernelSurvey& survey);

/// Throws Rejection unless the folder is new, empty or an earlier export.
void require_free_folder(const fs::path& folder);

/// Takes the place of an earlier export, and leaves whatever else was put beside that.
void write_package(const Package& package, const fs::path& folder);

/// When the kernel runs in place of the module's own `forward`, and what is shipped with it.
std::vector<std::string> describe_coverage(const Verdict& verdict, const KernelSurvey& survey);

}  // namespace warpjudge
