#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

namespace warpjudge {

/// Gives the rollouts of one group the same seed, from whatever process they come. A seed is drawn
/// when its group is first named, so nobody can foresee it, and it expires, so that the same prompt
/// meets another in a later epoch.
class GroupSeeds {
  public:
    explicit GroupSeeds(double lifetime_s, size_t most_groups = 100'000)
        : lifetime_s_(lifetime_s), most_groups_(most_groups) {}

    /// `now_s` is from any clock that never goes back.
    uint64_t seed_for(const std::string& group, double now_s);

  private:
    struct Draw {
        std::string key;
        double at_s;
    };

    double lifetime_s_;
    size_t most_groups_;
    std::map<std::string, uint64_t> seeds_;
    std::deque<Draw> draws_;  ///< the oldest first
};

}  // namespace warpjudge
