#include <gtest/gtest.h>

#include <atomic>
#include <set>

#include "base/sha256.hpp"
#include "base/wait.hpp"
#include "search/parents.hpp"
#include "stand_ins.hpp"

namespace warpjudge {
namespace {

using Numbers = std::vector<size_t>;

/// The model submits, at once, a kernel that is 1x faster than the one that it is shown.
struct SearchTest : testing::Test {
    SearchTest() {
        options.shape = {.population = 2, .attempt_turns = 1};
        options.episode.budgets = {.turns = 6, .tool_calls = 100};
        submit([](double speed) { return kernel_with(speed + 1); });
    }

    void submit(const std::function<std::string(double shown_speed)>& write) {
        stand_ins.model = [this, write](const Conversation& conversation) {
            ++asked;
            const double shown = speed_written_in(task_in(conversation)).value_or(1);
            return reply_with_call(submit_tool_name, write(shown));
        };
    }

    void start_from(const std::string& code) {
        options.start_path = scratch.path() / "mine.py";
        write_file(*options.start_path, code);
    }

    SearchRecord run() {
        SearchListener quiet;
        return run_search(stand_ins, options, quiet);
    }

    std::string refusal() {
        try {
            run();
        } catch (const Rejection& rejection) {
            return rejection.finding.message;
        }
        return "";
    }

    std::string kernel_file() const { return read_file(folder / kernel_file_name); }

    std::string task_of(size_t attempt) const {
        return read_episode(folder / attempt_folder(attempt) / episode_file_name)
            ->turns.at(0)
            .prompt;
    }

