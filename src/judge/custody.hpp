#pragma once

// The sandbox's part in a verdict.

#include "judge/contest.hpp"
#include "judge/verdict.hpp"

namespace warpjudge {

/// Seals each worker, so that beside the installed software it reads only the working folder and
/// the folders of the verdict's files, and of `other_file`. Source that is given as text has no
/// folder, and such a candidate has no working folder either. Records in the verdict which layers
/// hold.
void take_into_custody(Pool& pool, const std::vector<Seat*>& seats, const SourceFiles& files,
                       Verdict& verdict,
                       const std::optional<JudgedFile>& other_file = std::nullopt);

}  // namespace warpjudge
