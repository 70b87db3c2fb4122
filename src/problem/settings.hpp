#pragma once

// How a verdict is to be reached. Flags, the service's options, a sweep file's keys and the checks
// on resuming all come from the one table in settings.cpp.

#include <map>
#include <variant>

#include "problem/rules.hpp"
#include "protocol/comparison.hpp"

namespace warpjudge {

/// Leaves every dtype as the problem gives it.
inline constexpr std::string_view declared_precision = "declared";

/// The precisions that a problem can be cast to, by the names that users give them.
inline const std::map<std::string, DType> precisions{{"fp32", DType::float32},
                                                     {"tf32", DType::float32},
                                                     {"fp16", DType::float16},
                                                     {"bf16", DType::bfloat16}};

/// With their defaults. The table says what each means.
struct Settings {
    std::string device = "auto";
    std::string precision{declared_precision};
    std::string policy = "warpjudge";
    std::optional<double> tolerance;
    std::optional<uint64_t> seed;
    size_t trials = 5;
    double timeout_s = 120;
    double build_timeout_s = 900;
    double timing_budget_s = 0.3;
    bool allow_pytorch = false;
    bool stock_build = false;
    bool stress = false;
    bool backward = false;
    std::optional<std::string> workloads;
    std::optional<std::string> baseline;
    std::optional<double> min_speedup;
    bool no_timing = false;
    bool require_device_time = false;
    std::optional<std::string> save_failure;
    std::optional<std::string> trace;

    const Rules& rules() const;
    Bound bound() const;

    /// Of floating inputs and parameters. Unset if they stay as they are declared.
    std::optional<DType> cast_type() const;
};

/// The places that offer a setting, as bits.
namespace offered {

constexpr unsigned by_check = 1U << 0;
constexpr unsigned by_compile = 1U << 1;
constexpr unsigned by_audit = 1U << 2;
constexpr unsigned by_profile = 1U << 3;
constexpr unsigned by_optimize = 1U << 4;
constexpr unsigned by_serve = 1U << 5;
constexpr unsigned by_runs = 1U << 6;  ///< `sweep`, its file, and `rejudge`
constexpr unsigned to_clients = 1U << 7;

}  // namespace offered

struct Setting {
    struct Values {
        std::string_view placeholder;  ///< for `--help`
        std::string_view wanted;       ///< completes "must be"
        bool (*allows)(const Json& value) = nullptr;
    };

    std::string_view key;  ///< in files: "build_timeout_s"
    std::variant<bool Settings::*, size_t Settings::*, double Settings::*, std::string Settings::*,
                 std::optional<uint64_t> Settings::*, std::optional<double> Settings::*,
                 std::optional<std::string> Settings::*>
        member;
    Values values;
    unsigned places;
    /// Whether a run or an episode must keep it when it is resumed.
    bool affects_verdict;
    std::string_view help;

    std::string option() const;  ///< in a request: "build_timeout"
    std::string flag() const;    ///< "--build-timeout"

    Json value_in(const Settings& settings) const;

    /// These throw std::invalid_argument, whose message starts with "must be".
    void parse(const std::string& text, Settings& settings) const;
    void take(const Json& value, Settings& settings) const;
};

/// The rows that have any of these bits.
std::vector<Setting> settings_offered(unsigned places);

/// Work that was begun in fp32 goes on in it, unless a type is asked for. That was once the
/// default.
std::string precision_to_resume(const Settings& wanted, const std::string& recorded);

/// The values of those that affect a verdict, by their keys.
Json terms_of(const Settings& settings);

}  // namespace warpjudge
