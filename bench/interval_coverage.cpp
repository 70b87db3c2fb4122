// How often the scores' 95% intervals hold a known truth: `interval_coverage [RUNS [DRAWS]]`.
//
// Each cell is the share of intervals that hold it. If some runs got none, the share that got one
// follows in brackets. A star marks what is outside 93 to 97%.

#include <fmt/ranges.h>

#include "../tests/unit/report/known_truth.hpp"

namespace {

using namespace warpjudge::known_truth;

std::string cell_of(const Coverage& result, size_t runs) {
    if (result.given == 0) return "-";
    const bool misses = result.percent() < 93 || result.percent() > 97;
    return fmt::format("{:.1f}{}{}", result.percent(), misses ? "*" : "",
                       result.given < runs ? fmt::format(" ({}%)", 100 * result.given / runs) : "");
}

void print_table(Trial trial) {
    std::string heading = fmt::format("samples {}, skill {}, gap {}\n{:>25}", trial.samples,
                                      trial.skill, trial.gap, "truth");
    std::vector<std::string> lines;
    for (const size_t problems : {25, 100, 250}) {
        trial.problems = problems;
        heading += fmt::format("  {:<14}", fmt::format("{} problems", problems));
        const std::vector<Coverage> results = coverage(trial);
        for (size_t i = 0; i < results.size(); ++i) {
            if (i == lines.size())
                lines.push_back(fmt::format("{:<18}{:>7.3f}", results[i].name, results[i].truth));
            lines[i] += fmt::format("  {:<14}", cell_of(results[i], trial.runs));
        }
    }
    fmt::print("{}\n{}\n\n", heading, fmt::join(lines, "\n"));
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
    Trial trial;
    if (count > 1) trial.runs = std::stoul(arguments[1]);
    if (count > 2) trial.draws = std::stoul(arguments[2]);
    // A strong, a weak and a hopeless model, each with a close rival; then a tie, and a wide gap.
    for (const auto& [skill, gap] :
         {std::pair(0.5, 0.5), {-2, 0.5}, {-4.5, 0.5}, {-1, 0}, {0.5, 3}}) {
        for (const size_t samples : {1, 5}) {
            trial.skill = skill;
            trial.gap = gap;
            trial.samples = samples;
            trial.only_pairs = gap != Trial().gap;
            ++trial.seed;
            print_table(trial);
        }
    }
}
