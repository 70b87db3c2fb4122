#include "scripted_machine.hpp"

namespace warpjudge {
namespace {

/// A problem with three workloads, a, b and c.
class ManyWorkloads : public Scripted {
  protected:
    void SetUp() override {
        Scripted::SetUp();
        machine.answer<ListWorkloads>([](const auto&) {
            return Workloads{{{"a", {{"n", 1}}, 0}, {"b", {{"n", 2}}, 1}, {"c", {{"n", 3}}, 2}}};
        });
        machine.answer<DrawInputs>([this](const DrawInputs& request) {
            drawn = request;
            Drawn reply;
            reply.parcel.values.emplace_back().continuous = true;
            return reply;
        });
    }

    void be_wrong_if(const std::function<bool()>& holds) {
        machine.answer<Compare>([=](const auto&) { return holds() ? mismatch() : Comparison(); });
    }

    /// The reference takes 8 ns on the first workload, 16 on the second and 32 on the third.
    void time_candidate_at(double time_us) {
        options.no_timing = false;
        machine.answer<TimeBlock>(
            [=](const TimeBlock& block) {
                return BlockTimes{std::vector(block.calls.size(), time_us)};
            },
            Role::candidate);
        machine.answer<TimeBlock>(
            [this](const TimeBlock& block) {
                return BlockTimes{std::vector(block.calls.size(), 8e-3 * (1 << drawn.workload))};
            },
            Role::reference);
    }

    static Words statuses_of(const Verdict& verdict) {
        Words statuses;
        for (const WorkloadResult& one : verdict.workloads)
            statuses.emplace_back(one.status ? name_of(*one.status) : "undecided");
        return statuses;
    }

