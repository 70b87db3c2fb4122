#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

namespace warpjudge {

/// The `kernel.py` of an episode or a search. The user may write there too, and loses nothing by
/// it.
class KernelFile {
  public:
    /// Gives the kernels that are in the record. A file that holds none of them is foreign.
    using OwnKernels = std::function<std::vector<std::string>()>;

    KernelFile(fs::path path, OwnKernels own) : path_(std::move(path)), own_(std::move(own)) {}

    /// Throws Rejection.
    void require_no_foreign() const;

    /// Renames it, if it is there, to a free `kernel.yours-N.py`.
    void set_aside() const;

    /// Makes it that kernel, or removes it. A foreign file is never removed, and is renamed if its
    /// place is needed.
    void hold(const std::optional<std::string>& code);

  private:
    bool is_foreign() const;

    fs::path path_;
    OwnKernels own_;
    std::optional<std::string> held_code_;  ///< saves writing it again
};

}  // namespace warpjudge
