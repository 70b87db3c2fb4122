// Plans the staggered route, whose tiles may have any number of lanes.
#pragma once

#include "cuda/plan.hpp"

namespace vrank::cuda {

// For a stacked matrix with contiguous rows and a dense output, which is not written in place.
bool fits_staggered(const Problem& problem);
Plan make_staggered_plan(const Problem& problem, int multiprocessors);

}  // namespace vrank::cuda
