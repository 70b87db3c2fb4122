#include "scores/attempts.hpp"

#include <algorithm>
#include <cmath>

namespace warpjudge {
namespace {

class Mean {
  public:
    void add(double value) {
        sum_ += value;
        ++count_;
    }
    std::optional<double> value() const {
        if (count_ == 0) return std::nullopt;
        return sum_ / static_cast<double>(count_);
    }
    std::optional<double> exponential() const {
        const std::optional<double> mean = value();
        return mean ? std::optional(std::exp(*mean)) : std::nullopt;
    }

  private:
    double sum_ = 0;
    size_t count_ = 0;
};

double ratio_of(size_t part, size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
}

/// A few lost attempts take no figure away, but a model that made fewer on purpose gets none.
bool have_attempts_for(std::span<const Attempts> problems, size_t k) {
    constexpr double least_share = 0.8;
    size_t usable = 0;
    for (const Attempts& problem : problems) usable += std::min(problem.scored, k);
    return std::ranges::any_of(problems, [&](const Attempts& one) { return one.scored >= k; }) &&
           ratio_of(usable, k * problems.size()) >= least_share;
}

}  // namespace

std::string ProblemSet::label() const {
    if (!level) return variant.empty() ? "no level" : variant;
    return "level " + std::to_string(*level) + (variant.empty() ? "" : ", " + variant);
}

bool Conditions::agrees_with(const Conditions& other) const {
    const auto agree = [](const auto& a, const auto& b) {
        return a.empty() || b.empty() || a == b;
    };
    return agree(hardware, other.hardware) && agree(precisions, other.precisions) &&
           agree(sources, other.sources);
}

size_t Attempts::count_above(double p) const {
    if (p <= 0) return correct;
    return std::ranges::count_if(credited_speedups, [&](double speedup) { return speedup > p; });
}

double Attempts::share_above(double p) const {
    return ratio_of(count_above(p), scored);
}

std::optional<double> Attempts::best_speedup() const {
    if (credited_speedups.empty()) return std::nullopt;
    return std::ranges::max(credited_speedups);
}

double Attempts::chance_of_one_correct(size_t k) const {
    // All fail with C(n - c, k) / C(n, k), which is a product here as the coefficients overflow.
    k = std::min(k, scored);
    const size_t failed = scored - correct;
    if (failed < k) return 1;
    double all_fail = 1;
    for (size_t i = 0; i < k; ++i) all_fail *= ratio_of(failed - i, scored - i);
    return 1 - all_fail;
}

double Attempts::log_of_best_speedup(size_t k) const {
    k = std::min(k, scored);
    std::vector<double> fastest_first = credited_speedups;
    std::ranges::sort(fastest_first, std::greater());
    double mean = 0;
    double none_faster_chosen = 1;
    for (size_t i = 0; i < fastest_first.size() && fastest_first[i] > 1 && i + k <= scored; ++i) {
        const double chosen = ratio_of(k, scored - i);
        mean += none_faster_chosen * chosen * std::log(fastest_first[i]);
        none_faster_chosen *= 1 - chosen;
    }
    return mean;
}

bool are_untimed(std::span<const Attempts> problems) {
    return std::ranges::any_of(problems, [](const Attempts& one) { return one.correct > 0; }) &&
           std::ranges::all_of(problems, [](const Attempts& one) {
               return one.speedups.empty() && one.credited_speedups.empty();
           });
}

std::optional<double> fast_p(std::span<const Attempts> problems, double p) {
    if (p > 0 && are_untimed(problems)) return std::nullopt;
    Mean share;
    for (const Attempts& problem : problems) share.add(problem.share_above(p));
    return share.value();
}

size_t usual_attempts(std::span<const Attempts> problems) {
    std::vector<size_t> counts;
    for (const Attempts& problem : problems) counts.push_back(problem.scored);
    std::ranges::sort(counts, std::greater());
    return counts.empty() ? 0 : counts[counts.size() / 2];
}

std::optional<double> pass_at_k(std::span<const Attempts> problems, size_t k) {
    if (!have_attempts_for(problems, k)) return std::nullopt;
    Mean chance;
    for (const Attempts& problem : problems) chance.add(problem.chance_of_one_correct(k));
    return chance.value();
}

std::optional<double> speedup_at_k(std::span<const Attempts> problems, size_t k) {
    if (!have_attempts_for(problems, k) || are_untimed(problems)) return std::nullopt;
    Mean logarithm;
    for (const Attempts& problem : problems) logarithm.add(problem.log_of_best_speedup(k));
    return logarithm.exponential();
}

std::optional<double> geometric_mean_speedup(std::span<const Attempts> problems) {
    Mean logarithm;
    for (const Attempts& problem : problems) {
        for (const double speedup : problem.speedups) logarithm.add(std::log(speedup));
    }
    return logarithm.exponential();
}

std::optional<double> mean_speed_of_light(std::span<const Attempts> problems) {
    Mean mean;
    for (const Attempts& problem : problems) {
        for (const double share : problem.speeds_of_light) mean.add(share);
    }
    return mean.value();
}

}  // namespace warpjudge
