#include "serve/task.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/terms.hpp"
#include "base/text.hpp"
#include "judge/device_choice.hpp"
#include "models/fields.hpp"
#include "problem/problem_paths.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_quoted_bytes = 80;
constexpr size_t most_sent_baselines = 8;
constexpr double longest_timing_budget_s = 10;

void take_options(const OrderedJson& given, Settings& settings) {
    require_known_options(given);
    for (const Setting& setting : settings_offered(offered::to_clients)) {
        const OrderedJson& value = field(given, setting.option().c_str());
        try {
            if (!value.is_null()) setting.take(Json(value), settings);
        } catch (const std::invalid_argument& error) {
            throw BadArguments(fmt::format("{} {}.", setting.option(), error.what()));
        }
    }
    if (settings.no_timing && settings.require_device_time)
        throw BadArguments("no_timing excludes require_device_time.");
    if (settings.no_timing && settings.min_speedup)
        throw BadArguments("no_timing excludes min_speedup.");
    if (field(given, "baseline").is_null()) return;
    // Any other word would be read as a path on this machine.
    for (const std::string& word : split(settings.baseline.value(), ',')) {
        if (trim(word) == "compile" || trim(word) == "tf32") continue;
        throw BadArguments(
            fmt::format("baseline takes compile and tf32, not '{}'. Send a file as baseline_code.",
                        shorten(word, most_quoted_bytes)));
    }
}

void require_at_most(std::string_view name, double asked_s, double limit_s) {
    if (asked_s > limit_s)
        throw BadArguments(fmt::format("{} may be at most {:g} s on this server.", name, limit_s));
}

/// A server that was given a device keeps to it.
std::string device_within(const std::string& asked, const std::string& own) {
    using Kind = DeviceRequest::Kind;
    const DeviceRequest wanted = parse_device(asked);
    const DeviceRequest given = parse_device(own);
    if (wanted.kind == Kind::automatic) return own;
    if (wanted.kind == Kind::cpu || given.kind == Kind::automatic || own == "cuda") return asked;
    if (given.kind == Kind::cuda && (asked == "cuda" || wanted.index == given.index)) return own;
    throw BadArguments(fmt::format("This server judges on {}, and not on {}.", own, asked));
}

CheckOptions read_options(const OrderedJson& given, const TaskRules& rules) {
    const CheckOptions& own = rules.defaults;
    CheckOptions options = own;
    if (given.is_null()) return options;
    take_options(given, options);
    require_at_most("timeout", options.timeout_s, own.timeout_s);
    require_at_most("build_timeout", options.build_timeout_s, own.build_timeout_s);
    require_at_most("timing_budget", options.timing_budget_s,
                    std::max(own.timing_budget_s, longest_timing_budget_s));
    options.device = device_within(options.device, own.device);
    if (options.require_device_time && options.device == "cpu")
        throw BadArguments("require_device_time needs a GPU, and the device is the CPU.");
    return options;
}

std::optional<std::string> text_argument(const OrderedJson& arguments, const std::string& name) {
    const OrderedJson& value = field(arguments, name.c_str());
    if (value.is_null()) return std::nullopt;
    if (!value.is_string()) throw BadArguments(name + " must be a string.");
    return value.get<std::string>();
}

std::string name_for_text(const std::string& source) {
    return source + ".py";
}

/// Reads it at once, since an agent goes on editing while its call waits.
std::string take_file(std::string path, SourceFiles& files) {
    for (const char* source : {"kernel", "problem", "previous_kernel"}) {
        if (path == name_for_text(source)) path.insert(0, "./");
    }
    std::error_code absent;
    // A pipe would never end, or would be the server's own input.
    if (!fs::is_regular_file(path, absent) && !is_problem_folder(path)) {
        throw BadArguments(fmt::format("There is no file {}. Relative paths start from {}.", path,
                                       fs::current_path(absent).string()));
    }
    files.read(path);
    return path;
}

/// The name under which `files` has it; empty if the arguments do not give it.
std::string take_source(const std::string& source, const OrderedJson& arguments,
                        SourceFiles& files) {
    std::optional<std::string> code = text_argument(arguments, source + "_code");
    std::optional<std::string> path = text_argument(arguments, source + "_path");
    // Some models fill in every argument, and leave empty the ones that they do not mean.
    if (path && !path->empty()) {
        if (code && !code->empty())
            throw BadArguments(fmt::format("Give {0}_code or {0}_path, not both.", source));
        return take_file(*path, files);
    }
    if (!code) return "";
    files.give(name_for_text(source), std::move(*code));
    return name_for_text(source);
}

