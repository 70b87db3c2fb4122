#include "judge/verdict.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

namespace warpjudge {
namespace {

using Ordered = OrderedJson;

constexpr int verdict_schema = 1;

template <class T, class Convert>
Ordered or_null(const std::optional<T>& value, Convert convert) {
    return value ? Ordered(std::invoke(convert, *value)) : Ordered();
}

template <class T, class Convert>
Ordered array_of(const std::vector<T>& items, Convert convert) {
    Ordered array = Ordered::array();
    for (const T& item : items) array.push_back(convert(item));
    return array;
}

Ordered finding_json(const Finding& finding) {
    return {{"code", finding.code.name},
            {"severity", name_of(finding.code.severity)},
            {"message", finding.message},
            {"fix", finding.fix.empty() ? Ordered() : Ordered(finding.fix)},
            {"file", or_null(finding.location, &Location::path)},
            {"line", or_null(finding.location, &Location::line)}};
}

Ordered interval_json(const Speedup& speedup) {
    return Ordered::array({speedup.interval.low, speedup.interval.high});
}

Ordered change_json(const Speedup& speedup) {
    constexpr std::array names{"none", "faster", "slower"};
    return names.at(static_cast<size_t>(change_of(speedup)));
}

/// To a tenth of a nanosecond: hundreds of blocks at 17 digits would be most of a verdict.
Ordered blocks_json(const Times& times) {
    return array_of(times.block_us, [](double time_us) { return std::round(time_us * 1e4) / 1e4; });
}

Ordered side_json(const Times& call, const std::optional<Times>& device) {
    return {{"call_us", call.median_us},
            {"call_iqr_us", call.iqr_us},
            {"device_us", or_null(device, &Times::median_us)},
            {"device_iqr_us", or_null(device, &Times::iqr_us)},
            {"calls", call.calls},
            {"call_blocks_us", blocks_json(call)},
            {"device_blocks_us", or_null(device, blocks_json)}};
}

Ordered timing_json(const Timing& timing) {
    const auto& device = timing.device;
    const std::optional<Speedup> device_speedup = device ? device->speedup : std::nullopt;
    const auto side = [&](Times Race::*times) {
        return side_json(timing.call.*times,
                         device ? std::optional((*device).*times) : std::nullopt);
    };
    return {{"speedup", or_null(timing.call.speedup, &Speedup::ratio)},
            {"speedup_interval", or_null(timing.call.speedup, interval_json)},
            {"change", or_null(timing.call.speedup, change_json)},
            {"device_speedup", or_null(device_speedup, &Speedup::ratio)},
            {"device_speedup_interval", or_null(device_speedup, interval_json)},
            {"speed_of_light", timing.speed_of_light},
            {"floor_us", timing.speed_of_light ? Ordered(timing.floor->time_us()) : Ordered()},
            {"call_timer", "host_clock"},
            {"device_timer", device ? Ordered("cupti") : Ordered()},
            {"cache", timing.flushes_cache ? "flushed" : "warm"},
            {"inputs", timing.inputs},
            {"checked_calls", timing.checked_calls},
            {"candidate", side(&Race::candidate)},
            {"reference", side(&Race::reference)}};
}

Ordered worst_json(const WorstElement& worst) {
    const bool bounded = worst.share_of_allowed < DBL_MAX;
    return {{"output", full_path(worst.path)},
            {"index", worst.index},
            {"actual", worst.actual},
            {"expected", worst.expected},
            {"allowed_abs_error", worst.allowed_error},
            {"share_of_allowed", bounded ? Ordered(worst.share_of_allowed) : Ordered()}};
}

Ordered correctness_json(const Correctness& correctness) {
    const Comparison& overall = correctness.overall;
    const Errors& errors = overall.errors;
    const auto measured = [&](double value) {
        return errors.count > 0 ? Ordered(value) : Ordered();
    };
    return {{"trials", correctness.trials},
            {"trials_passed", correctness.trials_passed},
            {"elements", overall.elements},
            {"wrong_elements", overall.wrong_elements},
            {"max_abs_error", measured(errors.max_abs)},
            {"mean_abs_error", measured(errors.mean_abs())},
            {"max_rel_error", measured(errors.max_rel)},
            {"mean_rel_error", measured(errors.mean_rel())},
            {"worst", or_null(overall.worst, worst_json)},
            {"used_float64", overall.used_float64},
            {"tied_elements", overall.tied_elements}};
}

Ordered memory_json(const Memory& memory) {
    return {{"candidate", {{"peak_bytes", memory.candidate_peak_bytes}}},
            {"reference", {{"peak_bytes", memory.reference_peak_bytes}}},
            {"reference_need_bytes", memory.reference_need_bytes}};
}

Ordered audit_json(const Audit& audit) {
    constexpr std::array names{"own",      "signs",   "negative", "rows",
                               "near_one", "extreme", "coarse",   "trimmed"};
    const auto name = [&](Family family) { return names.at(static_cast<size_t>(family)); };
    return {{"random", audit.traits.random},
            {"keeps_state", !audit.traits.repeatable},
            {"ill_conditioned", audit.ill_conditioned},
            {"constant", audit.zeros_always_pass || audit.one_output_always_passes},
            {"zeros_pass_upstream", audit.traits.zeros_pass_upstream},
            {"families", array_of(audit.families, name)},
            {"need_bytes", audit.traits.need_bytes}};
}

Ordered shares_json(const TimeShares& shares) {
    return {{"own", shares.own}, {"vendor", shares.vendor}, {"pytorch", shares.pytorch}};
}

Ordered stress_json(const StressResult& result) {
    return {{"tier", result.tier}, {"changes", result.changes}, {"status", name_of(result.status)}};
}

Ordered file_json(const JudgedFile& file) {
    return {{"path", file.path}, {"sha256", file.sha256}};
}

Ordered hardware_json(const Hardware& hardware) {
    return {{"device", hardware.device()},
            {"gpu", or_null(hardware.gpu, &Gpu::name)},
            {"compute_capability", or_null(hardware.gpu, &Gpu::capability)},
            {"driver_cuda", hardware.driver_cuda},
            {"cpu", hardware.cpu},
            {"cpu_cores", hardware.cpu_cores}};
}

Ordered versions_json(const std::optional<Software>& software) {
    return {{"warpjudge", WARPJUDGE_VERSION},
            {"python", or_null(software, &Software::python)},
            {"torch", or_null(software, &Software::torch)},
            {"triton", or_null(software, &Software::triton)}};
}

Ordered kernel_json(const KernelResources& kernel) {
    return Ordered(Json(kernel));
}

Ordered build_json(const BuildRecord& build) {
    constexpr std::array outcomes{"built", "cached", "failed", "failed"};
    return {{"name", build.name},
            {"outcome", outcomes.at(static_cast<size_t>(build.outcome))},
            {"rung", build.reached_compiler() ? Ordered(build.report.rung) : Ordered()},
            {"fallback_reason", build.report.fallback_reason},
            {"kernels", array_of(build.report.kernels, kernel_json)},
            {"library", build.library.path},
            {"setup_s", build.setup_s},
            {"elapsed_s", build.elapsed_s}};
}

Ordered sandbox_json(const SandboxReport& sandbox) {
    return {{"enabled", sandbox.enabled},
            {"layers", Ordered(Json(sandbox.layers))},
            {"gaps", sandbox.gaps()},
            {"caps", sandbox.enabled ? Ordered(Json(sandbox.caps)) : Ordered()}};
}

Ordered stage_json(const StageTime& stage) {
    return {{"name", stage.name}, {"elapsed_s", stage.elapsed_s}};
}

}  // namespace

Status Verdict::status() const {
    for (const Finding& finding : findings) {
        if (finding.code.severity == Severity::error) return finding.code.status;
    }
    return Status::accepted;
}

bool Verdict::has(const Code& code) const {
    return std::any_of(findings.begin(), findings.end(),
                       [&](const Finding& finding) { return finding.code.name == code.name; });
}

void Verdict::withhold_credit() {
    if (status() == Status::accepted) return;
    timing.reset();
    if (observation) return;
    std::erase_if(findings,
                  [](const Finding& finding) { return finding.code.severity == Severity::note; });
}

void Verdict::add(Finding finding) {
    if (has(finding.code)) return;
    const auto milder = [&](const Finding& other) {
        return other.code.severity > finding.code.severity;
    };
    const auto place = std::find_if(findings.begin(), findings.end(), milder);
    findings.insert(place, std::move(finding));
}

Ordered to_json(const Verdict& verdict) {
    return {{"schema", verdict_schema},
            {"status", name_of(verdict.status())},
            {"seed", verdict.seed},
            {"findings", array_of(verdict.findings, finding_json)},
            {"timing", or_null(verdict.timing, timing_json)},
            {"correctness", or_null(verdict.correctness, correctness_json)},
            {"memory", or_null(verdict.memory, memory_json)},
            {"time_shares", or_null(verdict.time_shares, shares_json)},
            {"audit", or_null(verdict.audit, audit_json)},
            {"stress", array_of(verdict.stress, stress_json)},
            {"saved_failure", verdict.saved_failure},
            {"problem", or_null(verdict.problem, file_json)},
            {"candidate", or_null(verdict.candidate, file_json)},
            {"precision", verdict.precision},
            {"policy", verdict.policy},
            {"tolerance", verdict.tolerance},
            {"hardware", or_null(verdict.hardware, hardware_json)},
            {"versions", versions_json(verdict.software)},
            {"sandbox", or_null(verdict.sandbox, sandbox_json)},
            {"builds", array_of(verdict.builds, build_json)},
            {"disassembly", or_null(verdict.disassembly, disassembly_json)},
            {"stages", array_of(verdict.stages, stage_json)},
            {"elapsed_s", verdict.elapsed_s}};
}

std::string to_json_text(const Verdict& verdict) {
    return dump(to_json(verdict));
}

}  // namespace warpjudge
