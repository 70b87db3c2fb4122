#pragma once

// What a sweep and a rejudging have in common: items, each of which ends as one record.

#include "agent/episode_loop.hpp"
#include "scores/expenses.hpp"

namespace warpjudge::sweep {

/// The items of one model. Lanes go on side by side, so that a slow model holds up no other.
struct Lane {
    std::string name;
    /// How many of its items go on at once, over all processes that work on the folder.
    std::optional<size_t> concurrency = std::nullopt;
    /// Why none of its items can be played, as when the key is missing.
    std::optional<std::string> obstacle = std::nullopt;
    std::optional<Prices> prices = std::nullopt;  ///< no term of the run, so they may change
};

/// The folder under which each item has its own.
constexpr const char* episodes_folder_name = "episodes";

struct Item {
    fs::path folder;  ///< from the run's
    size_t lane = 0;
    fs::path problem;
    Placement placement;
};

/// "level 1 popcorn 23_mean".
std::string problem_label(const Placement& placement, const fs::path& problem);

/// That, with the model and the sample.
std::string label_of(const Item& item);

/// What decides the results, and so must not change under records that exist: an object of
/// settings for each scope. A record lies in four scopes.
using Terms = Json;

namespace scopes {

constexpr const char* run = "the run";
/// By its folder, which two names could share.
std::string model(const Placement& placement);
std::string problem(const Placement& placement, const fs::path& path);
std::string candidate(const fs::path& item_folder);

}  // namespace scopes

Json run_terms(const Settings& settings);

/// The run's options for one problem, whose name replaces `{problem}` in a baseline's path. The
/// files are read now, so that an edit during the run reaches no item. Throws Rejection.
CheckOptions check_of_problem(CheckOptions check, const fs::path& problem);

/// Of such options.
Json problem_terms(CheckOptions& check);

/// Where one item is played.
struct Desk {
    EpisodeServices& services;
    std::function<Verdict(const CheckOptions&, Progress&)> check;
    std::string device;
    EpisodeListener& listener;
};

struct Plan {
    std::string name;
    std::string command;  ///< "sweep" or "rejudge"
    fs::path folder;
    std::vector<Lane> lanes;
    std::vector<Item> items;
    std::optional<size_t> concurrency;  ///< of all lanes together, over all processes
    std::optional<size_t> most_gpus;
    Terms terms = Json::object();
    std::vector<std::string> notes;  ///< what was left out or ignored

    /// Takes an item up from where its record stops. It returns and throws as `play_episode` does.
    std::function<Episode(size_t item, const Desk&)> play;
};

/// A name as one part of a path.
std::string folder_name_for(std::string_view name);

}  // namespace warpjudge::sweep
