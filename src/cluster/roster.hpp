#pragma once

#include <deque>
#include <unordered_map>

#include "cluster/messages.hpp"

namespace warpjudge::cluster {

/// What decides which judge an order goes to.
struct Wish {
    /// Orders of one family stay on one model of GPU, since their speedups will be compared.
    std::optional<std::string> family = std::nullopt;
    size_t subject = 0;  ///< a hash of what a judge keeps warm: the problem, or a build's source
    bool builds = false;
    std::string failed_node = {};  ///< which it keeps away from, if any other node will do
};

/// The judges that are ready, and the rule by which an order is given to one. Where they run, and
/// how many there are, is Ray's matter. For one thread at a time.
class Roster {
  public:
    struct Member {
        Place place;
        Greeting greeting;
        size_t orders = 0;
        std::deque<size_t> warm = {};  ///< subjects, the latest last

        bool has_room() const { return orders < greeting.jobs * orders_per_job; }
    };

    explicit Roster(size_t most_families = 100'000) : most_families_(most_families) {}

    void join(int number, const Place& place, const Greeting& greeting);
    void leave(int number) { members_.erase(number); }

    /// Counts the order against a judge: one with a free job before one without, then one that has
    /// its subject warm, and then the least busy. Empty if none has room.
    std::optional<int> take(const Wish& wish);
    void release(int number);
    bool has_room(int number) const;

    /// The one that `take` would choose if all had room. Null if no judge could take it.
    const Member* likely_judge(const Wish& wish);

    /// Of those that judge.
    size_t jobs() const;
    std::map<std::string, size_t> count_by_model() const;

  private:
    std::optional<int> best_for(const Wish& wish, bool needs_room);

    /// Chooses it, the first time that there is any judge.
    const std::string* model_of(const std::string& family);

    const size_t most_families_;
    std::map<int, Member> members_;
    // Families' models by their hashes. When the recent ones are too many, they replace the older.
    std::unordered_map<size_t, std::string> recent_models_;
    std::unordered_map<size_t, std::string> older_models_;
};

}  // namespace warpjudge::cluster
