#pragma once

// What a search's record holds. docs/search.md gives the stored form.

#include "store/episode_file.hpp"

namespace warpjudge {

/// In a search's folder.
constexpr const char* search_file_name = "search.json";
constexpr const char* attempts_folder_name = "attempts";

struct SearchCost {
    size_t turns = 0;
    size_t tool_calls = 0;
    int64_t tokens = 0;
    double time_s = 0;
};

/// An attempt's part of the budgets.
struct Allowance {
    size_t turns = 0;
    size_t tool_calls = 0;
    std::optional<int64_t> tokens = std::nullopt;
    std::optional<double> time_s = std::nullopt;
};

struct FoundKernel {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    std::string code;
    Verdict verdict;
    std::string profile;  ///< as a model reads it; or why it was rejected
    bool at_floor = false;

    /// Against its best opponent. Unset unless it was accepted.
    std::optional<Speedup> speedup() const;
};

/// One short episode, and the kernel that came of it.
struct SearchNode {  // NOLINT(bugprone-exception-escape)
    size_t round = 0;
    size_t parent = 0;
    Allowance allowance{};
    bool is_done = false;
    std::optional<EndReason> reason{};  ///< of its episode
    SearchCost cost{};
    std::optional<FoundKernel> kernel{};
};

enum class SearchEnd : uint8_t {
    at_floor,
    out_of_turns,
    out_of_tool_calls,
    out_of_tokens,
    out_of_time,
    model_refused,
    bad_problem,
};

Names names_of(SearchEnd);

/// "The turns ran out".
std::string_view sentence_for(SearchEnd reason);

struct SearchEnding {  // NOLINT(bugprone-exception-escape)
    std::string finished_at;
    SearchEnd reason = SearchEnd::out_of_turns;
    std::optional<size_t> attempt{};  ///< whose kernel the verdict is on
    std::optional<Verdict> verdict{};
};

struct SearchRecord {  // NOLINT(bugprone-exception-escape)
    Opening opening;
    /// By number. The first is no episode, but the root: the user's kernel, or none.
    std::vector<SearchNode> attempts;
    std::vector<std::string> rejected{};  ///< the SHA-256 of each kernel that a verdict rejected
    std::optional<Pause> pause{};
    std::optional<SearchEnding> ending{};

    /// As an episode's.
    std::string outcome() const;

    /// Whether its kernel was accepted, and has been rejected nowhere.
    bool stands(size_t attempt) const;

    /// Those that stand, from the highest low end of the speedup's interval down. Any by device
    /// time comes before all by call time.
    std::vector<size_t> ranking() const;

    /// Attempts go on side by side, so a round takes as long as its longest.
    double seconds_before(size_t round) const;

    SearchCost cost() const;
};

/// From the search's folder.
fs::path attempt_folder(size_t attempt);

/// Empty if the folder holds none. Throws UnreadableRecord.
std::optional<SearchRecord> read_search(const fs::path& folder);

/// Replaces the record at once. Throws std::system_error.
void write_search(const fs::path& folder, const SearchRecord& record);

}  // namespace warpjudge
