#include "problem/problem_paths.hpp"

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_searched_bytes = size_t{2} << 20;

/// A trace set keeps them in `definitions`, or in a folder there for each kind of operator.
bool is_listed_definition(const fs::path& file) {
    const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
    return file.extension() == ".json" &&
           (folder.filename() == "definitions" || folder.parent_path().filename() == "definitions");
}

}  // namespace

bool is_problem_folder(const fs::path& path) {
    std::error_code absent;
    return fs::is_regular_file(path / "definition.json", absent) ||
           fs::is_regular_file(path / "task.yml", absent);
}

std::vector<fs::path> bundled_problems_in(const fs::path& folder) {
    std::vector<fs::path> paths;
    fs::recursive_directory_iterator entries(folder, fs::directory_options::skip_permission_denied);
    for (; entries != fs::end(entries); ++entries) {
        const fs::path& path = entries->path();
        if (path.filename().string().starts_with('.')) {
            entries.disable_recursion_pending();
        } else if (is_problem_folder(path) || is_listed_definition(path)) {
            paths.push_back(path);
            entries.disable_recursion_pending();
        }
    }
    return paths;
}

bool mentions_get_inputs(const fs::path& file) {
    return fs::is_regular_file(file) &&
           contains(read_file(file, most_searched_bytes), "get_inputs");
}

std::string problem_name(const fs::path& path) {
    // A record's problem may be gone, so the usual extensions need no disk.
    std::error_code absent;
    const bool is_file = path.extension() == ".py" || path.extension() == ".json" ||
                         fs::is_regular_file(path, absent);
    return is_file ? path.stem() : path.filename();
}

}  // namespace warpjudge