    ScratchFolder scratch{fs::temp_directory_path() / "warpjudge-tests"};
    fs::path folder = scratch.path() / "search";
    SearchOptions options{stand_in_options(folder)};
    StandIns stand_ins;
    std::atomic<size_t> asked = 0;
};

TEST_F(SearchTest, EachRoundBuildsOnTheBestKernelAndItsProfile) {
    start_from("\xEF\xBB\xBF" + replace_all(kernel_with(10), "\n", "\r\n"));
    const SearchRecord record = run();
    EXPECT_EQ(record.ending->reason, SearchEnd::out_of_turns);
    EXPECT_EQ(record.ending->verdict->speedup()->ratio, 13);
    EXPECT_EQ(kernel_file(), kernel_with(13));
    EXPECT_EQ(record.attempts[0].kernel->code, kernel_with(10));
    EXPECT_EQ(std::tuple(asked.load(), record.cost().turns, record.cost().tokens),
              std::tuple(6U, 6U, 600));
    EXPECT_EQ(record.cost().time_s, 1 + 3 * 3) << "a round takes as long as its longest attempt";
    EXPECT_PRED2(contains, task_of(1), "profile_kernel of 10");
    EXPECT_PRED2(contains, task_of(3), "profile_kernel of 11");
}

TEST_F(SearchTest, TheAttemptsOfARoundAskAtOnce) {
    options.episode.budgets.turns = 2;
    submit([this](double /*speed*/) {
        for (const Stopwatch waited; asked < 2 && waited.elapsed_s() < 20;) sleep_for(0.001);
        return kernel_with(static_cast<double>(asked));
    });
    const SearchRecord record = run();
    for (const size_t number : {1, 2})
        EXPECT_EQ(record.attempts[number].kernel->code, kernel_with(2));
}

TEST_F(SearchTest, StopsAtTheFloor) {
    stand_ins.floor_speed = 3;
    EXPECT_EQ(run().ending->reason, SearchEnd::at_floor);
    EXPECT_EQ(asked, 4);
}

TEST_F(SearchTest, AsksNoModelIfTheUsersKernelIsAtTheFloor) {
    stand_ins.floor_speed = 3;
    start_from(kernel_with(3));
    EXPECT_EQ(run().ending->attempt, 0);
    EXPECT_EQ(asked, 0);
}

TEST_F(SearchTest, AKernelThatFailsOnFreshInputsGivesWayWithItsCopies) {
    options.episode.budgets.turns = 4;
    submit([](double speed) { return kernel_with(speed + 1, speed > 1 ? "lucky" : ""); });
    const SearchRecord record = run();
    EXPECT_EQ(record.ending->attempt, 1);
    EXPECT_EQ(kernel_file(), kernel_with(2));
    EXPECT_EQ(record.ranking(), (Numbers{1, 2}));
}

TEST_F(SearchTest, GoesOnIfTheKernelAtTheFloorFailsOnFreshInputs) {
    stand_ins.floor_speed = 5;
    start_from(kernel_with(5, "lucky"));
    submit([](double /*speed*/) { return kernel_with(2); });
    EXPECT_EQ(run().ending->reason, SearchEnd::out_of_turns);
    EXPECT_EQ(kernel_file(), kernel_with(2));
    EXPECT_PRED2(contains, task_of(1), "mend it first");
}

TEST_F(SearchTest, NoTwoVerdictsShareTheirInputs) {
    options.episode.check.seed = 7;
    run();
    std::set<uint64_t> seeds;
    for (const StandIns::Call& call : stand_ins.calls) seeds.insert(call.seed.value());
    EXPECT_EQ(seeds.size(), 6 + 6 + 1);
}

TEST_F(SearchTest, KeepsAKernelThatTheModelThenSpoiled) {
    options.shape = {.population = 1, .attempt_turns = 2};
    options.episode.budgets.turns = 2;
    stand_ins.model = [](const Conversation& conversation) {
        return conversation.turns.empty()
                   ? reply_with_call(profile_tool_name, kernel_with(2))
                   : reply_with_call(submit_tool_name, kernel_with(9, "wrong"));
    };
    EXPECT_EQ(run().outcome(), "accepted");
    EXPECT_EQ(kernel_file(), kernel_with(2));
}

TEST_F(SearchTest, WithoutAnAcceptedKernelItMendsAndThenSaysWhatWasWrong) {
    submit([](double speed) { return kernel_with(speed, "wrong"); });
    const SearchRecord record = run();
    EXPECT_EQ(record.outcome(), "wrong");
    EXPECT_FALSE(fs::exists(folder / kernel_file_name));
    EXPECT_PRED2(contains, task_of(3), "It is off.");
    EXPECT_FALSE(contains(task_of(4), "Start from"));
}

TEST_F(SearchTest, GoesOnWhereverItWasStoppedAndRepeatsNoReply) {
    for (size_t stop_at = 1; stop_at <= 6; ++stop_at) {
        fs::remove_all(folder);
        std::atomic<size_t> requests = 0;
        submit([&](double speed) {
            if (++requests == stop_at) throw Interrupted{};
            return kernel_with(speed + 1);
        });
        EXPECT_THROW(run(), Interrupted);
        EXPECT_EQ(run().cost().turns, 6);
        EXPECT_EQ(requests, 7);
        EXPECT_EQ(kernel_file(), kernel_with(4));
    }
}

TEST_F(SearchTest, ALargerBudgetTakesItFurther) {
    run();
    const size_t verdicts = stand_ins.calls.size();
    EXPECT_EQ(run().outcome(), "accepted");
    EXPECT_EQ(stand_ins.calls.size(), verdicts);
    options.episode.budgets.turns = 7;
    EXPECT_EQ(run().attempts.size(), 1 + 7);
    EXPECT_EQ(kernel_file(), kernel_with(5));
}

TEST_F(SearchTest, PausesForTheModelAndTakesAMendedName) {
    start_from(kernel_with(2));
    submit([](double /*speed*/) -> std::string {
        throw ModelError(ModelError::Kind::rejected, "No such model.");
    });
    EXPECT_EQ(run().outcome(), "model_error");
    options.episode.model.name = "mended";
    submit([](double speed) { return kernel_with(speed + 1); });
    EXPECT_EQ(run().opening.model.name, "mended");
    EXPECT_EQ(kernel_file(), kernel_with(5));
}

TEST_F(SearchTest, StopsIfEveryAttemptIsRefused) {
    stand_ins.model = [](const Conversation& /*conversation*/) {
        Reply reply;
        reply.end = ReplyEnd::refused;
        return reply;
    };
    const SearchRecord record = run();
    EXPECT_EQ(record.ending->reason, SearchEnd::model_refused);
    EXPECT_EQ(std::pair(record.outcome(), record.cost().turns),
              std::pair(std::string("no_kernel"), size_t{2}));
}

TEST_F(SearchTest, IsNotMixedWithAnother) {
    start_from(kernel_with(2));
    run();
    options.episode.budgets.turns = 8;
    stand_ins.processor = "Another CPU";
    EXPECT_PRED2(contains, refusal(), "a search on Some CPU");
    options.episode.prompt = "Hurry.";
    EXPECT_PRED2(contains, refusal(), "whose prompt is null");
    options.episode.prompt.reset();
    start_from(kernel_with(3));
    EXPECT_PRED2(contains, refusal(), "whose start is");
    const auto lock = FileLock::try_acquire(folder / ".search.lock");
    EXPECT_THROW(run(), RecordBusy);
}

TEST_F(SearchTest, LeavesTheUsersKernelFileAlone) {
    fs::create_directories(folder);
    write_file(folder / kernel_file_name, "mine");
    EXPECT_PRED2(contains, refusal(), "would be replaced");
    EXPECT_EQ(kernel_file(), "mine");
}

TEST_F(SearchTest, NamesWhatIsWrongWithItsRecord) {
    run();
    const std::string whole = read_file(folder / search_file_name);
    for (const auto& [from, to, cause] :
         {std::tuple(R"({"format":1)", R"({"format":2)", "needs a later warpjudge"),
          {R"("parent":1)", R"("parent":9)", "attempt 3 is out of place"},
          {R"("attempt":5)", R"("attempt":50)", "no attempt's kernel"}}) {
        write_file(folder / search_file_name, replace_all(whole, from, to));
        try {
            read_search(folder);
            ADD_FAILURE() << to;
        } catch (const UnreadableRecord& error) {
            EXPECT_PRED2(contains, error.what(), cause);
        }
    }
}

struct RoundTest : testing::Test {
    void add(size_t parent, double speed, const std::string& code) {
        record.attempts.push_back({.round = 1,
                                   .parent = parent,
                                   .is_done = true,
                                   .cost = {1, 1, 100, 1},
                                   .kernel = FoundKernel{code, verdict_with(speed), ""}});
    }

