#include "worker/device/distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <set>
#include <span>

#include "worker/device/elements.hpp"

namespace warpjudge {
namespace {

using Calls = std::span<const std::vector<double>>;

// Chance gives this about once in a million.
constexpr double least_standard_errors = 6;
constexpr double least_relative_difference = 0.02;

/// What the reference usually gives at one place.
class Usual {
  public:
    Usual(Calls calls, size_t place, double tolerance) {
        for (const std::vector<double>& call : calls) {
            if (is_finite(call[place])) values_.push_back(call[place]);
        }
        std::ranges::sort(values_);
        const auto count = static_cast<double>(std::max<size_t>(values_.size(), 1));
        double variance = 0;
        for (const double value : values_) mean_ += value / count;
        for (const double value : values_) variance += (value - mean_) * (value - mean_) / count;
        deviation_ = std::sqrt(variance);
        rounding_ = tolerance * std::hypot(mean_, deviation_);
    }

    double mean() const { return mean_; }

    /// Widens what counts as the same, for a place whose values nearly cancel.
    void allow(double rounding) { rounding_ += rounding; }

    /// The distance between two values in standard deviations, without what rounding explains.
    double distance(double value, double from) const {
        const double beyond = std::max(fabs(value - from) - rounding_, 0.0);
        return beyond > 0
                   ? std::copysign(std::min(beyond / (deviation_ + rounding_), 4.0), value - from)
                   : 0;
    }

    double frequency_of(double value) const {
        const auto alike = std::ranges::upper_bound(values_, value + rounding_) -
                           std::ranges::lower_bound(values_, value - rounding_);
        return static_cast<double>(alike) /
               static_cast<double>(std::max<size_t>(values_.size(), 1));
    }

