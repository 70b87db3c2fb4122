#include "verdict/verdict.hpp"

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "problem/settings.hpp"

namespace warpjudge {
namespace {

Verdict verdict_from(const OrderedJson& json) {
    Verdict verdict;
    restore({json, "verdict"}, verdict);
    return verdict;
}

TEST(Verdict, TheFirstErrorDecidesAndLeadsTheFindings) {
    Verdict verdict;
    verdict.add({codes::timed_inputs_repeat, "warning"});
    EXPECT_TRUE(verdict.is_accepted());
    verdict.add({codes::wrong_values, "first"});
    verdict.add({codes::timeout, "second"});
    EXPECT_EQ(verdict.status, Status::wrong);
    EXPECT_EQ(verdict.error().message, "first");
    EXPECT_EQ(verdict.findings.at(2).message, "warning");
}

TEST(Verdict, KeepsEveryFindingOfACodeThatSaysSomethingNew) {
    Verdict verdict;
    for (const char* message : {"one", "two", "one"})
        verdict.add({codes::ignored_build_error, message});
    EXPECT_EQ(verdict.findings.size(), 2);
    verdict.add_first({codes::ignored_build_error, "three"});
    EXPECT_EQ(verdict.findings.size(), 2);
}

TEST(Verdict, WhatTheFirstReleaseStoredIsReadWhole) {
    size_t count = 0;
    for (const auto& file :
         fs::directory_iterator(WARPJUDGE_TEST_DATA "/../../stored/0.1.0/verdicts")) {
        const OrderedJson json = OrderedJson::parse(read_file(file.path()));
        // A later release may add fields.
        for (const Json& change : Json::diff(Json(json), Json(stored(verdict_from(json))))) {
            if (change.at("path") == "/schema") continue;  // It is written in the current one.
            EXPECT_EQ(change.at("op"), "add") << change << file;
        }
        ++count;
    }
    EXPECT_GE(count, 4);
}

TEST(Verdict, NamesAFieldThatItCannotRead) {
    const auto complaint = [](const char* text) -> std::string {
        try {
            verdict_from(OrderedJson::parse(text));
        } catch (const std::runtime_error& error) {
            return error.what();
        }
        return "";
    };
    EXPECT_EQ(complaint(R"({"status": "wrong", "added_later": 1})"), "");
    EXPECT_EQ(complaint(R"({"status": "fine"})"), "`status` cannot be 'fine'");
    EXPECT_EQ(complaint(R"({"status": "wrong", "seed": "7"})"), "`seed` is not a whole number");
    EXPECT_EQ(complaint(R"({"status": "wrong", "schema": 3})"), "schema 3 needs a later warpjudge");
}

TEST(Settings, EachRowReadsBackItsOwnValueAndNoStructure) {
    Settings given;
    given.tolerance = 0.25;
    given.seed = UINT64_MAX;
    given.save_failure = "case";
    given.trace = "results.jsonl";
    given.workloads = "1-4";
    given.baseline = "compile";
    given.min_speedup = 1.5;
    given.stress = true;
    Settings taken;
    for (const Setting& row : settings_offered(~0U)) {
        row.take(row.value_in(given), taken);
        EXPECT_EQ(row.value_in(taken), row.value_in(given)) << row.key;
        EXPECT_THROW(row.take(Json::array(), taken), std::invalid_argument) << row.key;
    }
    EXPECT_EQ(terms_of(taken).at("seed"), UINT64_MAX);
    EXPECT_FALSE(terms_of(taken).contains("timing_budget_s"));
}

}  // namespace
}  // namespace warpjudge
