#pragma once

#include "init/reference.hpp"

namespace warpjudge {

/// The value of a whole number that is too large to be an axis.
std::optional<int64_t> as_size(const Input& argument);

/// Whether a name is like `vocab_size` or `num_classes`.
bool counts_choices(const std::string& name);

/// Gives a limit to each tensor of labels or indices that has none, and says so in a sentence.
std::vector<std::string> guess_limits(Reference& reference);

/// Writes each argument's expression in terms of constants, which `--stress` can change, and
/// returns the lines that define them. Equal sizes share a constant, so that they stay equal.
std::string name_sizes(Reference& reference);

}  // namespace warpjudge
