#pragma once

// A kernel that draws other random numbers than the reference can be judged only by how its outputs
// are distributed over many calls on the same inputs.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warpjudge {

/// For each call, the same sampled elements of one output.
using SampledCalls = std::vector<std::vector<double>>;

/// The reference makes this many calls for each of the candidate's. Most only show what is usual.
constexpr size_t reference_calls_per_sample = 3;

/// Says how the two differ, if that is beyond both chance and rounding. Values that are within
/// `tolerance` of each other, as a share of their size, count as the same.
std::optional<std::string> compare_distributions(const SampledCalls& candidate,
                                                 const SampledCalls& reference, double tolerance,
                                                 const std::vector<int64_t>& shape);

/// One sum from each call.
struct Sums {
    std::vector<double> values;
    double terms_length = 0;  ///< the largest of any call, which bounds what rounding does to a sum
};

struct Series {
    Sums first;
    Sums second;
};

/// Whether two sums that move together in the reference's calls do not in the candidate's,
/// beyond chance.
bool lacks_correlation(const Series& candidate, const Series& reference);

}  // namespace warpjudge
