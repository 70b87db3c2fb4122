#include <gtest/gtest.h>

#include "base/text.hpp"
#include "display/verdict_text.hpp"

namespace warpjudge {
namespace {

Verdict accepted_on_a_gpu() {
    Verdict verdict;
    const Race call{
        {10.3, 0.206, std::vector(30, 10.3)}, {14.5, 0.58, {}}, Speedup{1.41, {1.38, 1.44}}};
    const Race device{{1.3, 0, {}}, {2000, 0, {}}, std::nullopt};
    verdict.timing = {TimedBy::call,
                      call,
                      device,
                      std::nullopt,
                      Change::faster,
                      {"float32[4, 16, 48]"},
                      8,
                      true,
                      {},
                      {},
                      {},
                      {}};
    verdict.memory = {{768}, {64 << 20}};
    return verdict;
}

TEST(Report, ShowsEachFigureWithItsUnit) {
    EXPECT_EQ(to_text(accepted_on_a_gpu(), Terminal{}),
              "\nACCEPTED  1.41x as fast as the reference\n\n"
              "               candidate          reference          speedup (99% interval)\n"
              "  call time    10.3 µs ±1.0%      14.5 µs ±2.0%      1.41x (1.38 to 1.44)\n"
              "  device time  1.30 µs ±0.0%      2.00 ms ±0.0%\n"
              "  peak memory  768 B              64.0 MiB\n"
              "  timed on     float32[4, 16, 48]\n\n");
}

TEST(Report, DeviceTimeLeadsWhereItGivesTheSpeedup) {
    Verdict verdict = accepted_on_a_gpu();
    verdict.timing->timer = TimedBy::device;
    verdict.timing->device = {{2, 0, std::vector(8, 2.0)}, {8, 0, {}}, Speedup{4, {3.9, 4.1}}};
    verdict.timing->host = {6, 9};
    EXPECT_TRUE(
        to_text(verdict, Terminal{})
            .starts_with(
                "\nACCEPTED  4.00x as fast as the reference, in device time\n\n"
                "               candidate          reference          speedup (99% interval)\n"
                "  device time  2.00 µs ±0.0%      8.00 µs ±0.0%      4.00x (3.90 to 4.10)\n"
                "  host time    6.00 µs            9.00 µs\n"
                "  call time    10.3 µs ±1.0%      14.5 µs ±2.0%      1.41x\n"));
}

TEST(Report, JsonHasTheContractsFields) {
    const Json json = Json::parse(to_json_text(accepted_on_a_gpu()));
    EXPECT_EQ(json["schema"], 2);
    EXPECT_EQ(json["status"], "accepted");
    EXPECT_EQ(json["timing"]["speedup"], 1.41);
    EXPECT_EQ(json["timing"]["speedup_interval"], Json::array({1.38, 1.44}));
    EXPECT_EQ(json["timing"]["candidate"]["call_us"], 10.3);
    EXPECT_EQ(json["timing"]["reference"]["device_us"], 2000);
    EXPECT_TRUE(json["timing"].at("device_speedup").is_null());
}

TEST(Report, JsonSurvivesBytesThatAreNotUtf8) {
    Verdict verdict;
    verdict.add({codes::process_died, "a\xFFz"});
    EXPECT_EQ(Json::parse(to_json_text(verdict))["findings"][0]["message"], "a\uFFFDz");
}

TEST(Report, RoundingNeverAddsADigit) {
    EXPECT_EQ(format_duration(9.996), "10.0 µs");
    EXPECT_EQ(format_duration(999.7), "1.00 ms");
    EXPECT_EQ(format_duration(12e6), "12.0 s");
    EXPECT_EQ(format_percent(0), "0%");
    EXPECT_EQ(format_percent(1e-4), "<0.1%");
}

TEST(Report, ProseWrapsAndQuotedOutputDoesNot) {
    const Terminal narrow{.columns = 12};
    EXPECT_EQ(narrow.paragraph("one two three:\nquoted line, kept", 2),
              "  one two\n  three:\n    quoted line, kept\n");
    EXPECT_EQ(shorten("größe", 3), "gr...");
}

TEST(Report, PrintableTextHasNoControlsAndKeepsEveryScript) {
    // NOLINTNEXTLINE(misc-misleading-bidirectional): they are what is tested
    EXPECT_EQ(printable("a\x1b\r\x7f\u0085\u009b\u009d\u202a\u202e\u2066\u2069z"), "az");
    EXPECT_EQ(printable("\x9b[2J \xc2\x1b\x9b"), "\ufffd[2J \ufffd\ufffd");
    const std::string ordinary = "می\u200cخواهم\u200f 漢字\t👩\u200d🔬 größe\u00a0µs\n";
    EXPECT_EQ(printable(ordinary), ordinary);
}

}  // namespace
}  // namespace warpjudge
