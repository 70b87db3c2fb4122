#pragma once

// Made-up runs whose true scores are known. A run draws its problems from a large population, and
// the truth is the score of all of it.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "scores/estimates.hpp"

namespace warpjudge::known_truth {

/// Two models' attempts, problem by problem.
using Pair = std::array<std::vector<Attempts>, 2>;

struct Trial {
    double skill = 0;  ///< the first model's log odds of a correct kernel on a middling problem
    double gap = 0.5;  ///< by how much the second model's are lower; its kernels are slower too
    size_t samples = 1;
    size_t problems = 0;
    bool only_pairs = false;
    size_t runs = 1000;
    size_t draws = bootstrap_draws;
    uint64_t seed = 0;
};

/// Problems differ widely in how hard they are and in what there is to gain, and one in twelve has
/// a large gain. Each model has its own luck with a problem.
inline Pair population(const Trial& trial, size_t problems, std::mt19937_64& generator) {
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> uniform;
    Pair models;
    for (size_t i = 0; i < problems; ++i) {
        const double ease = trial.skill + 2 * normal(generator);
        double gain = 0.5 * normal(generator);
        if (uniform(generator) < 1.0 / 12) gain += 0.5 + 1.5 * uniform(generator);
        const double reference_share_of_light = 0.05 + 0.5 * uniform(generator);
        for (const size_t model : {0, 1}) {
            const double behind = model == 0 ? 0 : trial.gap;
            const double chance = 1 / (1 + std::exp(behind - ease + 0.7 * normal(generator)));
            const double own_gain = gain - 0.2 * behind + 0.2 * normal(generator);
            Attempts& attempts = models.at(model).emplace_back();
            for (; attempts.scored < trial.samples; ++attempts.scored) {
                if (uniform(generator) >= chance) continue;
                const double speedup = std::exp(own_gain + 0.3 * normal(generator));
                ++attempts.correct;
                attempts.speedups.push_back(speedup);
                attempts.speeds_of_light.push_back(
                    std::min(reference_share_of_light * speedup, 1.0));
            }
            attempts.credited_speedups = attempts.speedups;
        }
    }
    return models;
}

struct Kind {
    std::string name;
    std::function<Estimate(const Estimator&, const Pair&)> estimate;

    bool is_paired() const { return name.starts_with("paired"); }
};

inline std::vector<Kind> kinds(size_t samples) {
    std::vector<Kind> all{
        {"fast_0", [](auto& by, auto& run) { return by.fast_p(run[0], 0); }},
        {"fast_1", [](auto& by, auto& run) { return by.fast_p(run[0], 1); }},
        {"fast_2", [](auto& by, auto& run) { return by.fast_p(run[0], 2); }},
        {"speedup@1", [](auto& by, auto& run) { return by.speedup_at_k(run[0], 1); }},
        {"speedup", [](auto& by, auto& run) { return by.geometric_mean_speedup(run[0]); }},
        {"of light", [](auto& by, auto& run) { return by.mean_speed_of_light(run[0]); }},
        {"paired fast_0",
         [](auto& by, auto& run) { return by.fast_p_difference(run[0], run[1], 0); }},
        {"paired fast_1",
         [](auto& by, auto& run) { return by.fast_p_difference(run[0], run[1], 1); }},
        {"paired speedup@1",
         [](auto& by, auto& run) { return by.speedup_at_1_ratio(run[0], run[1]); }}};
    if (samples == 1) return all;
    all.push_back({"pass@" + std::to_string(samples),
                   [=](auto& by, auto& run) { return by.pass_at_k(run[0], samples); }});
    all.push_back({"speedup@" + std::to_string(samples),
                   [=](auto& by, auto& run) { return by.speedup_at_k(run[0], samples); }});
    return all;
}

struct Coverage {
    std::string name;
    double truth = 0;
    size_t given = 0;  ///< runs that got an interval
    size_t held = 0;   ///< those whose interval holds the truth

    double percent() const { return 100 * static_cast<double>(held) / static_cast<double>(given); }
};

inline std::vector<Coverage> coverage(const Trial& trial) {
    constexpr size_t population_size = 20'000;
    std::mt19937_64 generator(trial.seed);
    const Pair everything = population(trial, population_size, generator);
    std::vector<Kind> all = kinds(trial.samples);
    if (trial.only_pairs) std::erase_if(all, [](const Kind& kind) { return !kind.is_paired(); });
    std::vector<Coverage> results;
    results.reserve(all.size());
    for (const Kind& kind : all)
        results.push_back({kind.name, kind.estimate({.draws = 1}, everything).value.value()});
    std::uniform_int_distribution<size_t> any(0, population_size - 1);
    for (size_t number = 0; number < trial.runs; ++number) {
        Pair run;
        for (size_t i = 0; i < trial.problems; ++i) {
            const size_t drawn = any(generator);
            for (const size_t model : {0, 1}) run.at(model).push_back(everything.at(model)[drawn]);
        }
        for (size_t i = 0; i < all.size(); ++i) {
            const Estimate estimate = all[i].estimate({trial.draws}, run);
            if (!estimate.interval) continue;
            ++results[i].given;
            if (!estimate.rules_out(results[i].truth)) ++results[i].held;
        }
    }
    return results;
}

}  // namespace warpjudge::known_truth
