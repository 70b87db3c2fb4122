#include "cluster/router.hpp"

#include <sys/eventfd.h>

#include "base/wait.hpp"
#include "log/log.hpp"
#include "problem/formats/sol.hpp"

namespace warpjudge::cluster {
namespace {

constexpr size_t most_told_failures = 100;

size_t subject_of(const Order& order, const std::string& name) {
    return name.empty() ? 0 : std::hash<std::string>()(order.files.at(name).text);
}

bool may_need_a_build(const Order& order) {
    if (order.candidate.empty() || order.kind == "static_check") return false;
    const std::string& text = order.files.at(order.candidate).text;
    const std::optional<Bundle> solution = solution_in({order.candidate, text});
    // A solution's files are compiled in a folder of each host's own.
    return !solution && (contains(text, "cpp_extension") || contains(text, "load_inline"));
}

std::string title_of(const Place& place) {
    return fmt::format("The {} on {}{}", place.builds ? "builder" : "judge", place.host,
                       place.gpu.empty() ? "" : ", GPU " + place.gpu + ",");
}

}  // namespace

/// One try of an order, from its wait for a judge until its answer. It belongs to the asking
/// thread.
class Router::Call {
  public:
    Call(Router& router, Wish wish) : wish(std::move(wish)), router_(router) {
        if (!bell_) throw_errno("make an event");
        const std::lock_guard lock(router.mutex_);
        id_ = ++router.last_id_;
        cancellation_ = dump(stored(Order{id_, kinds::cancel}));
        if (try_to_place()) return;
        router.waiting_.insert(
            this->wish.failed_node.empty() ? router.waiting_.end() : router.waiting_.begin(), this);
    }
    Call(const Call&) = delete;

    ~Call() {
        std::unique_lock lock(router_.mutex_);
        if (!judge) router_.waiting_.remove(this);
        if (router_.placed_.erase(id_) == 0) return;
        router_.release(*judge);
        lock.unlock();
        router_.send_(*judge, cancellation_);
    }

    bool is_placed() const {
        const std::lock_guard lock(router_.mutex_);
        return judge.has_value();
    }

    /// False once no judge could have taken it for too long. A busy one is awaited without limit.
    bool await_judge() {
        const double limit_s = router_.patience_.without_judge_s;
        for (Stopwatch unserved, unchecked; !is_placed(); await_bell()) {
            if (unchecked.elapsed_s() < limit_s / 60) continue;
            unchecked = {};
            const std::lock_guard lock(router_.mutex_);
            if (router_.roster_.likely_judge(wish) != nullptr) unserved = {};
            if (!judge && unserved.elapsed_s() > limit_s) return false;
        }
        return true;
    }

    /// Empty if the judge was lost.
    std::optional<Answer> exchange(Order& order, Progress& progress) {
        order.id = id_;
        router_.send_(judge.value(), dump(stored(order)));
        while (true) {
            await_bell();
            std::unique_lock lock(router_.mutex_);
            if (!router_.placed_.contains(id_)) return std::move(answer);
            const std::optional<std::string> news = std::exchange(stage, std::nullopt);
            lock.unlock();
            if (news) progress.working(*news, "on " + place.host);
        }
    }

    // These need the router's mutex.
    bool try_to_place() {
        judge = router_.roster_.take(wish);
        if (!judge) return false;
        place = router_.links_.at(*judge).place;
        router_.placed_[id_] = this;
        ring();
        return true;
    }
    void ring() const { eventfd_write(bell_.get(), 1); }

    const Wish wish;
    std::optional<int> judge;
    Place place;
    std::optional<std::string> stage;
    std::optional<Answer> answer;

  private:
    /// Unlike a condition variable, it notices a cancelled job and Ctrl-C.
    void await_bell() const {
        eventfd_t rings = 0;
        if (wait_readable({bell_.get()}, 1)) eventfd_read(bell_.get(), &rings);
    }

