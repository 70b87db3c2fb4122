#include "fixture.hpp"
#include "imports/upstream_run.hpp"

namespace warpjudge::sweep {
namespace {

class UpstreamRun : public InFolder {
  protected:
    std::vector<UpstreamAttempt> read(std::optional<int> level = std::nullopt) {
        std::vector<UpstreamAttempt> attempts = read_upstream_run(root, level, notes);
        std::erase_if(attempts, std::mem_fn(&UpstreamAttempt::is_left_out));
        return attempts;
    }

    std::vector<std::string> notes;
};

TEST_F(UpstreamRun, OfKernelBench) {
    put("generation_config.yaml", "model_name: org/m\r\nprecision: fp16\r\nsubset:\r\n- null\r\n");
    put("level_1_problem_10_sample_0_kernel.py", "ten");
    put("level_1_problem_2_sample_1_kernel.py", "two");
    put("eval_results.json", R"({
        "2": [{"sample_id": 1, "compiled": true, "correctness": true, "runtime": NaN}],
        "3": {"sample_id": 0, "compiled": true, "correctness": false,
              "metadata": {"max_difference": ["0.25", "nan", "0.5", 0.125]}},
        "4": [{"sample_id": 0, "compiled": true, "correctness": true}]})");
    const std::vector<UpstreamAttempt> attempts = read();
    ASSERT_EQ(attempts.size(), 3);
    const UpstreamAttempt& two = attempts[0];
    EXPECT_EQ(std::tie(two.sample, two.kernel, two.config.model, two.config.precision),
              std::tuple(1, "two", "org/m", "fp16"));
    EXPECT_EQ(two.recorded["correctness"], true);
    EXPECT_EQ(attempts[1].kernel, std::nullopt);
    EXPECT_EQ(attempts[1].recorded["max_difference"], 0.5);
    EXPECT_TRUE(attempts[2].recorded.is_null());
    ASSERT_EQ(notes.size(), 1);
    EXPECT_HOLDS(notes[0], "problem 4, sample 0 is left out: it has no kernel");
}

TEST_F(UpstreamRun, TheConfigIsReadAsYaml) {
    put("level_1_problem_1_sample_0_kernel.py");
    for (const char* text :
         {"\xEF\xBB\xBFprecision: bf16\n", "precision: 'bf16'  # as trained\n",
          "---\n\"precision\":\n  bf16\n", "{a: 1, precision: bf16}",
          "subset: !!python/tuple [1, 2]\nprecision: bf16\njudge:\n  precision: fp16\n"}) {
        put("generation_config.yaml", text);
        EXPECT_EQ(read().at(0).config.precision, "bf16") << text;
    }
    put("generation_config.yaml", "precision: None\nmodel_name: null\n");
    const UpstreamConfig config = read().at(0).config;
    EXPECT_FALSE(config.precision || config.model || config.unread_file);
    EXPECT_TRUE(notes.empty());
}

TEST_F(UpstreamRun, AnOddValueCostsNoOtherResult) {
    put("level_1_problem_1_sample_0_kernel.py");
    put("eval_results.json", R"({"summary": 3,
        "1": [{"sample_id": "0", "compiled": 1, "correctness": "True", "runtime": "1.0", "metadata": "x"},
              {"sample_id": 1.0, "correctness": "maybe"}, null,
              {"compiled": true, "correctness": false, "runtime": [], "ref_runtime": "nan"}]})");
    const std::vector<UpstreamAttempt> attempts = read();
    ASSERT_EQ(attempts.size(), 4);
    EXPECT_EQ(
        dump(attempts[0].recorded),
        R"({"compiled":true,"correctness":true,"runtime":1.0,"ref_runtime":-1.0,"metadata":{}})");
    EXPECT_TRUE(attempts[1].recorded.is_null() && attempts[2].recorded.is_null());
    EXPECT_EQ(attempts[3].recorded["correctness"], false);
    ASSERT_EQ(notes.size(), 1);
    EXPECT_HOLDS(notes[0], R"(under 2 keys, such as "summary")");
}

TEST_F(UpstreamRun, TheLevelComesFromTheFileTheConfigTheFolderOrTheCaller) {
    put("a_l40/problem_7_kernel.py", "a");
    put("a_l40/problem_7.py", "the problem");
    EXPECT_HOLDS(refusal_of([this] { read(); }), "The level of 1 file is unknown");
    put("b-Level2/kernels/problem_7.py", "class ModelNew");
    put("c_l2/generation_config.yaml", "level: 3");
    put("c_l2/problem_7_sample_1_kernel.py", "c");
    put("d_l2/level_4_problem_7_sample_0_kernel.py", "d");
    put("d_l2/level_4_problem_7.py", "class ModelNew, a copy");
    std::string found;
    for (const UpstreamAttempt& attempt : read(1))
        found +=
            fmt::format("{} {} {}; ", attempt.level, attempt.sample, attempt.kernel.value_or(""));
    EXPECT_EQ(found, "1 0 a; 2 0 class ModelNew; 3 1 c; 4 0 d; ");
}

