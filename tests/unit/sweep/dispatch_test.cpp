#include "sweep/dispatch.hpp"

#include <atomic>
#include <latch>
#include <thread>

#include "base/wait.hpp"
#include "fixture.hpp"
#include "sweep/run_text.hpp"

namespace warpjudge::sweep {
namespace {

class Dispatch : public InFolder, public Watcher {
  protected:
    using Step = std::function<Episode(EpisodeFile&, size_t item, EpisodeListener&)>;

    /// One command, whose items are played by `step` once their record is held.
    Ledger run(const Plan& plan, const Step& step, Shift shift = {1, 100, true, nullptr}) {
        open_run_folder(plan);
        Ledger ledger(plan);
        shift.play = [&](size_t item, size_t device, EpisodeListener& listener) {
            EpisodeFile file = opened_record(plan, item);
            if (file.episode()->ending) return *file.episode();
            {
                const std::lock_guard lock(mutex);
                played.push_back(item);
                ++by_device[device];
            }
            return step(file, item, listener);
        };
        dispatch(plan, shift, ledger, *this);
        return ledger;
    }

    static Episode accept(EpisodeFile& file, size_t /*item*/, EpisodeListener& listener) {
        listener.replied({});
        return end_as(file, "accepted");
    }

    static Episode pause(EpisodeFile& file, const char* cause, bool needs_user) {
        file.pause({utc_now(), cause, "It went wrong.", needs_user});
        return *file.episode();
    }

    void say(const std::string& text) override { news += text; }

