#include "cli/file_watch.hpp"

#include <sys/stat.h>

#include <ctime>

#include "base/sha256.hpp"
#include "base/wait.hpp"

namespace warpjudge {
namespace {

constexpr double watch_poll_s = 0.05;
constexpr size_t most_hashed_bytes = size_t{16} << 20;

int64_t nanoseconds_of(const timespec& time) {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::string hash_of_file(const std::string& path) {
    try {
        return fs::is_regular_file(path) ? sha256_hex(read_file(path, most_hashed_bytes)) : "";
    } catch (const std::system_error&) {
        return "";
    }
}

}  // namespace

void FileWatch::begin_work() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);  // the clock that stamps files
    work_began_ns_ = nanoseconds_of(now);
    for (auto& [path, file] : files_) {
        const Stamp stamp = stamp_of(path);
        file = {stamp, stamp, hash_of_file(path)};
    }
}

void FileWatch::end_work(const std::set<std::string>& paths) {
    for (const std::string& path : paths) {
        const Stamp stamp = stamp_of(path);
        const auto [place, is_new] = files_.try_emplace(path);
        Watched& file = place->second;
        // Work that writes a file for itself, the same each time, must not start itself again.
        const bool saved_meanwhile = is_new ? stamp && std::get<2>(*stamp) > work_began_ns_
                                            : hash_of_file(path) != file.contents;
        if (!saved_meanwhile) file.judged = stamp;
    }
}

std::optional<std::string> FileWatch::find_saved() {
    std::optional<std::string> saved;
    bool settled = true;
    for (auto& [path, file] : files_) {
        const Stamp stamp = stamp_of(path);
        settled &= std::exchange(file.last_seen, stamp) == stamp;
        if (stamp && stamp != file.judged) saved = path;
    }
    return settled ? saved : std::nullopt;
}

std::string FileWatch::await_save() {
    while (true) {
        if (const auto path = find_saved()) return *path;
        wait_readable({}, watch_poll_s);
    }
}

FileWatch::Stamp FileWatch::stamp_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return {{status.st_ino, status.st_size, nanoseconds_of(status.st_ctim)}};
}

}  // namespace warpjudge
