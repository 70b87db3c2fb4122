#pragma once

// Finding problems in a folder that is laid out as one of the benchmarks' is.

#include <map>
#include <set>
#include <vector>

#include "base/files.hpp"

namespace warpjudge::sweep {

/// KernelBench's own problems, which PopcornBench keeps in a folder of this name.
constexpr const char* original_variant = "original";

struct ProblemFile {
    fs::path path;
    std::optional<int> level = std::nullopt;
    std::optional<std::string> variant = std::nullopt;  ///< unset if it lies in no such folder
    std::optional<int> id = std::nullopt;
};

/// `source` is a checkout that has `KernelBench/`, a folder of `level<N>` folders, one level, one
/// variant, a plain folder, one file or a table (problem_table.hpp). Where a folder has files named
/// `<id>_<name>.py`, its others are no problems. Those of other formats are found at any depth.
/// They come by level, variant and id. Throws Rejection if there are none.
std::vector<ProblemFile> find_problems(const fs::path& source);

/// The problems that are installed with the program.
fs::path suite_folder();

/// Whether PopcornBench runs it only on several GPUs.
bool is_collective(const ProblemFile& problem);

/// Whatever is empty takes all.
struct Selection {
    std::set<int> levels;
    /// By default `original`, where levels have a choice.
    std::set<std::string> variants;
    // The most specific of these applies.
    std::set<int> ids;
    std::map<int, std::set<int>> ids_by_level;
    std::map<std::pair<std::string, int>, std::set<int>> ids_by_variant_and_level;
    /// Leaves out those that PopcornBench runs only on several GPUs.
    bool without_collectives = false;
};

/// Throws Rejection for a level or a variant that is not there, and if nothing is left. An id that
/// is not there gets a note.
std::vector<ProblemFile> select_problems(const std::vector<ProblemFile>& all,
                                         const Selection& selection,
                                         std::vector<std::string>& notes);

}  // namespace warpjudge::sweep
