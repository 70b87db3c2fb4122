// The GPU's sections, from counters that were recorded on an H100 and the profile's own JSON.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "profile/report.hpp"
#include "report/cards.hpp"
#include "report/pages.hpp"

namespace warpjudge {
namespace {

OrderedJson planted_profile(const std::string& name, const LeastWork* other_work = nullptr) {
    static const Json all = Json::parse(read_file(WARPJUDGE_TEST_DATA "/planted_kernels.json"));
    const Json& record = all.at(name);
    const Floor floor(record.at("ceilings"), other_work != nullptr
                                                 ? *other_work
                                                 : record.at("least_work").get<LeastWork>());
    const auto breakdown = record.get<Breakdown>();
    Profile profile;
    Observation& seen = profile.observation.emplace();
    seen.candidate = breakdown;
    seen.floor = floor;
    seen.timing.timer = TimedBy::device;
    seen.timing.call.candidate.median_us = record.at("call_us");
    seen.timing.device.emplace().candidate.median_us = record.at("device_us");
    profile.verdict.hardware.emplace().gpu = record.at("gpu").get<std::string>();
    profile.diagnosis = diagnose({record.at("device_us"), true, floor, breakdown});
    return stored(verdict_of(profile));
}

/// The words of the cards, with one space between them.
std::string words_of_cards(const OrderedJson& verdict) {
    std::string words;
    bool in_tag = false;
    for (const char c : cards_html(profile_cards(Field(verdict, "verdict")["profile"]))) {
        if (c == '<') in_tag = true;
        const bool is_space = in_tag || c == ' ' || c == '\n';
        if (!is_space || !words.ends_with(' ')) words += is_space ? ' ' : c;
        if (c == '>') in_tag = false;
    }
    return words;
}

TEST(ProfileCards, SayWhatTheProfilesTextSays) {
    const std::string words = words_of_cards(planted_profile("bank_conflicts"));
    for (const char* expected :
         {"Bound by memory.", "Up to 45.6 µs to gain.", "candidate, 1.53 TB/s",
          "memory (the floor) 41.9 µs for 128 MiB at 3.2 TB/s", "achieved 93% possible 100%",
          "grid 128 × 128 block 32 × 8", "mio_throttle 40% long_scoreboard 16%",
          "L1 and shared memory 82%", "DRAM read 745 GB/s", "bank conflicts 93%"}) {
        EXPECT_TRUE(contains(words, expected)) << expected << " is not in" << words;
    }
}

TEST(ProfileCards, CountedOperationsGiveTheClassicRoofline) {
    const LeastWork product{1 << 25, {{"fp32", 13'000'000'000}}};
    const std::string words = words_of_cards(planted_profile("fma_bound", &product));
    EXPECT_TRUE(contains(words, "operations a byte")) << words;
    EXPECT_TRUE(contains(words, "candidate, 50.1 TFLOP/s")) << words;
    EXPECT_TRUE(contains(words, "compute (the floor) 198 µs for 13 GFLOP")) << words;
}

TEST(ProfileCards, WhatWasNotMeasuredHasNoCard) {
    OrderedJson verdict = planted_profile("streaming");
    verdict["profile"]["candidate"]["work"][0]["counters"] = nullptr;
    verdict["profile"]["roofline"]["memory_us"] = nullptr;
    const std::string words = words_of_cards(verdict);
    EXPECT_TRUE(contains(words, "possible 100%"));
    for (const char* absent : {"achieved", "Top stalls", "Memory and pipes", "must move"})
        EXPECT_FALSE(contains(words, absent)) << absent;
    EXPECT_EQ(cards_html(profile_cards({})) + cards_html(verdict_cards({})) +
                  cards_html(trajectory_cards({})),
              "");
}

TEST(PageNames, AreDistinctAndSafeInALink) {
    const std::string name = page_name_of("../a b/é#?/episode.jsonl");
    EXPECT_TRUE(name.starts_with("pages/a_b_-")) << name;
    EXPECT_NE(name, page_name_of("../a-b/é#?/episode.jsonl"));
    EXPECT_TRUE(is_page_name(name));
    EXPECT_FALSE(is_page_name(replace_all(name, ".html", " copy.html")));
    EXPECT_LT(page_name_of(std::string(300, 'x') + "/episode.jsonl").size(), 128);
}

}  // namespace
}  // namespace warpjudge
