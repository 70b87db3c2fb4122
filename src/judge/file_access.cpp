#include "judge/file_access.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "judge/solution_folder.hpp"
#include "problem/formats/sol.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {

void require_hidden_files() {
    if (sandbox_report().layers.hide_files() || View::of_system().holds("/")) return;
    throw Rejection{{codes::sandbox_too_weak,
                     "This machine has neither Landlock nor a mount namespace, so code from a "
                     "model or a run folder could read your files, and is not run."}};
}

FileAccess::FileAccess(Zygote& zygote, const Source& problem, const std::vector<Source>& kernels) {
    std::vector<fs::path> folders;
    const auto add_folders_of = [&](const Source& source) {
        // The two differ for a link.
        folders.insert(folders.end(),
                       {source.folder.value(), fs::path(real_path_of(source.path)).parent_path()});
    };
    if (problem.folder) add_folders_of(problem);
    for (const Source& kernel : kernels) {
        if (kernel.folder) {
            add_folders_of(kernel);
        } else {
            require_hidden_files();
        }
    }
    for_problem_ = folders.empty() ? zygote.installed_view() : zygote.search_path_view();
    for_models_code_ = zygote.installed_view();
    // A project may lie within a folder of software, as under /usr/local.
    for (const fs::path& folder : folders) {
        for_problem_.close(project_around(folder));
        for_models_code_.close(project_around(folder));
    }
    if (const fs::path checkout = project_around("."); checkout != ".")
        for_models_code_.close(checkout);
    if (!folders.empty()) folders.emplace_back(".");
    for (const fs::path& folder : folders) for_problem_.add_project(folder);
    // A problem that came as text could name any file.
    if (!problem.folder) return;
    for (const fs::path& blob : blobs_of(problem)) for_problem_.add(blob);
}

View FileAccess::for_kernel(const Source& kernel,
                            const std::vector<std::string>& problem_reads) const {
    View view = kernel.folder ? for_problem_ : for_models_code_;
    if (const auto folder = solution_folder_of(kernel)) view.add(*folder);
    if (kernel.folder) return view;
    for (const std::string& path : problem_reads) {
        // The list also has files that the problem was refused, and folders.
        if (for_problem_.read(path, 0)) view.add(path);
    }
    return view;
}

std::string read_log_of(const WorkerLease& lease) {
    return lease.scratch->path() / "reads";
}

std::vector<std::string> files_used_by(const WorkerLease& lease,
                                       const std::vector<BuildRecord>& builds) {
    constexpr size_t most_log_bytes = size_t{1} << 20;
    std::vector<std::string> files =
        split(read_left_file(read_log_of(lease), most_log_bytes).value_or(""), '\0');
    for (const BuildRecord& build : builds)
        files.insert(files.end(), build.report.user_files.begin(), build.report.user_files.end());
    return files;
}

void report_sandbox(Verdict& verdict) {
    const SandboxReport& sandbox = sandbox_report();
    verdict.sandbox = {sandbox.enabled, OrderedJson(Json(sandbox.layers)), sandbox.gaps(),
                       sandbox.enabled ? OrderedJson(Json(sandbox.caps)) : OrderedJson()};
    if (const auto shortfall = sandbox.shortfall())
        verdict.add({codes::sandbox_incomplete, *shortfall});
}

void warn_of_withheld_variables(const Source& source, Verdict& verdict) {
    // A model is not told even which variables are set.
    if (!source.folder || (!contains(source.text, "environ") && !contains(source.text, "getenv")))
        return;
    const Variables passed = harmless_variables();
    std::vector<std::string> names;
    for (const auto& [name, value] : own_variables()) {
        const bool is_quoted = contains(source.text, '"' + name + '"') ||
                               contains(source.text, '"' + name + "\\\"") ||
                               contains(source.text, "'" + name + "'");
        if (is_quoted && name != "_" && !passed.contains(name)) names.push_back(name);
    }
    if (names.empty()) return;
    verdict.add(
        {codes::variable_withheld,
         fmt::format(
             "{} reads {}, which the sandbox withholds. It was judged as if that were not set.",
             source.path, fmt::join(names, " and ")),
         fmt::format("To pass it on, set WARPJUDGE_SANDBOX_ENV={}.", fmt::join(names, ","))});
}

}  // namespace warpjudge
