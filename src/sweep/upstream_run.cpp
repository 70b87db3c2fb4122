#include "sweep/upstream_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <regex>

#include "base/text.hpp"
#include "scores/record.hpp"
#include "scores/trajectory.hpp"
#include "sweep/plan.hpp"
#include "sweep/problem_files.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t most_kernel_bytes = (size_t{2} << 20) + 1;  // enough for the judge to refuse it
constexpr size_t most_recorded_text_bytes = 2000;            // a compiler's whole output may follow

using Config = std::map<std::string, std::string, std::less<>>;

std::optional<std::string> setting(const Config& config, std::string_view key) {
    const auto found = config.find(key);
    return found != config.end() ? std::optional(found->second) : std::nullopt;
}

/// Its plain top-level values, which are all that we need of YAML.
void add_yaml_config(const fs::path& file, Config& config) {
    for (const std::string& line : split(read_file(file), '\n')) {
        const size_t colon = line.find(": ");
        if (colon != std::string::npos)
            config[line.substr(0, colon)] = trim(line.substr(colon + 2));
    }
}

void add_sweep_config(const fs::path& file, Config& config) {
    const OrderedJson json = read_python_json(file);
    const Field run = Field(json, "the file")["run"];
    if (run["precision"]) config["precision"] = run["precision"].text();
    if (run["variant"]) config["variant"] = run["variant"].text();
    if (const auto all = run["variants"].items(); all.size() == 1)
        config["variant"] = all[0].text();
}

/// Upstream keeps one for each trial that failed, as text.
std::optional<double> largest_difference(Field differences) {
    if (!differences.json().is_array()) return std::nullopt;
    std::optional<double> largest;
    for (const Field entry : differences.items()) {
        const std::string text = entry.json().is_string() ? entry.text() : entry.json().dump();
        const double difference = std::strtod(text.c_str(), nullptr);
        if (std::isfinite(difference) && difference > largest.value_or(0)) largest = difference;
    }
    return largest;
}

/// The parts of upstream's verdict that say what it found, each checked for its type.
OrderedJson recorded_verdict(Field result) {
    OrderedJson metadata = OrderedJson::object();
    for (const Field entry : result["metadata"].members()) {
        if (entry.json().is_string())
            metadata[std::string(entry.name())] = shorten(entry.text(), most_recorded_text_bytes);
    }
    OrderedJson verdict{{"compiled", result["compiled"].flag()},
                        {"correctness", result["correctness"].flag()},
                        {"runtime", result["runtime"].positive().value_or(-1)},
                        {"ref_runtime", result["ref_runtime"].positive().value_or(-1)},
                        {"metadata", metadata}};
    if (const auto difference = largest_difference(result["metadata"]["max_difference"]))
        verdict["max_difference"] = *difference;
    if (result["metadata"]["stress_per_tier"]) verdict["stress"] = true;
    return verdict;
}

using Key = std::tuple<int, int, int>;  ///< level, problem and sample

struct FileName {
    Key key;
    bool is_kernel = false;  ///< or else a trajectory
};

std::optional<FileName> parse_name(const fs::path& file) {
    static const std::regex pattern(
        R"(level_(\d{1,9})_problem_(\d{1,9})(?:_sample_(\d{1,9}))?_(kernel\.py|trajectory\.json))");
    const std::string name = file.filename();
    std::smatch parts;
    if (!std::regex_match(name, parts, pattern)) return std::nullopt;
    const auto number = [&](size_t part) { return whole_number(parts.str(part)).value_or(0); };
    return FileName{{number(1), number(2), number(3)}, parts[4] == "kernel.py"};
}

bool is_build_folder(const std::string& name) {
    return name == "cache" || (name.starts_with("level_") && name.ends_with("_cache"));
}

struct Found {
    std::vector<std::string>& notes;
    std::vector<Attempt> attempts = {};
    std::vector<fs::path> other_sources = {};  ///< Python files without a candidate's name
    std::set<fs::path> seen = {};              ///< folders, by their real paths
    std::deque<std::pair<fs::path, Config>> linked_folders = {};
};

/// Reads the files that lie directly in one folder.
class FolderReader {
  public:
    FolderReader(fs::path folder, Config config, Found& found)
        : folder_(std::move(folder)), config_(std::move(config)), found_(found) {}

    /// Adds its attempts, and those of the folders in it.
    void read() {
        if (!found_.seen.insert(fs::canonical(folder_)).second) return;
        for (const char* name : {"generation_config.yaml", "agent_run_config.yaml"})
            with_file(name, [this](const fs::path& file) { add_yaml_config(file, config_); });
        with_file("sweep_config.json", [this](const fs::path& f) { add_sweep_config(f, config_); });

        const std::set<fs::directory_entry> entries(fs::directory_iterator(folder_), {});
        std::vector<fs::path> below;
        for (const fs::directory_entry& entry : entries) {
            const std::string name = entry.path().filename();
            if (entry.is_symlink() && !entry.exists()) {
                // Runs link to one another's kernels, and a copy of one folder breaks those links.
                note_unread(entry, fmt::format("is a link to {}, which is missing",
                                               fs::read_symlink(entry).string()));
            } else if (!entry.is_directory()) {
                with_file(name, [this](const fs::path& file) { take_file(file); });
            } else if (!name.starts_with('.') && !is_build_folder(name)) {
                below.push_back(entry);
            }
        }
        with_file("eval_results.json", [this](const fs::path& file) { take_results(file); });
        for (auto& [key, attempt] : attempts_) {
            if (attempt.kernel || !unread_kernels_.contains(key)) keep(std::move(attempt));
        }
        for (const fs::path& folder : below) enter(folder);
    }

