#include "scores/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "base/cores.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_reading_threads = 8;  // a login node has many cores, and other users
// Last night's records are no longer in memory, and each thread would wait for the disk.
constexpr size_t records_read_ahead = 2 * most_reading_threads;

std::string complaint_about(const fs::path& file, std::string_view cause) {
    return printable(fmt::format("{} cannot be read: {}.", file.string(), shorten(cause, 200)));
}

/// Links are followed, so that runs can be compared by linking them into one folder.
void search_folder(const fs::path& relative, std::set<fs::path>& seen, RunFiles& files) {
    wait_readable({}, 0);  // for Ctrl-C
    const fs::path folder = files.folder / relative;
    std::vector<fs::path> subfolders;
    try {
        if (!seen.insert(fs::canonical(folder)).second) return;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            const fs::path name = entry.path().filename();
            std::error_code broken_link;
            if (entry.is_directory(broken_link)) {
                if (!name.string().starts_with('.')) subfolders.push_back(relative / name);
            } else if (has_record_name(name)) {
                files.records.push_back(relative / name);
            } else if (name == "sweep.json" || name == "sweep_config.json") {
                files.sweeps.insert(relative);
            }
        }
    } catch (const fs::filesystem_error& error) {
        files.skipped.push_back(complaint_about(folder, error.code().message()));
    }
    std::ranges::sort(subfolders);
    for (const fs::path& subfolder : subfolders) search_folder(subfolder, seen, files);
}

void take_prices(Field plan, const fs::path& sweep, RunFiles& files) {
    for (const Field& model : plan["prices"].members()) {
        try {
            files.prices[sweep][std::string(model.name())] = prices_from(model);
        } catch (const std::runtime_error& error) {
            throw std::runtime_error(
                fmt::format("the prices of {} {}", model.name(), error.what()));
        }
    }
}

/// Of a sweep in a subfolder only the prices count.
void take_sweep_plan(const fs::path& sweep, RunFiles& files) {
    const fs::path file = files.folder / sweep / "sweep.json";
    if (std::error_code unreadable; !fs::is_regular_file(file, unreadable)) return;
    try {
        std::string why_not;
        const std::optional<OrderedJson> json = parse_shallow_json(read_file(file), &why_not);
        if (!json) throw std::runtime_error(why_not);
        const Field plan(*json, "the plan");
        if (sweep.empty()) {
            if (plan["format"].integer() != 1) throw std::runtime_error("its format is not 1");
            if (const auto items = plan["items"].integer(); items > 0) files.planned = *items;
            if (!plan["name"].text().empty()) files.name = plan["name"].text();
        }
        take_prices(plan, sweep, files);
    } catch (const std::runtime_error& error) {
        files.skipped.push_back(complaint_about(file, error.what()));
    }
}

/// What came of one file. Both are empty if nothing is written in it yet.
struct Reading {
    std::optional<EpisodeSummary> summary;
    std::string complaint;
};

Reading read_one(const fs::path& folder, const fs::path& name, std::string_view against,
                 const RecordVisitor& visit) {
    const fs::path file = folder / name;
    bool visiting = false;
    try {
        // Opening a FIFO would never end.
        if (!fs::is_regular_file(file)) throw std::runtime_error("it is not a file");
        const std::optional<Record> record = read_record(file);
        if (!record) return {};
        EpisodeSummary summary = summarize(*record, name, against);
        visiting = true;
        if (visit) visit(*record, summary);
        return {std::move(summary), ""};
    } catch (const UnreadableRecord& error) {
        return {std::nullopt, printable(error.what())};
    } catch (const std::system_error& error) {
        if (visiting) throw;
        return {std::nullopt, complaint_about(file, error.code().message())};
    } catch (const std::exception& error) {
        return {std::nullopt, complaint_about(file, error.what())};
    }
}

std::vector<Reading> read_all(const RunFiles& files, std::string_view against,
                              const RecordVisitor& visit) {
    std::vector<Reading> readings(files.records.size());
    std::atomic<size_t> next = 0;
    const auto read_until_none_is_left = [&] {
        try {
            for (size_t i = next++; i < readings.size(); i = next++) {
                wait_readable({}, 0);
                if (const size_t soon = i + records_read_ahead; soon < readings.size())
                    read_ahead(files.folder / files.records[soon]);
                readings[i] = read_one(files.folder, files.records[i], against, visit);
            }
        } catch (...) {
            next = readings.size();
            throw;
        }
    };
    const size_t threads = std::min({usable_cores().size(), most_reading_threads, readings.size()});
    std::vector<std::future<void>> others;
    for (size_t i = 1; i < threads; ++i)
        others.push_back(std::async(std::launch::async, read_until_none_is_left));
    read_until_none_is_left();
    for (std::future<void>& other : others) other.get();
    return readings;
}

