#include "serve/group_seeds.hpp"

#include "base/sha256.hpp"
#include "judge/seeds.hpp"

namespace warpjudge {

uint64_t GroupSeeds::seed_for(const std::string& group, double now_s) {
    const auto forget_oldest = [this] {
        seeds_.erase(draws_.front().key);
        draws_.pop_front();
    };
    while (!draws_.empty() && now_s - draws_.front().at_s >= lifetime_s_) forget_oldest();
    const std::string key = sha256_hex(group);  // of a bounded size
    if (const auto known = seeds_.find(key); known != seeds_.end()) return known->second;
    if (draws_.size() >= most_groups_) forget_oldest();
    draws_.push_back({key, now_s});
    return seeds_[key] = fresh_verdict_seed();
}

}  // namespace warpjudge
