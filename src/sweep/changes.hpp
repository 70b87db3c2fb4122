#pragma once

// The changed verdicts of a run that was judged again, as text and JSON.

#include <span>

#include "display/terminal.hpp"
#include "scores/change.hpp"
#include "sweep/plan.hpp"

namespace warpjudge::sweep {

struct ChangedItem {
    Item item;
    VerdictChange change;
};

std::string changes_text(std::span<const ChangedItem> changes, size_t compared,
                         const Terminal& terminal);
OrderedJson changes_json(std::span<const ChangedItem> changes);

}  // namespace warpjudge::sweep
