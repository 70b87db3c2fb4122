#include "sweep/problem_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "problem/problem_paths.hpp"
#include "sweep/plan.hpp"
#include "sweep/problem_table.hpp"

namespace warpjudge::sweep {
namespace {

std::optional<int> level_of(const fs::path& folder) {
    constexpr std::string_view prefix = "level";
    const std::string name = folder.filename();
    return name.starts_with(prefix) ? whole_number(name.substr(prefix.size())) : std::nullopt;
}

ProblemFile problem_at(const fs::path& path) {
    ProblemFile problem{path};
    const std::string name = path.filename();
    problem.id = whole_number(name.substr(0, name.find('_')));
    const fs::path folder = fs::absolute(path).lexically_normal().parent_path();
    problem.level = level_of(folder);
    if (problem.level) return problem;
    problem.level = level_of(folder.parent_path());
    if (problem.level) problem.variant = folder.filename();
    return problem;
}

void collect_problems(const fs::path& folder, std::vector<ProblemFile>& problems) {
    const bool is_level =
        level_of((fs::absolute(folder) / "").lexically_normal().parent_path()).has_value();
    std::vector<ProblemFile> here;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        const std::string name = entry.path().filename();
        if (name.starts_with('.') || name.starts_with('_') || is_problem_folder(entry)) continue;
        if (!entry.is_directory()) {
            if (name.ends_with(".py")) here.push_back(problem_at(entry));
        } else if (is_level != level_of(entry).has_value()) {
            collect_problems(entry, problems);
        }
    }
    const auto is_numbered = [](const ProblemFile& problem) { return problem.id.has_value(); };
    const auto is_helper = [&](const ProblemFile& file) {
        return !is_numbered(file) && (is_level || !mentions_get_inputs(file.path));
    };
    if (std::ranges::any_of(here, is_numbered)) std::erase_if(here, is_helper);
    problems.insert(problems.end(), here.begin(), here.end());
}

/// Outside the levels, the folders on the way to one are its variant, since names and ids recur.
void add_bundled_problems(const fs::path& root, std::vector<ProblemFile>& problems) {
    const fs::path definitions = root / "definitions";
    const fs::path folder = fs::is_directory(definitions) ? definitions : root;
    const std::vector<fs::path> paths = bundled_problems_in(folder);
    if (paths.empty()) return;
    std::erase_if(problems, [](const ProblemFile& one) { return !mentions_get_inputs(one.path); });
    for (const fs::path& path : paths) {
        ProblemFile& problem = problems.emplace_back(problem_at(path));
        const fs::path way = path.lexically_relative(folder).parent_path();
        if (!problem.level && !way.empty()) problem.variant = way;
    }
}

auto place_of(const ProblemFile& problem) {
    return std::tie(problem.level, problem.variant, problem.id);
}

const std::set<int>& ids_for(const ProblemFile& problem, const Selection& selection) {
    const int level = problem.level.value_or(-1);
    const auto& by_variant = selection.ids_by_variant_and_level;
    const auto specific = by_variant.find({problem.variant.value_or(original_variant), level});
    if (specific != by_variant.end()) return specific->second;
    const auto by_level = selection.ids_by_level.find(level);
    return by_level != selection.ids_by_level.end() ? by_level->second : selection.ids;
}

template <class Value>
void require_all(const std::set<Value>& wanted, const std::set<Value>& present, const char* noun) {
    for (const Value& value : wanted) {
        if (present.contains(value)) continue;
        refuse(fmt::format("The problems have no {} {}. They have {}.", noun, value,
                           present.empty() ? "none" : fmt::to_string(fmt::join(present, ", "))));
    }
}

std::vector<ProblemFile> in_levels_and_variants(std::vector<ProblemFile> problems,
                                                const Selection& selection) {
    std::set<int> levels;
    for (const ProblemFile& problem : problems) {
        if (problem.level) levels.insert(*problem.level);
    }
    std::set<int> named = selection.levels;
    // Beside a list of levels, the ids of the others are idle and do no harm.
    if (named.empty()) {
        for (const auto& [level, ids] : selection.ids_by_level) named.insert(level);
    }
    require_all(named, levels, "level");
    std::erase_if(problems, [&](const ProblemFile& problem) {
        return !selection.levels.empty() && !selection.levels.contains(problem.level.value_or(-1));
    });

    std::set<std::string> variants;
    for (const ProblemFile& problem : problems)
        variants.insert(problem.variant.value_or(original_variant));
    std::set<std::string> wanted = selection.variants;
    if (wanted.empty()) {
        wanted = variants.size() == 1 || levels.empty() ? variants
                                                        : std::set<std::string>{original_variant};
    }
    require_all(wanted, variants, "variant");
    std::erase_if(problems, [&](const ProblemFile& problem) {
        return !wanted.contains(problem.variant.value_or(original_variant));
    });
    return problems;
}

}  // namespace

