#include "sweep/run_folder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/terms.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "sandbox/view.hpp"

namespace warpjudge::sweep {
namespace {

constexpr int sweep_format = 1;
constexpr const char* manifest_name = "sweep.json";
constexpr const char* locks_folder_name = ".locks";
constexpr const char* other_folder_fix = "Choose another folder with --out.";

/// Our records would be scored together with those.
void refuse_foreign_run(const fs::path& folder) {
    std::error_code absent;
    if (fs::exists(folder, absent) && !fs::is_directory(folder, absent))
        refuse(folder.string() + " is not a folder.", other_folder_fix);
    if (fs::exists(folder / locks_folder_name, absent)) return;
    for (const char* name : {"sweep_config.json", "generation_config.yaml", "eval_results.json",
                             "agent_eval_results.json", episode_file_name}) {
        if (!fs::exists(folder / name, absent)) continue;
        refuse(fmt::format("{} holds another run: it has {}.", folder.string(), name),
               other_folder_fix);
    }
}

Terms stored_terms(const Plan& plan) {
    const fs::path path = plan.folder / manifest_name;
    if (std::error_code absent; !fs::exists(path, absent)) {
        refuse_foreign_run(plan.folder);
        return Json::object();
    }
    const Json stored = parse_shallow_json(read_file(path)).value_or(OrderedJson());
    const auto field = [&](const char* key) { return stored.contains(key) ? stored[key] : Json(); };
    if (field("format").is_number() && field("format") > sweep_format)
        refuse(path.string() + " needs a later warpjudge.", other_folder_fix);
    const Terms terms = field("terms");
    if (!terms.is_object() ||
        !std::all_of(terms.begin(), terms.end(), std::mem_fn(&Json::is_object))) {
        refuse(path.string() + " is damaged.",
               "If no setting has changed, delete it: it is written again, and the records stay.");
    }
    if (field("command") != plan.command) {
        refuse(fmt::format("{} holds a run of {}.", plan.folder.string(), dump(field("command"))),
               other_folder_fix);
    }
    return terms;
}

/// For each scope that has changed, how.
std::map<std::string, std::string> changed_scopes(const Terms& stored, const Terms& terms) {
    std::map<std::string, std::string> changes;
    const Json unrecorded = unrecorded_terms();
    for (const auto& [scope, settings] : terms.items()) {
        if (!stored.contains(scope)) continue;
        for (const auto& [key, value] : settings.items()) {
            const Json before = stored[scope].value(key, unrecorded.value(key, value));
            if (before == value) continue;
            changes[scope] = key == "sha256"
                                 ? fmt::format("The source of {} has changed", scope)
                                 : fmt::format("`{}` of {} has changed from {} to {}", key, scope,
                                               shorten(dump(before), 80), shorten(dump(value), 80));
        }
    }
    return changes;
}

/// Whether it only says that another run had no kernel. That run may yet get one.
bool records_no_kernel(const Episode& episode) {
    return episode.ending && episode.ending->reason == EndReason::rejudged &&
           !episode.ending->kernel;
}

bool holds_work(const Episode& episode) {
    if (records_no_kernel(episode)) return false;
    return !episode.turns.empty() || (episode.ending && episode.outcome() != "bad_problem");
}

/// The folders that hold a record, from the run's.
std::set<fs::path> recorded_items(const fs::path& folder) {
    const fs::path episodes = folder / episodes_folder_name;
    if (!fs::exists(episodes)) return {};
    std::set<fs::path> items;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(episodes)) {
        if (entry.path().filename() == episode_file_name)
            items.insert(entry.path().parent_path().lexically_relative(folder));
    }
    return items;
}

/// The records that were opened under other terms. Throws Rejection if any of them holds work.
std::vector<fs::path> outdated_records(const Plan& plan, const Terms& stored) {
    const std::map<std::string, std::string> changes = changed_scopes(stored, plan.terms);
    if (changes.empty()) return {};
    std::vector<fs::path> outdated;
    std::map<std::string, std::vector<fs::path>> with_work;  // by the change
    for (const fs::path& item_folder : recorded_items(plan.folder)) {
        const fs::path record = plan.folder / item_folder / episode_file_name;
        const std::optional<Episode> episode = read_unless_damaged(record);
        if (!episode) continue;
        const Placement& place = episode->opening.placement;
        for (const std::string& scope : {std::string(scopes::run), scopes::model(place),
                                         scopes::problem(place, episode->opening.problem.path),
                                         scopes::candidate(item_folder)}) {
            if (!changes.contains(scope)) continue;
            (holds_work(*episode) ? with_work[changes.at(scope)] : outdated).push_back(record);
        }
    }
    if (with_work.empty()) return outdated;
    const auto& [change, records] = *with_work.begin();
    refuse(fmt::format("{}, after work on {}, such as {}.", change,
                       count_of(records.size(), "episode"),
                       std::ranges::min(records).parent_path().string()),
           "Undo the change, choose another folder with --out, or delete those episodes' folders.");
}

/// Whether a record outside the plan would spoil the scores. One that never got as far as a reply,
/// as under a mistyped name, is an error that no command can clear. One of a missing kernel is
/// out of date once the plan has other items for that model and problem.
bool is_left_over(const Episode& episode, const Plan& plan) {
    if (!records_no_kernel(episode)) return !episode.has_begun();
    const auto key_of = [](const Placement& place) {
        return std::tie(place.model, place.level, place.variant, place.problem_id);
    };
    return std::ranges::any_of(plan.items, [&](const Item& item) {
        return key_of(item.placement) == key_of(episode.opening.placement);
    });
}

void empty_if_left_over(const fs::path& record, const Plan& plan) {
    try {
        EpisodeFile held(record.parent_path());
        if (held.episode() && is_left_over(*held.episode(), plan)) held.start_over();
    } catch (const RecordBusy&) {  // NOLINT(bugprone-empty-catch): it is in another command's plan
    }
}

/// Tidies the records of items that have left the plan, and counts those that have ended.
size_t settle_former_items(const Plan& plan) {
    std::set<fs::path> former = recorded_items(plan.folder);
    for (const Item& item : plan.items) former.erase(item.folder);
    size_t ended = 0;
    for (const fs::path& item_folder : former) {
        const fs::path record = plan.folder / item_folder / episode_file_name;
        const std::optional<Episode> episode = read_unless_damaged(record);
        if (!episode) continue;
        if (is_left_over(*episode, plan)) {
            empty_if_left_over(record, plan);
        } else if (episode->ending) {
            ++ended;
        }
    }
    return ended;
}

/// The plan's, and as before for models that have left it.
OrderedJson prices_to_store(const Plan& plan, const std::string& manifest) {
    const OrderedJson stored = parse_shallow_json(manifest).value_or(OrderedJson::object());
    OrderedJson prices = stored.value("prices", OrderedJson());
    if (!prices.is_object()) prices = OrderedJson::object();
    for (const Lane& lane : plan.lanes) {
        if (lane.prices) {
            prices[lane.name] = Json(*lane.prices);
        } else {
            prices.erase(lane.name);
        }
    }
    return prices;
}

void write_manifest(const Plan& plan, Terms terms, size_t items) {
    terms.update(plan.terms);  // scopes that have left the plan may still have records
    const fs::path path = plan.folder / manifest_name;
    const std::string before = fs::exists(path) ? read_file(path) : "";
    const OrderedJson manifest{
        {"format", sweep_format},      {"name", plan.name},
        {"command", plan.command},     {"items", items},
        {"terms", OrderedJson(terms)}, {"prices", prices_to_store(plan, before)}};
    const std::string text = dump(manifest, 2) + "\n";
    if (text != before) publish_file(path, text);
}

}  // namespace

