#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace warpjudge {

namespace fs = std::filesystem;

/// The file's first `limit_bytes` bytes.
std::string read_file(const fs::path& path, size_t limit_bytes = std::string::npos);

/// The same for a file that a confined process has left: empty unless it is a regular file, since
/// a link could lead to a secret, and a FIFO would never end.
std::optional<std::string> read_left_file(const fs::path& path, size_t limit_bytes);

/// Asks the system to fetch a regular file that will soon be read. Errors are left to its reader.
void read_ahead(const fs::path& path);

void write_file(const fs::path& path, std::string_view contents);

/// Readers, and whoever comes after a crash, see the old contents or the new, and never a part.
void publish_file(const fs::path& path, std::string_view contents);

/// Replaces whatever a confined process may have left at `path`, and never follows a link there.
void replace_file(const fs::path& path, std::string_view contents);

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environment_variable(const char* name);

/// Looks `name` up on PATH, as a shell would.
std::optional<fs::path> find_program(const std::string& name);

/// $WARPJUDGE_CACHE, or `warpjudge` in the user's cache folder. Made if it is missing.
fs::path cache_folder();

/// Opens a file that is only there to be locked, whoever made it. Makes it if it is missing.
Fd open_lock_file(const fs::path& path);

/// An exclusive lock between processes. The kernel frees it when its holder dies.
class FileLock {
  public:
    static std::optional<FileLock> try_acquire(const fs::path& path);
    static FileLock acquire(const fs::path& path);

  private:
    explicit FileLock(Fd file) : file_(std::move(file)) {}
    Fd file_;
};

/// A private folder under `parent`, removed with this object. If its owner is killed, a later
/// ScratchFolder under the same parent removes it.
class ScratchFolder {
  public:
    explicit ScratchFolder(const fs::path& parent);
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    const fs::path& path() const { return path_; }

    /// A second folder, outside `path()`, for what its user may read but not change.
    fs::path shelf() const;

  private:
    fs::path root_;  ///< holds both, and the lock
    fs::path path_;
    FileLock in_use_;
};

}  // namespace warpjudge
