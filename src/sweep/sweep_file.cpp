#include "sweep/sweep_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/prompts.hpp"
#include "agent/terms.hpp"
#include "base/text.hpp"
#include "sweep/sweep_tables.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t most_file_bytes = size_t{1} << 20;
constexpr int64_t most_samples = 10'000;

toml::table parse_file(const fs::path& file) {
    try {
        const std::string text = read_file(file, most_file_bytes + 1);
        if (text.size() > most_file_bytes) refuse(file.string() + " is larger than 1 MiB.");
        return toml::parse(text);
    } catch (const std::system_error& error) {
        refuse(fmt::format("Cannot read {}: {}.", file.string(), error.code().message()));
    } catch (const toml::parse_error& error) {
        refuse(fmt::format("{}:{}: {}.", file.string(), error.source().begin.line,
                           printable(error.description())),
               "A sweep's file is TOML.");
    }
}

std::optional<Prices> read_prices(Section& table) {
    const OrderedJson prices = table.json("prices");
    if (!table.has_table("prices")) return std::nullopt;
    try {
        return prices_from({prices, "prices"});
    } catch (const std::runtime_error& error) {
        table.fault("prices", error.what());
        return std::nullopt;
    }
}

void read_model(Section& table, SweepSettings& sweep) {
    SweptModel model;
    ModelSettings& settings = model.settings;
    set_if_given(settings.name, table.text("id"));
    const std::optional<std::string> api = table.one_of("api", names_in(apis));
    set_if_given(settings.api, api);
    settings.api_is_default = !api;
    set_if_given(model.concurrency, table.whole("concurrency", 1, most_concurrency));
    settings.reasoning_effort = table.text("reasoning_effort");
    settings.max_reply_tokens = table.whole("max_reply_tokens", 1, INT64_MAX);
    settings.extra_body = table.json("extra_body");
    set_if_given(settings.silence_timeout_s, table.positive("silence_timeout_s"));
    set_if_given(settings.retries, table.whole("retries", 0));
    add_model(table, std::move(model), sweep);
}

void read_episode_table(Section table, SweepSettings& sweep) {
    sweep.backend = table.one_of("backend", backend_names());
    sweep.tools = checked_tools(table, table.texts("tools"));
    EpisodeBudgets& budgets = sweep.budgets;
    set_if_given(budgets.turns, table.whole("turns", 1));
    set_if_given(budgets.tool_calls, table.whole("tool_calls", 0));
    set_if_given(budgets.warn_turns_left, table.whole("warn_turns_left", 0));
    budgets.tokens = table.whole("tokens", 1, INT64_MAX);
    budgets.time_s = table.positive("time_s");
    table.finish();
}

void read_judge_table(Section table, const fs::path& base, CheckOptions& check) {
    for (const Setting& setting : settings_offered(offered::by_runs))
        table.setting(setting.key, setting.key, check);
    if (check.baseline) {
        check.baseline =
            with_baseline_paths(*check.baseline, [&](const fs::path& path) { return base / path; });
    }
    table.finish();
}

void read_own_tables(Section& top, const fs::path& file, SweepSettings& sweep) {
    const fs::path base = file.parent_path();
    sweep.name = top.text("name").value_or(file.stem());
    sweep.folder = base / top.text("out").value_or("runs/" + folder_name_for(sweep.name));
    top.require("problems");
    sweep.problems = problems_named(top.text("problems").value_or(""), base);
    Selection& selection = sweep.selection;
    selection.levels = top.numbers("levels");
    for (const std::string& variant : top.texts("variants")) selection.variants.insert(variant);
    if (top.has_table("ids")) {
        selection.ids_by_level = read_ids_by_level(top.section("ids"));
    } else {
        selection.ids = top.numbers("ids");
    }
    set_if_given(sweep.samples, top.whole("samples", 1, most_samples));
    set_if_given(sweep.concurrency, top.whole("concurrency", 1, most_concurrency));
    for (Section& table : top.sections("models")) read_model(table, sweep);
    read_episode_table(top.section("episode"), sweep);
    read_judge_table(top.section("judge"), base, sweep.check);
}

void read_slurm_table(Section table, SlurmSettings& slurm) {
    set_if_given(slurm.tasks, table.whole("tasks", 1));
    slurm.options = table.texts("options");
    table.finish();
}

std::vector<std::string> with_lines(const std::multimap<size_t, std::string>& remarks,
                                    const fs::path& file) {
    std::vector<std::string> lines;
    lines.reserve(remarks.size());
    for (const auto& [line, remark] : remarks)
        lines.push_back(printable(fmt::format("{}:{}: {}", file.string(), line, remark)));
    return lines;
}

}  // namespace

void add_model(Section& table, SweptModel model, SweepSettings& sweep) {
    table.require("name");
    set_if_given(model.name, table.text("name"));
    if (model.settings.name.empty()) model.settings.name = model.name;
    set_if_given(model.settings.base_url, table.text("base_url"));
    model.key_variable = table.text("api_key_env");
    model.prices = read_prices(table);
    table.fault("api_key", "has no place in a file: name a variable in `api_key_env`");
    table.finish();
    if (model.name.empty()) return;
    const auto shares_folder = [&](const SweptModel& other) {
        return folder_name_for(other.name) == folder_name_for(model.name);
    };
    if (std::ranges::any_of(sweep.models, shares_folder))
        table.fault("name", "is that of an earlier model, or would share its folder");
    try {
        ModelSettings with_a_key = model.settings;  // a file is not at fault for a missing one
        with_a_key.api_key = "key";
        validate(with_a_key);
    } catch (const std::invalid_argument& error) {
        table.complain(error.what());
    }
    sweep.models.push_back(std::move(model));
}

std::map<int, std::set<int>> read_ids_by_level(Section table) {
    std::map<int, std::set<int>> ids;
    for (const std::string& key : table.keys()) {
        if (const std::optional<int> level = whole_number(key)) {
            ids[*level] = table.numbers(key);
        } else {
            table.fault(key, "is not a level's number");
        }
    }
    return ids;
}

std::vector<std::string> checked_tools(Section& table, std::vector<std::string> names) {
    std::vector<std::string_view> known;
    for (const Tool& tool : all_tools()) known.push_back(tool.name);
    for (const std::string& name : names) {
        if (find_tool(name) != nullptr) continue;
        table.fault("tools",
                    fmt::format(R"(names "{}". The tools are {})", name, fmt::join(known, ", ")));
    }
    return names;
}

fs::path problems_named(const std::string& name, const fs::path& base) {
    return name == "suite" ? suite_folder() : base / name;
}

SweepSettings read_sweep_file(const fs::path& file) {
    const toml::table table = parse_file(file);
    Remarks remarks;
    Section top(&table, "", remarks);
    SweepSettings sweep;
    (top.has("run") ? read_popcorn_tables : read_own_tables)(top, file, sweep);
    read_slurm_table(top.section("slurm"), sweep.slurm);
    top.require("models");
    top.finish();
    if (!remarks.faults.empty()) {
        refuse(fmt::to_string(fmt::join(with_lines(remarks.faults, file), "\n")),
               "`warpjudge sweep --help` shows a file.");
    }
    sweep.notes = with_lines(remarks.notes, file);
    return sweep;
}

}  // namespace warpjudge::sweep
