#include "imports/upstream_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <regex>

#include "base/field.hpp"
#include "base/text.hpp"
#include "imports/python_json.hpp"
#include "imports/recorded_verdict.hpp"
#include "imports/trajectory.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_kernel_bytes = (size_t{2} << 20) + 1;  // enough for the judge to refuse it

using Key = std::tuple<int, int, int>;  ///< level, problem and sample

struct FileName {
    std::optional<int> level;
    int problem_id = 0;
    int sample = 0;
    bool is_kernel = false;  ///< or else a trajectory
    bool is_bare = false;    ///< it does not say "kernel", so it may be a copy of the problem
};

std::optional<FileName> parse_name(const fs::path& file) {
    static const std::regex pattern(
        R"((?:level[-_]?(\d{1,9})[-_])?problem[-_]?(\d{1,9}))"
        R"((?:[-_]sample[-_]?(\d{1,9}))?((?:[-_]kernel)?\.py|_trajectory\.json))");
    const std::string name = file.filename();
    std::smatch parts;
    if (!std::regex_match(name, parts, pattern)) return std::nullopt;
    const auto number = [&](size_t part) { return whole_number(parts.str(part)); };
    return FileName{number(1), number(2).value_or(0), number(3).value_or(0), name.ends_with(".py"),
                    parts[4] == ".py"};
}

bool is_build_folder(const std::string& name) {
    return name == "cache" || (name.starts_with("level_") && name.ends_with("_cache"));
}

struct Found {
    std::vector<std::string>& notes;
    std::optional<int> default_level;
    std::vector<UpstreamAttempt> attempts = {};
    std::vector<fs::path> other_sources = {};  ///< Python files without a candidate's name
    std::vector<fs::path> without_level = {};
    std::set<fs::path> seen = {};  ///< folders, by their real paths
    std::deque<std::pair<fs::path, UpstreamConfig>> linked_folders = {};
};

/// Reads the files that lie directly in one folder.
class FolderReader {
  public:
    FolderReader(fs::path folder, UpstreamConfig config, Found& found)
        : folder_(std::move(folder)), config_(std::move(config)), found_(found) {}

    /// Adds its attempts, and those of the folders in it.
    void read() {
        if (!found_.seen.insert(fs::canonical(folder_)).second) return;
        const fs::path whole = (fs::absolute(folder_) / "").lexically_normal().parent_path();
        if (const auto named = level_in_name(whole.filename())) config_.level = named->level;
        read_upstream_config(folder_, config_, found_.notes);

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
        for (auto& [key, attempt] : attempts_) keep(key, std::move(attempt));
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
        const std::optional<FileName> name = parse_name(file);
        if (const std::optional<Key> key = name ? key_of(*name) : std::nullopt) {
            attempt_at(*key);
            if (name->is_kernel) unread_kernels_.insert(*key);
        }
    }

    std::optional<Key> key_of(const FileName& name) const {
        std::optional<int> level = name.level ? name.level : config_.level;
        if (!level) level = found_.default_level;
        return level ? std::optional(Key{*level, name.problem_id, name.sample}) : std::nullopt;
    }

    void with_file(const std::string& name, const std::function<void(const fs::path&)>& take) {
        const fs::path file = folder_ / name;
        try {
            if (fs::is_regular_file(file)) take(file);
        } catch (const std::runtime_error& error) {
            note_unread(file, fmt::format("cannot be read: {}", error.what()));
        }
    }

    UpstreamAttempt& attempt_at(const Key& key) {
        const auto [place, is_new] = attempts_.try_emplace(key);
        UpstreamAttempt& attempt = place->second;
        if (!is_new) return attempt;
        attempt.folder = folder_;
        std::tie(attempt.level, attempt.problem_id, attempt.sample) = key;
        attempt.config = config_;
        return attempt;
    }

    void take_file(const fs::path& file) {
        const std::optional<FileName> name = parse_name(file);
        std::optional<std::string> kernel;
        if (name && name->is_kernel) kernel = read_file(file, most_kernel_bytes);
        const auto mentions = [&](const char* words) {
            return contains(kernel.value_or(""), words);
        };
        const bool has_entry =
            std::ranges::any_of(std::array{"ModelNew", "def custom_kernel(", "def run("}, mentions);
        // A downloaded run may link to any file of the user's, which must not get into the results.
        // Without an entry point the sample fails either way.
        if (kernel && !has_entry && fs::is_symlink(file)) kernel = "";
        if (!name || (name->is_bare && !has_entry)) {
            if (file.extension() == ".py") found_.other_sources.push_back(file);
            return;
        }
        const std::optional<Key> key = key_of(*name);
        if (!key) return found_.without_level.push_back(file);
        UpstreamAttempt& attempt = attempt_at(*key);
        if (!name->is_kernel) return take_trajectory(file, attempt);
        // Of two files for one sample, the one whose name says more is the candidate.
        if (attempt.kernel_path.extension() == ".py") {
            const bool is_fuller = file.native().size() > attempt.kernel_path.native().size();
            found_.other_sources.push_back(is_fuller ? attempt.kernel_path : file);
            if (!is_fuller) return;
        }
        attempt.kernel = std::move(kernel);
        attempt.kernel_path = file;
    }

