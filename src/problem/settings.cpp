#include "problem/settings.hpp"

#include <fmt/format.h>

#include "base/stored.hpp"
#include "base/text.hpp"

namespace warpjudge {
namespace {

using Allowed = Setting::Values;

constexpr Allowed on_or_off{"", "true or false"};
constexpr Allowed any_device{"DEVICE", ""};
constexpr Allowed any_folder{"FOLDER", ""};
constexpr Allowed any_file{"FILE", ""};
constexpr Allowed any_list{"LIST", ""};
constexpr Allowed any_speedup{"NUMBER", "a positive number",
                              [](const Json& value) { return value > 0; }};
constexpr Allowed any_seed{"NUMBER", "a whole number from 0 to 2^64 - 1"};
constexpr Allowed any_seconds{"SECONDS", "a positive number of seconds",
                              [](const Json& value) { return value > 0; }};
constexpr Allowed any_tolerance{"NUMBER", "at least 0 and below 1",
                                [](const Json& value) { return value >= 0 && value < 1; }};
constexpr Allowed any_trials{"NUMBER", "a whole number from 1 to 1000",
                             [](const Json& value) { return value >= 1 && value <= 1000; }};
constexpr Allowed any_precision{"TYPE", "declared, fp32, tf32, fp16 or bf16",
                                [](const Json& value) {
                                    const auto name = value.get<std::string>();
                                    return name == declared_precision || precisions.contains(name);
                                }};
constexpr Allowed any_policy{
    "NAME", "warpjudge, kernelbench, sol, flashinfer or gpumode",
    [](const Json& value) { return find_rules(value.get<std::string>()) != nullptr; }};

using namespace offered;

constexpr unsigned for_verdicts =
    by_check | by_profile | by_optimize | by_serve | by_runs | to_clients;
constexpr unsigned for_problems = for_verdicts | by_audit;
constexpr unsigned for_builds = for_problems | by_compile;

constexpr std::array setting_table{
    // A run takes a list of devices, with a flag of its own.
    Setting{"device", &Settings::device, any_device, for_problems & ~by_runs, false,
            "auto, cpu, cuda or cuda:N"},
    Setting{"precision", &Settings::precision, any_precision, for_problems, true,
            "Casts floating inputs and parameters to fp32, tf32, fp16 or bf16"},
    Setting{"tolerance", &Settings::tolerance, any_tolerance, for_problems, true,
            "Also allows each element an error of this times |y| + rms(y)"},
    Setting{"timeout_s", &Settings::timeout_s, any_seconds, for_builds, true,
            "For each stage that runs the candidate"},
    Setting{"build_timeout_s", &Settings::build_timeout_s, any_seconds, for_builds, true,
            "For all its builds together"},
    Setting{"stock_build", &Settings::stock_build, on_or_off, for_builds, false,
            "Build load_inline as PyTorch does, without the fast path"},
    Setting{"seed", &Settings::seed, any_seed, for_verdicts & ~by_serve, true,
            "Repeats an earlier verdict's inputs; fresh by default"},
    Setting{"timing_budget_s", &Settings::timing_budget_s, any_seconds, for_verdicts, false,
            "For measuring the speedup; less gives a wider interval sooner"},
    Setting{"allow_pytorch", &Settings::allow_pytorch, on_or_off, for_verdicts, true,
            "Do not ask for a kernel of its own"},
    Setting{"policy", &Settings::policy, any_policy, for_verdicts, true,
            "kernelbench, sol, flashinfer or gpumode: that judge's tolerances alone"},
    Setting{"trials", &Settings::trials, any_trials, for_verdicts, true,
            "How often the inputs are drawn"},
    Setting{"stress", &Settings::stress, on_or_off, for_verdicts & ~by_profile, true,
            "Also judge at awkward and larger sizes"},
    Setting{"backward", &Settings::backward, on_or_off, for_problems, true,
            "Also judge and time the gradients of inputs and parameters"},
    Setting{"workloads", &Settings::workloads, any_list, for_problems, true,
            "Only these of the problem's workloads, by their ids or places: 1,4-6"},
    Setting{"baseline", &Settings::baseline, any_list, for_verdicts & ~by_profile, true,
            "More opponents: compile, tf32 and candidates' files, with commas between"},
    Setting{"min_speedup", &Settings::min_speedup, any_speedup, by_check | to_clients, true,
            "Reject it unless it is surely this fast against the best opponent"},
    Setting{"no_timing", &Settings::no_timing, on_or_off, by_check | by_runs | to_clients, true,
            "Only say whether it is right"},
    Setting{"require_device_time", &Settings::require_device_time, on_or_off, by_check | to_clients,
            false, "Make it a judge error if CUPTI gives none"},
    Setting{"save_failure", &Settings::save_failure, any_folder, by_check, false,
            "Write the failing case there, with a script that replays it"},
    Setting{"trace", &Settings::trace, any_file, by_check, false,
            "Append a line for each workload there, as SOL-ExecBench and FlashInfer-Bench do"},
};

template <class T>
std::optional<T> parse_value(const std::string& text) {
    if constexpr (is_a<T, std::optional>) {
        const auto value = parse_value<typename T::value_type>(text);
        return value ? std::optional<T>(std::in_place, value) : std::nullopt;
    } else if constexpr (std::is_same_v<T, std::string>) {
        return text;
    } else if constexpr (std::is_same_v<T, bool>) {
        if (text == "true" || text == "1") return true;
        return text == "false" || text == "0" ? std::optional(false) : std::nullopt;
    } else {
        return parse_number<T>(text);
    }
}

}  // namespace

const Rules& Settings::rules() const {
    const Rules* found = find_rules(policy);
    if (found == nullptr) throw std::invalid_argument("there is no policy " + policy);
    return *found;
}

Bound Settings::bound() const {
    // TF32 has float16's mantissa.
    Bound bound(precision == "tf32" ? DType::float16 : cast_type().value_or(DType::float32));
    bound.tolerance = tolerance;
    bound.as_upstream = rules().upstream_bound;
    bound.by_checker = rules().by_checker;
    bound.matching = rules().matching;
    return bound;
}

std::optional<DType> Settings::cast_type() const {
    if (precision != declared_precision) return precisions.at(precision);
    return rules().upstream_bound && !rules().matching ? std::optional(DType::float32)
                                                       : std::nullopt;  // as KernelBench does
}

std::string Setting::option() const {
    return std::string(key.substr(0, key.ends_with("_s") ? key.size() - 2 : key.size()));
}

std::string Setting::flag() const {
    return "--" + replace_all(option(), "_", "-");
}

Json Setting::value_in(const Settings& settings) const {
    return std::visit([&](auto field) { return Json(settings.*field); }, member);
}

void Setting::parse(const std::string& text, Settings& settings) const {
    const auto assign = [&]<class T>(T Settings::*field) {
        const std::optional<T> value = parse_value<T>(text);
        if (!value || (values.allows != nullptr && !values.allows(Json(*value)))) {
            throw std::invalid_argument(
                fmt::format("must be {}, not '{}'", values.wanted, shorten(text, 80)));
        }
        settings.*field = *value;
    };
    std::visit(assign, member);
}

void Setting::take(const Json& value, Settings& settings) const {
    if (value.is_structured() || (value.is_string() && value.get<std::string>().empty()))
        throw std::invalid_argument("must be a number, a word, true or false");
    parse(value.is_string() ? value.get<std::string>() : dump(value), settings);
}

std::vector<Setting> settings_offered(unsigned places) {
    std::vector<Setting> rows(setting_table.begin(), setting_table.end());
    std::erase_if(rows, [&](const Setting& row) { return (row.places & places) == 0; });
    return rows;
}

std::string precision_to_resume(const Settings& wanted, const std::string& recorded) {
    return wanted.precision == declared_precision && recorded == "fp32" ? recorded
                                                                        : wanted.precision;
}

Json terms_of(const Settings& settings) {
    Json terms;
    for (const Setting& row : setting_table) {
        if (row.affects_verdict) terms[std::string(row.key)] = row.value_in(settings);
    }
    return terms;
}

}  // namespace warpjudge