std::string recorded_precision(const Plan& plan) {
    const Json precision =
        stored_terms(plan).value(scopes::run, Json::object()).value("precision", Json());
    return precision.is_string() ? precision.get<std::string>() : "";
}

void check_run_folder(const Plan& plan) {
    outdated_records(plan, stored_terms(plan));
}

void open_run_folder(const Plan& plan) {
    stored_terms(plan);  // before anything is written into a folder that may not be ours
    std::error_code error;
    fs::create_directories(plan.folder / locks_folder_name, error);
    if (error) throw std::system_error(error, "cannot make " + plan.folder.string());
    hide_from_candidates(plan.folder);

    const FileLock lock = lock_run_folder(plan.folder);
    const Terms stored = stored_terms(plan);
    for (const fs::path& record : outdated_records(plan, stored)) {
        try {
            EpisodeFile(record.parent_path()).start_over();
        } catch (const RecordBusy& busy) {
            refuse(fmt::format("The settings have changed. {}", busy.what()),
                   "Stop that command, or choose another folder with --out.");
        }
    }
    write_manifest(plan, stored, plan.items.size() + settle_former_items(plan));
}

FileLock lock_run_folder(const fs::path& folder) {
    return FileLock::acquire(folder / locks_folder_name / "folder");
}

std::optional<std::string> set_damaged_record_aside(const fs::path& folder,
                                                    const fs::path& item_folder) {
    // No writer gets past a damaged record, so only another process that mends it could interfere.
    const FileLock lock = lock_run_folder(folder);
    const fs::path record = folder / item_folder / episode_file_name;
    try {
        const EpisodeFile mended(record.parent_path());
        return std::nullopt;
    } catch (const UnreadableRecord& damage) {
        const std::string text = read_file(record);
        const std::string suffix = ".damaged-" + sha256_hex(text).substr(0, 8);
        const fs::path aside = record.string() + suffix;
        publish_file(aside, text);
        const fs::path kernel = record.parent_path() / kernel_file_name;
        if (fs::exists(kernel)) fs::rename(kernel, kernel.string() + suffix);
        fs::resize_file(record, 0);  // in place, since a new file would have a new lock
        return fmt::format("{} It is kept as {}, and the item starts again.", damage.what(),
                           aside.filename().string());
    }
}

std::optional<Episode> read_unless_damaged(const fs::path& record) {
    try {
        return read_episode(record);
    } catch (const UnreadableRecord&) {
        return std::nullopt;  // it is set aside when its turn comes
    }
}

std::optional<FileLock> try_permit(const fs::path& folder, std::string_view name, size_t count) {
    const std::string stem = folder / locks_folder_name / folder_name_for(name);
    for (size_t i = 0; i < count; ++i) {
        if (auto permit = FileLock::try_acquire(fmt::format("{}.{}", stem, i))) return permit;
    }
    return std::nullopt;
}

}  // namespace warpjudge::sweep
