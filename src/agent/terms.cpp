#include "agent/terms.hpp"

#include <fmt/ranges.h>

#include "base/sha256.hpp"
#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t baseline_hash_digits = 16;

}  // namespace

std::string with_baseline_paths(const std::string& list,
                                const std::function<std::string(const fs::path&)>& changed) {
    std::vector<std::string> words = split(list, ',');
    for (std::string& word : words) {
        const fs::path path = trim(word);
        if (path.has_extension() || path.has_parent_path()) word = changed(path);
    }
    return fmt::to_string(fmt::join(words, ","));
}

void hold_baselines(CheckOptions& check) {
    if (!check.baseline) return;
    // Source that comes as text is named `kernel.py` and the like, and must not take their place.
    check.baseline = with_baseline_paths(*check.baseline, [](const fs::path& path) {
        return path.has_parent_path() ? path : "." / path;
    });
    read_baselines(*check.baseline, check.files);
}

std::vector<Baseline> baselines_of(const CheckOptions& check) {
    SourceFiles files = check.files;
    return read_baselines(check.baseline.value_or(""), files);
}

Json judging_terms(const CheckOptions& check) {
    std::vector<std::string> marks;
    for (const Baseline& baseline : baselines_of(check)) {
        marks.push_back(baseline.name);
        if (baseline.source)
            marks.back() += "@" + sha256_hex(baseline.source->text).substr(0, baseline_hash_digits);
    }
    std::ranges::sort(marks);
    Json terms = terms_of(check);
    terms["baseline"] = marks.empty() ? Json() : Json(fmt::to_string(fmt::join(marks, ",")));
    return terms;
}

Json unrecorded_terms() {
    return {{"backward", false}, {"workloads", nullptr}, {"baseline", nullptr}};
}

}  // namespace warpjudge
