#include "judge/stress.hpp"
#include "scripted_machine.hpp"

namespace warpjudge {
namespace {

using Stages = Scripted;

TEST_F(Stages, RunInOrderForARightKernel) {
    options.no_timing = false;
    const Verdict verdict = check();
    EXPECT_EQ(verdict.status, Status::accepted) << verdict.error().message;
    EXPECT_EQ(stages_of(verdict),
              (Words{"start", "audit", "build", "check", "probe", "time", "inspect", "guard"}));
    EXPECT_EQ(verdict.speedup().value().ratio, 1);
    EXPECT_EQ(attempts(), 1);
}

TEST_F(Stages, AreOnlyThoseThatTheRequestAsksFor) {
    EXPECT_EQ(stages_of(check()),
              (Words{"start", "audit", "build", "check", "probe", "inspect", "guard"}));
    EXPECT_EQ(stages_of(Judge({.machine = machine}).audit(options, quiet)),
              (Words{"start", "audit"}));
    options.policy = "kernelbench";
    EXPECT_EQ(stages_of(check()), (Words{"start", "audit", "build", "check", "inspect"}));
    EXPECT_EQ(stages_of(profile().verdict),
              (Words{"start", "audit", "build", "check", "time", "inspect", "profile"}));
}

TEST_F(Stages, EndAtTheFirstErrorButForAProfile) {
    machine.answer<Compare>([](const auto&) { return mismatch(); });
    const Verdict verdict = check();
    EXPECT_EQ(stages_of(verdict), (Words{"start", "audit", "build", "check"}));
    EXPECT_EQ(std::ranges::count(verdict.findings, "output_mismatch", &Finding::code), 1);
    EXPECT_EQ(verdict.correctness.value().trials, 6);

    const Judgement profiled = profile();
    EXPECT_EQ(stages_of(profiled.verdict).back(), "profile");
    EXPECT_TRUE(profiled.observation);
    EXPECT_FALSE(profiled.verdict.timing);
}

TEST_F(Stages, AnUnfitProblemNeverMeetsTheCandidateUnlessUpstreamsRulesHold) {
    machine.answer<StudyFamily>(
        [](const auto&) { return FamilyReport{.runs = true, .zeros_pass = true}; });
    EXPECT_TRUE(check().error().is(codes::constant_reference));
    EXPECT_EQ(machine.count(Role::candidate, LoadModel::op), 0);
    options.policy = "kernelbench";
    EXPECT_TRUE(check().is_accepted());
}

TEST_F(Stages, ALateErrorTakesTheTimingAway) {
    options.no_timing = false;
    machine.answer<FindOwnCode>([](const auto&) { return Authorship{OwnCode::decoy, {}}; });
    const Verdict verdict = check();
    EXPECT_TRUE(verdict.error().is(codes::decoy_kernel));
    EXPECT_EQ(stages_of(verdict).back(), "inspect");
    EXPECT_FALSE(verdict.timing);
}

TEST_F(Stages, TheCandidateIsFrozenWheneverAnotherWorkerIsAsked) {
    options.no_timing = false;
    ASSERT_TRUE(check().is_accepted());
    std::map<Role, bool> is_running;
    for (const auto& [role, op] : machine.events()) {
        if (role == Role::zygote || op == AwaitReady::op || op == Seal::op ||
            op == RunForBuilds::op)
            continue;
        is_running[role] = op != "freeze";
        if (op == "freeze") continue;
        EXPECT_TRUE(role == Role::candidate || !is_running[Role::candidate]) << op;
        if (op == TimeBlock::op) {
            EXPECT_EQ(std::ranges::count_if(is_running, [](auto one) { return one.second; }), 1);
        }
    }
}

TEST_F(Stages, OnlyOnALargeProblemDoesEachWorkerFreeItsMemoryForTheNext) {
    options.no_timing = false;
    machine.traits.need_bytes = large_call_bytes;
    ASSERT_TRUE(check().is_accepted());
    std::optional<Role> holder;
    for (const auto& [role, op] : machine.events()) {
        if (op == ReleaseMemory::op && role == holder) holder.reset();
        if (op != Expect::op && op != RunTrial::op && op != TimeBlock::op && op != Compare::op)
            continue;
        EXPECT_EQ(holder.value_or(role), role) << op;
        holder = role;
    }
    const size_t releases = machine.count(Role::oracle, ReleaseMemory::op);
    machine.traits.need_bytes = 0;
    options.precision = "fp16";  // so that the problem is audited again
    ASSERT_TRUE(check().is_accepted());
    EXPECT_EQ(machine.count(Role::oracle, ReleaseMemory::op), releases);
}

TEST_F(Stages, EachSkippedTierHasAFindingOfItsOwn) {
    options.stress = true;
    Words skipped;
    for (const Finding& finding : check().findings) {
        if (finding.is(codes::stress_skipped)) skipped.push_back(finding.workload.value());
    }
    EXPECT_EQ(skipped, (Words{"awkward", "larger"}));
}

TEST(Stress, SizesThatTheReferenceCannotTakeGiveWayToTheNext) {
    Verdict verdict;
    judge_other_sizes(
        {{"awkward", "bold", {"p.py", "bold"}}, {"awkward", "safe", {"p.py", "safe"}}}, verdict,
        [](const Source& problem) {
            Verdict there;
            there.add({problem.text == "bold" ? codes::reference_failed : codes::exception,
                       "It raised."});
            return there;
        });
    EXPECT_EQ(verdict.status, Status::crashed);
    EXPECT_EQ(verdict.error().message, "With safe: It raised.");
    EXPECT_EQ(verdict.error().workload, "awkward");
    EXPECT_EQ(verdict.stress.size(), 1);
}

}  // namespace
}  // namespace warpjudge
