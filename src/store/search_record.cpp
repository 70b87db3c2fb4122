#include "store/search_record.hpp"

#include <array>

#include "base/sha256.hpp"
#include "store/episode_keys.hpp"
#include "verdict/credit.hpp"

namespace warpjudge {

WARPJUDGE_STORED(SearchCost, turns, tool_calls, tokens, time_s)
WARPJUDGE_STORED(Allowance, turns, tool_calls, tokens, time_s)
WARPJUDGE_STORED(FoundKernel, code, verdict, profile, at_floor)
WARPJUDGE_STORED(SearchNode, round, parent, allowance, is_done, reason, cost, kernel)
WARPJUDGE_STORED(SearchEnding, finished_at, reason, attempt, verdict)
WARPJUDGE_STORED(SearchRecord, opening, attempts, rejected, pause, ending)

namespace {

constexpr int search_format = 1;

void require_tree(const SearchRecord& record) {
    const std::vector<SearchNode>& attempts = record.attempts;
    if (attempts.empty() || attempts.front().round != 0) throw std::runtime_error("it has no root");
    for (size_t number = 1; number < attempts.size(); ++number) {
        const SearchNode& node = attempts[number];
        if (node.parent >= number || node.round - attempts[number - 1].round > 1)
            throw std::runtime_error(fmt::format("attempt {} is out of place", number));
    }
    const std::optional<size_t> result = record.ending ? record.ending->attempt : std::nullopt;
    if (result && (*result >= attempts.size() || !attempts[*result].kernel))
        throw std::runtime_error("its result is no attempt's kernel");
}

}  // namespace

std::optional<Speedup> FoundKernel::speedup() const {
    if (!verdict.is_accepted() || !verdict.speedup()) return std::nullopt;
    return verdict.timing->against_best().second;
}

Names names_of(SearchEnd) {
    static constexpr std::array<std::string_view, 7> names{
        "at_floor",    "out_of_turns",  "out_of_tool_calls", "out_of_tokens",
        "out_of_time", "model_refused", "bad_problem"};
    return names;
}

std::string_view sentence_for(SearchEnd reason) {
    constexpr std::array sentences{"The best kernel is at the hardware's floor",
                                   "The turns ran out",
                                   "The tool calls ran out",
                                   "The tokens ran out",
                                   "The time ran out",
                                   "The model refused",
                                   "The problem is unfit"};
    return sentences.at(static_cast<size_t>(reason));
}

std::string SearchRecord::outcome() const {
    if (ending)
        return std::string(ending->verdict ? name_of(ending->verdict->status) : "no_kernel");
    return pause ? pause->cause : "in_progress";
}

bool SearchRecord::stands(size_t attempt) const {
    const std::optional<FoundKernel>& kernel = attempts.at(attempt).kernel;
    return kernel && kernel->speedup() &&
           std::ranges::count(rejected, sha256_hex(kernel->code)) == 0;
}

std::vector<size_t> SearchRecord::ranking() const {
    std::vector<size_t> numbers;
    for (size_t number = 0; number < attempts.size(); ++number) {
        if (stands(number)) numbers.push_back(number);
    }
    std::ranges::stable_sort(numbers, std::greater(), [this](size_t number) {
        const FoundKernel& kernel = *attempts[number].kernel;
        return std::pair(kernel.verdict.timing->timer, credited_speedup(kernel.verdict));
    });
    return numbers;
}

double SearchRecord::seconds_before(size_t round) const {
    std::vector<double> longest_s(round);
    for (const SearchNode& node : attempts) {
        if (node.round < round)
            longest_s[node.round] = std::max(longest_s[node.round], node.cost.time_s);
    }
    double sum_s = 0;
    for (const double time_s : longest_s) sum_s += time_s;
    return sum_s;
}

SearchCost SearchRecord::cost() const {
    SearchCost sum{.time_s = seconds_before(attempts.back().round + 1)};
    for (const SearchNode& node : attempts) {
        sum.turns += node.cost.turns;
        sum.tool_calls += node.cost.tool_calls;
        sum.tokens += node.cost.tokens;
    }
    return sum;
}

fs::path attempt_folder(size_t attempt) {
    return fs::path(attempts_folder_name) / fmt::format("{:03}", attempt);
}

std::optional<SearchRecord> read_search(const fs::path& folder) {
    const fs::path file = folder / search_file_name;
    if (std::error_code absent; !fs::exists(file, absent)) return std::nullopt;
    try {
        if (!fs::is_regular_file(file)) throw std::runtime_error("it is not a file");
        std::string why_not;
        const std::optional<OrderedJson> json = parse_shallow_json(read_file(file), &why_not);
        if (!json) throw std::runtime_error(why_not);
        const Field whole(*json, "the record");
        if (const std::optional<int> format = whole["format"].integer(); format != search_format) {
            throw std::runtime_error(format > search_format
                                         ? fmt::format("format {} needs a later warpjudge", *format)
                                         : "it is no search's record");
        }
        SearchRecord record;
        restore(whole, record);
        require_tree(record);
        return record;
    } catch (const std::runtime_error& error) {
        throw UnreadableRecord(fmt::format("{} cannot be read: {}.", file.string(),
                                           printable(shorten(error.what(), 200))));
    }
}

void write_search(const fs::path& folder, const SearchRecord& record) {
    OrderedJson json{{"format", search_format}, {"warpjudge", WARPJUDGE_VERSION}};
    json.update(stored(record));
    publish_file(folder / search_file_name, dump(json) + "\n");
}

}  // namespace warpjudge
