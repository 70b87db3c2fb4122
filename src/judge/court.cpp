#include "judge/court.hpp"

namespace warpjudge {

Pool& Court::pool() {
    const std::lock_guard lock(mutex_);
    if (!pool_) pool_.emplace();
    return *pool_;
}

Reserve& Court::reserve_for(const std::optional<Gpu>& gpu) {
    Pool& source = pool();
    const ReserveLimits limits = warm_jobs_ > 0 ? reserve_limits(warm_jobs_, gpu) : ReserveLimits{};
    const std::lock_guard lock(mutex_);
    return reserves_.try_emplace(gpu ? gpu->uuid : "", source, gpu, limits).first->second;
}

void Court::clear_reserves() {
    const std::lock_guard lock(mutex_);
    for (auto& [device, reserve] : reserves_) reserve.clear();
}

void Court::note_ceilings_failure(const std::string& device, const std::string& failure) {
    const std::lock_guard lock(mutex_);
    ceilings_failures_[device] = failure;
}

std::optional<std::string> Court::ceilings_failure(const std::string& device) {
    const std::lock_guard lock(mutex_);
    const auto found = ceilings_failures_.find(device);
    return found == ceilings_failures_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace warpjudge
