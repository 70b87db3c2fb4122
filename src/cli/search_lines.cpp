#include "cli/search_lines.hpp"

#include "display/verdict_text.hpp"
#include "display/workload_text.hpp"

namespace warpjudge {
namespace {

std::string name_of_attempt(size_t attempt) {
    return attempt == 0 ? "your kernel" : fmt::format("attempt {}", attempt);
}

std::string speed_of_kernel(const FoundKernel& kernel) {
    const Timing& timing = kernel.verdict.timing.value();
    const auto [opponent, speedup] = timing.against_best();
    return fmt::format("{} against {}, {}{}", format_speedup(speedup),
                       opponent == reference_name ? "the reference" : printable(opponent),
                       format_duration(timing.race().candidate.median_us),
                       kernel.at_floor ? ", at the floor" : "");
}

std::string search_ending_lines(const SearchRecord& record, const Terminal& terminal) {
    const SearchEnding& ending = record.ending.value();
    std::string text = ending.verdict ? to_text(*ending.verdict, terminal)
                                      : terminal.paint(Tone::bad, "NO KERNEL") + "\n";
    text += fmt::format("\n{}. ", sentence_for(ending.reason));
    if (!ending.attempt || !ending.verdict.value().is_accepted()) return text;
    const SearchNode& root = record.attempts.front();
    if (*ending.attempt == 0) return text + "Nothing was faster than your kernel.\n";
    text += fmt::format("The best is from attempt {}", *ending.attempt);
    if (record.stands(0))
        text += ", and yours had " + format_speedup(root.kernel->speedup().value(), false);
    return text + ".\n";
}

}  // namespace

void SearchLines::warned(const Finding& about_start) {
    line_.replace_with(terminal_.paragraph(about_start.message + " " + about_start.fix, 0));
}

void SearchLines::began(const SearchRecord& record) {
    const Opening& opening = record.opening;
    const size_t done =
        std::ranges::count_if(std::span(record.attempts).subspan(1), &SearchNode::is_done);
    line_.replace_with(fmt::format(
        "{} on {}, on {}\n{}", terminal_.paint(Tone::strong, printable(opening.model.name)),
        printable(opening.problem.path), opening.hardware,
        done == 0 ? "" : "Going on after " + count_of(done, "attempt") + ".\n"));
}

void SearchLines::round_began(const SearchRecord& record) {
    line_.replace_with(fmt::format(
        "\n{}, with {} of {} spent\n",
        terminal_.paint(Tone::strong, fmt::format("Round {}", record.attempts.back().round)),
        record.cost().turns, count_of(budgets_.turns, "turn")));
}

void SearchLines::working(const std::string& stage, const std::string& activity) {
    line_.show(stage, replace_all(printable(activity), "\n", " "));
}

void SearchLines::attempt_ended(const SearchRecord& record, size_t attempt) {
    const SearchNode& node = record.attempts.at(attempt);
    std::string label = name_of_attempt(attempt);
    if (attempt > 0 && record.attempts[node.parent].kernel)
        label += node.parent == 0 ? " from yours" : fmt::format(" from {}", node.parent);
    std::string result;
    if (record.stands(attempt)) {
        const bool is_best = record.ranking().front() == attempt;
        result = speed_of_kernel(*node.kernel);
        if (is_best) result = terminal_.paint(Tone::good, result + ", the best so far");
    } else if (node.kernel && !node.kernel->verdict.is_accepted()) {
        const Verdict& verdict = node.kernel->verdict;
        result = terminal_.paint(Tone::bad, name_of(verdict.status)) + ": " +
                 printable(first_line_of(verdict.error().message, 70));
    } else {
        result = terminal_.paint(Tone::bad, node.kernel ? "rejected elsewhere" : "no kernel");
    }
    line_.replace_with(fmt::format("  {:<22} {}\n", label, result));
}

void SearchLines::overturned(size_t attempt, const Verdict& verdict) {
    line_.replace_with("\n" +
                       terminal_.paragraph(fmt::format("On fresh inputs, {} is rejected: {}",
                                                       name_of_attempt(attempt),
                                                       first_line_of(verdict.error().message, 200)),
                                           0));
}

std::string summary_of(const SearchRecord& record, const fs::path& folder,
                       const Terminal& terminal) {
    std::string text = record.ending ? search_ending_lines(record, terminal)
                                     : terminal.paint(Tone::caution, "PAUSED") + "\n" +
                                           terminal.paragraph(record.pause.value().message, 2) +
                                           "\nThe same command goes on from here. ";
    const SearchCost cost = record.cost();
    const size_t done =
        std::ranges::count_if(std::span(record.attempts).subspan(1), &SearchNode::is_done);
    text += fmt::format("{} took {}, {} tokens and {:.1f} s.\n", count_of(done, "attempt"),
                        count_of(cost.turns, "turn"), cost.tokens, cost.time_s);
    if (!record.ranking().empty())
        text += fmt::format("  kernel  {}\n", (folder / kernel_file_name).string());
    return "\n" + text + "  record  " + (folder / search_file_name).string() + "\n";
}

}  // namespace warpjudge