    std::mutex mutex;
    std::vector<size_t> played;
    std::map<size_t, size_t> by_device;
    std::string news;
};

TEST_F(Dispatch, ThreeCommandsDoNoWorkTwiceAndKeepTheLimitsBetweenThem) {
    Plan plan = plan_of({1, 3, 3}, 8);
    plan.concurrency = 5;
    std::array<size_t, 4> running{};  // the last is of all lanes
    std::array<size_t, 4> most{};
    const auto step = [&](EpisodeFile& file, size_t item, EpisodeListener&) {
        const auto count = [&](int change) {
            const std::lock_guard lock(mutex);
            for (const size_t i : {plan.items[item].lane, size_t{3}})
                most.at(i) = std::max(most.at(i), running.at(i) += change);
        };
        count(1);
        sleep_for(0.02);
        count(-1);
        return end_as(file, "accepted");
    };
    const auto command = [&] { EXPECT_EQ(run(plan, step).counts().ended, 24); };
    {
        const std::array others{std::jthread(command), std::jthread(command)};
        command();
    }
    EXPECT_EQ(played.size(), 24);
    EXPECT_EQ(std::set(played.begin(), played.end()).size(), 24);
    EXPECT_EQ(most[0], 1);
    EXPECT_LE(std::max(most[1], most[2]), 3);
    EXPECT_LE(most[3], 5);
}

TEST_F(Dispatch, FillsItsLimitsAndSpreadsOverTheDevices) {
    std::latch all_running(6);
    const auto step = [&](EpisodeFile& file, size_t, EpisodeListener&) {
        all_running.arrive_and_wait();
        return end_as(file, "wrong");
    };
    run(plan_of({3, 3}, 3), step, {3, 100, true, nullptr});
    EXPECT_EQ(by_device, (std::map<size_t, size_t>{{0, 2}, {1, 2}, {2, 2}}));
}

TEST_F(Dispatch, APausedItemWaitsForTheNextCommandAndThenComesLast) {
    const Ledger first = run(plan_of({1}, 2), [](EpisodeFile& file, size_t item, auto& listener) {
        return item == 0 ? pause(file, "judge_error", false) : accept(file, item, listener);
    });
    EXPECT_EQ(first[0].state, Entry::State::held);
    EXPECT_EQ(first[0].outcome, "judge_error");
    EXPECT_EQ(run(plan_of({1}, 3), accept).counts().ended, 3);
    EXPECT_EQ(played, (std::vector<size_t>{0, 1, 2, 0}));
}

TEST_F(Dispatch, AModelThatIsRejectedOrNeverAnswersIsGivenUpButNotOneWithAnOutage) {
    const Plan plan = plan_of({1, 1, 1}, 7);
    const Ledger ledger = run(plan, [&](EpisodeFile& file, size_t item, auto& listener) {
        const size_t lane = plan.items[item].lane;
        if (lane != 1 && plan.items[item].placement.problem_id == 0)
            return accept(file, item, listener);
        return pause(file, "model_error", lane == 0);
    });
    EXPECT_EQ(ledger.counts(0).held, 3);
    EXPECT_EQ(ledger.counts(1).held, 3);
    EXPECT_EQ(ledger.counts(2).held, 6);
    EXPECT_EQ(ledger.stopped_lanes().size(), 2);
    EXPECT_HOLDS(closing_text(plan, ledger, {}), "3 of m0: It went wrong.");
    EXPECT_HOLDS(closing_text(plan, ledger, {}), "3 of m0: not tried");
}

TEST_F(Dispatch, ItemsThatAlwaysFailStarveNoOther) {
    const Plan plan = plan_of({1}, 4);
    open_run_folder(plan);
    for (size_t item = 0; item < 4; ++item)
        opened_record(plan, item).pause({"2000-01-01T00:00:00Z", "model_error", "", false});
    const auto step = [](EpisodeFile& file, size_t item, EpisodeListener& listener) {
        return item < 3 ? pause(file, "model_error", true) : accept(file, item, listener);
    };
    EXPECT_EQ(run(plan, step).counts().ended, 0);
    EXPECT_EQ(run(plan, step).counts().ended, 1);
}

TEST_F(Dispatch, ADamagedRecordIsKeptAndItsItemStartsAgain) {
    const Plan plan = plan_of({1}, 2);
    run(plan, accept);
    const fs::path folder = plan.folder / plan.items[1].folder;
    write_file(folder / episode_file_name, "rubbish\n");
    write_file(folder / kernel_file_name, "kept");
    EXPECT_EQ(run(plan, accept).counts().ended, 2);
    EXPECT_EQ(played, (std::vector<size_t>{0, 1, 1}));
    EXPECT_HOLDS(news, "episode.jsonl:1 cannot be read");
    std::set<std::string> kept;
    for (const auto& entry : fs::directory_iterator(folder)) {
        if (contains(entry.path().string(), ".damaged-")) kept.insert(read_file(entry));
    }
    EXPECT_EQ(kept, (std::set<std::string>{"kept", "rubbish\n"}));
}

TEST_F(Dispatch, AFullDiskStopsAllAndAnotherFaultOnlyItsItem) {
    const Plan plan = plan_of({2}, 4);
    const auto failing_with = [](int code) {
        return [code](EpisodeFile& file, size_t item, EpisodeListener& listener) {
            if (item == 1) throw std::system_error(code, std::generic_category(), "cannot write");
            if (code == ENOSPC) sleep_for(1e6);
            return accept(file, item, listener);
        };
    };
    EXPECT_THROW(run(plan, failing_with(ENOSPC)), std::system_error);
    const Ledger ledger = run(plan, failing_with(EACCES));
    EXPECT_EQ(ledger.counts().ended, 3);
    EXPECT_EQ(ledger[1].message, "cannot write: Permission denied");
}

TEST_F(Dispatch, ATaskLeavesWhatAnotherHoldsAndACommandTakesItOver) {
    const Plan plan = plan_of({2}, 3);
    open_run_folder(plan);
    std::optional<EpisodeFile> held = opened_record(plan, 0);
    EXPECT_EQ(run(plan, accept, {1, 2, false, nullptr}).counts().open, 1);

    const std::jthread holder([&] {
        sleep_for(0.2);
        held.reset();
    });
    EXPECT_EQ(run(plan, accept).counts().ended, 3);
}

TEST(Estimate, FollowsTheSlowestModel) {
    EXPECT_EQ(estimate_s(std::vector<Pace>{{0, 5}}, 10), std::nullopt);
    EXPECT_EQ(estimate_s(std::vector<Pace>{{10, 10}, {2, 18}}, 60), 540);
    EXPECT_EQ(format_wait(39.2), "40 s");
    EXPECT_EQ(format_wait(540), "9 min");
    EXPECT_EQ(format_wait(3590), "1 h 00 min");
}

}  // namespace
}  // namespace warpjudge::sweep
