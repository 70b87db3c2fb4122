#pragma once

// Each function here looks for one kind of pattern among a tensor's errors.

#include "worker/device/error_excerpt.hpp"

namespace warpjudge {

/// Fewer wrong elements than this have something in common by chance.
constexpr int64_t fewest_for_a_clue = 4;

struct Clue {
    std::string description;  ///< a whole sentence
    std::string fix;
    bool is_at_an_edge = false;  ///< such a place says more about the cause than any values do
};

/// Whether the wrong elements keep to a part of the tensor, whose shape is given.
std::optional<Clue> clue_from_places(const Whereabouts& found, const std::vector<int64_t>& shape);

/// Whether some are NaN, or all are zero or negated.
std::optional<Clue> clue_from_kinds(const Whereabouts& found);

/// Whether the output is the reference's, cut off at some value.
std::optional<Clue> clue_from_clamping(const Excerpt& excerpt);

/// Whether the values are right but misplaced, or the wrong ones have a value in common.
std::optional<Clue> clue_from_values(const Excerpt& excerpt);

/// Whether factors or offsets explain the values, of the tensor or of each row, column or group.
std::optional<Clue> clue_from_fits(const Excerpt& excerpt, bool is_everywhere);

/// Whether each wrong row still has the right length or sum.
std::optional<Clue> clue_from_row_totals(const Excerpt& excerpt);

/// Whether the errors grow or fall along a dimension.
std::optional<Clue> clue_from_trend(const Excerpt& excerpt);

/// Whether wrong rows lie here and there among right ones.
std::optional<Clue> clue_from_scattered_rows(const Excerpt& excerpt);

/// Whether the errors are about as large as the values.
bool is_far_off(const Excerpt& excerpt);

/// How large the errors are and how they go with the values, for those without another pattern.
std::optional<Clue> clue_from_size(const Excerpt& excerpt);

}  // namespace warpjudge
