#include "fixture.hpp"
#include "sweep/slurm.hpp"

namespace warpjudge::sweep {
namespace {

class RunFolder : public InFolder {
  protected:
    RunFolder() {
        plan.terms = {{scopes::run, {{"turns", 10}}},
                      {"model m0", {{"id", "a"}}},
                      {"model m1", {{"id", "b"}}},
                      {"level 1 problem 0", {{"sha256", "00"}}}};
        open_run_folder(plan);
    }

    std::string reopen() const {
        return refusal_of([this] { open_run_folder(plan); });
    }
    bool is_empty(size_t item) const {
        return fs::file_size(plan.folder / plan.items[item].folder / episode_file_name) == 0;
    }
    void end(size_t item, const char* status) const {
        EpisodeFile file = opened_record(plan, item);
        end_as(file, status);
    }

    Plan plan = plan_of({4, 1}, 2);
};

TEST_F(RunFolder, RefusesAChangeUnderWorkThatIsDone) {
    end(1, "wrong");
    plan.terms[scopes::run]["turns"] = 5;
    EXPECT_HOLDS(reopen(), "`turns` of the run has changed from 10 to 5, after work on 1 episode");
    EXPECT_FALSE(is_empty(1));
}

TEST_F(RunFolder, RemembersTheTermsOfAModelThatWasTakenOut) {
    end(2, "accepted");
    plan.terms.erase("model m1");
    open_run_folder(plan);
    plan.terms["model m1"] = {{"id", "c"}};
    EXPECT_HOLDS(reopen(), R"(`id` of model m1 has changed from "b" to "c")");
}

TEST_F(RunFolder, AMendedNameOrProblemStartsItsItemsAgain) {
    end(0, "bad_problem");
    end(1, "accepted");
    opened_record(plan, 3).pause({"", "model_error", "No such model.", true});
    plan.terms["model m1"]["id"] = "c";
    plan.terms["level 1 problem 0"]["sha256"] = "01";
    open_run_folder(plan);
    EXPECT_TRUE(is_empty(0));
    EXPECT_FALSE(is_empty(1));
    EXPECT_TRUE(is_empty(3));
}

TEST_F(RunFolder, OfItemsThatLeaveThePlanOnlyTheEndedStillCount) {
    end(2, "accepted");
    opened_record(plan, 3).pause({"", "model_error", "No such model.", true});
    Plan fewer = plan;
    fewer.items.resize(1);
    open_run_folder(fewer);
    EXPECT_EQ(Json::parse(read_file(plan.folder / "sweep.json"))["items"], 2);
    EXPECT_FALSE(is_empty(2));
    EXPECT_TRUE(is_empty(3));
}

TEST_F(RunFolder, RefusesAChangeWhileAnotherCommandIsAtWork) {
    const EpisodeFile held = opened_record(plan, 0);
    plan.terms["model m0"]["id"] = "c";
    EXPECT_HOLDS(reopen(), "Another process is writing");
}

TEST_F(RunFolder, RefusesWhatIsNotItsOwn) {
    plan.command = "rejudge";
    EXPECT_HOLDS(reopen(), R"(holds a run of "sweep")");
    for (const char* damaged : {"", "[]", R"({"terms": {"the run": 3}})"}) {
        write_file(plan.folder / "sweep.json", damaged);
        EXPECT_HOLDS(reopen(), "sweep.json is damaged");
    }
    write_file(plan.folder / "sweep.json", R"({"format": 2})");
    EXPECT_HOLDS(reopen(), "needs a later warpjudge");
    plan.folder = put("theirs/sweep_config.json").parent_path();
    EXPECT_HOLDS(reopen(), "holds another run");
    EXPECT_EQ(std::distance(fs::directory_iterator(plan.folder), {}), 1);
}

TEST_F(RunFolder, SlurmIsAskedForNoMoreTasksOrGpusThanAreOfUse) {
    EXPECT_EQ(useful_tasks(plan, Ledger(plan), 8), 3);
    EXPECT_EQ(useful_tasks(plan, Ledger(plan), 2), 2);
    const auto asks_for_gpu = [&](bool needs_gpu, const std::vector<std::string>& options) {
        const Submission submission{{4, options}, needs_gpu, true, {}};
        return std::ranges::count(sbatch_arguments(plan, submission, 3), "--gres=gpu:1") == 1;
    };
    EXPECT_TRUE(asks_for_gpu(true, {"--partition=a"}));
    EXPECT_FALSE(asks_for_gpu(true, {"--gpus-per-task=h100:1"}));
    EXPECT_FALSE(asks_for_gpu(false, {}));
}

}  // namespace
}  // namespace warpjudge::sweep
