// data/planted_kernels.json was recorded on the GPU that it names, by `bench/profiles --record`.

#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "profile/report.hpp"

namespace warpjudge {
namespace {

const Json& recordings() {
    static const Json all = Json::parse(read_file(WARPJUDGE_TEST_DATA "/planted_kernels.json"));
    return all;
}

Evidence recorded(const std::string& name) {
    const Json& record = recordings().at(name);
    return {record.at("device_us"), true, Floor(record.at("ceilings"), record.at("least_work")),
            record.get<Breakdown>()};
}

Counters recorded_counters(const std::string& name) {
    return counters_from(recorded(name).breakdown.work.at(0).metrics).value();
}

/// "memory: bank_conflicts stalls".
std::string summary_of(const Evidence& evidence) {
    const Diagnosis diagnosis = diagnose(evidence);
    std::string text =
        std::string(diagnosis.bottleneck ? diagnosis.bottleneck->name() : "none") + ":";
    for (const Hint& hint : diagnosis.hints) text += " " + hint.code;
    return text;
}

Profile profile_of(const Evidence& evidence) {
    const auto race = [](double time_us) {
        const Times times = summarize_times({{time_us}});
        return Race{times, times, Speedup{1, {0.9, 1.1}}};
    };
    Profile profile;
    profile.verdict.hardware.emplace().gpu = "NVIDIA H100 80GB HBM3";
    Timing timing;
    timing.timer = TimedBy::device;
    timing.call = race(evidence.time_us + 15);
    timing.device = race(evidence.time_us);
    timing.host = {10, 10};
    timing.speed_of_light = 0.5;
    profile.observation = {timing, evidence.floor, 0, evidence.breakdown, evidence.breakdown};
    profile.diagnosis = diagnose(evidence);
    profile.delta = {{"earlier.py", ""}, Status::accepted, timing, std::nullopt};
    return profile;
}

TEST(Diagnosis, NamesEachPlantedCauseAndNoOther) {
    EXPECT_EQ(summary_of(recorded("streaming")), "memory: at_floor");
    EXPECT_EQ(summary_of(recorded("strided_loads")), "latency: uncoalesced_loads");
    EXPECT_EQ(summary_of(recorded("bank_conflicts")), "memory: bank_conflicts");
    EXPECT_EQ(summary_of(recorded("register_spills")), "memory: register_spills");
    EXPECT_EQ(summary_of(recorded("small_grid")), "latency: small_grid");
    EXPECT_EQ(summary_of(recorded("fma_bound")), "compute: arithmetic");
    EXPECT_EQ(summary_of(recorded("tiny_launches")), "launch: many_launches");
    EXPECT_EQ(summary_of(recorded("one_tiny_launch")), "launch: at_floor");
}

TEST(Diagnosis, DramTrafficIsReadUnderEitherName) {
    Evidence evidence = recorded("streaming");
    Metrics& metrics = evidence.breakdown.work.at(0).metrics;
    for (const std::string direction : {"read", "write"}) {
        const std::string renamed = "dram__bytes_op_" + direction + ".sum";
        EXPECT_EQ(std::ranges::count(wanted_metrics(), renamed), 1);
        metrics[renamed] = metrics.extract("dram__bytes_" + direction + ".sum").mapped();
    }
    EXPECT_EQ(counters_from(metrics).value().dram_bytes_per_s(),
              recorded_counters("streaming").dram_bytes_per_s());
}

TEST(Diagnosis, DramThatIsNotCountedIsNotTakenForIdle) {
    Evidence evidence = recorded("streaming");
    evidence.floor.memory_us *= 0.7;  // so that the counters are asked
    std::erase_if(evidence.breakdown.work.at(0).metrics, [](const auto& metric) {
        return metric.first.starts_with("dram__") || metric.first.starts_with("lts__");
    });
    EXPECT_STREQ(diagnose(evidence).bottleneck.value().name(), "memory");
}

TEST(Diagnosis, WideLoadsWasteNothingAndStridedOnesSevenEighths) {
    const Sectors wide = recorded_counters("streaming").load_sectors.value();
    EXPECT_EQ(wide.moved, wide.needed);
    const Sectors strided = recorded_counters("strided_loads").load_sectors.value();
    EXPECT_EQ(strided.moved, 8 * strided.needed);
}

TEST(Diagnosis, StallsAreTheFiveLargestSharesOfAll) {
    for (const auto& record : recordings().items()) {
        const std::vector<Stall> stalls = recorded_counters(record.key()).stalls;
        ASSERT_EQ(stalls.size(), 5);
        double sum = 0;
        for (const Stall& stall : stalls) sum += stall.share;
        EXPECT_GE(stalls.front().share, stalls.back().share);
        EXPECT_TRUE(sum > 0.8 && sum <= 1) << record.key();
    }
}

TEST(Diagnosis, ASlowHostIsNamedBesideAKernelAtTheFloor) {
    Evidence evidence = recorded("one_tiny_launch");
    evidence.gpu_waits_for_host = true;
    evidence.time_us += 100;
    EXPECT_EQ(summary_of(evidence), "host: host_overhead at_floor");
    EXPECT_FALSE(contains(diagnose(evidence).hints.back().advice, "Stop"));
}

TEST(Diagnosis, FusingTwoLaunchesDoesNotCureASlowHost) {
    Evidence evidence = recorded("one_tiny_launch");
    evidence.breakdown.work.push_back(evidence.breakdown.work.at(0));
    evidence.breakdown.busy_us *= 2;
    evidence.gpu_waits_for_host = true;
    evidence.time_us += 30;
    EXPECT_EQ(summary_of(evidence), "host: host_overhead many_launches");
}

TEST(Diagnosis, FusingQueuedLaunchesGainsOnlyTheirDeviceTime) {
    Evidence evidence = recorded("one_tiny_launch");
    evidence.breakdown.work.push_back(evidence.breakdown.work.at(0));
    evidence.breakdown.busy_us *= 2;
    evidence.time_us = 4;
    EXPECT_EQ(summary_of(evidence), "launch: many_launches");
    EXPECT_EQ(diagnose(evidence).hints.at(0).most_gain_us, 4 - evidence.floor.time_us());
    EXPECT_TRUE(contains(to_text(profile_of(evidence)),
                         "candidate: device 4.00 µs (1.25 µs idle), host 10.0 µs, call 19.0 µs"));
}

TEST(Diagnosis, WithoutCountersTheRooflineDecides) {
    for (const auto& [name, summary] : {std::pair("streaming", "memory: at_floor"),
                                        std::pair("small_grid", "latency: above_floor")}) {
        Evidence evidence = recorded(name);
        evidence.breakdown.work.at(0).metrics.clear();
        EXPECT_EQ(summary_of(evidence), summary);
        EXPECT_FALSE(contains(to_text(profile_of(evidence)), "stalls"));
    }
}

TEST(Diagnosis, WithNeitherCountersNorAFloorNothingIsMadeUp) {
    Evidence evidence = recorded("streaming");
    evidence.breakdown.work.at(0).metrics.clear();
    evidence.floor.drop_times_beaten_by(10);
    EXPECT_EQ(summary_of(evidence), "none:");
}

TEST(Diagnosis, ALibrarysKernelIsNotToBeEdited) {
    Evidence evidence = recorded("bank_conflicts");
    evidence.breakdown.work.at(0).author = Author::vendor;
    EXPECT_EQ(summary_of(evidence), "memory: library_kernel");
}

TEST(Diagnosis, AGridThatNearlyFillsTheGpuIsNotSmall) {
    Evidence evidence = recorded("small_grid");
    Work& kernel = evidence.breakdown.work.at(0);
    kernel.launch->grid = {128, 1, 1};
    kernel.residency = {132, 1, 0.125, "shared memory"};
    EXPECT_EQ(summary_of(evidence), "latency: low_occupancy");
}

/// The recorded kernels, in any number and order, with some of their metrics lost.
Evidence mixture(std::mt19937& random) {
    Evidence mixed = recorded("streaming");
    mixed.breakdown = {};
    for (size_t count = 1 + random() % 9; count > 0; --count) {
        const auto record = std::next(recordings().begin(), static_cast<int>(random() % 8));
        Work work = recorded(record.key()).breakdown.work.at(0);
        work.name = std::string(1 + random() % 300, 'k');
        std::erase_if(work.metrics, [&](const auto&) { return random() % 10 == 0; });
        mixed.breakdown.busy_us += work.time_us;
        mixed.breakdown.work.push_back(std::move(work));
    }
    mixed.gpu_waits_for_host = random() % 2 == 0;
    mixed.time_us = mixed.breakdown.busy_us + static_cast<double>(random() % 200);
    return mixed;
}

TEST(Diagnosis, HintsAreFewRankedAndWithinReachAndTheTextIsShort) {
    std::mt19937 random(6);
    for (int round = 0; round < 40; ++round) {
        const Evidence evidence = mixture(random);
        Profile profile = profile_of(evidence);
        const std::vector<Hint>& hints = profile.diagnosis->hints;
        EXPECT_LE(hints.size(), 3);
        double last_gain_us =
            std::max(evidence.time_us - evidence.floor.time_us(), evidence.idle_us());
        for (const Hint& hint : hints) {
            EXPECT_TRUE(hint.most_gain_us >= 0 && hint.most_gain_us <= last_gain_us) << hint.code;
            last_gain_us = hint.most_gain_us;
        }
        profile.verdict.add({codes::wrong_values, std::string(random() % 2000, 'x')});
        const std::string text = to_text(profile);
        EXPECT_LE(text.size(), most_profile_text_bytes);
        EXPECT_TRUE(contains(text, "mend wrong_values: ") && contains(text, "\nfloor: ")) << text;
        EXPECT_FALSE(contains(text, "nan") || contains(text, "inf")) << text;
    }
}

TEST(Diagnosis, TheSpeedupsTimerAloneDecidesADelta) {
    const auto change = [](double call, double device) {
        const auto race = [](double ratio) {
            return Race{{}, {}, {{ratio, {ratio - 0.04, ratio + 0.04}}}};
        };
        Delta delta;
        delta.timing.timer = TimedBy::device;
        delta.timing.call = race(call);
        delta.timing.device = race(device);
        return delta.change();
    };
    EXPECT_EQ(change(2, 0.98), Change::none);
    EXPECT_EQ(change(1.2, 0.9), Change::slower);
}

TEST(Diagnosis, ADeltaListsOnlyTheCountersThatMoved) {
    Profile profile = profile_of(recorded("bank_conflicts"));
    profile.delta->earlier_breakdown = profile.observation->candidate;
    EXPECT_FALSE(contains(to_text(profile), "counters"));
    profile.delta->earlier_breakdown = recorded("strided_loads").breakdown;
    EXPECT_TRUE(contains(to_text(profile), "sectors 12% to 100%, bank conflicts 0% to 93%"));
}

TEST(Diagnosis, KernelsGoByTheirOwnNames) {
    EXPECT_EQ(short_name({"void at::native::(anonymous namespace)::fold<4, a::B<int> >(float*)"}),
              "fold");
    EXPECT_EQ(short_name({"add_kernel"}), "add_kernel");
    EXPECT_EQ(short_name({"aten::mean", WorkKind::pytorch_operator}), "aten::mean");
}

TEST(Floor, IsTheLargestOfLaunchBytesAndOperations) {
    const Ceilings ceilings{{{0, 4e9}, {1 << 20, 1e9}}, {{"fp32", 1e9}, {"tf32", 8e9}}, 10, 1, 2};
    EXPECT_EQ(Floor(ceilings, {4000, {}}).time_us(), 2);
    EXPECT_EQ(Floor(ceilings, {40'000, {}}).time_us(), 10);
    EXPECT_EQ(Floor(ceilings, {2'000'000, {}}).time_us(), 2000);
    const Floor products(ceilings, {4000, {{"fp32", 30'000}, {"tf32", 80'000}}});
    EXPECT_EQ(products.time_us(), 40);
    EXPECT_EQ(products.limit(), Limit::compute);
    EXPECT_EQ(products.speed_of_light(80), 0.5);
    EXPECT_EQ(products.speed_of_light(38), 1);
    EXPECT_EQ(products.speed_of_light(10), std::nullopt);
}

TEST(Floor, KeepsTheTimesThatAreNotBeaten) {
    Floor floor({{{0, 1e9}}, {{"fp32", 1e9}}, 10, 1, 2}, {10'000, {{"fp32", 90'000}}});
    floor.drop_times_beaten_by(20);
    EXPECT_EQ(floor.speed_of_light(20), 0.5);
    floor.drop_times_beaten_by(5);
    EXPECT_EQ(floor.speed_of_light(5), std::nullopt);
}

}  // namespace
}  // namespace warpjudge
