#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>

namespace warpjudge {

/// Gives the rollouts of one group the same seed, from whatever process they come. A seed is drawn
/// when its group is first named, so nobody can foresee it, and it expires once the group is
/// idle, so that the same prompt meets another in a later epoch.
class GroupSeeds {
  public:
    explicit GroupSeeds(double lifetime_s, size_t most_groups = 100'000)
        : lifetime_s_(lifetime_s), most_groups_(most_groups) {}

    /// `now_s` is from any clock that never goes back.
    uint64_t seed_for(const std::string& group, double now_s);

  private:
    struct Group {
        std::string key;
        uint64_t seed;
        double used_s;
    };

    double lifetime_s_;
    size_t most_groups_;
    std::list<Group> groups_;  ///< the longest idle first
    std::map<std::string, std::list<Group>::iterator> by_key_;
};

}  // namespace warpjudge