TEST_F(UpstreamRun, OfPopcornBench) {
    put("sweep_config.json", R"({"run": {"precision": "bf16", "variants": ["popcorn"]}})");
    put("m/level_2_problem_1_trajectory.json", R"({"outcome": "correct", "problem_name": "1_a.py",
        "turns": [{"submitted_kernel": null}, {"submitted_kernel": "inline"}],
        "final_result": {"compiled": true, "correctness": true, "runtime": 0.5, "ref_runtime": 1}})");
    put("m/level_2_problem_2_trajectory.json", R"({"outcome": "timeout", "final_result": null})");
    put("m/level_2_problem_3_trajectory.json", R"({"outcome": "in_progress"})");
    put("m/level_2_problem_4_trajectory.json", R"({"outcome": )");
    put("m/level_2_problem_4_kernel.py", "beside a damaged file");
    put("m/level_2_problem_5_trajectory.json",
        R"({"outcome": "error", "turns": [{"feedback_to_model": "LLM call failed: 429"}]})");
    put("m/level_2_problem_4_cache/level_9_problem_9_kernel.py");
    const std::vector<UpstreamAttempt> attempts = read();
    ASSERT_EQ(attempts.size(), 3);
    EXPECT_EQ(
        std::tie(attempts[0].kernel, attempts[0].config.variant, attempts[0].config.precision),
        std::tuple("inline", "popcorn", "bf16"));
    EXPECT_EQ(attempts[1].recorded["metadata"]["error"], "timeout");
    EXPECT_EQ(attempts[2].kernel, "beside a damaged file");
    ASSERT_EQ(notes.size(), 3);
    EXPECT_HOLDS(notes[0], "level_2_problem_4_trajectory.json cannot be read");
}

TEST_F(UpstreamRun, ResultsThatFitEitherOfTwoLevelsAreGivenToNeither) {
    EXPECT_HOLDS(refusal_of([this] { read(); }), "holds no candidates");
    put("level_1_problem_1_sample_0_kernel.py");
    put("level_2_problem_1_sample_0_kernel.py");
    put("eval_results.json", R"({"1": [{"sample_id": 0, "correctness": true}]})");
    for (const UpstreamAttempt& attempt : read()) EXPECT_TRUE(attempt.recorded.is_null());
    EXPECT_HOLDS(notes.at(0), "several levels");
}

TEST_F(UpstreamRun, ALinkIsFollowedAndABrokenOneIsNamed) {
    fs::create_symlink("all/one.py", root / "level_1_problem_1_sample_0_kernel.py");
    EXPECT_HOLDS(refusal_of([this] { read(); }), "is a link to all/one.py, which is missing");
    put("all/one.py", "class ModelNew");
    EXPECT_EQ(read().at(0).kernel, "class ModelNew");
}

TEST_F(UpstreamRun, AKernelBehindABrokenLinkIsNoFailure) {
    put("level_1_problem_1_sample_0_kernel.py");
    fs::create_symlink("gone.py", root / "level_1_problem_1_sample_1_kernel.py");
    put("eval_results.json", R"({"1": [{"sample_id": 1, "correctness": false}]})");
    EXPECT_EQ(read().size(), 1);
    EXPECT_EQ(notes.size(), 1);
}

TEST_F(UpstreamRun, EachFolderIsReadOnceAndUnderItsOwnNameIfItHasOne) {
    for (const char* run : {".elsewhere", "kvcache", "real"})
        put(fs::path(run) / "level_1_problem_1_sample_0_kernel.py");
    fs::create_symlink("real", root / "latest");
    fs::create_symlink(".elsewhere", root / "linked");
    fs::create_symlink("..", root / "real/loop");
    std::string folders;
    for (const UpstreamAttempt& attempt : read())
        folders += attempt.folder.filename().string() + " ";
    EXPECT_EQ(folders, "kvcache real linked ");
}

TEST_F(UpstreamRun, SourcesInAnotherLayoutAreCounted) {
    put("fork/level_1/problem_1.py");
    put("fork/level_1/problem_2.py");
    put("fork/summary.json");
    EXPECT_HOLDS(refusal_of([this] { read(); }), "2 Python files left out");
    notes.clear();
    put("level_1_problem_1_sample_0_kernel.py");
    EXPECT_EQ(read().size(), 1);
    ASSERT_EQ(notes.size(), 1);
    EXPECT_HOLDS(notes[0], "fork/level_1/problem_1.py");
}

}  // namespace
}  // namespace warpjudge::sweep
