#include "search/parents.hpp"

#include <set>

#include "agent/prompts.hpp"

namespace warpjudge {
namespace {

/// Of the best kernel's speed. A slower one is unlikely to catch up in one attempt.
constexpr double least_share_of_best = 0.5;

using TokenRuns = std::set<std::string>;

/// Python's comments, and those of C++ that have a line to themselves. `#pragma` is code.
std::string without_comment(const std::string& line) {
    return trim(line).starts_with("//") ? "" : line.substr(0, line.find("# "));
}

TokenRuns token_runs_in(const std::string& source) {
    std::vector<std::string> tokens{"", ""};
    for (const std::string& line : split(source, '\n')) {
        bool is_in_word = false;
        for (const char c : without_comment(line)) {
            const auto byte = static_cast<unsigned char>(c);
            const bool was_in_word = std::exchange(is_in_word, std::isalnum(byte) != 0 || c == '_');
            if (std::isspace(byte) != 0) continue;
            if (!was_in_word || !is_in_word) tokens.emplace_back();
            tokens.back() += c;
        }
    }
    TokenRuns runs;
    for (size_t at = 2; at < tokens.size(); ++at)
        runs.insert(tokens[at - 2] + ' ' + tokens[at - 1] + ' ' + tokens[at]);
    return runs;
}

/// The share of the runs of three tokens that only one has: 0 for the same code, whatever its
/// layout and comments, and 1 for nothing in common.
double difference_of_runs(const TokenRuns& one, const TokenRuns& other) {
    const size_t shared =
        std::ranges::count_if(one, [&](const std::string& run) { return other.contains(run); });
    const size_t all = one.size() + other.size() - shared;
    return all == 0 ? 0 : 1 - static_cast<double>(shared) / static_cast<double>(all);
}

/// A kernel that might be started from beside the best.
struct Alternative {
    size_t attempt = 0;
    double promise = 0;  ///< its speed, less for every attempt that has gained nothing on it
    TokenRuns runs;
    double novelty = 1;  ///< its difference from the nearest that has been chosen

    double worth() const { return promise * novelty; }
};

std::vector<Alternative> alternatives_in(const SearchRecord& record,
                                         const std::vector<size_t>& ranking) {
    const FoundKernel& best = *record.attempts[ranking.front()].kernel;
    std::vector<Alternative> alternatives;
    for (const size_t number : ranking) {
        const FoundKernel& kernel = *record.attempts[number].kernel;
        const double share = kernel.speedup()->ratio / best.speedup()->ratio;
        // Such a child carries its line on.
        const bool has_faster_child = std::ranges::any_of(
            ranking.begin(), std::ranges::find(ranking, number),
            [&](size_t faster) { return faster != 0 && record.attempts[faster].parent == number; });
        if (has_faster_child || share < least_share_of_best ||
            kernel.verdict.timing->timer != best.verdict.timing->timer)
            continue;
        const auto children =
            std::ranges::count(std::span(record.attempts).subspan(1), number, &SearchNode::parent);
        alternatives.push_back(
            {number, share / static_cast<double>(1 + children), token_runs_in(kernel.code)});
    }
    return alternatives;
}

std::vector<size_t> parents_to_mend(const SearchRecord& record, size_t count) {
    std::vector<size_t> parents;
    for (size_t number = record.attempts.size() - 1; number > 0; --number) {
        if (2 * parents.size() < count && record.attempts[number].kernel) parents.push_back(number);
    }
    parents.resize(count, 0);
    return parents;
}

}  // namespace

std::vector<size_t> choose_parents(const SearchRecord& record, size_t count) {
    const std::vector<size_t> ranking = record.ranking();
    if (ranking.empty()) return parents_to_mend(record, count);
    std::vector<Alternative> alternatives = alternatives_in(record, ranking);
    std::vector<size_t> parents(count, ranking.front());
    const Alternative* chosen = &alternatives.front();
    for (size_t at = (count + 1) / 2; at < count; ++at) {
        for (Alternative& one : alternatives)
            one.novelty = std::min(one.novelty, difference_of_runs(one.runs, chosen->runs));
        chosen = &*std::ranges::max_element(alternatives, {}, &Alternative::worth);
        parents[at] = chosen->attempt;  // the best, if all the others are copies
    }
    return parents;
}

std::string briefing_for(const SearchRecord& record, size_t attempt) {
    const std::optional<FoundKernel>& kernel =
        record.attempts.at(record.attempts.at(attempt).parent).kernel;
    if (!kernel) return "";
    return fmt::format(
        "{}\n\n{}\n\nThis is what the judge says of it:\n\n{}",
        kernel->speedup()
            ? "Start from this kernel, and make it faster. Change as much of it as that takes."
            : "Start from this kernel. It is rejected, so mend it first.",
        fenced_python(kernel->code), kernel->profile);
}

}  // namespace warpjudge
