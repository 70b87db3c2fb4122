// A search against one chat, at equal budget, with a scripted model whose edits help at random.
// The search and the episodes are the real ones. The judge and the model are stand-ins, so this
// tests the machinery, and says nothing of any real model.
//
//     ninja -C build search_or_chat && build/tests/unit/search_or_chat [SEEDS [TURNS]]

#include <fmt/ranges.h>

#include <random>

#include "../tests/unit/search/stand_ins.hpp"
#include "base/sha256.hpp"

namespace warpjudge {
namespace {

constexpr SearchShape shape{.population = 4, .attempt_turns = 4};
constexpr size_t kernel_lines = 60;
constexpr double share_wrong = 0.25;
constexpr double share_helpful = 0.3;  // of the others
constexpr double largest_factor = 1.3;
constexpr int64_t bytes_per_token = 4;

/// Which kernel the model edits next, of the accepted ones that it can see.
enum class Habit : uint8_t { latest, fastest };

/// The stand-in judge goes by the speed alone. The lines give a kernel its size and its likeness.
std::string edited(const std::string& code, std::mt19937_64& random) {
    std::uniform_real_distribution<double> share;
    const double factor = 1 + (largest_factor - 1) * share(random);
    const double speed =
        speed_written_in(code).value() * (share(random) < share_helpful ? factor : 1 / factor);
    std::vector<std::string> lines = split(trim(code), '\n');
    lines.erase(lines.begin(), lines.begin() + 2);
    lines.at(random() % lines.size()) = fmt::format("v = step(v, {})", random());
    if (share(random) < share_wrong) lines.emplace_back("wrong");
    return kernel_with(speed, fmt::to_string(fmt::join(lines, "\n")));
}

std::string first_kernel() {
    std::string lines;
    for (size_t line = 0; line < kernel_lines; ++line)
        lines += fmt::format("v = step(v, {})\n", 10'000'000'000'000'000'000U + line);
    return kernel_with(1, trim(lines));
}

std::string kernel_to_edit(const Conversation& conversation, Habit habit) {
    const std::string& task = task_in(conversation);
    const size_t start = task.rfind("class ModelNew");
    std::string code = start == std::string::npos || contains(task, "mend it")
                           ? first_kernel()
                           : task.substr(start, task.find("```", start) - start);
    for (const EpisodeTurn& turn : conversation.turns) {
        if (!turn.results.at(0).success) continue;
        if (habit == Habit::latest || turn.results[0].speedup()->ratio > speed_written_in(code))
            code = kernel_of(turn.reply.calls[0]).value();
    }
    return code;
}

/// It profiles one edit in every turn and never submits, so both sides get their fastest kernel.
Reply scripted_reply(const Conversation& conversation, Habit habit, std::mt19937_64& random) {
    const std::string code = edited(kernel_to_edit(conversation, habit), random);
    Reply reply = reply_with_call(profile_tool_name, code);
    size_t read_bytes = conversation.system_prompt.size() + conversation.prompt.size();
    for (const EpisodeTurn& turn : conversation.turns) {
        read_bytes += turn.prompt.size() + turn.reply.calls[0].arguments.size() +
                      turn.results[0].output.size();
    }
    reply.tokens = {static_cast<int64_t>(read_bytes) / bytes_per_token, 0,
                    std::ssize(code) / bytes_per_token, 0};
    return reply;
}

struct Contest {
    double search_speed = 0;
    double chat_speed = 0;
};

/// The chat gets the search's turns, or else the tokens that the search has spent.
Contest contest(uint64_t seed, size_t turns, Habit habit, bool by_tokens) {
    const ScratchFolder scratch(fs::temp_directory_path() / "warpjudge-bench");
    StandIns stand_ins;
    std::mutex mutex;
    std::map<std::string, uint64_t> times_asked;
    // Attempts with equal prompts get other edits, and their threads' order changes only which.
    stand_ins.model = [&](const Conversation& conversation) {
        std::string history = task_in(conversation);
        for (const EpisodeTurn& turn : conversation.turns) history += turn.reply.calls[0].arguments;
        const std::lock_guard lock(mutex);
        const std::string key =
            sha256_hex(fmt::format("{} {} {}", seed, times_asked[history]++, history));
        std::seed_seq seeds(key.begin(), key.end());
        std::mt19937_64 random(seeds);
        return scripted_reply(conversation, habit, random);
    };
    EpisodeOptions options = stand_in_options(scratch.path() / "search");
    options.budgets = {.turns = turns, .tool_calls = 2 * turns};
    SearchListener quiet_search;
    const SearchRecord search = run_search(stand_ins, {options, shape}, quiet_search);

    options.folder = scratch.path() / "chat";
    if (by_tokens) options.budgets.tokens = search.cost().tokens;
    EpisodeListener quiet_chat;
    const Episode chat = play_episode(stand_ins, options, quiet_chat);
    const auto speed_of = [](const std::optional<Verdict>& verdict) {
        return verdict.value().speedup().value_or(Speedup{0, {}}).ratio;
    };
    return {speed_of(search.ending.value().verdict), speed_of(chat.ending.value().verdict)};
}

void print_row(size_t seeds, size_t turns, Habit habit, bool by_tokens) {
    std::vector<double> searches;
    std::vector<double> chats;
    size_t wins = 0;
    for (uint64_t seed = 1; seed <= seeds; ++seed) {
        const Contest one = contest(seed, turns, habit, by_tokens);
        wins += one.search_speed > one.chat_speed ? 1 : 0;
        searches.push_back(one.search_speed);
        chats.push_back(one.chat_speed);
    }
    fmt::print("| {} | {} | {} of {} | {:.2f}x | {:.2f}x |\n",
               habit == Habit::latest ? "its latest" : "its fastest",
               by_tokens ? "tokens" : "turns", wins, seeds, median(searches), median(chats));
    std::fflush(stdout);
}

}  // namespace
}  // namespace warpjudge

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    using namespace warpjudge;
    const size_t seeds = argc > 1 ? parse_number<size_t>(argv[1]).value() : 10;
    const size_t turns = argc > 2 ? parse_number<size_t>(argv[2]).value() : default_turns(shape);
    fmt::print("| The model edits | Equal | Search is better | Search, median | Chat, median |\n");
    fmt::print("|---|---|---|---|---|\n");
    for (const Habit habit : {Habit::latest, Habit::fastest}) {
        for (const bool by_tokens : {true, false}) print_row(seeds, turns, habit, by_tokens);
    }
}