void take_baseline_sources(const OrderedJson& sources, CheckOptions& check) {
    if (sources.is_null()) return;
    if (!sources.is_object() || sources.size() > most_sent_baselines) {
        throw BadArguments(
            fmt::format("baseline_code must be an object of at most {} names and sources.",
                        most_sent_baselines));
    }
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '-';
    };
    for (const auto& [name, source] : sources.items()) {
        if (name.empty() || name.size() > most_quoted_bytes ||
            !std::ranges::all_of(name, is_plain)) {
            throw BadArguments(fmt::format(
                "A name in baseline_code takes up to {} letters, digits, _ and -, and not '{}'.",
                most_quoted_bytes, shorten(name, most_quoted_bytes)));
        }
        if (!source.is_string()) throw BadArguments("baseline_code." + name + " must be a string.");
        const std::string path = "baseline_code/" + name_for_text(name);
        check.files.give(path, source.get<std::string>());
        check.baseline = check.baseline ? *check.baseline + "," + path : path;
    }
}

void take_sources(Task& task, const OrderedJson& arguments, const TaskRules& rules) {
    using Needs = Tool::Needs;
    const Needs needs = task.tool != nullptr ? task.tool->needs : Needs::kernel_and_problem;
    const auto missing = [&](const std::string& source) {
        return BadArguments(fmt::format("{}_code{} is missing.", source,
                                        rules.allows_paths ? " or " + source + "_path" : ""));
    };
    if (needs == Needs::nothing) return;
    CheckOptions& check = task.request.check;
    check.candidate_path = take_source("kernel", arguments, check.files);
    if (check.candidate_path.empty()) throw missing("kernel");
    check.problem_path = take_source("problem", arguments, check.files);
    if (check.problem_path.empty() && !rules.defaults.problem_path.empty())
        check.problem_path = take_file(rules.defaults.problem_path, check.files);
    if (check.problem_path.empty() && needs == Needs::kernel_and_problem) throw missing("problem");
    if (std::string name = take_source("previous_kernel", arguments, check.files); !name.empty())
        task.request.previous_path = std::move(name);
    take_baseline_sources(field(arguments, "baseline_code"), check);
    hold_baselines(check);
}

}  // namespace

ToolResult perform(Judge& judge, const Task& task, Progress& progress) {
    if (task.tool != nullptr) return run_tool(judge, *task.tool, task.request, progress);
    Verdict verdict;
    try {
        verdict = judge.check(task.request.check, progress);
    } catch (const std::exception& error) {
        verdict.add({codes::judge_failed, error.what()});
    }
    return {verdict.is_accepted(), "", verdict, verdict.elapsed_s};
}

std::vector<std::string> sources_taken_by(const Tool* tool) {
    if (tool != nullptr && tool->needs == Tool::Needs::nothing) return {};
    if (tool != nullptr && tool->name == "profile_kernel")
        return {"kernel", "problem", "previous_kernel"};
    return {"kernel", "problem"};
}

Task read_task(const Tool* tool, const OrderedJson& arguments, const TaskRules& rules,
               std::vector<std::string> other_keys) {
    std::vector<std::string> keys = std::move(other_keys);
    for (const std::string& source : sources_taken_by(tool)) {
        keys.push_back(source + "_code");
        if (rules.allows_paths) keys.push_back(source + "_path");
    }
    if (tool == nullptr || tool->needs != Tool::Needs::nothing) keys.emplace_back("baseline_code");
    keys.emplace_back("options");
    require_keys_among(arguments, keys, "the arguments");
    try {
        Task task{tool, {read_options(field(arguments, "options"), rules)}};
        take_sources(task, arguments, rules);
        return task;
    } catch (const Rejection& rejection) {
        throw BadArguments(rejection.finding.message);
    }
}

void give_previous_kernel(ToolRequest& request, std::string code) {
    request.previous_path = name_for_text("previous_kernel");
    request.check.files.give(*request.previous_path, std::move(code));
}

void require_known_options(const OrderedJson& options) {
    std::vector<std::string> names;
    for (const Setting& setting : settings_offered(offered::to_clients))
        names.push_back(setting.option());
    require_keys_among(options, names, "options");
}

void require_keys_among(const OrderedJson& json, const std::vector<std::string>& keys,
                        std::string_view what) {
    if (!json.is_object())
        throw BadArguments(fmt::format("Expected a JSON object for {}, not {}.", what,
                                       shorten(dump(json), most_quoted_bytes)));
    for (const auto& [key, value] : json.items()) {
        if (std::find(keys.begin(), keys.end(), key) != keys.end()) continue;
        throw BadArguments(fmt::format("'{}' is not allowed in {}. Allowed: [{}].",
                                       shorten(key, most_quoted_bytes), what,
                                       fmt::join(keys, ", ")));
    }
}

}  // namespace warpjudge