/// The nearest above its record.
fs::path sweep_of(const EpisodeSummary& episode, const RunFiles& files) {
    fs::path folder = episode.record;
    while (!folder.empty() && !files.sweeps.contains(folder)) folder = folder.parent_path();
    return folder;
}

void set_prices(const RunFiles& files, std::vector<EpisodeSummary>& episodes) {
    for (EpisodeSummary& episode : episodes) {
        const auto of_sweep = files.prices.find(sweep_of(episode, files));
        if (of_sweep != files.prices.end() && of_sweep->second.contains(episode.model))
            episode.expenses.set_prices(of_sweep->second.at(episode.model));
    }
}

/// Two sweeps may have run one model under different settings, so it is named after each. It
/// stays one model if each ran other levels, at one precision.
void keep_sweeps_apart(const RunFiles& files, std::vector<EpisodeSummary>& episodes) {
    std::map<std::pair<std::string, std::optional<int>>, fs::path> sweep_by_model_and_level;
    std::map<std::string, const EpisodeSummary*> firsts;
    std::set<std::string> kept_apart;
    for (const EpisodeSummary& episode : episodes) {
        const fs::path sweep = sweep_of(episode, files);
        const EpisodeSummary& first = *firsts.try_emplace(episode.model, &episode).first->second;
        const fs::path& of_level =
            sweep_by_model_and_level.try_emplace({episode.model, episode.level}, sweep)
                .first->second;
        if (sweep != of_level ||
            (episode.precision != first.precision && sweep != sweep_of(first, files)))
            kept_apart.insert(episode.model);
    }
    for (EpisodeSummary& episode : episodes) {
        if (kept_apart.contains(episode.model))
            episode.model = (sweep_of(episode, files) / "").string() + episode.model;
    }
}

void require_opponent(const Run& run) {
    if (run.against == best_opponent || run.against == reference_name) return;
    if (std::ranges::count(run.episodes, run.against, &EpisodeSummary::opponent) > 0 ||
        std::ranges::none_of(run.episodes,
                             [](auto& episode) { return episode.time_us.has_value(); }))
        return;
    refuse(fmt::format("No kernel here was timed against '{}'.", shorten(run.against, 80)),
           "--against takes best, reference, or the name of one of the run's baselines.");
}

auto place_in_run(const EpisodeSummary& episode) {
    return std::tie(episode.model, episode.judged, episode.level, episode.variant,
                    episode.problem_id, episode.problem, episode.sample, episode.record);
}

}  // namespace

RunFiles find_records(const fs::path& path) {
    RunFiles files;
    files.name = fs::canonical(path).filename();
    if (!fs::is_directory(path)) {
        files.folder = path.parent_path();
        files.records = {path.filename()};
        return files;
    }
    files.folder = path;
    std::set<fs::path> seen;
    search_folder({}, seen, files);
    std::ranges::sort(files.records);
    for (const fs::path& sweep : files.sweeps) take_sweep_plan(sweep, files);
    return files;
}

Run read_run(const RunFiles& files, std::string_view against, const RecordVisitor& visit) {
    Run run{files.name, files.planned, {}, files.skipped, std::string(against)};
    for (Reading& reading : read_all(files, against, visit)) {
        if (reading.summary) run.episodes.push_back(std::move(*reading.summary));
        if (!reading.complaint.empty()) run.skipped.push_back(std::move(reading.complaint));
    }
    require_opponent(run);
    set_prices(files, run.episodes);
    keep_sweeps_apart(files, run.episodes);
    // Another command may be at work on other items.
    const size_t done = std::ranges::count_if(run.episodes, &EpisodeSummary::is_done);
    if (run.planned) run.planned = std::max(*run.planned, done);
    std::ranges::sort(run.episodes, {}, place_in_run);
    return run;
}

}  // namespace warpjudge
