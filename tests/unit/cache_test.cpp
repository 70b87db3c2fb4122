#include "build/cache.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "build/workshop.hpp"

namespace warpjudge {
namespace {

class BuildCache : public testing::Test {
  protected:
    void SetUp() override { write_file(header, "#define A 1"); }

    Products products(const std::string& recipe, size_t bytes = 12) const {
        const fs::path built = folder.path() / recipe / "built.so";
        fs::create_directories(built.parent_path());
        write_file(built, std::string(bytes, 'x'));
        return {{built}, {header}, "details of " + recipe};
    }

    Stored store(const std::string& recipe, size_t bytes = 12) const {
        return CacheEntry(cache, recipe).publish(products(recipe, bytes));
    }

    bool hits(const std::string& recipe) const {
        return CacheEntry(cache, recipe).find().has_value();
    }

    uintmax_t stored_bytes() const {
        uintmax_t total = 0;
        for (const auto& entry : fs::recursive_directory_iterator(cache.folder / "builds")) {
            total += entry.is_regular_file() ? entry.file_size() : 0;
        }
        return total;
    }

    ScratchFolder folder{fs::temp_directory_path() / "warpjudge-tests"};
    Cache cache{folder.path() / "cache", 100'000};
    fs::path header = folder.path() / "header.h";
};

TEST_F(BuildCache, FindsOnlyTheSameRecipe) {
    store("a");
    const Stored found = CacheEntry(cache, "a").find().value();
    EXPECT_EQ(read_file(found.folder / "built.so"), "xxxxxxxxxxxx");
    EXPECT_EQ(found.details, "details of a");
    EXPECT_FALSE(hits("b"));
}

TEST_F(BuildCache, MissesAfterAHeaderChanges) {
    store("a");
    write_file(header, "#define A 22");
    EXPECT_FALSE(hits("a"));
}

TEST_F(BuildCache, MissesIfAHeaderWasSavedDuringTheBuild) {
    {
        const CacheEntry building(cache, "a");
        fs::last_write_time(header, fs::file_time_type::clock::now());
        building.publish(products("a"));
    }
    EXPECT_FALSE(hits("a"));
}

TEST_F(BuildCache, ADamagedEntryIsAMissAndCanBeReplaced) {
    const fs::path entry = store("a").folder;
    for (const char* damaged : {"built.so", "entry.json"}) {
        for (const char* contents : {"", "[1]", "yyyyyyyyyyyy", R"({"format": 1})"}) {
            write_file(entry / damaged, contents);
            EXPECT_FALSE(hits("a"));
            store("a");
            EXPECT_TRUE(hits("a"));
        }
    }
    store("a").discard();
    EXPECT_FALSE(hits("a"));
}

TEST_F(BuildCache, StaysWithinItsLimitAndKeepsWhatIsInUse) {
    const Stored held = store("held", 10'000);
    store("unused", 10'000);
    for (int i = 0; i < 40; ++i) {
        store(std::to_string(i), 10'000);
        if (i == 20) write_file(cache.folder / "builds.bytes", "damaged");
        ASSERT_LE(stored_bytes(), cache.limit_bytes);
    }
    EXPECT_TRUE(hits("held"));
    EXPECT_TRUE(hits("39"));
    EXPECT_FALSE(hits("unused"));
}

TEST_F(BuildCache, RemovesWhatWasUsedLongestAgo) {
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(2);
    fs::last_write_time(store("used again", 30'000).folder / "entry.json", long_ago);
    fs::last_write_time(store("idle", 30'000).folder / "entry.json",
                        long_ago + std::chrono::hours(1));
    ASSERT_TRUE(hits("used again"));
    store("new", 45'000);
    EXPECT_TRUE(hits("used again"));
    EXPECT_FALSE(hits("idle"));
}

TEST_F(BuildCache, ManyAtOnceOnlyEverSeeWholeEntries) {
    std::atomic<int> whole = 0;
    const auto use = [&](int thread) {
        for (int i = 0; i < 30; ++i) {
            const size_t bytes = 10'000 + i % 12;
            const CacheEntry entry(cache, std::to_string(bytes));
            std::optional<Stored> stored = entry.find();
            if (!stored) stored = entry.publish(products(std::to_string(thread), bytes));
            whole += read_file(stored->folder / "built.so") == std::string(bytes, 'x') ? 1 : 0;
        }
    };
    {
        std::array<std::jthread, 4> threads{std::jthread(use, 0), std::jthread(use, 1),
                                            std::jthread(use, 2), std::jthread(use, 3)};
    }
    EXPECT_EQ(whole, 4 * 30);
    EXPECT_LE(stored_bytes(), cache.limit_bytes);
}

TEST(DependencyFile, UnescapesNamesAndSkipsTargets) {
    EXPECT_EQ(parse_prerequisites("a.o : a.cu \\\n  /my\\ dir/b.h /c$$.h\n\n/d.h:\n"),
              (Arguments{"a.cu", "/my dir/b.h", "/c$.h"}));
}

}  // namespace
}  // namespace warpjudge
