#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "base/files.hpp"

namespace warpjudge {

/// Notices saves of the files that a piece of work reads. It looks at paths rather than subscribing
/// to inodes, so it follows an editor that saves by renaming, and works on network file systems.
class FileWatch {
  public:
    /// Call before the work starts.
    void begin_work();

    /// Call after it, with the files that it read. They are watched from then on.
    void end_work(const std::set<std::string>& paths);

    /// A file that has been saved since the work began, and is not still being written.
    std::optional<std::string> find_saved();

    /// Waits until there is one.
    std::string await_save();

  private:
    /// Inode, size and time of change; unset if there is no such file.
    using Stamp = std::optional<std::tuple<uint64_t, int64_t, int64_t>>;

    struct Watched {
        Stamp judged;          ///< of the version that the work saw
        Stamp last_seen;       ///< by find_saved
        std::string contents;  ///< a hash, from before the work
    };

    static Stamp stamp_of(const std::string& path);

    std::map<std::string, Watched> files_;
    int64_t work_began_ns_ = 0;
};

}  // namespace warpjudge
