#include "problem/baseline.hpp"

#include "base/files.hpp"
#include "verdict/timing.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_baselines = 8;  // each has a process, and on a GPU a context

Baseline read_baseline(const std::string& word, SourceFiles& files) {
    if (word == "compile") return {word, Baseline::Kind::compiled};
    if (word == "tf32") return {word, Baseline::Kind::tf32};
    const fs::path path = word;
    if (!path.has_extension() && !path.has_parent_path() && !files.is_given(word)) {
        refuse(
            fmt::format("--baseline takes compile, tf32 and files, not '{}'.", shorten(word, 80)));
    }
    return {path.stem(), Baseline::Kind::file, files.read(word).source};
}

}  // namespace

std::vector<Baseline> read_baselines(const std::string& list, SourceFiles& files) {
    const std::vector<std::string> words = split(list, ',');
    if (words.size() > most_baselines)
        refuse(fmt::format("--baseline takes at most {} opponents.", most_baselines));
    std::vector<Baseline> baselines;
    for (const std::string& word : words) {
        Baseline baseline = read_baseline(trim(word), files);
        if (baseline.name == reference_name ||
            std::ranges::count(baselines, baseline.name, &Baseline::name) > 0) {
            refuse(fmt::format("Two opponents would be called '{}'.", baseline.name),
                   "A baseline is named after its file, so rename one, or give it only once.");
        }
        baselines.push_back(std::move(baseline));
    }
    return baselines;
}

}  // namespace warpjudge