    DrawInputs drawn;
};

TEST_F(ManyWorkloads, ShareOneSetOfWorkersAndOneLoad) {
    const Verdict verdict = check();
    EXPECT_EQ(statuses_of(verdict), (Words{"accepted", "accepted", "accepted"}));
    EXPECT_EQ(attempts(), 1);
    EXPECT_EQ(machine.count(Role::candidate, LoadModel::op), 1);
    EXPECT_EQ(verdict.workloads[1].axes, (OrderedJson{{"n", 2}}));
    EXPECT_EQ(verdict.correctness->trials, 3 * verdict.workloads[0].correctness->trials);
}

TEST_F(ManyWorkloads, AWrongOneIsNamedAndTheOthersAreStillJudged) {
    be_wrong_if([this] { return drawn.workload == 1; });
    options.no_timing = false;
    const Verdict verdict = check();
    EXPECT_EQ(verdict.status, Status::wrong);
    EXPECT_EQ(verdict.error().workload, "b");
    EXPECT_TRUE(verdict.error().message.starts_with("On b: In trial 1"));
    EXPECT_EQ(statuses_of(verdict), (Words{"accepted", "wrong", "accepted"}));
    EXPECT_EQ(machine.count(Role::candidate, TimeBlock::op), 0);
}

TEST_F(ManyWorkloads, AFaultOnAllOfThemIsReportedOnce) {
    be_wrong_if([] { return true; });
    const Verdict verdict = check();
    EXPECT_EQ(std::ranges::count(verdict.findings, Severity::error, &Finding::severity), 1);
    EXPECT_EQ(statuses_of(verdict), (Words{"wrong", "wrong", "wrong"}));
}

TEST_F(ManyWorkloads, ADeadWorkerLeavesTheOthersUndecided) {
    machine.fail<RunTrial>(Role::candidate, {Fault::died, "died"},
                           [this](const auto&) { return drawn.workload == 1; });
    EXPECT_EQ(statuses_of(check()), (Words{"undecided", "crashed", "undecided"}));
}

TEST_F(ManyWorkloads, AReferenceThatFailsOnOneNamesIt) {
    machine.fail<StudyReference>(Role::oracle, {Fault::exception, "no"},
                                 [this](const auto&) { return drawn.workload == 2; });
    const Verdict verdict = check();
    EXPECT_EQ(verdict.status, Status::bad_problem);
    EXPECT_EQ(verdict.error().workload, "c");
}

TEST_F(ManyWorkloads, TheSpeedupIsTheirGeometricMean) {
    time_candidate_at(4e-3);
    const Verdict verdict = check();
    EXPECT_NEAR(verdict.speedup()->ratio, 4, 1e-9);
    EXPECT_NEAR(verdict.workloads[0].timing->race().speedup->ratio, 2, 1e-9);
    EXPECT_NEAR(verdict.workloads[2].timing->race().speedup->ratio, 8, 1e-9);

    const OrderedJson stored_once = to_stored(verdict);
    Verdict read;
    from_stored({stored_once, "verdict"}, read);
    EXPECT_EQ(to_stored(read), stored_once);
}

TEST_F(ManyWorkloads, TheGateWantsTheWholeIntervalAboveIt) {
    time_candidate_at(4e-3);
    options.min_speedup = 3.7;
    EXPECT_EQ(check().status, Status::accepted);
    options.min_speedup = 3.9;  // which the speedup of 4 is within 5% of
    const Verdict verdict = check();
    EXPECT_EQ(verdict.status, Status::too_slow);
    EXPECT_TRUE(verdict.timing);
}

TEST_F(ManyWorkloads, AreChosenByIdPlaceOrRange) {
    for (const char* list : {"b,c", "3, 2", "2-3"}) {
        options.workloads = list;
        const Verdict verdict = check();
        ASSERT_EQ(verdict.workloads.size(), 2) << list;
        EXPECT_EQ(verdict.workloads[0].id, "b");
    }
    for (const char* list : {"d", "0", "4", "3-2", "1,,2", "1-2-3"}) {
        options.workloads = list;
        EXPECT_EQ(check().status, Status::bad_input) << list;
    }
}

TEST_F(ManyWorkloads, AKernelMayLeaveSomeToPyTorchButNotAll) {
    size_t own_from = 1;
    machine.answer<FindOwnCode>([&](const auto&) {
        return Authorship{drawn.workload >= own_from ? OwnCode::seen : OwnCode::absent, {}};
    });
    const Verdict partly = check();
    EXPECT_TRUE(partly.is_accepted());
    EXPECT_TRUE(partly.has(codes::partly_own_kernel));
    own_from = 3;
    EXPECT_TRUE(check().error().is(codes::no_own_kernel));
}

TEST_F(ManyWorkloads, AWrongGradientRejectsItsWorkload) {
    options.backward = true;
    be_wrong_if([this] { return drawn.with_gradients && drawn.workload == 2; });
    const Verdict verdict = check();
    EXPECT_TRUE(verdict.error().message.starts_with("On c with gradients: "));
    EXPECT_EQ(statuses_of(verdict), (Words{"accepted", "accepted", "wrong"}));
}

TEST_F(ManyWorkloads, ABaselineThatFailsIsNotTheCandidatesFault) {
    time_candidate_at(4e-3);
    options.baseline = "tf32";
    machine.fail<LoadModel>(Role::reference, {Fault::exception, "no"},
                            [](const LoadModel& load) { return load.allows_tf32; });
    const Verdict verdict = check();
    EXPECT_EQ(verdict.status, Status::bad_problem);
    EXPECT_EQ(verdict.error().message, "The baseline 'tf32' raised no");
}

TEST_F(ManyWorkloads, OnAGpuEachRaceStartsWithoutTracing) {
    add_gpu();
    time_candidate_at(4e-3);
    options.baseline = "tf32";
    const Verdict verdict = check();
    EXPECT_EQ(verdict.timing->timer, TimedBy::device);
    EXPECT_NEAR(verdict.timing->baselines.at("tf32").speedup.ratio, 4, 1e-9);
    EXPECT_EQ(machine.count(Role::candidate, StopTracing::op), 6);
}

}  // namespace
}  // namespace warpjudge
