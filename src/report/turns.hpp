#pragma once

#include "report/listing.hpp"
#include "scores/record.hpp"

namespace warpjudge {

/// The distinct kernels of an episode, numbered from 1 as they first appear.
class KernelVersions {
  public:
    struct Version {
        std::string source;
        std::vector<std::string> lines;  ///< highlighted
        size_t number = 0;
        size_t first_turn = 0;  ///< from 1
    };

    explicit KernelVersions(const Episode& episode);

    /// Null if the call has no kernel. Both count from 0.
    const Version* of_call(size_t turn, size_t call) const;

    /// Null if no call had it.
    const Version* find(std::string_view source) const;

  private:
    size_t number_for(const ToolCall& call, size_t turn);

    std::vector<Version> versions_;
    std::vector<std::vector<size_t>> numbers_;  ///< by turn and call; 0 for none
};

/// Folding turns, each with its reasoning, its calls, the changes to the kernel, and the results.
std::string turns_html(const Record& record, const KernelVersions& versions);

}  // namespace warpjudge
