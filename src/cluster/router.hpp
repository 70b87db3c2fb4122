#pragma once

#include <list>
#include <mutex>

#include "cluster/roster.hpp"

namespace warpjudge::cluster {

struct Patience {
    /// Before a lost order is sent again. By then Ray has reported its node's other judges too.
    double after_loss_s = 1;
    /// For an order that no judge could take, as when the last GPU of its model is gone.
    double without_judge_s = 300;
};

struct Census {
    std::map<std::string, size_t> judges;  ///< that are ready, by model
    size_t jobs = 0;                       ///< of those together
    size_t starting = 0;
    size_t failures = 0;  ///< to start
    std::string last_failure;
};

/// Takes each order to a judge, and its answer back. Any thread may use it.
class Router {
  public:
    /// `send` gets a judge's number, and a line without its end. `say` gets news for the user.
    Router(std::function<void(int, const std::string&)> send,
           std::function<void(const std::string&)> say, Patience patience = {});

    /// A judge has a new number each time that it starts, so a lost one's answer is never taken.
    void hear(int judge, Report report);
    void lose_all(const std::string& why);

    /// If its judge is lost or fails, the order goes to another, once. Every failure becomes a
    /// `judge_error`. Only Interrupted is thrown, which cancels the order.
    Answer ask(Order order, const std::optional<std::string>& family, Progress& progress);

    Census census() const;

  private:
    class Call;
    struct Link {
        Place place;
        bool has_greeted = false;
    };

    bool has_another_node(const Wish& wish);

    /// Empty unless a host that only builds has room now.
    std::vector<Parcel> build_elsewhere(const Order& order, const Wish& wish, Progress& progress);

    // These need `mutex_`.
    void welcome(int judge, const Greeting& greeting);
    void lose(int judge, const std::string& why);
    void note_failure(const Place& place, const std::string& why);
    void release(int judge);
    void place_all_waiting();

    const std::function<void(int, const std::string&)> send_;
    const std::function<void(const std::string&)> say_;
    const Patience patience_;
    mutable std::mutex mutex_;  ///< for the calls' members too
    Roster roster_;
    std::map<int, Link> links_;
    std::list<Call*> waiting_;
    std::map<uint64_t, Call*> placed_;
    uint64_t last_id_ = 0;
    size_t failures_ = 0;
    std::string last_failure_;
    std::set<std::string> told_failures_;
};

}  // namespace warpjudge::cluster
