#include <gtest/gtest.h>

#include "agent/calls.hpp"
#include "agent/kernels.hpp"
#include "agent/prompts.hpp"
#include "agent/tools.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace warpjudge {
namespace {

struct EpisodeTest : testing::Test {
    EpisodeTest() {
        for (const Tool& tool : all_tools()) episode.opening.tools.emplace_back(tool.name);
    }

    /// Takes 100 tokens and 1 s.
    EpisodeTurn& reply_calling(const std::string& tool, const std::string& code = "code") {
        EpisodeTurn& turn = episode.turns.emplace_back();
        turn.reply.calls = {{"id", tool, dump(Json{{"kernel_code", code}})}};
        turn.reply.tokens = {90, 0, 10, 0};
        turn.reply.elapsed_s = 1;
        return turn;
    }

    /// Takes 100 tokens and 3 s.
    void play(const std::string& tool, const std::string& code, const std::string& status,
              std::optional<double> least_speedup = std::nullopt) {
        Verdict verdict;
        restore({OrderedJson(status), "status"}, verdict.status);
        if (least_speedup) verdict.timing.emplace().call.speedup = {99, {*least_speedup, 99}};
        reply_calling(tool, code).results = {{status == "accepted", "", verdict, 2}};
    }

    std::string contenders() const {
        std::string codes;
        for (const SeenKernel& kernel : contenders_in(episode)) codes += kernel.code;
        return codes;
    }

