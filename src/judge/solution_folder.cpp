#include "judge/solution_folder.hpp"

#include <chrono>

#include "base/sha256.hpp"
#include "judge/blame.hpp"
#include "problem/formats/sol.hpp"
#include "problem/formats/sol_solution.hpp"

namespace warpjudge {
namespace {

constexpr std::chrono::hours solution_lifetime{24};  // since its last use

fs::path folder_for_files(const std::vector<Bundle::File>& files) {
    Json contents;
    for (const Bundle::File& file : files) contents.push_back({file.path, file.text});
    // With two levels, each search for old solutions lists only a few of many.
    const std::string hash = sha256_hex(dump(contents));
    return fs::weakly_canonical(cache_folder()) / "solutions" / hash.substr(0, 2) /
           hash.substr(2, 30);
}

void remove_old_solutions(const fs::path& parent) {
    std::error_code gone;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
        const auto used = entry.last_write_time(gone);
        if (!gone && used < fs::file_time_type::clock::now() - solution_lifetime)
            fs::remove_all(entry.path(), gone);
    }
}

bool holds_files(const fs::path& folder, const std::vector<Bundle::File>& files) {
    return std::ranges::all_of(files, [&](const Bundle::File& file) {
        return read_left_file(folder / file.path, file.text.size() + 1) == file.text;
    });
}

void write_solution(const fs::path& folder, const std::vector<Bundle::File>& files) {
    fs::create_directories(folder.parent_path());
    const FileLock lock = FileLock::acquire(cache_folder() / "solutions.lock");
    if (!holds_files(folder, files)) {
        remove_old_solutions(folder.parent_path());
        for (const Bundle::File& file : files) {
            fs::create_directories((folder / file.path).parent_path());
            write_file(folder / file.path, file.text);
        }
    }
    fs::last_write_time(folder, fs::file_time_type::clock::now());
}

}  // namespace

std::optional<fs::path> solution_folder_of(const Source& kernel) {
    const std::optional<Bundle> solution = solution_in(kernel);
    return solution ? std::optional(folder_for_files(solution->files)) : std::nullopt;
}

Source unpacked(Source kernel) {
    std::optional<Bundle> solution = solution_in(kernel);
    if (!solution) return kernel;
    // The text may have come as a bundle already, which no reader has checked.
    if (!std::ranges::all_of(solution->files, is_inner_path, &Bundle::File::path))
        throw Rejection{{codes::unreadable_file, kernel.path + " has a file outside its folder."}};
    try {
        const fs::path folder = folder_for_files(solution->files);
        write_solution(folder, solution->files);
        solution->details["folder"] = folder.string();
    } catch (const std::system_error& error) {
        throw Rejection{blame_machine(error)};
    }
    kernel.text = solution->to_text();
    return kernel;
}

Finding without_solution_folder(Finding finding, const Source& kernel) {
    const std::optional<fs::path> folder = solution_folder_of(kernel);
    if (!folder) return finding;
    const std::string start = *folder / "";
    finding.message = replace_all(finding.message, start, "");
    if (finding.location) finding.location->path = replace_all(finding.location->path, start, "");
    return finding;
}

}  // namespace warpjudge
