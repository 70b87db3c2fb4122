#include "cluster/roster.hpp"

namespace warpjudge::cluster {
namespace {

constexpr size_t most_warm_subjects = 16;

}  // namespace

void Roster::join(int number, const Place& place, const Greeting& greeting) {
    members_.insert({number, {place, greeting}});
}

std::optional<int> Roster::take(const Wish& wish) {
    const std::optional<int> number = best_for(wish, /*needs_room=*/true);
    if (!number) return std::nullopt;
    Member& member = members_.at(*number);
    ++member.orders;
    std::erase(member.warm, wish.subject);
    member.warm.push_back(wish.subject);
    if (member.warm.size() > most_warm_subjects) member.warm.pop_front();
    return number;
}

void Roster::release(int number) {
    if (const auto member = members_.find(number); member != members_.end())
        --member->second.orders;
}

bool Roster::has_room(int number) const {
    return members_.contains(number) && members_.at(number).has_room();
}

const Roster::Member* Roster::likely_judge(const Wish& wish) {
    const std::optional<int> number = best_for(wish, /*needs_room=*/false);
    return number ? &members_.at(*number) : nullptr;
}

size_t Roster::jobs() const {
    size_t jobs = 0;
    for (const auto& [number, member] : members_)
        jobs += member.place.builds ? 0 : member.greeting.jobs;
    return jobs;
}

std::map<std::string, size_t> Roster::count_by_model() const {
    std::map<std::string, size_t> counts;
    for (const auto& [number, member] : members_) {
        if (!member.place.builds) ++counts[member.greeting.model];
    }
    return counts;
}

std::optional<int> Roster::best_for(const Wish& wish, bool needs_room) {
    const std::string* model = wish.family ? model_of(*wish.family) : nullptr;
    std::optional<int> best;
    std::tuple<bool, bool, bool, bool, size_t> best_rank;
    for (const auto& [number, member] : members_) {
        if (member.place.builds != wish.builds) continue;
        if (model != nullptr && member.greeting.model != *model) continue;
        const std::tuple rank{member.place.node == wish.failed_node, !member.has_room(),
                              member.orders >= member.greeting.jobs,
                              std::ranges::find(member.warm, wish.subject) == member.warm.end(),
                              member.orders};
        if (best && rank >= best_rank) continue;
        best = number;
        best_rank = rank;
    }
    return best && needs_room && !has_room(*best) ? std::nullopt : best;
}

const std::string* Roster::model_of(const std::string& family) {
    const std::hash<std::string> hash;
    const size_t key = hash(family);
    if (const auto known = recent_models_.find(key); known != recent_models_.end())
        return &known->second;
    std::optional<std::string> model;
    if (const auto known = older_models_.find(key); known != older_models_.end()) {
        model = known->second;
    } else {
        // Each judge draws a lot. So a model gets families in proportion to its judges, and a
        // command that is started again on the same nodes makes the same choices.
        size_t highest = 0;
        for (const auto& [number, member] : members_) {
            const size_t lot = hash(family + member.place.node + member.place.gpu);
            if (member.place.builds || lot < highest) continue;
            highest = lot;
            model = member.greeting.model;
        }
    }
    if (!model) return nullptr;
    if (recent_models_.size() >= most_families_) older_models_ = std::exchange(recent_models_, {});
    return &(recent_models_[key] = *model);
}

}  // namespace warpjudge::cluster
