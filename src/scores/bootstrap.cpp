#include "scores/bootstrap.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

namespace warpjudge {
namespace {

constexpr double least_standard_error = 1e-7;  // below it, there is only rounding

/// The draw that has this share of them at or below it.
double draw_at(std::vector<double>& draws, double share) {
    const auto rank = std::lround(share * static_cast<double>(draws.size() + 1));
    const auto place = draws.begin() + std::clamp<ptrdiff_t>(rank, 1, std::ssize(draws)) - 1;
    std::ranges::nth_element(draws, place);
    return *place;
}

class PooledMean {
  public:
    void add(const SampleSum& cluster) {
        sum_ += cluster.sum;
        count_ += cluster.count;
        sum_by_sum_ += cluster.sum * cluster.sum;
        sum_by_count_ += cluster.sum * cluster.count;
        count_by_count_ += cluster.count * cluster.count;
    }
    double value() const { return sum_ / count_; }
    /// From each cluster's residual, `sum - value() * count`.
    double standard_error() const {
        const double mean = value();
        const double squares = sum_by_sum_ - mean * (2 * sum_by_count_ - mean * count_by_count_);
        return std::sqrt(std::max(squares, 0.0)) / count_;
    }

  private:
    double sum_ = 0;
    double count_ = 0;
    double sum_by_sum_ = 0;
    double sum_by_count_ = 0;
    double count_by_count_ = 0;
};

}  // namespace

Interval mean_interval(const std::vector<double>& values, Interval range, size_t draws) {
    // The weights of equal values add up to one gamma variate, and a share has few distinct values.
    std::map<double, double> counts{{range.low, 0.5}, {range.high, 0.5}};
    for (const double value : values) ++counts[value];
    std::mt19937_64 generator(bootstrap_seed);
    std::vector<double> means(draws);
    std::vector<double> weights(draws);
    for (const auto& [value, count] : counts) {
        std::gamma_distribution<double> gamma(count);
        std::exponential_distribution<double> quicker_gamma_of_1;
        for (size_t i = 0; i < draws; ++i) {
            const double weight = count == 1 ? quicker_gamma_of_1(generator) : gamma(generator);
            means[i] += weight * value;
            weights[i] += weight;
        }
    }
    for (size_t i = 0; i < draws; ++i) means[i] /= weights[i];
    const double tail = (1 - interval_confidence) / 2;
    return {draw_at(means, tail), draw_at(means, 1 - tail)};
}

std::optional<Interval> pooled_mean_interval(std::vector<SampleSum> clusters, size_t draws) {
    if (clusters.size() < fewest_clusters) return std::nullopt;
    std::ranges::sort(clusters);
    PooledMean whole;
    for (const SampleSum& cluster : clusters) whole.add(cluster);
    if (whole.standard_error() < least_standard_error) return std::nullopt;
    std::mt19937_64 generator(bootstrap_seed);
    std::uniform_int_distribution<size_t> any(0, clusters.size() - 1);
    std::vector<double> distances(draws);  // from the mean, in each draw's own standard errors
    for (double& distance : distances) {
        PooledMean drawn;
        for (size_t i = 0; i < clusters.size(); ++i) drawn.add(clusters[any(generator)]);
        const double error = drawn.standard_error();
        distance = error < least_standard_error ? HUGE_VAL
                                                : std::abs(drawn.value() - whole.value()) / error;
    }
    const double reach = draw_at(distances, interval_confidence) * whole.standard_error();
    if (!std::isfinite(reach)) return std::nullopt;
    return Interval{whole.value() - reach, whole.value() + reach};
}

}  // namespace warpjudge
