#include "judge/shared_outputs.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_shared_outputs = 256;  // each is an open file
constexpr size_t most_shared_bytes = size_t{512} << 20;

}  // namespace

SharedOutputs::Member::Member(SharedOutputs& all, std::string group)
    : all_(all), group_(std::move(group)) {
    const std::lock_guard lock(all_.mutex_);
    ++all_.groups_[group_].members;
}

SharedOutputs::Member::~Member() {
    const std::lock_guard lock(all_.mutex_);
    const auto group = all_.groups_.find(group_);
    if (--group->second.members == 0) all_.groups_.erase(group);
}

bool SharedOutputs::Member::has_company() const {
    const std::lock_guard lock(all_.mutex_);
    const Group& group = all_.groups_.at(group_);
    return group.members > 1 || !group.outputs.empty();
}

std::optional<std::pair<Expected, Parcel>> SharedOutputs::Member::find(
    const std::string& call) const {
    const std::lock_guard lock(all_.mutex_);
    const auto& outputs = all_.groups_.at(group_).outputs;
    const auto found = outputs.find(call);
    return found == outputs.end() ? std::nullopt : std::optional(found->second);
}

void SharedOutputs::Member::keep(const std::string& call, const Expected& expected,
                                 const Parcel& output) {
    const std::lock_guard lock(all_.mutex_);
    size_t count = 1;
    size_t bytes = output.size_bytes;
    for (const auto& [name, group] : all_.groups_) {
        count += group.outputs.size();
        for (const auto& entry : group.outputs) bytes += entry.second.second.size_bytes;
    }
    if (count > most_shared_outputs || bytes > most_shared_bytes) return;
    all_.groups_.at(group_).outputs.try_emplace(call, expected, output);
}

}  // namespace warpjudge
