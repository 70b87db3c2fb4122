#include "cluster/messages.hpp"

#include <gtest/gtest.h>

#include "base/sha256.hpp"

namespace warpjudge::cluster {
namespace {

class TravelTest : public testing::Test {
  protected:
    fs::path put(const std::string& name, const std::string& bytes) const {
        write_file(scratch.path() / name, bytes);
        return scratch.path() / name;
    }

    template <class Message>
    static Message sent(const Message& message) {
        return read_message<Message>(dump(stored(message)));
    }

    ScratchFolder scratch{fs::temp_directory_path() / "warpjudge-cluster-tests"};
};

TEST_F(TravelTest, SettingsAndFilesArriveOnAHostThatHasOtherFiles) {
    const std::string saved = "\xEF\xBB\xBFproblem\r\n";
    ToolRequest request;
    CheckOptions& check = request.check;
    check.problem_path = put("größe.py", saved);
    check.baseline = "tf32," + put("today.py", "today\n").string();
    check.files.give(check.candidate_path = "kernel.py", "kernel\n");
    check.seed = UINT64_MAX;
    check.tolerance = 1e-7;
    check.backward = true;
    const Order order = sent(order_for(kinds::verdict, request));
    EXPECT_TRUE(request_in(order).check.files.read(check.problem_path).source.folder);

    put("größe.py", "another problem\n");
    fs::remove(scratch.path() / "today.py");
    CheckOptions there = request_in(order).check;
    EXPECT_EQ(terms_of(there), terms_of(check));
    EXPECT_EQ(there.seed, UINT64_MAX);
    const Request read = read_request(there);
    EXPECT_EQ(read.problem.text, "problem\n");
    EXPECT_FALSE(read.problem.folder);
    EXPECT_FALSE(read.candidate.value().folder);
    EXPECT_EQ(read.baselines.at(1).source.value().text, "today\n");
    Verdict verdict = read.blank;
    name_as_sent(order, verdict);
    EXPECT_EQ(verdict.problem.value().sha256, sha256_hex(saved));
}

TEST_F(TravelTest, ABuildArrivesWholeUnlessItsHeadersDiffer) {
    const Cache here{scratch.path() / "here", 1 << 20};
    const Cache there{scratch.path() / "there", 1 << 20};
    const fs::path header = put("header.h", "int a;");
    const auto build = [&](const std::string& library, const Json& details) {
        const fs::path file = put("library.so", library);
        return pack_entry(here,
                          CacheEntry(here, library).publish({{file}, {header}, details}).folder);
    };
    for (const std::string library : {"\xFF", "\xFF=", "\xFF=="}) {
        const std::string bytes = library + '\0';
        const fs::path file = put("library.so", bytes);
        const fs::path folder = CacheEntry(here, std::to_string(bytes.size()))
                                    .publish({{file}, {header}, {{"rung", "light"}}})
                                    .folder;
        const Parcel parcel = sent(pack_entry(here, folder).value());
        fs::last_write_time(header, fs::last_write_time(header) - std::chrono::hours(1));
        ASSERT_TRUE(unpack_entry(there, parcel));
        const Stored entry = CacheEntry(there, parcel.recipe).find().value();
        EXPECT_EQ(read_file(entry.folder / "library.so"), bytes);
        EXPECT_EQ(entry.details.at("rung"), "light");
    }
    EXPECT_FALSE(build("of the user's", {{"user_files", {header}}}));
    const Parcel stale = build("stale", Json::object()).value();
    put("header.h", "long a;");
    EXPECT_FALSE(unpack_entry(there, stale));
    EXPECT_FALSE(CacheEntry(there, "stale").find());
}

}  // namespace
}  // namespace warpjudge::cluster