std::vector<ProblemFile> find_problems(const fs::path& source) {
    const fs::path path = with_tables_unpacked(source);
    std::vector<ProblemFile> problems;
    try {
        if (is_problem_folder(path))
            return {problem_at((fs::absolute(path) / "").lexically_normal().parent_path())};
        if (fs::is_regular_file(path)) return {problem_at(path)};
        const fs::path folder =
            fs::is_directory(path / "KernelBench") ? path / "KernelBench" : path;
        collect_problems(folder, problems);
        add_bundled_problems(folder, problems);
    } catch (const fs::filesystem_error& error) {
        refuse(fmt::format("Cannot read the problems in {}: {}.", error.path1().string(),
                           error.code().message()),
               "Name their folder with --problems.");
    }
    if (problems.empty()) {
        refuse(path.string() + " holds no problems.",
               "Name a folder of Python files, of folders level1, level2 and so on, or of folders "
               "with definition.json or task.yml; or a Parquet or JSON-lines file.");
    }
    std::ranges::sort(problems, [](const ProblemFile& a, const ProblemFile& b) {
        return place_of(a) != place_of(b) ? place_of(a) < place_of(b) : a.path < b.path;
    });
    return problems;
}

bool is_collective(const ProblemFile& problem) {
    static const std::set<std::optional<int>> ids{2, 11, 18, 27, 34, 38};
    return problem.level == 2 && problem.variant == "popcorn" && ids.contains(problem.id);
}

fs::path suite_folder() {
    return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "suite";
}

std::vector<ProblemFile> select_problems(const std::vector<ProblemFile>& all,
                                         const Selection& selection,
                                         std::vector<std::string>& notes) {
    std::vector<ProblemFile> chosen;
    std::map<const std::set<int>*, std::set<int>> unmatched;  // for each list of ids
    size_t collectives = 0;
    for (const ProblemFile& problem : in_levels_and_variants(all, selection)) {
        const std::set<int>& ids = ids_for(problem, selection);
        unmatched.try_emplace(&ids, ids).first->second.erase(problem.id.value_or(-1));
        if (!ids.empty() && !ids.contains(problem.id.value_or(-1))) continue;
        if (selection.without_collectives && is_collective(problem)) {
            ++collectives;
        } else if (problem.id && !chosen.empty() && place_of(chosen.back()) == place_of(problem)) {
            refuse(fmt::format("{} and {} have the same id.", chosen.back().path.string(),
                               problem.path.string()),
                   "Renumber one of them.");
        } else {
            chosen.push_back(problem);
        }
    }
    for (const auto& [list, ids] : unmatched) {
        if (!ids.empty())
            notes.push_back(fmt::format("No problem has the id {}.", fmt::join(ids, " or ")));
    }
    if (collectives > 0) {
        notes.push_back(fmt::format(
            "As in PopcornBench, problems that need several GPUs are left out: {} of them.",
            collectives));
    }
    if (chosen.empty()) refuse("None of the problems is selected.", "Check the ids.");
    return chosen;
}

}  // namespace warpjudge::sweep
