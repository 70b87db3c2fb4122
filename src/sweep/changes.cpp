#include "sweep/changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "base/text.hpp"

namespace warpjudge::sweep {

std::string changes_text(std::span<const ChangedItem> changes, size_t compared,
                         const Terminal& terminal) {
    if (compared == 0) return "\nNo verdict has a recorded one to compare with.\n";
    std::map<VerdictChange::Kind, std::vector<std::string>> entries;
    for (const auto& [item, change] : changes) {
        entries[change.kind].push_back(
            printable(fmt::format("  {}: {}{}\n", label_of(item), change.now,
                                  change.code ? ", " + *change.code : "")) +
            terminal.paragraph(change.why, 4));
    }
    std::string text;
    for (const auto& [kind, lines] : entries) {
        text += fmt::format("\n{}: {}\n{}", terminal.paint(Tone::strong, heading_of(kind)),
                            lines.size(), fmt::join(lines, ""));
    }
    return text + fmt::format("\n{} of {} changed.\n", changes.size(),
                              count_of(compared, "recorded verdict"));
}

OrderedJson changes_json(std::span<const ChangedItem> changes) {
    OrderedJson list = OrderedJson::array();
    for (const auto& [item, change] : changes) {
        const Placement& place = item.placement;
        list.push_back({{"change", name_of(change.kind)},
                        {"model", place.model},
                        {"level", place.level},
                        {"variant", place.variant},
                        {"problem_id", place.problem_id},
                        {"sample", place.sample},
                        {"was", change.was},
                        {"now", change.now},
                        {"code", change.code},
                        {"why", change.why},
                        {"folder", item.folder.string()}});
    }
    return list;
}

}  // namespace warpjudge::sweep
