// Timing and turns on a GPU that verdicts share.

#include <atomic>
#include <future>
#include <latch>

#include "judge/memory_plan.hpp"
#include "scripted_machine.hpp"

namespace warpjudge {
namespace {

class Sharing : public Scripted {
  protected:
    /// Every call takes that long by the device's timer, and 2 ns by the others.
    static BlockTimes times_of(const TimeBlock& block, double device_us) {
        return {std::vector(block.calls.size(), block.timer == Timer::device ? device_us : 2e-3)};
    }

    std::future<Verdict> start(Judge& judge, const std::string& kernel) {
        CheckOptions own = options;
        own.candidate_path = folder.path() / (kernel + ".py");
        write_file(own.candidate_path, kernel);
        return std::async(std::launch::async,
                          [this, &judge, own] { return judge.check(own, quiet); });
    }
};

TEST_F(Sharing, WhatCannotCompileIsAnsweredWhileEveryJobIsTaken) {
    std::latch has_job(1);
    std::latch is_answered(1);
    machine.answer<StudyReference>([&](const auto&) {
        has_job.count_down();
        is_answered.wait();
        return machine.traits;
    });
    machine.fail<RunForBuilds>(Role::candidate, {Fault::syntax_error, "SyntaxError: no"},
                               [](const RunForBuilds& run) { return run.file.text == "broken"; });
    Judge judge({.jobs = 1, .machine = machine});
    auto slow = start(judge, "slow");
    has_job.wait();
    const Verdict verdict = start(judge, "broken").get();
    is_answered.count_down();
    EXPECT_EQ(verdict.status, Status::build_failed);
    EXPECT_EQ(stages_of(verdict), (Words{"start", "build"}));
    EXPECT_TRUE(slow.get().is_accepted());
}

TEST_F(Sharing, AnyOtherFailureWithoutTheGpuProvesNothing) {
    for (const Fault fault : {Fault::exception, Fault::needs_gpu, Fault::timed_out, Fault::died}) {
        machine.fail<RunForBuilds>(Role::candidate, {fault, "no"}, [](const RunForBuilds& run) {
            return run.step != RunForBuilds::Step::problem;
        });
        EXPECT_TRUE(check().is_accepted());
    }
}

TEST_F(Sharing, DisturbedBlocksAreRepeatedAndOnlyThenOwnedUpTo) {
    options.no_timing = false;
    options.timeout_s = 1;
    size_t disturbed_blocks = 10;
    machine.answer<TimeBlock>(
        [&](const TimeBlock& block) {
            const bool is_disturbed = block.captures && disturbed_blocks > 0;
            disturbed_blocks -= is_disturbed ? 1 : 0;
            return BlockTimes{std::vector(block.calls.size(), is_disturbed ? 8e-3 : 2e-3), 0,
                              is_disturbed};
        },
        Role::reference);
    const Verdict passing = check();
    EXPECT_EQ(std::ranges::max(passing.timing.value().call.reference.block_us), 2e-3);
    EXPECT_FALSE(passing.has(codes::timing_disturbed));

    disturbed_blocks = SIZE_MAX;
    const Verdict lasting = check();
    EXPECT_TRUE(lasting.has(codes::timing_disturbed));
    EXPECT_EQ(lasting.speedup().value().interval.low, 2);
}

TEST(MemoryPlan, KeepsMemoryOnlyWhereThereIsRoomForIt) {
    constexpr int64_t gib = int64_t{1} << 30;
    const auto plan = [](int64_t need_gib, bool is_among_others) {
        const MemoryPlan made = plan_memory(80 * gib, need_gib * gib, is_among_others);
        return std::tuple(made.reserved_bytes / gib, made.keeps_while_timed, made.keeps_always);
    };
    EXPECT_EQ(plan(1, true), std::tuple(8.5, true, true));
    EXPECT_EQ(plan(1, false), std::tuple(4.5, true, false));
    EXPECT_EQ(plan(4, true), std::tuple(16.5, true, false));
    EXPECT_EQ(plan(12, true), std::tuple(48.5, false, false));
}

#ifdef WARPJUDGE_CUDA
class SharingAGpu : public Sharing {
  protected:
    void SetUp() override {
        Sharing::SetUp();
        add_gpu();
        options.no_timing = false;
    }
};

TEST_F(SharingAGpu, TheSpeedupIsThatOfDeviceTimes) {
    machine.answer<TimeBlock>([](const auto& block) { return times_of(block, 5e-4); },
                              Role::candidate);
    const Verdict verdict = check();
    const Timing& timing = verdict.timing.value();
    EXPECT_EQ(timing.timer, TimedBy::device);
    EXPECT_DOUBLE_EQ(verdict.speedup().value().ratio, 4);
    EXPECT_EQ(timing.call.speedup.value().ratio, 1);
    EXPECT_TRUE(verdict.has(codes::host_bound));
}

TEST_F(SharingAGpu, OnlyTheMachineCanMakeItThatOfCallTimes) {
    const auto refuse = [](const auto&) { return Tracing{"it is taken"}; };
    machine.answer<StartTracing>(refuse, Role::candidate);
    EXPECT_FALSE(check().timing);
    machine.answer<StartTracing>(refuse, Role::reference);
    const Verdict verdict = check();
    EXPECT_EQ(verdict.timing.value().timer, TimedBy::call);
    EXPECT_TRUE(verdict.has(codes::device_time_unmeasured));
}

TEST_F(SharingAGpu, VerdictsRunSideBySideButAreTimedAlone) {
    constexpr int verdicts = 3;
    std::latch all_are_checked(verdicts);
    std::atomic<int> on_gpu = 0;
    std::atomic<bool> was_timed_in_company = false;
    machine.answer<RunTrial>([&](const RunTrial&) {
        thread_local bool has_met_the_others = false;
        ++on_gpu;
        if (!std::exchange(has_met_the_others, true)) all_are_checked.arrive_and_wait();
        sleep_for(1e-3);
        --on_gpu;
        return TrialResult{};
    });
    machine.answer<TimeBlock>([&](const TimeBlock& block) {
        const bool is_alone = on_gpu++ == 0;
        sleep_for(1e-3);
        if (block.timer == Timer::device && (!is_alone || on_gpu > 1)) was_timed_in_company = true;
        --on_gpu;
        return times_of(block, 1e-3);
    });
    Judge judge({.jobs = verdicts, .machine = machine});
    std::array all{start(judge, "a"), start(judge, "b"), start(judge, "c")};
    for (auto& verdict : all) EXPECT_TRUE(verdict.get().is_accepted());
    EXPECT_FALSE(was_timed_in_company);
    EXPECT_EQ(machine.count(Role::oracle, StudyReference::op), 1);
}

TEST_F(SharingAGpu, AWorkerThatMadeDoWithLessMemoryGetsAllOfIt) {
    machine.answer<FindShortage>([](const auto&) { return Shortage{true}; }, Role::oracle);
    EXPECT_TRUE(check().is_accepted());
    EXPECT_EQ(attempts(), 2);
    // The first audit was not kept.
    EXPECT_EQ(machine.count(Role::oracle, StudyReference::op), 2);
}

TEST_F(SharingAGpu, TheReferenceStaysWarmAndTheCandidateNever) {
    Judge judge({.jobs = 1, .machine = machine});
    for (const char* kernel : {"a", "a", "b"})
        ASSERT_TRUE(start(judge, kernel).get().is_accepted());
    EXPECT_EQ(machine.count(Role::reference, Unload::op), 3);
    EXPECT_EQ(machine.count(Role::candidate, Unload::op), 0);
}
#endif

}  // namespace
}  // namespace warpjudge