    static void take_trajectory(const fs::path& file, UpstreamAttempt& attempt) {
        const OrderedJson json = read_python_json(file);
        const Field trajectory(json, "the trajectory");
        const auto take_text = [&](const char* key, std::optional<std::string>& target) {
            if (!trajectory[key].text().empty()) target = trajectory[key].text();
        };
        take_text("model_name", attempt.config.model);
        take_text("precision", attempt.config.precision);
        take_text("problem_name", attempt.problem_name);
        // There is no ending if it is unfinished, or if the model's server failed.
        const std::optional<Ending> ending = episode_of_trajectory(trajectory, file).ending;
        const std::string& outcome = trajectory["outcome"].text();
        if (!ending || outcome == "skipped") return;
        attempt.recorded = recorded_verdict(trajectory["final_result"]);
        if (!trajectory["final_result"]) {
            const OrderedJson failure{{"compiled", false}, {"metadata", {{"error", outcome}}}};
            attempt.recorded = recorded_verdict({failure, "the outcome"});
        }
        if (attempt.kernel || ending->kernel.value_or("").empty()) return;
        attempt.kernel = ending->kernel;
        attempt.kernel_path = file;
    }

    /// The file does not say which level it is of.
    std::optional<int> level_of_results() const {
        std::set<int> levels;
        for (const auto& [key, attempt] : attempts_) levels.insert(attempt.level);
        if (levels.size() == 1) return *levels.begin();
        return config_.level;
    }

    void take_results(const fs::path& file) {
        if (attempts_.empty()) return;
        const std::optional<int> level = level_of_results();
        if (!level) throw std::runtime_error("its folder has several levels, and it names none");
        const OrderedJson json = read_python_json(file);
        std::vector<std::string> odd_keys;
        for (const Field problem : Field(json, "the file").members()) {
            const std::optional<int> id = whole_number(trim(problem.name()));
            if (!id || !take_problems_results(problem, *level, *id))
                odd_keys.push_back(shorten(problem.name(), 40));
        }
        if (odd_keys.empty()) return;
        found_.notes.push_back(
            fmt::format("{} has entries that give no verdict, under {}, such as \"{}\".",
                        file.string(), count_of(odd_keys.size(), "key"), odd_keys.front()));
    }

    /// Says whether each was a verdict.
    bool take_problems_results(Field problem, int level, int id) {
        bool all_read = true;
        int position = 0;
        // Early releases kept one result, and no list.
        for (const Field result :
             problem.json().is_array() ? problem.items() : std::vector{problem}) {
            const Key key{level, id, recorded_sample(result).value_or(position)};
            ++position;
            UpstreamAttempt& attempt = attempt_at(key);
            attempt.recorded = recorded_verdict(result);
            if (!attempt.recorded.is_null()) continue;
            all_read = false;
            odd_results_.insert(key);
        }
        return all_read;
    }

    /// A sample without a kernel is a failure unless the run shows otherwise, since leaving it out
    /// raises the model's scores.
    void keep(const Key& key, UpstreamAttempt attempt) {
        const bool is_recorded = !attempt.recorded.is_null();
        const bool has_failed =
            is_recorded ? attempt.recorded["correctness"] == false : odd_results_.contains(key);
        const bool has_note = unread_kernels_.contains(key);
        attempt.is_left_out = !attempt.kernel && (has_note || !has_failed);
        if (attempt.is_left_out && !has_note) {
            found_.notes.push_back(
                fmt::format("{}: level {}, problem {}, sample {} is left out: it has no {}.",
                            folder_.string(), attempt.level, attempt.problem_id, attempt.sample,
                            is_recorded ? "kernel" : "kernel or verdict"));
        }
        found_.attempts.push_back(std::move(attempt));
    }

    fs::path folder_;
    UpstreamConfig config_;
    Found& found_;
    std::map<Key, UpstreamAttempt> attempts_;
    std::set<Key> unread_kernels_;  ///< which are no failures of their model's
    std::set<Key> odd_results_;     ///< listed in the results, without a verdict that can be read
};

}  // namespace

std::optional<LevelInName> level_in_name(const std::string& name) {
    // A lone "l" takes one digit, so that the GPU in "run_l40" is no level.
    static const std::regex pattern(
        R"((?:(.*)[-_. ])?(?:(?:level|lvl)[-_ ]?(\d{1,9})|l(\d))([-_. ].*)?)", std::regex::icase);
    std::smatch parts;
    if (!std::regex_match(name, parts, pattern)) return std::nullopt;
    const std::string after = parts.str(4);
    return LevelInName{whole_number(parts.str(2) + parts.str(3)).value_or(0),
                       parts[1].matched || after.empty() ? parts.str(1) + after : after.substr(1)};
}

std::vector<UpstreamAttempt> read_upstream_run(const fs::path& folder, std::optional<int> level,
                                               std::vector<std::string>& notes) {
    Found found{notes, level};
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
    const bool has_none = std::ranges::all_of(found.attempts, &UpstreamAttempt::is_left_out);
    if (!found.without_level.empty()) {
        const std::string cause = fmt::format("The level of {} is unknown, such as {}.",
                                              count_of(found.without_level.size(), "file"),
                                              found.without_level.front().string());
        const std::string fix =
            "Give one level with --levels, or name the folder as in my_run_level1.";
        if (has_none) refuse(cause, fix);
        notes.push_back(cause + " They are left out. " + fix);
    }
    if (has_none) {
        refuse(folder.string() + " holds no candidates." + (notes.empty() ? "" : " " + notes[0]),
               "A run's folder has files such as level_1_problem_2_sample_0_kernel.py or "
               "problem_2_kernel.py.");
    }
    return std::move(found.attempts);
}

}  // namespace warpjudge