    Episode episode;
};

TEST_F(EpisodeTest, EachBudgetEndsIt) {
    play("run_correctness", "a", "wrong");
    play("run_correctness", "b", "wrong");
    EXPECT_EQ(spent_budget(episode, {.turns = 3, .tokens = 201, .time_s = 6.1}), std::nullopt);
    EXPECT_EQ(spent_budget(episode, {.turns = 2}), EndReason::out_of_turns);
    EXPECT_EQ(spent_budget(episode, {.tokens = 200}), EndReason::out_of_tokens);
    EXPECT_EQ(spent_budget(episode, {.time_s = 6}), EndReason::out_of_time);
    EXPECT_EQ(spent_budget(episode, {.tool_calls = 1}), EndReason::out_of_tool_calls);
}

TEST_F(EpisodeTest, TheLastToolCallLeavesATurnToSubmitIn) {
    const EpisodeBudgets budgets{.tool_calls = 1};
    play("run_correctness", "a", "accepted");
    EXPECT_EQ(spent_budget(episode, budgets), std::nullopt);
    EXPECT_PRED2(contains, next_prompt(episode, budgets), "last turn");
    reply_calling("profile_kernel");
    EXPECT_PRED2(contains, objection_to_next_call(episode, budgets).value(),
                 "no tool calls are left");
    episode.turns.back().reply.calls[0].name = "submit_kernel";
    EXPECT_EQ(objection_to_next_call(episode, budgets), std::nullopt);
}

TEST_F(EpisodeTest, WarnsBeforeTokensOrTimeRunOut) {
    play("run_correctness", "a", "wrong");
    EXPECT_EQ(next_prompt(episode, {.tokens = 400}), "");
    EXPECT_PRED2(contains, next_prompt(episode, {.tokens = 399}), "2 turns left");
    EXPECT_PRED2(contains, next_prompt(episode, {.time_s = 4}), "last turn");
}

TEST_F(EpisodeTest, AJudgeErrorCostsNothing) {
    play("run_correctness", "a", "judge_error");
    const Spending spent = spending_in(episode.opening, episode.turns);
    EXPECT_EQ(std::tuple(spent.turns, spent.tool_calls, spent.tokens, spent.time_s),
              std::tuple(0U, 0U, 0, 0.0));
}

TEST_F(EpisodeTest, UncountedTokensAreEstimated) {
    episode.opening.system_prompt = std::string(4000, 'x');
    reply_calling("static_check").reply.tokens.reset();
    EXPECT_EQ(spent_budget(episode, {.tokens = 1000}), EndReason::out_of_tokens);
}

TEST_F(EpisodeTest, AToolThatIsNotOnOfferIsUnknown) {
    episode.opening.tools = {"submit_kernel"};
    reply_calling("profile_kernel");
    EXPECT_EQ(objection_to_next_call(episode, {}),
              "there is no such tool. There are submit_kernel.");
}

TEST_F(EpisodeTest, OnlyAHearingAcceptsAKernel) {
    play("compile_kernel", "a", "accepted");
    play("static_check", "a", "accepted");
    EXPECT_FALSE(best_kernel(episode));
    play("run_correctness", "a", "wrong");
    play("run_correctness", "b", "wrong");
    EXPECT_EQ(contenders(), "b");
}

TEST_F(EpisodeTest, KeepsTheFastestKernelThatWasNeverRejected) {
    play("profile_kernel", "a", "accepted", 2);
    play("profile_kernel", "b", "accepted", 9);
    play("profile_kernel", "c", "accepted", 3);
    play("run_correctness", "d", "accepted");
    EXPECT_EQ(best_kernel(episode)->code, "b");
    play("run_correctness", "b", "wrong");
    play("run_correctness", "b", "accepted");
    play("compile_kernel", "e", "accepted");
    EXPECT_EQ(best_kernel(episode)->code, "c");
    EXPECT_EQ(contenders(), "edca");
}

TEST_F(EpisodeTest, ACallTimeIsNotRankedWithDeviceTimes) {
    play("profile_kernel", "a", "accepted", 9);
    play("profile_kernel", "b", "accepted", 2);
    Timing& timing = *episode.turns.back().results[0].verdict->timing;
    timing.timer = TimedBy::device;
    timing.device = timing.call;
    EXPECT_EQ(best_kernel(episode)->code, "b");
    EXPECT_EQ(contenders(), "ab") << "the first is timed again";
}

TEST_F(EpisodeTest, RanksKernelsAgainstTheirBestOpponent) {
    play("profile_kernel", "a", "accepted", 9);
    episode.turns.back().results[0].verdict->timing->baselines["compile"].speedup = {2, {1.5, 3}};
    play("profile_kernel", "b", "accepted", 3);
    EXPECT_EQ(contenders(), "ba");
}

TEST_F(EpisodeTest, ATuningSpeaksOnlyOfItsWinner) {
    play("profile_kernel", "a", "accepted", 2);
    play("tune_kernel", "a", "wrong");
    play("tune_kernel", "b", "accepted", 3);
    episode.turns.back().results[0].kernel = "c";
    EXPECT_EQ(contenders(), "ca");
}

TEST_F(EpisodeTest, FallsBackOnTheLastKernelThatMayWork) {
    play("compile_kernel", "a", "build_failed");
    EXPECT_EQ(contenders(), "a");
    play("compile_kernel", "b", "accepted");
    play("static_check", "c", "build_failed");
    play("run_correctness", "d", "wrong");
    EXPECT_EQ(contenders(), "b");
    play("run_correctness", "c", "accepted");
    EXPECT_EQ(contenders(), "bc");
}

TEST(KernelInText, NeedsTheClass) {
    EXPECT_EQ(kernel_in_text("So:\n```python\nclass ModelNew: pass\n```\nDone."),
              "class ModelNew: pass\n");
    EXPECT_EQ(kernel_in_text("I would write a class ModelNew."), std::nullopt);
}

ToolResult fail_once_after_queueing(Judge& /*judge*/, const ToolRequest& /*request*/,
                                    Progress& progress) {
    static bool failed = false;
    if (!std::exchange(failed, true)) throw std::runtime_error("no memory");
    progress.waiting("check", 0);
    sleep_for(0.2);
    progress.working("check", "comparing");
    return {true, "fine", Verdict()};
}

TEST(RunTool, RetriesAJudgeErrorAndChargesNeitherItNorQueueing) {
    Judge judge({.jobs = 1, .keep_warm = false});
    Progress quiet;
    const Tool tool{"flaky", "", Tool::Needs::nothing, fail_once_after_queueing};
    const Stopwatch stopwatch;
    const ToolResult result = run_tool(judge, tool, {}, quiet);
    EXPECT_EQ(result.output, "flaky PASSED: fine");
    EXPECT_LE(result.elapsed_s, stopwatch.elapsed_s() - 0.7);  // the pause, and the queue
}

TEST(SystemPrompt, StatesThisRunsHardwareAndRules) {
    Survey survey;
    survey.gpu = {0, "Some GPU", "", "8.6", 1U << 30, ""};
    survey.verdict.hardware.emplace().gpu = survey.gpu->name;
    survey.software = {"3.12", "2.11", "", "13.0", "3.6"};
    survey.gpu_resources = GpuResources{.multiprocessors = 82};
    CheckOptions check;
    const std::string usual = system_prompt(*find_backend("cuda"), survey, check);
    for (const char* part : {"Some GPU", "8.6, 82 multiprocessors", "__global__",
                             "dtypes that the problem gives", "of your own"})
        EXPECT_PRED2(contains, usual, part);
    check.precision = "bf16";
    check.allow_pytorch = true;
    const std::string other = system_prompt(*find_backend("triton"), survey, check);
    for (const char* part : {"@triton.jit", "are bfloat16"}) EXPECT_PRED2(contains, other, part);
    EXPECT_FALSE(contains(other, "of your own"));
}

}  // namespace
}  // namespace warpjudge
