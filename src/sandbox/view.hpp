#pragma once

#include "base/files.hpp"

namespace warpjudge {

/// Marks a folder as a secret of the one that holds it: records have seeds and others' answers.
void hide_from_candidates(const fs::path& folder);

/// The files that a confined process may read. Landlock can only allow, so a folder that holds a
/// secret appears as its other entries.
class View {
  public:
    /// The system's programs and libraries, the toolchain, and what the user's settings add. With
    /// the sandbox off, everything.
    static const View& of_system();

    /// All of a file or folder, whatever it holds.
    void add(const fs::path& path);

    /// A folder of software. Only one that also holds the home folder or the cache is searched.
    void add_installed(const fs::path& folder);

    /// A folder of the user's, without the cache and what looks like a secret. Of the home folder
    /// and /tmp, which hold everything else too, only the files that lie directly in them.
    void add_without_secrets(const fs::path& folder);

    /// The same, for the whole Git checkout if the folder is in one.
    void add_project(const fs::path& folder);

    /// For the supervisor, when a candidate has named the path: the start of the regular file that
    /// it leads to, if that is in view.
    std::optional<std::string> read(const fs::path& path, size_t limit_bytes) const;

    /// Absolute, and without links.
    const std::vector<std::string>& paths() const { return paths_; }

  private:
    bool holds(const fs::path& real_path) const;

    std::vector<std::string> paths_;
    std::vector<std::string> searched_;
};

}  // namespace warpjudge
