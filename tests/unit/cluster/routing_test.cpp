#include <future>
#include <thread>

#include "../serve/stand_in_judge.hpp"
#include "cluster/router.hpp"

namespace warpjudge::cluster {
namespace {

Greeting greeting_with(const std::string& model, size_t jobs = 1) {
    return {WARPJUDGE_VERSION, jobs, model, "9.0", std::nullopt};
}

Place place_on(const std::string& node, int gpu = 0, bool builds = false) {
    return {node, "host-" + node, std::to_string(gpu), builds};
}

TEST(Roster, AProblemGoesWhereItIsWarmUntilThatJudgeIsBusy) {
    Roster roster;
    for (const int judge : {1, 2, 3})
        roster.join(judge, place_on("a", judge), greeting_with("H", 2));
    const int first = roster.take({.subject = 7}).value();
    const int other = roster.take({.subject = 8}).value();
    EXPECT_NE(other, first);
    EXPECT_EQ(roster.take({.subject = 7}), first);  // though a third is idle
    const int second = roster.take({.subject = 7}).value();
    EXPECT_EQ(std::set({first, other, second}).size(), 3);
    for (const int judge : {first, first, other, second}) roster.release(judge);
    EXPECT_EQ(roster.take({.subject = 8}), other);
}

TEST(Roster, NoJudgeIsGivenMoreThanItsShare) {
    Roster roster;
    roster.join(1, place_on("a"), greeting_with("H", 3));
    roster.join(2, place_on("b", 0, /*builds=*/true), greeting_with("CPU", 3));
    for (size_t i = 0; i < 3 * orders_per_job; ++i) EXPECT_EQ(roster.take({}), 1);
    EXPECT_EQ(roster.take({}), std::nullopt);
    EXPECT_EQ(roster.take({.builds = true}), 2);
    EXPECT_EQ(roster.jobs(), 3);
}

TEST(Roster, AFamilyKeepsItsModelWhateverJoinsOrLeaves) {
    Roster roster(/*most_families=*/300);
    Roster restarted;
    for (int judge = 0; judge < 4; ++judge) {
        const Greeting greeting = greeting_with(judge == 0 ? "A100" : "H100");
        roster.join(judge, place_on("a", judge), greeting);
        restarted.join(10 - judge, place_on("a", judge), greeting);
    }
    std::map<std::string, std::string> models;
    size_t on_the_one = 0;
    for (int family = 0; family < 400; ++family) {
        const Wish wish{std::to_string(family)};
        const std::string model = models[*wish.family] = roster.likely_judge(wish)->greeting.model;
        EXPECT_EQ(restarted.likely_judge(wish)->greeting.model, model);
        on_the_one += model == "A100" ? 1 : 0;
    }
    EXPECT_NEAR(on_the_one, 100, 35);

    roster.leave(0);
    for (int judge = 4; judge < 40; ++judge)
        roster.join(judge, place_on("b", judge), greeting_with("B200"));
    for (auto family = models.begin(); family != std::next(models.begin(), 150); ++family) {
        const Roster::Member* judge = roster.likely_judge({family->first});
        EXPECT_EQ(judge != nullptr ? judge->greeting.model : "A100", family->second);
    }
}

/// Plays the judges' part.
class RouterTest : public testing::Test {
  protected:
    struct Sent {
        int judge = 0;
        Order order;
    };

    void join(int judge, const Place& place, const Greeting& greeting = greeting_with("H100")) {
        router.hear(judge, {.opened = place});
        router.hear(judge, {.greeting = greeting});
    }

    std::future<Answer> ask(const std::string& kernel = "",
                            const std::optional<std::string>& family = std::nullopt) {
        ToolRequest request;
        request.check.files.give(request.check.candidate_path = "kernel.py", kernel);
        std::packaged_task<Answer(std::stop_token)> task(
            [this, order = order_for(kinds::verdict, request), family](std::stop_token stop) {
                interrupt_this_thread_on(std::move(stop));
                Progress quiet;
                return router.ask(order, family, quiet);
            });
        std::future<Answer> answer = task.get_future();
        askers.emplace_back(std::move(task));
        return answer;
    }

    Sent next_sent() {
        await([this] { return count_sent() > 0; });
        const std::lock_guard lock(mutex);
        Sent first = sent.front();
        sent.pop_front();
        return first;
    }

    size_t count_sent() {
        const std::lock_guard lock(mutex);
        return sent.size();
    }

    void answer(const Sent& to, const std::string& output, std::vector<Parcel> parcels = {}) {
        router.hear(to.judge,
                    {.id = to.order.id,
                     .answer = Answer{{true, output, Verdict()}, {}, std::move(parcels)}});
    }

