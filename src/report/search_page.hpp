#pragma once

#include "scores/run.hpp"
#include "store/search_record.hpp"

namespace warpjudge {

/// The search whose attempts these records are, if there is one. Throws Rejection if its record
/// is damaged.
std::optional<SearchRecord> search_of(const RunFiles& files);

/// Its tree, its best speed over time and its result. It links to the pages of `run`'s episodes.
std::string search_page(const SearchRecord& record, const Run& run);

}  // namespace warpjudge