  private:
    std::vector<double> values_;
    double mean_ = 0;
    double deviation_ = 0;
    double rounding_ = 0;
};

/// One number for each call, which is a mean over its elements. So those need not be independent.
struct Feature {
    const char* if_larger;
    const char* if_smaller;
    double least_scale;  ///< against which a difference counts as small
    double (*of)(double value, double in_next_call, const Usual& usual);
};

constexpr std::array features{
    Feature{"more of its elements are NaN or infinite", "fewer of its elements are NaN or infinite",
            0, [](double value, double, const Usual&) { return is_finite(value) ? 0.0 : 1.0; }},
    Feature{"more of its elements are zero", "fewer of its elements are zero", 0.05,
            [](double value, double, const Usual&) { return value == 0 ? 1.0 : 0.0; }},
    Feature{"it varies more from call to call", "it varies less from call to call", 0.05,
            [](double value, double next, const Usual& usual) {
                return fabs(usual.distance(value, next));
            }},
    Feature{"its values are larger", "its values are smaller", 0.5,
            [](double value, double, const Usual& usual) {
                return std::copysign(1.0, usual.mean()) * usual.distance(value, usual.mean());
            }},
    Feature{"its values are higher", "its values are lower", 0.5,
            [](double value, double, const Usual& usual) {
                return usual.distance(value, usual.mean());
            }},
    Feature{"it gives the reference's most frequent values more often",
            "it gives values that the reference seldom or never gives", 0.05,
            [](double value, double, const Usual& usual) {
                return is_finite(value) ? usual.frequency_of(value) : 0;
            }},
    Feature{"it strays further from the reference's mean",
            "it keeps closer to the reference's mean", 0.05,
            [](double value, double, const Usual& usual) {
                return fabs(usual.distance(value, usual.mean()));
            }},
};

using Measure = std::function<double(size_t call)>;

struct Estimate {
    double mean = 0;
    double variance = 0;  ///< of that mean
};

/// From pairs of calls, so that a measure may look at both and the pairs stay independent.
Estimate estimate(size_t calls, const Measure& measure) {
    std::vector<double> means(calls / 2);
    for (size_t call = 0; call < 2 * means.size(); ++call) means[call / 2] += measure(call) / 2;
    const auto count = static_cast<double>(means.size());
    Estimate result;
    for (const double mean : means) result.mean += mean / count;
    for (const double mean : means)
        result.variance += (mean - result.mean) * (mean - result.mean) / (count * (count - 1));
    return result;
}

Estimate estimate(const Feature& feature, Calls calls, const std::vector<Usual>& usual) {
    return estimate(calls.size(), [&](size_t call) {
        double sum = 0;
        for (size_t place = 0; place < usual.size(); ++place)
            sum += feature.of(calls[call][place], calls[call ^ 1][place], usual[place]);
        return sum / static_cast<double>(usual.size());
    });
}

/// How often places that are `lag` apart stray the same way, as when they share a random number.
Estimate estimate_likeness(size_t lag, Calls calls, const std::vector<Usual>& usual) {
    return estimate(calls.size(), [&](size_t call) {
        const auto excess_at = [&](size_t place) {
            const Usual& there = usual[place];
            return std::copysign(1.0, there.mean()) *
                   there.distance(calls[call][place], there.mean());
        };
        double sum = 0;
        for (size_t place = lag; place < usual.size(); ++place)
            sum += excess_at(place) * excess_at(place - lag);
        return sum / static_cast<double>(usual.size() - lag);
    });
}

/// Zero if that is within chance, or small beside the scale.
double clear_difference(const Estimate& theirs, const Estimate& ours, double least_scale) {
    const double difference = theirs.mean - ours.mean;
    const double least =
        std::max(least_standard_errors * std::sqrt(ours.variance + theirs.variance),
                 least_relative_difference * std::max(fabs(ours.mean), least_scale));
    return fabs(difference) > least ? difference : 0;
}

/// The next element, row and batch item, and the next block of each usual size.
std::set<size_t> lags_for(const std::vector<int64_t>& shape, size_t places) {
    std::set<size_t> lags;
    for (size_t lag = 1; lag < places; lag *= 2) lags.insert(lag);
    size_t lag = 1;
    for (auto size = shape.rbegin(); size != shape.rend(); ++size) lags.insert(lag *= *size);
    std::erase_if(lags, [&](size_t each) { return each == 0 || 2 * each > places; });
    return lags;
}

/// Not where its terms cancel, as behind a norm, nor where only a rare draw changes it.
bool varies_clearly(const Sums& sums) {
    constexpr double least_range_in_lengths = 0.1;
    std::vector<double> sorted = sums.values;
    std::ranges::sort(sorted);
    const double middle_range = sorted[3 * sorted.size() / 4] - sorted[sorted.size() / 4];
    return middle_range > least_range_in_lengths * sums.terms_length;
}

/// By ranks, so that no outlier decides it.
double correlation_of(const Series& series) {
    const auto centred_ranks = [](const std::vector<double>& values) {
        std::vector<double> ranks(values.size());
        for (size_t i = 0; i < values.size(); ++i) {
            for (const double other : values) ranks[i] += (other < values[i]) - (other > values[i]);
        }
        return ranks;
    };
    const auto product = [](const std::vector<double>& a, const std::vector<double>& b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const std::vector<double> first = centred_ranks(series.first.values);
    const std::vector<double> second = centred_ranks(series.second.values);
    const double lengths = std::sqrt(product(first, first) * product(second, second));
    return lengths > 0 ? product(first, second) / lengths : 0;
}

}  // namespace

bool lacks_correlation(const Series& candidate, const Series& reference) {
    // Nearer to 1 than this, rounding decides.
    constexpr double most_correlation = 0.95;
    constexpr double least_correlation = 0.7;
    constexpr double least_lost_share = 0.5;
    if (!varies_clearly(reference.first) || !varies_clearly(reference.second) ||
        !varies_clearly(candidate.first))
        return false;
    const double wanted = correlation_of(reference);
    const double found = std::copysign(1.0, wanted) * correlation_of(candidate);
    if (fabs(wanted) < least_correlation || found > least_lost_share * fabs(wanted)) return false;
    // Fisher's transform of a correlation is about normal, with this variance.
    const auto variance = [](const Series& series) {
        return 1 / (static_cast<double>(series.first.values.size()) - 3);
    };
    return std::atanh(std::min(fabs(wanted), most_correlation)) - std::atanh(found) >
           least_standard_errors * std::sqrt(variance(candidate) + variance(reference));
}

std::optional<std::string> compare_distributions(const SampledCalls& candidate,
                                                 const SampledCalls& reference, double tolerance,
                                                 const std::vector<int64_t>& shape) {
    const Calls tested = Calls(reference).first(candidate.size());
    std::vector<Usual> usual;
    double mean_size = 0;
    for (size_t place = 0; place < candidate.front().size(); ++place) {
        usual.emplace_back(Calls(reference).subspan(candidate.size()), place, tolerance);
        mean_size += fabs(usual.back().mean()) / static_cast<double>(candidate.front().size());
    }
    for (Usual& place : usual) place.allow(tolerance * mean_size);
    for (const Feature& feature : features) {
        const double difference =
            clear_difference(estimate(feature, candidate, usual), estimate(feature, tested, usual),
                             feature.least_scale);
        if (difference != 0) return difference > 0 ? feature.if_larger : feature.if_smaller;
    }
    for (const size_t lag : lags_for(shape, usual.size())) {
        constexpr double least_scale = 5;  // so a correlation of under a tenth does not count
        const double difference =
            clear_difference(estimate_likeness(lag, candidate, usual),
                             estimate_likeness(lag, tested, usual), least_scale);
        if (difference > 0) return "different elements share their random numbers";
        if (difference < 0) return "elements that go together in the reference are drawn apart";
    }
    return std::nullopt;
}

}  // namespace warpjudge
