#pragma once

// Which kernels the next attempts start from, and what they are told of them.

#include "store/search_record.hpp"

namespace warpjudge {

/// A parent for each of `count` attempts. Half start from the fastest kernel, and the others from
/// those that are fast and unlike the ones chosen. If no kernel stands, half mend the latest ones
/// and the others start from the root.
std::vector<size_t> choose_parents(const SearchRecord& record, size_t count);

/// The parent's kernel and its profile. Empty if it has none.
std::string briefing_for(const SearchRecord& record, size_t attempt);

}  // namespace warpjudge
