// How the cases' own verdicts make up the one that the user gets.

#include <cfloat>
#include <set>

#include "judge/case.hpp"

namespace warpjudge {
namespace {

using SomeCases = std::vector<const Case*>;

Finding introduced(Finding finding, std::string setting) {
    if (setting.empty()) return finding;
    setting.front() = static_cast<char>(std::toupper(setting.front()));
    finding.message.insert(0, setting + ": ");
    return finding;
}

std::optional<Correctness> correctness_over(const SomeCases& cases) {
    Comparison all;
    for (const Case* one : cases) all.merge(one->all_trials);
    Correctness sum = correctness_of(all);
    for (const Case* one : cases) {
        const Correctness own = one->verdict.correctness.value_or(Correctness());
        sum.trials += own.trials;
        sum.trials_passed += own.trials_passed;
        if (!sum.error_map) sum.error_map = own.error_map;
    }
    return sum.trials > 0 ? std::optional(sum) : std::nullopt;
}

/// The most that any case takes.
std::optional<Memory> memory_over(const std::vector<Case>& cases) {
    std::optional<Memory> most;
    for (const Case& one : cases) {
        const std::optional<Memory>& own = one.verdict.memory;
        if (!own) continue;
        const Memory before = most.value_or(*own);
        most = {{std::max(before.candidate.peak_bytes, own->candidate.peak_bytes)},
                {std::max(before.reference.peak_bytes, own->reference.peak_bytes)},
                std::max(before.reference_need_bytes, own->reference_need_bytes)};
    }
    return most;
}

WorkloadResult result_of(const SomeCases& cases, bool is_finished) {
    const Workload& workload = cases.front()->workload;
    WorkloadResult result;
    result.id = workload.id;
    result.axes = OrderedJson::object();
    for (const auto& [name, value] : workload.axes) result.axes[name] = OrderedJson(value);
    result.correctness = correctness_over(cases);
    const auto failed =
        std::ranges::find_if(cases, [](const Case* one) { return !one->verdict.is_accepted(); });
    if (failed != cases.end()) {
        result.status = (*failed)->verdict.status;
        result.error = (*failed)->verdict.error();
    } else if (is_finished) {
        result.status = Status::accepted;
        result.timing = cases.back()->verdict.timing;
    }
    return result;
}

}  // namespace

Correctness correctness_of(const Comparison& all) {
    Correctness result;
    result.elements = all.elements;
    result.wrong_elements = all.wrong_elements;
    result.used_float64 = all.used_float64;
    result.tied_elements = all.tied_elements;
    if (all.errors.count > 0) {
        result.max_abs_error = all.errors.max_abs;
        result.mean_abs_error = all.errors.mean_abs();
        result.max_rel_error = all.errors.max_rel;
        result.mean_rel_error = all.errors.mean_rel();
    }
    if (const auto& worst = all.worst) {
        const double share = worst->share_of_allowed;
        result.worst = {
            full_path(worst->path), worst->index,
            worst->actual,          worst->expected,
            worst->allowed_error,   share < DBL_MAX ? std::optional(share) : std::nullopt};
    }
    return result;
}

Finding found_on(const Workload& workload, Finding finding) {
    if (!workload.id.empty()) finding.workload = workload.id;
    return introduced(std::move(finding), describe_case(workload));
}

void gather_errors(const Case& one, Verdict& verdict) {
    for (const Finding& own : one.verdict.findings) {
        if (own.severity != Severity::error) break;
        Finding error = found_on(one.workload, own);
        const bool is_known = std::ranges::any_of(verdict.findings, [&](const Finding& other) {
            return other.code == error.code && other.workload != error.workload;
        });
        if (!is_known) verdict.add(std::move(error));
    }
}

void gather_remarks(const std::vector<Case>& cases, Verdict& verdict) {
    std::set<std::string> earlier_codes;
    for (const Case& one : cases) {
        for (const Finding& remark : one.verdict.findings) {
            if (remark.severity == Severity::error || earlier_codes.contains(remark.code)) continue;
            std::set<size_t> workloads;
            bool is_general = true;
            for (const Case& other : cases) {
                const auto& theirs = other.verdict.findings;
                const auto alike = std::ranges::find(theirs, remark.code, &Finding::code);
                if (alike != theirs.end()) workloads.insert(other.workload.index);
                is_general =
                    is_general &&
                    (alike == theirs.end() ? one.workload.is_timed && !other.workload.is_timed
                                           : &other == &one || alike->message == remark.message);
            }
            if (is_general) {
                verdict.add(remark);
            } else if (workloads.size() == 1) {
                verdict.add(found_on(one.workload, remark));
            } else {
                Finding first =
                    introduced(remark, fmt::format("{}, the first of {} such workloads",
                                                   describe_case(one.workload), workloads.size()));
                first.workload = one.workload.id;
                verdict.add(std::move(first));
            }
        }
        for (const Finding& remark : one.verdict.findings) earlier_codes.insert(remark.code);
    }
}

void gather_figures(const std::vector<Case>& cases, bool is_finished, Verdict& verdict) {
    SomeCases all;
    std::map<size_t, SomeCases> by_workload;
    std::vector<Timing> timings;
    for (const Case& one : cases) {
        all.push_back(&one);
        if (!one.workload.id.empty()) by_workload[one.workload.index].push_back(&one);
        if (one.verdict.timing) timings.push_back(*one.verdict.timing);
        if (one.verdict.disassembly) verdict.disassembly = one.verdict.disassembly;
    }
    verdict.correctness = correctness_over(all);
    verdict.memory = memory_over(cases);
    if (!timings.empty()) verdict.timing = geometric_mean(timings);
    verdict.workloads.clear();
    for (const auto& entry : by_workload)
        verdict.workloads.push_back(result_of(entry.second, is_finished));
}

}  // namespace warpjudge
