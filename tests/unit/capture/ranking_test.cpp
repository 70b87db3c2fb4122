#include "capture/ranking.hpp"

#include <gtest/gtest.h>

#include "capture/capture.hpp"
#include "capture/problem_file.hpp"

namespace warpjudge {
namespace {

/// A byte takes 1 ns, and a thousand operations take as long.
Ceilings simple_ceilings() {
    Ceilings ceilings;
    ceilings.bandwidths = {{0, 1e9}};
    ceilings.operations_per_s = {{"fp32", 1e12}};
    ceilings.least_call_us = 1;
    return ceilings;
}

TimedWorkload timed_calls(size_t calls, double time_us, std::optional<LeastWork> work = {}) {
    TimedWorkload workload;
    workload.calls = calls;
    workload.time_us = workload.own_us = time_us;
    workload.work = std::move(work);
    return workload;
}

TimedModule offered(const std::string& kind, const std::string& path,
                    const std::vector<TimedWorkload>& workloads = {}) {
    return {kind, path, 1, true, workloads};
}

std::vector<std::string> names_in(const std::vector<RankedModule>& modules) {
    std::vector<std::string> names;
    std::ranges::transform(modules, std::back_inserter(names), &RankedModule::name);
    return names;
}

TEST(Ranking, GoesByWhatAPerfectKernelSavesAndNotByTime) {
    const auto ranked = rank_modules(
        {offered("Linear", "a", {timed_calls(1, 1000, {{1000, {{"fp32", 900'000'000}}}})}),
         offered("Norm", "b",
                 {timed_calls(4, 300, {{10'000, {}}}), timed_calls(2, 20, {{8, {}}})})},
        simple_ceilings());
    ASSERT_EQ(names_in(ranked), (std::vector<std::string>{"Norm", "Linear"}));
    EXPECT_EQ(ranked[0].calls, 6U);
    EXPECT_EQ(ranked[0].place, 1U);
    EXPECT_DOUBLE_EQ(ranked[0].floor_us.value(), 4 * 10 + 2 * 1);
    EXPECT_DOUBLE_EQ(ranked[0].saving_us, 320 - 42);
    EXPECT_DOUBLE_EQ(ranked[1].saving_us, 100);
}

TEST(Ranking, AWorkloadThatBeatsItsFloorTakesNothingFromTheOthers) {
    const auto ranked = rank_modules(
        {offered("Lookup", "",
                 {timed_calls(1, 5, {{1'000'000, {}}}), timed_calls(1, 30, {{10'000, {}}})})},
        simple_ceilings());
    EXPECT_DOUBLE_EQ(ranked.at(0).saving_us, 20);
}

TEST(Ranking, UncountedWorkLeavesNoFloorAndSaysWhyOnce) {
    TimedWorkload uncounted = timed_calls(2, 50);
    uncounted.why_uncounted = "it sorts";
    const auto ranked =
        rank_modules({offered("Sort", "", {uncounted, uncounted})}, simple_ceilings());
    EXPECT_FALSE(ranked.at(0).floor_us);
    EXPECT_DOUBLE_EQ(ranked[0].saving_us, 96);
    EXPECT_EQ(ranked[0].notes, std::vector<std::string>{"It has no floor: it sorts."});
}

TEST(Ranking, WithoutCeilingsItGoesByTime) {
    const auto ranked = rank_modules({offered("Short", "a", {timed_calls(1, 10, {{8, {}}})}),
                                      offered("Long", "b", {timed_calls(1, 20, {{8, {}}})})},
                                     std::nullopt);
    EXPECT_EQ(names_in(ranked), (std::vector<std::string>{"Long", "Short"}));
    EXPECT_FALSE(ranked.at(0).floor_us);
}

TEST(Ranking, NamesAreDistinctFileNamesThatAuditTakes) {
    const auto ranked = rank_modules(
        {offered("Linear", "layers.0.up"), offered("Linear", "head.1"),
         offered("Linear", "tail.Up"), offered("Linear", "a/b"), offered("_Größe", "c")},
        std::nullopt);
    EXPECT_EQ(names_in(ranked), (std::vector<std::string>{"Linear_up", "Linear_head", "Linear_Up_2",
                                                          "Linear_a_b", "Größe"}));
}

TEST(Ranking, TheTimeOfOtherModulesIsSummedByClass) {
    std::vector modules{
        offered("Layer", "a", {timed_calls(1, 4)}), offered("Stack", "", {timed_calls(1, 5)}),
        offered("Layer", "b", {timed_calls(1, 3)}), offered("Norm", "c", {timed_calls(1, 9)})};
    for (TimedModule& module : modules) module.is_offered = module.kind == "Norm";
    EXPECT_EQ(names_in(rank_modules(modules, std::nullopt)), std::vector<std::string>{"Norm"});
    EXPECT_EQ(stored(time_left_by(modules)).dump(),
              R"([{"name":"Layer","own_us":7.0},{"name":"Stack","own_us":5.0}])");
}

TEST(Ranking, AProblemListsTheLongestWorkloadsThatCanBeStored) {
    RankedModule module;
    for (int time_us = 0; time_us < 20; ++time_us)
        module.workloads.push_back(timed_calls(1, time_us));
    module.workloads.back().obstacle = "it takes a cache";
    const std::vector<size_t> places = choose_problem_workloads(module);
    ASSERT_EQ(places.size(), 16U);
    EXPECT_EQ(places.front(), 3U);
    EXPECT_EQ(places.back(), 18U);
    EXPECT_EQ(module.notes,
              (std::vector<std::string>{"Some calls are left out: it takes a cache.",
                                        "Of its 19 shapes, the 16 that take longest are listed."}));
}

TEST(CaptureText, GivesTheWholeModelsSpeedupWithAPerfectKernel) {
    Capture capture;
    capture.model_us = capture.parts_us = 1000;
    capture.modules = rank_modules({offered("Norm", "", {timed_calls(1, 300, {{100'000, {}}})})},
                                   simple_ceilings());
    EXPECT_NE(capture_to_text(capture, Terminal()).find("20%    1.25x\n"), std::string::npos);
}

TEST(ProblemFile, OnlyOneThatIsAsItWasWrittenMayBeReplaced) {
    const ScratchFolder folder(fs::temp_directory_path());
    const fs::path path = folder.path() / "Norm.py";
    EXPECT_TRUE(may_be_replaced(path));
    write_file(path, with_checksum("eps = 1\n"));
    EXPECT_TRUE(may_be_replaced(path));
    fs::create_symlink(path, folder.path() / "link.py");
    EXPECT_FALSE(may_be_replaced(folder.path() / "link.py"));
    for (const std::string& text : {"# A note\n" + read_file(path), read_file(path) + "eps = 2\n",
                                    std::string("eps = 1\n")}) {
        write_file(path, text);
        EXPECT_FALSE(may_be_replaced(path)) << text;
    }
}

}  // namespace
}  // namespace warpjudge
