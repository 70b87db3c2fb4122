#pragma once

// A run's episodes as conversations for fine-tuning. docs/datasets.md lists the columns.

#include <set>
#include <vector>

#include "base/files.hpp"

namespace warpjudge::dataset {

constexpr const char* any_outcome = "all";

/// What `EpisodeFilter::outcomes` may hold.
std::vector<std::string> outcome_names();

struct EpisodeFilter {
    std::set<std::string> outcomes{"accepted"};
    /// For the low end of the speedup's interval, against the best opponent.
    std::optional<double> min_speedup = std::nullopt;
};

/// A row for each episode under `source`, in the order of their paths, and how many there are.
/// Throws Rejection if there would be none.
size_t write_conversations(const fs::path& source, const EpisodeFilter& filter, const fs::path& out,
                           std::vector<std::string>& notes);

}  // namespace warpjudge::dataset
