#include <gtest/gtest.h>

#include "build/cache.hpp"
#include "build/diagnostics.hpp"

namespace warpjudge {
namespace {

class Cache : public testing::Test {
  protected:
    void SetUp() override {
        write_file(built, "machine code");
        write_file(header, "#define A 1");
        stored = CacheEntry(folder.path(), "recipe").publish(built, {header});
    }

    bool hits(const char* recipe = "recipe") const {
        return CacheEntry(folder.path(), recipe).find().has_value();
    }

    ScratchFolder folder{fs::temp_directory_path() / "warpjudge-tests"};
    fs::path built = folder.path() / "built.so";
    fs::path header = folder.path() / "header.h";
    fs::path stored;
};

TEST_F(Cache, FindsOnlyTheSameRecipe) {
    EXPECT_TRUE(hits());
    EXPECT_EQ(read_file(stored), "machine code");
    EXPECT_FALSE(hits("another recipe"));
}

TEST_F(Cache, MissesAfterAHeaderChanges) {
    write_file(header, "#define A 22");
    EXPECT_FALSE(hits());
}

TEST_F(Cache, MissesIfAHeaderWasSavedDuringTheBuild) {
    {
        const CacheEntry building(folder.path(), "recipe");
        fs::last_write_time(header, fs::file_time_type::clock::now());
        building.publish(built, {header});
    }
    EXPECT_FALSE(hits());
}

TEST_F(Cache, ADamagedEntryIsAMissAndCanBeReplaced) {
    for (const fs::path& damaged : {stored, stored.parent_path() / "entry.json"}) {
        write_file(damaged, "[1]");
        EXPECT_FALSE(hits());
        CacheEntry(folder.path(), "recipe").publish(built, {});
        EXPECT_TRUE(hits());
    }
}

TEST(Diagnostics, KeepsErrorsAndTheirSourceLines) {
    const char* log =
        "Error building extension 'e': [1/3] c++ -Werror: -c /b/main.cpp\n"
        "FAILED: [code=1] main.o \n"
        "c++ -DMESSAGE='error: none' -c /b/main.cpp\n"
        "/b/main.cpp: In function 'int f()':\n"
        "/b/main.cpp:4:9: error: 'y' was not declared in this scope\n"
        "    4 |  return y;\n"
        "      |         ^\n"
        "/b/main.cpp:9:1: warning: unused\n"
        "    9 | int unused;\n"
        "/b/cuda.cu(28): error: identifier \"z\" is undefined\n"
        "\n"
        "1 error detected in the compilation of \"/b/cuda.cu\".\n"
        "ninja: build stopped: subcommand failed.\n";
    EXPECT_EQ(extract_errors(log, "/b"),
              "main.cpp:4:9: error: 'y' was not declared in this scope\n"
              "    4 |  return y;\n"
              "      |         ^\n"
              "cuda.cu(28): error: identifier \"z\" is undefined");
}

TEST(Diagnostics, CountsWhatItLeavesOutAndNeverSaysNothing) {
    std::string log;
    for (int i = 0; i < 50; ++i) log += "main.cpp:1:1: error: no\n";
    EXPECT_TRUE(extract_errors(log, "/b").ends_with("error: no\n... and 46 more errors"));
    EXPECT_EQ(extract_errors("Unknown CUDA arch (1.2)", "/b"), "Unknown CUDA arch (1.2)");
}

}  // namespace
}  // namespace warpjudge
