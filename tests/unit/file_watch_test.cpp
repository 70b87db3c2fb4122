#include "cli/file_watch.hpp"

#include <gtest/gtest.h>

namespace warpjudge {
namespace {

class Saves : public testing::Test {
  protected:
    Saves() {
        write_file(path, "first");
        for (int round = 0; round < 2; ++round) work([] {});
    }

    template <class Work>
    void work(Work body) {
        watch.begin_work();
        body();
        watch.end_work({path});
    }

    /// The first look only notices a change; the second finds it settled.
    bool is_saved() { return watch.find_saved() || watch.find_saved(); }

    void save_by_renaming(std::string_view text) {
        write_file(path + ".new", text);
        fs::rename(path + ".new", path);
    }

    ScratchFolder folder{fs::temp_directory_path() / "warpjudge-tests"};
    std::string path = folder.path() / "kernel.cu";
    FileWatch watch;
};

TEST_F(Saves, CountOnceTheFileIsBack) {
    EXPECT_FALSE(is_saved());
    fs::rename(path, path + "~");
    EXPECT_FALSE(is_saved());
    write_file(path, "first");
    EXPECT_TRUE(is_saved());
    work([] {});
    EXPECT_FALSE(is_saved());
}

TEST_F(Saves, DuringTheWorkCountIfTheyChangeTheFile) {
    work([this] { save_by_renaming("first"); });
    EXPECT_FALSE(is_saved());
    work([this] { save_by_renaming("other"); });
    EXPECT_TRUE(is_saved());
}

}  // namespace
}  // namespace warpjudge
