#include "base/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "base/wait.hpp"

namespace warpjudge {
namespace {

constexpr double lock_retry_s = 0.02;
constexpr const char* in_use_lock_name = ".in-use";

/// Also where a confined process has taken its own rights to a folder away.
void remove_tree(const fs::path& folder) {
    std::error_code error;
    fs::remove_all(folder, error);
    if (!error) return;
    for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
         entry.increment(error)) {
        if (fs::is_directory(entry->symlink_status(error)))
            fs::permissions(*entry, fs::perms::owner_all, error);
    }
    fs::remove_all(folder, error);  // or else a later sweep tries again
}

void remove_abandoned_folders(const fs::path& parent) {
    // A younger folder may be one whose owner is about to lock it, and one without the lock's file
    // is somebody else's.
    const auto cutoff = fs::file_time_type::clock::now() - std::chrono::minutes(1);
    for (const auto& entry : fs::directory_iterator(parent)) {
        try {
            const fs::path lock = entry.path() / in_use_lock_name;
            if (entry.last_write_time() > cutoff || !fs::exists(lock)) continue;
            if (FileLock::try_acquire(lock)) remove_tree(entry);
        } catch (const std::system_error&) {
            continue;  // another process got there first, or it belongs to another user
        }
    }
}

fs::path make_unique_folder(const fs::path& parent) {
    fs::create_directories(parent);
    remove_abandoned_folders(parent);
    std::string pattern = parent / "XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw_errno("make a folder in " + parent.string());
    return pattern;
}

fs::path configured_cache_folder() {
    if (const auto chosen = environment_variable("WARPJUDGE_CACHE")) return fs::absolute(*chosen);
    if (const auto xdg = environment_variable("XDG_CACHE_HOME"))
        return fs::path(*xdg) / "warpjudge";
    if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".cache/warpjudge";
    throw std::runtime_error("cannot place the cache, as HOME is unset: set WARPJUDGE_CACHE");
}

std::string read_open_file(const Fd& file, const fs::path& path, size_t limit_bytes) {
    std::string contents;
    std::array<char, 65536> chunk{};
    while (contents.size() < limit_bytes) {
        const size_t wanted = std::min(chunk.size(), limit_bytes - contents.size());
        const ssize_t count = read(file.get(), chunk.data(), wanted);
        if (count < 0) throw_errno("read " + path.string());
        if (count == 0) break;
        contents.append(chunk.data(), count);
    }
    return contents;
}

}  // namespace

std::string read_file(const fs::path& path, size_t limit_bytes) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw_errno("read " + path.string());
    return read_open_file(file, path, limit_bytes);
}

std::optional<std::string> read_left_file(const fs::path& path, size_t limit_bytes) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return read_open_file(file, path, limit_bytes);
}

void read_ahead(const fs::path& path) {
    if (std::error_code unreadable; !fs::is_regular_file(path, unreadable)) return;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file) posix_fadvise(file.get(), 0, 0, POSIX_FADV_WILLNEED);
}

void replace_file(const fs::path& path, std::string_view contents) {
    fs::remove_all(path);
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (!file) throw_errno("write " + path.string());
    while (!contents.empty()) {
        const ssize_t count = write(file.get(), contents.data(), contents.size());
        if (count < 0) throw_errno("write " + path.string());
        contents.remove_prefix(count);
    }
}

void publish_file(const fs::path& path, std::string_view contents) {
    // Processes on other machines may share the folder, so no process id would be unique.
    const fs::path draft = path.parent_path() / ("." + path.filename().string() + "." +
                                                 std::to_string(std::random_device()()));
    try {
        write_file(draft, contents);
        const Fd file(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
        if (fsync(file.get()) != 0) throw_errno("write " + path.string());
        fs::rename(draft, path);
    } catch (const std::system_error& error) {
        std::error_code never_made;
        fs::remove(draft, never_made);
        throw std::system_error(error.code(), "cannot write " + path.string());
    }
}

void write_file(const fs::path& path, std::string_view contents) {
    std::ofstream file(path, std::ios::binary);
    file << contents;
    file.close();
    if (!file) throw_errno("write " + path.string());
}

std::optional<std::string> environment_variable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

std::optional<fs::path> find_program(const std::string& name) {
    const auto runnable = [](const fs::path& path) {
        return access(path.c_str(), X_OK) == 0 && !fs::is_directory(path);
    };
    if (contains(name, "/")) return runnable(name) ? std::optional<fs::path>(name) : std::nullopt;
    for (const std::string& folder : split(environment_variable("PATH").value_or(""), ':')) {
        if (runnable(fs::path(folder) / name)) return fs::path(folder) / name;
    }
    return std::nullopt;
}

fs::path cache_folder() {
    fs::path folder = configured_cache_folder();
    std::error_code error;
    fs::create_directories(folder, error);
    if (error || access(folder.c_str(), W_OK) != 0) {
        throw std::runtime_error("cannot write to the cache, " + folder.string() +
                                 ": set WARPJUDGE_CACHE to a writable folder");
    }
    return folder;
}

Fd open_lock_file(const fs::path& path) {
    // Writing is for NFS, which wants it for exclusive locks. Another user's file in /tmp can
    // only be opened for reading, and without O_CREAT.
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644));
    if (!file && errno == EACCES && fs::exists(path)) {
        file = Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
    }
    if (!file) throw_errno("open " + path.string());
    return file;
}

std::optional<FileLock> FileLock::try_acquire(const fs::path& path) {
    Fd file = open_lock_file(path);
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return FileLock(std::move(file));
    if (errno != EWOULDBLOCK) throw_errno("lock " + path.string());
    return std::nullopt;
}

FileLock FileLock::acquire(const fs::path& path) {
    while (true) {
        if (auto lock = try_acquire(path)) return std::move(*lock);
        wait_readable({}, lock_retry_s);
    }
}

ScratchFolder::ScratchFolder(const fs::path& parent)
    : root_(make_unique_folder(parent)),
      path_(root_ / "work"),
      in_use_(FileLock::acquire(root_ / in_use_lock_name)) {
    fs::create_directory(path_);
}

ScratchFolder::~ScratchFolder() {
    remove_tree(root_);
}

fs::path ScratchFolder::shelf() const {
    fs::create_directory(root_ / "shelf");
    return root_ / "shelf";
}

}  // namespace warpjudge
