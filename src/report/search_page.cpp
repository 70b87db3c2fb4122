#include "report/search_page.hpp"

#include <set>

#include "report/cards.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"
#include "report/listing.hpp"
#include "report/pages.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

class SearchView {
  public:
    SearchView(const SearchRecord& record, const Run& run)
        : record_(record), attempts_(record.attempts), ranking_(record.ranking()) {
        for (const EpisodeSummary& episode : run.episodes) with_pages_.insert(episode.record);
        for (size_t at = ranking_.empty() ? 0 : ranking_.front(); at > 0; at = attempts_[at].parent)
            lineage_.insert(at);
        for (const size_t number : ranking_) {
            if (timing_of(number).timer == timing_of(ranking_.front()).timer)
                plotted_.insert(number);
        }
    }

    Json view() const {
        const Opening& opening = record_.opening;
        const std::string outcome = record_.outcome();
        const bool is_accepted = outcome == name_of(Status::accepted);
        Json view = {
            {"title", "Search on " + fs::path(opening.problem.path).lexically_normal().string()},
            {"subtitle", joined({opening.model.name, opening.hardware, opening.backend}, " · ")},
            {"outcome", spaced(outcome)},
            {"tone", is_accepted      ? "good"
                     : record_.ending ? "bad"
                                      : "idle"},
            {"notice", notice()},
            {"tiles", tiles()},
            {"rows", Json::array()}};
        add_rows(0, "", "", view["rows"]);
        if (ranking_.empty()) return view;
        view["charts"] = {{"time_html", speed_over_time()}, {"tree_html", tree_chart()}};
        view["kernel"] = kernel_view();
        if (is_accepted) view["verdict_html"] = cards_html(verdict_cards(*record_.ending->verdict));
        return view;
    }

  private:
    const Timing& timing_of(size_t number) const {
        return attempts_[number].kernel->verdict.timing.value();
    }
    double ratio_of_attempt(size_t number) const {
        return attempts_[number].kernel->speedup()->ratio;
    }

    double ended_s(size_t number) const {
        return record_.seconds_before(attempts_[number].round) + attempts_[number].cost.time_s;
    }

    std::string name(size_t number) const {
        if (number > 0) return fmt::format("attempt {}", number);
        return attempts_[0].kernel ? "your kernel" : "the problem";
    }

    std::string notice() const {
        if (record_.pause && !record_.ending) return "It is paused. " + record_.pause->message;
        if (!record_.ending)
            return "It is unfinished, and its best kernel has no final verdict yet.";
        const std::optional<Verdict>& verdict = record_.ending->verdict;
        return fmt::format("{}. {}", sentence_for(record_.ending->reason),
                           !verdict ? "The model wrote no kernel."
                           : verdict->is_accepted()
                               ? "The result was judged again, on fresh inputs."
                               : verdict->error().message);
    }

    Json tiles() const {
        Json tiles = Json::array();
        const auto add = [&](const std::string& label, const std::string& value,
                             const std::string& detail) {
            tiles.push_back({{"label", label}, {"value", value}, {"detail", detail}});
        };
        const auto add_speed = [&](const std::string& label, const Timing& timing) {
            const auto [opponent, speedup] = timing.against_best();
            add(label + (opponent == reference_name ? "" : " against " + opponent),
                format_speedup(speedup.ratio), interval_text(speedup.interval));
        };
        if (record_.ending && record_.ending->verdict && record_.ending->verdict->speedup()) {
            add_speed("result", *record_.ending->verdict->timing);
        } else if (!ranking_.empty()) {
            add_speed("best so far", timing_of(ranking_.front()));
        }
        if (record_.stands(0)) add_speed("your kernel", timing_of(0));
        const SearchCost cost = record_.cost();
        add("attempts", std::to_string(attempts_.size() - 1),
            "in " + count_of(attempts_.back().round, "round"));
        add("turns", std::to_string(cost.turns), count_of(cost.tool_calls, "tool call"));
        add("tokens", format_count(static_cast<double>(cost.tokens)), "");
        add("time", format_seconds(cost.time_s), "");
        return tiles;
    }

    Mark mark_at(double x, size_t number) const {
        return {{x, ratio_of_attempt(number)},
                name(number) + ": " + speedup_with_interval(*attempts_[number].kernel->speedup())};
    }

    Axis speedup_axis() const {
        Extent speedups{1, 1};
        for (const size_t number : plotted_) speedups.add(ratio_of_attempt(number));
        return Axis::logarithmic(
            fmt::format("speedup in {} time", name_of(timing_of(ranking_.front()).timer)), speedups,
            times_label);
    }

    std::string speed_over_time() const {
        std::vector<size_t> by_time(plotted_.begin(), plotted_.end());
        std::ranges::stable_sort(by_time, {}, [this](size_t number) { return ended_s(number); });
        Series best{"the best so far", "c0"};
        Series kernels{"an accepted kernel", "guide hollow"};
        auto best_place = ranking_.end();
        for (const size_t number : by_time) {
            const Mark& mark = kernels.marks.emplace_back(mark_at(ended_s(number), number));
            const auto place = std::ranges::find(ranking_, number);
            if (place > best_place) continue;
            best_place = place;
            if (!best.line.empty()) best.line.push_back({mark.at.x, best.line.back().y});
            best.line.push_back(mark.at);
        }
        const double whole_s = record_.cost().time_s;
        best.line.push_back({whole_s, best.line.back().y});
        const auto label = [](double seconds) { return fmt::format("{:g}", seconds); };
        return plot_html({"The best speedup over time",
                          Axis::linear("seconds of the model and the tools", {0, whole_s}, label),
                          speedup_axis(),
                          {best, kernels}});
    }

