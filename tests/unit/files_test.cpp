#include "base/files.hpp"

#include <gtest/gtest.h>

namespace warpjudge {
namespace {

TEST(Files, ALockExcludesUntilItIsDropped) {
    const ScratchFolder folder(fs::temp_directory_path() / "warpjudge-tests");
    const fs::path path = folder.path() / "lock";
    std::optional<FileLock> held = FileLock::acquire(path);
    EXPECT_FALSE(FileLock::try_acquire(path));
    held.reset();
    EXPECT_TRUE(FileLock::try_acquire(path));
}

TEST(Files, OnlyAbandonedScratchFoldersAreSwept) {
    const ScratchFolder parent(fs::temp_directory_path() / "warpjudge-tests");
    const ScratchFolder in_use(parent.path());
    const fs::path abandoned = parent.path() / "abandoned";
    const fs::path foreign = parent.path() / "foreign";
    fs::create_directory(abandoned);
    fs::create_directory(foreign);
    write_file(abandoned / ".in-use", "");
    for (const fs::path& path : {in_use.path().parent_path(), abandoned, foreign}) {
        fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::hours(1));
    }
    const fs::path short_lived = ScratchFolder(parent.path()).path();
    EXPECT_TRUE(fs::exists(in_use.path()));
    EXPECT_TRUE(fs::exists(foreign));
    EXPECT_FALSE(fs::exists(abandoned));
    EXPECT_FALSE(fs::exists(short_lived));
}

}  // namespace
}  // namespace warpjudge
