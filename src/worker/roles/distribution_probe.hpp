#pragma once

#include "worker/device/distribution.hpp"
#include "worker/roles/expectation.hpp"

namespace warpjudge {

/// The oracle's part in the test that distribution.hpp describes. It keeps only samples.
class DistributionProbe {
  public:
    /// Compares only the form of the candidate's output. If that is right, it keeps a sample, and a
    /// few of the reference's under other seeds.
    Comparison add(const Values& actual, const Expectation& expected, const Bound& bound);

    /// Lets go of the samples.
    std::optional<std::string> find_difference(const Expectation& expected, const Bound& bound);

  private:
    struct Samples {
        std::map<std::string, SampledCalls> candidate;  ///< by path
        std::map<std::string, SampledCalls> reference;
        /// For each gradient, its inner product with its source, and the outputs' with theirs.
        std::map<std::string, Series> candidates_products;
        std::map<std::string, Series> references_products;
        uint64_t calls = 0;  ///< of the reference
        bool shapes_vary = false;
    };

    Samples samples_;
};

}  // namespace warpjudge