    std::mutex mutex;
    std::deque<Sent> sent;
    std::vector<std::string> news;
    Router router{[this](int judge, const std::string& line) {
                      const std::lock_guard lock(mutex);
                      sent.push_back({judge, read_message<Order>(line)});
                  },
                  [this](const std::string& line) { news.push_back(line); },
                  {.after_loss_s = 0, .without_judge_s = 0.5}};
    std::deque<std::jthread> askers;
};

TEST_F(RouterTest, ALostJudgesOrderGoesToAnotherNodeAndItsLateAnswerIsIgnored) {
    join(1, place_on("a", 0));
    join(2, place_on("a", 1));  // which is as dead, and not yet reported
    join(3, place_on("b"));
    auto asked = ask();
    const Sent first = next_sent();
    ASSERT_EQ(first.judge, 1);
    router.hear(1, {.closed = "The power failed."});
    const Sent second = next_sent();
    EXPECT_EQ(second.judge, 3);
    answer(first, "late");
    answer(second, "from b");
    EXPECT_EQ(asked.get().result.output, "from b");
    EXPECT_EQ(news, std::vector<std::string>{"The judge on host-a, GPU 0, is lost, with 1 job "
                                             "under way. The power failed."});
}

TEST_F(RouterTest, ASecondLossIsTheJudgesFaultAndEndsNoThirdJudge) {
    for (const int judge : {1, 2, 3}) join(judge, place_on(std::to_string(judge)));
    auto asked = ask();
    for (int loss = 0; loss < 2; ++loss) router.hear(next_sent().judge, {.closed = ""});
    EXPECT_EQ(asked.get().result.status(), Status::judge_error);
    EXPECT_EQ(count_sent(), 0);
}

TEST_F(RouterTest, AJudgeErrorIsTriedOnAnotherNodeIfThereIsOne) {
    const auto break_down = [this](const Sent& to) {
        const Answer failure = failed_answer(kinds::verdict, {codes::judge_failed, "Disk full."});
        router.hear(to.judge, {.id = to.order.id, .answer = failure});
    };
    join(1, place_on("a", 0));
    join(2, place_on("a", 1));
    auto asked = ask();
    break_down(next_sent());
    EXPECT_EQ(asked.get().result.verdict.value().error().message, "Disk full.");

    join(3, place_on("b"));
    asked = ask();
    break_down(next_sent());
    const Sent second = next_sent();
    EXPECT_EQ(second.judge, 3);
    answer(second, "from b");
    EXPECT_EQ(asked.get().result.output, "from b");
}

TEST_F(RouterTest, AFamilyWaitsForItsModelAndNeverTakesAnother) {
    join(1, place_on("a"));
    auto asked = ask("", "group");
    next_sent();
    join(2, place_on("b"), greeting_with("A100"));
    router.hear(1, {.closed = ""});
    EXPECT_EQ(asked.get().result.status(), Status::judge_error);
    asked = ask("", "group");
    join(3, place_on("c"));
    EXPECT_EQ(next_sent().judge, 3);
}

TEST_F(RouterTest, ACancelledOrderIsStoppedAndMakesRoomForOneThatOutwaitedThePatience) {
    join(1, place_on("a"));
    std::vector<uint64_t> ids;
    for (size_t i = 0; i < orders_per_job; ++i) {
        ask();
        ids.push_back(next_sent().order.id);
    }
    auto waiting = ask("last");
    sleep_for(0.9);
    EXPECT_EQ(count_sent(), 0);
    askers.front().request_stop();
    std::map<std::string, Sent> by_kind;
    for (const Sent& one : {next_sent(), next_sent()}) by_kind[one.order.kind] = one;
    EXPECT_EQ(by_kind.at(kinds::cancel).order.id, ids.front());
    answer(by_kind.at(kinds::verdict), "done");
    EXPECT_EQ(waiting.get().result.output, "done");
}

TEST_F(RouterTest, AJudgeThatIsUnfitOrOfAnotherVersionGetsNothing) {
    join(1, place_on("a"), {"0.0.1", 1, "H100", "9.0", std::nullopt});
    join(2, place_on("b"), {WARPJUDGE_VERSION, 1, "", std::nullopt, "No sandbox."});
    EXPECT_EQ(ask().get().result.status(), Status::judge_error);
    EXPECT_EQ(router.census().failures, 2);
    EXPECT_TRUE(contains(news.at(0), "It has warpjudge 0.0.1"));
    EXPECT_EQ(news.at(1), "The judge on host-b, GPU 0, cannot work. No sandbox.");
}

TEST_F(RouterTest, ABuilderBuildsForTheJudgesGpuAndItsLossCostsNothing) {
    join(1, place_on("a"));
    join(2, place_on("b", 0, /*builds=*/true), {WARPJUDGE_VERSION, 1, "CPU", {}, {}});
    ask("load_inline()");
    const Sent build = next_sent();
    EXPECT_EQ(std::tuple(build.judge, build.order.kind, build.order.capability),
              std::tuple(2, kinds::build, "9.0"));
    answer(build, "", {{"a recipe", {}, {}, {}}});
    EXPECT_EQ(next_sent().order.parcels.at(0).recipe, "a recipe");

    ask("load_inline()");
    router.hear(next_sent().judge, {.closed = ""});
    const Sent unbuilt = next_sent();
    EXPECT_EQ(std::pair(unbuilt.judge, unbuilt.order.parcels.size()), std::pair(1, size_t{0}));
}

}  // namespace
}  // namespace warpjudge::cluster