  private:
    /// Links wait until the end, so that a folder which is also linked keeps its own name.
    void enter(const fs::path& folder) {
        if (fs::is_symlink(folder)) {
            found_.linked_folders.emplace_back(folder, config_);
        } else {
            FolderReader(folder, config_, found_).read();
        }
    }

    void note_unread(const fs::path& file, const std::string& why) {
        found_.notes.push_back(fmt::format("{} {}.", file.string(), why));
        if (const auto name = parse_name(file); name && name->is_kernel)
            unread_kernels_.insert(name->key);
    }

    void with_file(const std::string& name, const std::function<void(const fs::path&)>& take) {
        const fs::path file = folder_ / name;
        try {
            if (fs::is_regular_file(file)) take(file);
        } catch (const std::runtime_error& error) {
            note_unread(file, fmt::format("cannot be read: {}", error.what()));
        }
    }

    Attempt& attempt_at(const Key& key) {
        const auto [place, is_new] = attempts_.try_emplace(key);
        Attempt& attempt = place->second;
        if (!is_new) return attempt;
        attempt.folder = folder_;
        std::tie(attempt.level, attempt.problem_id, attempt.sample) = key;
        attempt.model = setting(config_, "model_name");
        attempt.variant = setting(config_, "variant");
        attempt.precision = setting(config_, "precision");
        return attempt;
    }

    void take_file(const fs::path& file) {
        const std::optional<FileName> name = parse_name(file);
        if (!name) {
            if (file.extension() == ".py") found_.other_sources.push_back(file);
            return;
        }
        Attempt& attempt = attempt_at(name->key);
        if (!name->is_kernel) return take_trajectory(file, attempt);
        attempt.kernel = read_file(file, most_kernel_bytes);
        attempt.kernel_path = file;
    }

    static void take_trajectory(const fs::path& file, Attempt& attempt) {
        const OrderedJson json = read_python_json(file);
        const Field trajectory(json, "the trajectory");
        const auto take_text = [&](const char* key, std::optional<std::string>& target) {
            if (!trajectory[key].text().empty()) target = trajectory[key].text();
        };
        take_text("model_name", attempt.model);
        take_text("precision", attempt.precision);
        take_text("problem_name", attempt.problem_name);
        // There is no ending if it is unfinished, or if the model's server failed.
        const std::optional<Ending> ending = episode_of_trajectory(trajectory, file).ending;
        const std::string& outcome = trajectory["outcome"].text();
        if (!ending || outcome == "skipped") return;
        attempt.recorded = recorded_verdict(trajectory["final_result"]);
        if (!trajectory["final_result"]) attempt.recorded["metadata"]["error"] = outcome;
        if (attempt.kernel || ending->kernel.value_or("").empty()) return;
        attempt.kernel = ending->kernel;
        attempt.kernel_path = file;
    }

    /// The file does not say which level it is of.
    std::optional<int> level_of_results() const {
        std::set<int> levels;
        for (const auto& [key, attempt] : attempts_) levels.insert(attempt.level);
        if (levels.size() == 1) return *levels.begin();
        return whole_number(setting(config_, "level").value_or(""));
    }

    void take_results(const fs::path& file) {
        if (attempts_.empty()) return;
        const std::optional<int> level = level_of_results();
        if (!level) throw std::runtime_error("its folder has several levels, and it names none");
        const OrderedJson json = read_python_json(file);
        for (const Field problem : Field(json, "the file").members()) {
            const std::optional<int> id = whole_number(problem.name());
            if (!id) throw std::runtime_error("its keys are not problems' ids");
            // Early releases kept one result, and no list.
            for (const Field result :
                 problem.json().is_array() ? problem.items() : std::vector{problem}) {
                attempt_at({*level, *id, result["sample_id"].integer().value_or(0)}).recorded =
                    recorded_verdict(result);
            }
        }
    }

    /// A failure without a kernel is kept, since leaving it out would raise the model's scores.
    void keep(Attempt attempt) {
        const bool is_recorded = !attempt.recorded.is_null();
        if (attempt.kernel || (is_recorded && attempt.recorded["correctness"] == false))
            return found_.attempts.push_back(std::move(attempt));
        found_.notes.push_back(
            fmt::format("{}: level {}, problem {}, sample {} is left out: it has no {}.",
                        folder_.string(), attempt.level, attempt.problem_id, attempt.sample,
                        is_recorded ? "kernel" : "kernel or verdict"));
    }

    fs::path folder_;
    Config config_;
    Found& found_;
    std::map<Key, Attempt> attempts_;
    std::set<Key> unread_kernels_;  ///< which are no failures of their model's
};

}  // namespace

std::vector<Attempt> read_upstream_run(const fs::path& folder, std::vector<std::string>& notes) {
    Found found{notes};
    try {
        FolderReader(folder, {}, found).read();
        for (auto& links = found.linked_folders; !links.empty(); links.pop_front())
            FolderReader(links.front().first, links.front().second, found).read();
    } catch (const fs::filesystem_error& error) {
        refuse(fmt::format("Cannot read {}: {}.", error.path1().string(), error.code().message()));
    }
    if (!found.other_sources.empty()) {
        notes.push_back(fmt::format("{} left out for not having a candidate's name, such as {}.",
                                    count_of(found.other_sources.size(), "Python file"),
                                    found.other_sources.front().string()));
    }
    if (found.attempts.empty()) {
        refuse(folder.string() + " holds no candidates." + (notes.empty() ? "" : " " + notes[0]),
               "A run's folder has files such as level_1_problem_2_sample_0_kernel.py.");
    }
    return std::move(found.attempts);
}

}  // namespace warpjudge::sweep
