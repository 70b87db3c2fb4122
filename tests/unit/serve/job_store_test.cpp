#include "store/job_store.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "verdict/finding.hpp"

namespace warpjudge {
namespace {

class JobStoreTest : public testing::Test {
  protected:
    JobStore open(const Retention& retention = {}) {
        return {folder, retention, [this] { return uptime_s; }};
    }

    std::string refusal() {
        try {
            open();
        } catch (const Rejection& rejection) {
            return rejection.finding.message;
        }
        return "none";
    }

    const ScratchFolder scratch{fs::temp_directory_path() / "warpjudge-service-tests"};
    fs::path folder = scratch.path() / "state";
    double uptime_s = 0;
};

TEST_F(JobStoreTest, AGroupKeepsItsSeedUntilItIsIdle) {
    JobStore store = open({.group_lifetime_s = 10});
    const auto seed_at = [&](double time_s, const char* group, uint64_t fresh) {
        uptime_s = time_s;
        return store.seed_for(group, fresh);
    };
    EXPECT_EQ(seed_at(0, "a", 1), 1);
    EXPECT_EQ(seed_at(5, "b", 2), 2);
    EXPECT_EQ(seed_at(9.9, "a", 3), 1);
    EXPECT_EQ(seed_at(15, "a", 4), 1);
    EXPECT_EQ(seed_at(15, "b", 5), 5);
    EXPECT_EQ(seed_at(25, "a", 6), 6);
}

TEST_F(JobStoreTest, AGroupIsIdleOnlyFromTheEndOfItsLastJob) {
    JobStore store = open({.group_lifetime_s = 10});
    const StoredJob job{"slow", "verdict", store.seed_for("a", 1)};
    store.accept({"slow", "/", "body"}, {job});
    uptime_s = 100;
    EXPECT_EQ(store.seed_for("a", 2), 1);
    uptime_s = 200;
    store.end(job);
    uptime_s = 209;
    EXPECT_EQ(store.seed_for("a", 3), 1);
    uptime_s = 219;
    EXPECT_EQ(store.seed_for("a", 4), 4);
}

TEST_F(JobStoreTest, AnOutageDoesNotCountAsIdleTime) {
    open({.group_lifetime_s = 10}).seed_for("a", 1);
    uptime_s = 1e6;
    JobStore store = open({.group_lifetime_s = 10});
    EXPECT_EQ(store.seed_for("a", 2), 1);
    uptime_s += 11;
    EXPECT_EQ(store.seed_for("a", 3), 3);
}

TEST_F(JobStoreTest, KeepsOnlySoManyGroups) {
    JobStore store = open({.groups = 2});
    for (const char* group : {"a", "b", "c"}) {
        ++uptime_s;
        store.seed_for(group, 1);
    }
    EXPECT_EQ(store.seed_for("b", 2), 1);
    EXPECT_EQ(store.seed_for("a", 2), 2);
}

TEST_F(JobStoreTest, StaysSmallButForgetsNoRequestWithAJobToDo) {
    const std::string text(50'000, 'x');
    {
        JobStore store = open({.jobs = 3});
        store.accept({"open", "/", "body"}, {{"open.0", "verdict"}, {"open.1", "verdict"}});
        store.end({.id = "open.0", .kind = "verdict", .result = "1"});
        for (int i = 0; i < 100; ++i) {
            const std::string id = std::to_string(i);
            store.accept({id, "/", text}, {{id, "verdict"}});
            store.end({.id = id, .kind = "verdict", .result = text});
        }
        EXPECT_EQ(store.find_job("open.0").value().result, "1");
        EXPECT_FALSE(store.find_job("97"));
        EXPECT_EQ(store.find_job("98").value().result, text);
    }
    EXPECT_LT(fs::file_size(folder / JobStore::file_name), 5 * text.size());
    std::string bodies;
    open().visit_open_requests([&](const StoredRequest& request) { bodies += request.body; });
    EXPECT_EQ(bodies, "body");
}

TEST_F(JobStoreTest, IsPrivateAndNamesWhatIsWrongWithItsFolder) {
    const fs::path file = folder / JobStore::file_name;
    open();
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);

    fs::permissions(file, fs::perms::others_read, fs::perm_options::add);
    open();
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);

    const std::string whole = read_file(file);
    write_file(file, std::string(whole).replace(whole.size() - 4096, 100, 100, 'x'));
    EXPECT_TRUE(contains(refusal(), "it is damaged")) << refusal();
    write_file(file, whole);
    Database(file).run_script("PRAGMA user_version = 2");
    EXPECT_TRUE(contains(refusal(), "a later release")) << refusal();
    const std::string notes(5000, 'n');
    write_file(file, notes);
    EXPECT_TRUE(contains(refusal(), "not a database")) << refusal();
    EXPECT_EQ(read_file(file), notes);
    folder = file;
    EXPECT_TRUE(contains(refusal(), "Not a directory")) << refusal();
    folder = "/usr/lib";
    EXPECT_TRUE(contains(refusal(), "candidates may read")) << refusal();
}

}  // namespace
}  // namespace warpjudge