    Router& router_;
    const Fd bell_{eventfd(0, EFD_CLOEXEC)};
    uint64_t id_ = 0;
    std::string cancellation_;  ///< made early, since the destructor must not throw
};

Router::Router(std::function<void(int, const std::string&)> send,
               std::function<void(const std::string&)> say, Patience patience)
    : send_(std::move(send)), say_(std::move(say)), patience_(patience) {}

void Router::hear(int judge, Report report) {
    const std::lock_guard lock(mutex_);
    if (report.opened) links_[judge] = {*report.opened};
    if (!links_.contains(judge)) return;
    if (report.greeting) welcome(judge, *report.greeting);
    if (report.closed) lose(judge, *report.closed);
    for (const auto& [id, stage] : report.stages) {
        if (const auto call = placed_.find(id); call != placed_.end()) {
            call->second->stage = stage;
            call->second->ring();
        }
    }
    if (!report.answer) return;
    if (const auto call = placed_.extract(report.id)) {
        call.mapped()->answer = std::move(report.answer);
        call.mapped()->ring();
        release(judge);
    }
}

void Router::lose_all(const std::string& why) {
    const std::lock_guard lock(mutex_);
    while (!links_.empty()) lose(links_.begin()->first, why);
}

Answer Router::ask(Order order, const std::optional<std::string>& family, Progress& progress) {
    Wish wish{family, subject_of(order, order.problem)};
    if (may_need_a_build(order)) order.parcels = build_elsewhere(order, wish, progress);
    const auto fail = [&](const std::string& message) {
        return failed_answer(order.kind, {codes::judge_failed, message,
                                          "See `ray status`, and then send it again."});
    };
    std::optional<std::string> first_host;
    while (true) {
        Call call(*this, wish);
        if (!call.await_judge()) {
            return fail(fmt::format("For {:g} s the cluster has had no judge{}.",
                                    patience_.without_judge_s,
                                    family ? " with the model of device that this began on" : ""));
        }
        progress.admitted();
        const std::optional<Answer> answer = call.exchange(order, progress);
        if (first_host) {
            return answer.value_or(
                fail(fmt::format("Its judge on {} failed, and then its judge on {} was lost.",
                                 *first_host, call.place.host)));
        }
        wish.failed_node = call.place.node;
        // A node with a full disk or a broken GPU answers fast, and so would draw many orders.
        if (answer && !(is_judges_fault(answer->result) && has_another_node(wish))) return *answer;
        write_log("retry after the failure of a judge on {}", call.place.host);
        first_host = call.place.host;
        if (!answer) sleep_for(patience_.after_loss_s);
    }
}

bool Router::has_another_node(const Wish& wish) {
    const std::lock_guard lock(mutex_);
    const Roster::Member* judge = roster_.likely_judge(wish);
    return judge != nullptr && judge->place.node != wish.failed_node;
}

Census Router::census() const {
    const std::lock_guard lock(mutex_);
    const size_t starting =
        std::ranges::count_if(links_, [](const auto& link) { return !link.second.has_greeted; });
    return {roster_.count_by_model(), roster_.jobs(), starting, failures_, last_failure_};
}

std::vector<Parcel> Router::build_elsewhere(const Order& order, const Wish& wish,
                                            Progress& progress) {
    Order build = order;
    build.kind = kinds::build;
    {
        const std::lock_guard lock(mutex_);
        const Roster::Member* judge = roster_.likely_judge(wish);
        if (judge == nullptr) return {};
        build.capability = judge->greeting.capability;
    }
    Call call(*this, {.subject = subject_of(order, order.candidate), .builds = true});
    if (!call.is_placed()) return {};
    // Whatever goes wrong here, the judge builds it itself, and only the judge blames anyone.
    return call.exchange(build, progress).value_or(Answer()).parcels;
}

void Router::welcome(int judge, const Greeting& greeting) {
    Link& link = links_.at(judge);
    link.has_greeted = true;
    if (greeting.version != WARPJUDGE_VERSION) {
        return note_failure(link.place, fmt::format("It has warpjudge {}, and not {}.",
                                                    greeting.version, WARPJUDGE_VERSION));
    }
    if (greeting.obstacle) return note_failure(link.place, *greeting.obstacle);
    write_log("{} is ready", title_of(link.place));
    roster_.join(judge, link.place, greeting);
    place_all_waiting();
}

void Router::lose(int judge, const std::string& why) {
    const Link link = links_.extract(judge).mapped();
    roster_.leave(judge);
    const size_t orders = std::erase_if(placed_, [&](const auto& call) {
        if (call.second->judge == judge) call.second->ring();
        return call.second->judge == judge;
    });
    if (!link.has_greeted) return note_failure(link.place, why);
    say_(fmt::format("{} is lost, with {} under way. {}", title_of(link.place),
                     count_of(orders, "job"), why));
    place_all_waiting();  // some may have kept away from the only node that is left
}

void Router::note_failure(const Place& place, const std::string& why) {
    const std::string news = fmt::format("{} cannot work. {}", title_of(place), why);
    if (!place.builds) {
        ++failures_;
        last_failure_ = news;
    }
    // One that cannot start is tried again and again.
    if (told_failures_.size() < most_told_failures && told_failures_.insert(news).second)
        say_(news);
}

void Router::release(int judge) {
    roster_.release(judge);
    if (links_.at(judge).place.builds) return;
    for (auto call = waiting_.begin(); call != waiting_.end() && roster_.has_room(judge);)
        call = (*call)->try_to_place() ? waiting_.erase(call) : std::next(call);
}

void Router::place_all_waiting() {
    waiting_.remove_if([](Call* call) { return call->try_to_place(); });
}

}  // namespace warpjudge::cluster