    std::string tree_chart() const {
        const size_t rounds = attempts_.back().round;
        Axis x{"round", -0.25, static_cast<double>(rounds) + 0.25,
               false,   {},    [](double round) { return fmt::format("{:g}", round); }};
        for (size_t round = 0; round <= rounds; round += rounds / 10 + 1)
            x.ticks.push_back(static_cast<double>(round));
        const auto mark_of = [this](size_t number) {
            return mark_at(static_cast<double>(attempts_[number].round), number);
        };
        std::vector<Series> series;
        Series others{"the others", "guide hollow"};
        Series line{"the best kernel and its ancestors", "c0"};
        for (const size_t number : plotted_) {
            const bool is_in_line = number == 0 || lineage_.contains(number);
            const Mark& mark = (is_in_line ? line : others).marks.emplace_back(mark_of(number));
            if (const size_t parent = attempts_[number].parent;
                number > 0 && plotted_.contains(parent))
                series.push_back(
                    {"", is_in_line ? "c0" : "guide dashed", {mark_of(parent).at, mark.at}});
        }
        series.insert(series.end(), {others, line});
        return plot_html({"Each accepted kernel, joined to the one that it started from", x,
                          speedup_axis(), series});
    }

    Json row(size_t number, const std::string& branch) const {
        const SearchNode& node = attempts_[number];
        const std::string record = attempt_folder(number) / episode_file_name;
        Json row = {{"branch", branch},
                    {"name", name(number)},
                    {"page", with_pages_.contains(record) ? page_name_of(record) : ""},
                    {"is_best", !ranking_.empty() && ranking_.front() == number},
                    {"round", number > 0 ? std::to_string(node.round) : ""},
                    {"turns", number > 0 && node.is_done ? std::to_string(node.cost.turns) : ""},
                    {"tone", "idle"},
                    {"status", !node.is_done ? "unfinished"
                               : number > 0  ? "no kernel"
                                             : ""}};
        if (!node.kernel) return row;
        const Verdict& verdict = node.kernel->verdict;
        row["tone"] = record_.stands(number) ? "good" : "bad";
        if (!record_.stands(number)) {
            row["status"] =
                verdict.is_accepted() ? "rejected elsewhere" : spaced(name_of(verdict.status));
            return row;
        }
        const Timing& timing = timing_of(number);
        row["status"] = node.kernel->at_floor ? "at the floor" : "accepted";
        row["speedup"] = speedup_with_interval(*node.kernel->speedup());
        row["time"] = format_duration(timing.race().candidate.median_us);
        row["light"] = shown(timing.speed_of_light, format_percent);
        return row;
    }

    /// `branch` is drawn before this attempt, and `trunk` before those below it.
    void add_rows(size_t number, const std::string& branch, const std::string& trunk,
                  Json& rows) const {
        rows.push_back(row(number, branch));
        std::vector<size_t> children;
        for (size_t later = number + 1; later < attempts_.size(); ++later) {
            if (attempts_[later].parent == number) children.push_back(later);
        }
        for (const size_t child : children) {
            const bool is_last = child == children.back();
            add_rows(child, trunk + (is_last ? "└\u00A0" : "├\u00A0"),
                     trunk + (is_last ? "\u00A0\u00A0" : "│\u00A0"), rows);
        }
    }

    Json kernel_view() const {
        const size_t best = ranking_.front();
        const FoundKernel& kernel = *attempts_[best].kernel;
        const std::vector<std::string> lines = highlight(kernel.code);
        Json view = {{"name", name(best)},
                     {"listing_html", listing_html(lines)},
                     {"profile", kernel.profile}};
        if (const std::optional<FoundKernel>& start = attempts_[0].kernel)
            view["changes_html"] = changes_between(highlight(start->code), lines).html;
        return view;
    }

    const SearchRecord& record_;
    const std::vector<SearchNode>& attempts_;
    const std::vector<size_t> ranking_;
    std::set<size_t> lineage_;  ///< the best attempt, and those that it comes from
    std::set<size_t> plotted_;  ///< those that stand, and have the best one's timer
    std::set<std::string> with_pages_;
};

}  // namespace

std::optional<SearchRecord> search_of(const RunFiles& files) {
    const bool has_attempts = std::ranges::any_of(files.records, [](const fs::path& record) {
        return *record.begin() == attempts_folder_name;
    });
    try {
        return has_attempts ? read_search(files.folder) : std::nullopt;
    } catch (const UnreadableRecord& error) {
        throw Rejection{{codes::unreadable_file, error.what(),
                         "Its attempts can be reported alone, from their folder."}};
    }
}

std::string search_page(const SearchRecord& record, const Run& run) {
    const Json view = SearchView(record, run).view();
    return whole_page(view["title"].get<std::string>(), render("search.html", view), "episode.js");
}

}  // namespace warpjudge
