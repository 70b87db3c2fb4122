#include "sweep/plan.hpp"

#include <fmt/format.h>

#include "agent/terms.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "problem/problem_paths.hpp"

namespace warpjudge::sweep {
namespace {

std::string level_and_variant(const Placement& placement) {
    return (placement.level ? fmt::format("level {} ", *placement.level) : "") +
           (placement.variant ? *placement.variant + " " : "");
}

}  // namespace

std::string problem_label(const Placement& placement, const fs::path& problem) {
    return level_and_variant(placement) + problem_name(problem);
}

std::string label_of(const Item& item) {
    return fmt::format("{}, {}, sample {}", item.placement.model.value_or(""),
                       problem_label(item.placement, item.problem),
                       item.placement.sample.value_or(0));
}

std::string scopes::model(const Placement& placement) {
    return "model " + folder_name_for(placement.model.value_or(""));
}

std::string scopes::problem(const Placement& placement, const fs::path& path) {
    const std::optional<int> id = placement.problem_id;
    return level_and_variant(placement) + "problem " +
           (id ? std::to_string(*id) : problem_name(path));
}

std::string scopes::candidate(const fs::path& item_folder) {
    return "candidate " + item_folder.lexically_relative(episodes_folder_name).string();
}

Json run_terms(const Settings& settings) {
    Json terms = terms_of(settings);
    if (settings.baseline) {
        terms["baseline"] = with_baseline_paths(
            *settings.baseline, [](const fs::path& path) { return path.filename(); });
    }
    return terms;
}

CheckOptions check_of_problem(CheckOptions check, const fs::path& problem) {
    check.problem_path = problem;
    check.files.read(problem);
    if (check.baseline)
        check.baseline = replace_all(*check.baseline, "{problem}", problem_name(problem));
    hold_baselines(check);
    return check;
}

Json problem_terms(CheckOptions& check) {
    return {{"name", fs::path(check.problem_path).filename().string()},
            {"sha256", sha256_hex(check.files.read(check.problem_path).source.text)},
            {"baseline", judging_terms(check).at("baseline")}};
}

std::string folder_name_for(std::string_view name) {
    constexpr size_t most_bytes = 200;
    std::string safe(name.substr(0, most_bytes));
    for (char& c : safe) {
        const auto byte = static_cast<unsigned char>(c);
        if (byte < 0x80 && std::isalnum(byte) == 0 && c != '-' && c != '.') c = '_';
    }
    // Reports leave hidden folders out.
    return safe.empty() || safe.starts_with('.') ? "_" + safe : safe;
}

}  // namespace warpjudge::sweep
