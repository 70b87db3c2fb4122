#pragma once

// How our verdict differs from the recorded one.

#include <span>

#include "display/terminal.hpp"
#include "sweep/plan.hpp"

namespace warpjudge::sweep {

struct Change {
    enum class Kind : uint8_t {
        now_rejected,
        now_accepted,
        unfit_problem,
        no_longer_faster,
        now_faster,
        no_longer_compiles,
        now_compiles,
    };

    Kind kind;
    std::string was;                  ///< "correct", "incorrect" or "not_compiled"
    std::string now;                  ///< the verdict's status
    std::optional<std::string> code;  ///< of its first error
    std::string why;
};

std::string_view name_of(Change::Kind kind);

/// Empty if they agree. `recorded` is as in Attempt, and not null.
std::optional<Change> change_between(const OrderedJson& recorded, const Ending& ending);

struct ChangedItem {
    Item item;
    Change change;
};

std::string changes_text(std::span<const ChangedItem> changes, size_t compared,
                         const Terminal& terminal);
OrderedJson changes_json(std::span<const ChangedItem> changes);

}  // namespace warpjudge::sweep