    SearchRecord record{{}, {SearchNode{.is_done = true}}};
};

TEST_F(RoundTest, HalfStartFromTheBestAndTheRestFromFastKernelsUnlikeIt) {
    add(0, 4.0, "for i in rows: total += x[i] * 2");
    add(0, 3.9, "for i in rows: total += x[i] * 4");
    add(0, 3.0, "tile = load(x, mask); store(sum(tile))");
    add(0, 1.0, "return einsum('ij->i', x)");
    EXPECT_EQ(choose_parents(record, 1), (Numbers{1}));
    EXPECT_EQ(choose_parents(record, 2), (Numbers{1, 3}));
    EXPECT_EQ(choose_parents(record, 6), (Numbers{1, 1, 1, 3, 2, 1}));
    add(3, 3.1, "tile = load(x, mask); store(sum(tile, 0))");
    EXPECT_EQ(choose_parents(record, 2), (Numbers{1, 5})) << "its child carries the line on";
    for (size_t count = 0; count < 9; ++count) add(5, 0.1, "");
    EXPECT_EQ(choose_parents(record, 2), (Numbers{1, 2})) << "nothing has come of that line";
}

TEST_F(RoundTest, LayoutAndCommentsMakeNoKernelDifferent) {
    add(0, 4.0, "y = a*x // 2\n");
    add(0, 3.9, "y = a * x // 2  # half\n  // in C++\n");
    EXPECT_EQ(choose_parents(record, 2), (Numbers{1, 1}));
    add(0, 3.8, "#pragma unroll\ny = a*x // 2\n");
    EXPECT_EQ(choose_parents(record, 2), (Numbers{1, 3}));
}

TEST_F(RoundTest, RanksAgainstTheBestOpponentAndNeverARejectedKernel) {
    add(0, 9, "a");
    add(0, 3, "b");
    add(0, 20, "c");
    record.attempts[1].kernel->verdict.timing->baselines["compile"].speedup = {2, {2, 2}};
    record.rejected = {sha256_hex("c")};
    EXPECT_EQ(record.ranking(), (Numbers{2, 1}));
}

TEST_F(RoundTest, SpeedThatIsNotAKernelsOwnDoesNotRaiseItsRank) {
    add(0, 9, "a");
    add(0, 3, "b");
    record.attempts[1].kernel->verdict.time_shares.emplace().own = 0.01;
    EXPECT_EQ(record.ranking(), (Numbers{2, 1}));
}

TEST_F(RoundTest, SharesWhatIsLeft) {
    add(0, 2, "a");
    const SearchShape shape{.population = 4, .attempt_turns = 3};
    const auto round = plan_round(record, shape, {.turns = 8, .tool_calls = 10, .time_s = 5});
    ASSERT_EQ(round.size(), 3);
    EXPECT_EQ(std::tuple(round[1].allowance.turns, round[2].allowance.turns,
                         round[2].allowance.tool_calls, round[2].allowance.time_s.value()),
              std::tuple(3U, 1U, 3U, 4.0));
    const auto short_of_tokens = plan_round(record, shape, {.turns = 99, .tokens = 350});
    ASSERT_EQ(short_of_tokens.size(), 2);
    EXPECT_EQ(short_of_tokens[0].allowance.tokens, 125);
    EXPECT_EQ(reason_to_stop(record, {.tokens = 100}), SearchEnd::out_of_tokens);
    EXPECT_EQ(reason_to_stop(record, {.time_s = 1}), SearchEnd::out_of_time);
    EXPECT_EQ(reason_to_stop(record, {.tool_calls = 1}), SearchEnd::out_of_tool_calls);
    EXPECT_EQ(reason_to_stop(record, {.tool_calls = 0}), std::nullopt);
}

TEST(Floor, MustBeReachedOnEveryWorkload) {
    Verdict verdict = verdict_with(2);
    verdict.profile = OrderedJson{{"at_floor", true}};
    verdict.workloads.resize(2);
    for (WorkloadResult& one : verdict.workloads) one.timing.emplace().speed_of_light = 0.95;
    EXPECT_TRUE(is_at_floor(verdict));
    verdict.workloads[1].timing->speed_of_light = 0.5;
    EXPECT_FALSE(is_at_floor(verdict));
}

}  // namespace
}  // namespace warpjudge
