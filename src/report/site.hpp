#pragma once

#include <functional>
#include <string_view>

#include "base/files.hpp"

namespace warpjudge {

/// A report's folder, which may hold other things too, and may be read while it is written. Each
/// kind of file that we write always starts with the same bytes, by which we know our own: no other
/// is replaced or removed. Failures throw std::system_error.
class Site {
  public:
    /// Makes the folder, and waits for any other writer to finish.
    explicit Site(fs::path folder);

    /// Throws if `put` would refuse the name, for a file that starts like `example`.
    void require_free(const fs::path& name, std::string_view example) const;

    /// A reader sees the old file or the new one, whole. Threads may put files whose names differ.
    void put(const fs::path& name, std::string_view contents) const;

    /// Removes the files of a subfolder that start like `example` and that `is_stale` picks.
    void remove_stale(const fs::path& subfolder, std::string_view example,
                      const std::function<bool(const fs::path& name)>& is_stale) const;

  private:
    fs::path folder_;
    fs::path workshop_;  ///< holds the lock, and files until they are whole
    FileLock writing_;
};

}  // namespace warpjudge
