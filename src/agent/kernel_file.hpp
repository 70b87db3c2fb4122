#pragma once

#include "agent/episode_loop.hpp"
#include "store/search_record.hpp"

namespace warpjudge {

/// The kernels that are in a record.
struct OwnKernels {
    OwnKernels() = default;
    OwnKernels(const Episode& episode);
    OwnKernels(const SearchRecord& search);

    std::vector<std::string> codes;
};

/// The `kernel.py` of an episode or a search. The user may write there too, and loses nothing.
class KernelFile {
  public:
    explicit KernelFile(const fs::path& folder) : path_(folder / kernel_file_name) {}

    /// Whether there is a file that holds none of them.
    bool is_foreign(const OwnKernels& own) const;

    /// Throws Rejection.
    void require_no_foreign(const OwnKernels& own) const;

    /// Renames it, if it is there, to a free `kernel.yours-N.py`.
    void set_aside() const;

    /// Makes it that kernel, or removes it. A foreign file is never removed, and is renamed if its
    /// place is needed.
    void hold(const std::optional<std::string>& code, const OwnKernels& own);

  private:
    fs::path path_;
    std::optional<std::string> held_code_;  ///< saves writing it again
};

}  // namespace warpjudge
