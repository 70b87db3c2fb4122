#include "judge/trace.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <unistd.h>

#include <regex>

#include "judge/case.hpp"
#include "problem/formats/sol.hpp"

namespace warpjudge {
namespace {

/// Whole lines are added under a lock, so several judges may share a file.
class TraceFile {
  public:
    explicit TraceFile(std::string path) : path_(std::move(path)) {
        std::error_code shown_by_open;
        fs::create_directories(fs::path(path_).parent_path(), shown_by_open);
        file_ = Fd(open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
        if (!file_) refuse_trace();
    }

    void append(const std::vector<OrderedJson>& traces) const {
        if (traces.empty()) return;
        if (flock(file_.get(), LOCK_EX) != 0) refuse_trace();
        const off_t end = lseek(file_.get(), 0, SEEK_END);
        char last = '\n';
        if (end > 0 && pread(file_.get(), &last, 1, end - 1) != 1) refuse_trace();
        std::string text = last == '\n' ? "" : "\n";
        for (const OrderedJson& trace : traces) text += dump(trace) + "\n";
        for (std::string_view rest = text; !rest.empty();) {
            const ssize_t written = write(file_.get(), rest.data(), rest.size());
            if (written < 0) {
                const int cause = errno;
                std::ignore = ftruncate(file_.get(), end);  // half a line would spoil the file
                refuse_trace(codes::judge_failed, cause);
            }
            rest.remove_prefix(written);
        }
    }

  private:
    [[noreturn]] void refuse_trace(const Code& code = codes::usage, int cause = errno) const {
        throw Rejection{{code,
                         fmt::format("--trace cannot write {}: {}.", path_,
                                     std::generic_category().message(cause)),
                         "Choose another file, or free some space."}};
    }

    std::string path_;
    Fd file_;
};

std::string_view trace_status_of(const Finding& error, bool has_figures) {
    static const std::regex same_shape(R"( is \w+(\[[\d, ]*\]), but the reference gives \w+\1)");
    if (error.is(codes::output_mismatch))
        return std::regex_search(error.message, same_shape) ? "INCORRECT_DTYPE" : "INCORRECT_SHAPE";
    if (error.status == Status::wrong && has_figures) return "INCORRECT_NUMERICAL";
    if (error.status == Status::build_failed) return "COMPILE_ERROR";
    return error.status == Status::timed_out ? "TIMEOUT" : "RUNTIME_ERROR";
}

OrderedJson traced_correctness(const Correctness& found) {
    const std::string worst = found.worst ? found.worst->actual : "";
    return {{"max_relative_error", found.max_rel_error.value_or(0)},
            {"max_absolute_error", found.max_abs_error.value_or(0)},
            {"has_nan", contains(worst, "nan")},
            {"has_inf", contains(worst, "inf")}};
}

OrderedJson traced_environment(const Verdict& verdict) {
    const Versions& versions = verdict.versions;
    OrderedJson libraries{{"warpjudge", versions.warpjudge}};
    if (versions.torch) libraries["torch"] = *versions.torch;
    if (versions.triton) libraries["triton"] = *versions.triton;
    const std::string name = verdict.hardware.value_or(Hardware()).name();
    return {{"hardware", name.empty() ? "unknown" : name}, {"libs", libraries}};
}

OrderedJson evaluation_of(const WorkloadResult& result, const Verdict& verdict) {
    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    OrderedJson evaluation{
        {"status", "PASSED"},
        {"environment", traced_environment(verdict)},
        {"timestamp",
         fmt::format("{:%FT%T}+00:00", fmt::gmtime(std::chrono::system_clock::to_time_t(now)))},
        {"log", "policy " + verdict.policy.value_or("")},
        {"correctness", nullptr},
        {"performance", nullptr}};
    // A kernel that breaks the rules on one workload gets no credit on the others.
    const auto unsound = std::ranges::find(verdict.findings, Status::unsound, &Finding::status);
    if (result.timing && result.correctness && unsound == verdict.findings.end()) {
        const Race& race = result.timing->race();
        evaluation["correctness"] = traced_correctness(*result.correctness);
        evaluation["performance"] = {{"latency_ms", race.candidate.median_us / 1e3},
                                     {"reference_latency_ms", race.reference.median_us / 1e3},
                                     {"speedup_factor", race.speedup ? race.speedup->ratio : 0}};
        return evaluation;
    }
    const Finding& error = result.error                        ? *result.error
                           : unsound != verdict.findings.end() ? *unsound
                                                               : verdict.error();
    const bool is_own = result.error.has_value();
    const bool is_elsewhere = !is_own && error.workload;
    const std::string_view status =
        is_elsewhere ? "RUNTIME_ERROR" : trace_status_of(error, is_own && result.correctness);
    evaluation["status"] = status;
    evaluation["log"] =
        fmt::format("policy {}: {}{}: {}", verdict.policy.value_or(""),
                    is_elsewhere ? "not decided, after " : "", error.code, error.message);
    if (status == "INCORRECT_NUMERICAL")
        evaluation["correctness"] = traced_correctness(result.correctness.value());
    return evaluation;
}

/// FlashInfer-Bench has no custom inputs, and would refuse the line.
OrderedJson traced_workload(OrderedJson given) {
    OrderedJson inputs = OrderedJson::object();
    for (const Field input : Field(given, "workload")["inputs"].members()) {
        const bool is_custom = input.json().contains("type") && input["type"].json() == "custom";
        if (!is_custom) inputs[std::string(input.name())] = input.json();
    }
    given["inputs"] = inputs;
    return given;
}

}  // namespace

std::vector<OrderedJson> traces_of(const Request& request, const Verdict& verdict) {
    if (!verdict.is_accepted() && !is_candidates_fault(verdict.status)) return {};
    OrderedJson definition = definition_in(request.problem).value().details;
    const Source& candidate = request.candidate.value();
    std::optional<Bundle> solution = solution_in(candidate);
    const OrderedJson name = solution ? solution->details["name"]
                                      : OrderedJson(fs::path(candidate.path).stem().string());

    // A verdict that ended at the build lists no workloads.
    std::vector<Workload> listed;
    for (OrderedJson& workload : definition["workloads"]) {
        Workload& one = listed.emplace_back();
        one.id = workload["id"];
        one.index = listed.size() - 1;
    }
    Settings forward_only = request.settings;
    forward_only.backward = false;
    std::vector<OrderedJson> traces;
    for (const Workload& workload : choose_workloads(listed, forward_only)) {
        const auto found = std::ranges::find(verdict.workloads, workload.id, &WorkloadResult::id);
        traces.push_back(
            {{"definition", definition["name"]},
             {"workload", traced_workload(definition["workloads"][workload.index]["given"])},
             {"solution", name},
             {"evaluation",
              evaluation_of(found == verdict.workloads.end() ? WorkloadResult() : *found,
                            verdict)}});
    }
    return traces;
}

Verdict check_and_trace(Judge& judge, CheckOptions options, Progress& progress) {
    const Request request = read_request(options);
    if (!options.trace || !request.blank.is_accepted())
        return judge.judge(request, progress).verdict;
    Verdict verdict = request.blank;
    try {
        if (!definition_in(request.problem))
            refuse("--trace needs a definition of SOL-ExecBench or FlashInfer-Bench.");
        if (options.no_timing) refuse("--trace needs times, so leave out --no-timing.");
        const TraceFile file(*options.trace);
        verdict = judge.judge(request, progress).verdict;
        file.append(traces_of(request, verdict));
    } catch (const Rejection& rejection) {
        verdict.add(rejection.finding);
        verdict.withhold_credit(/*keeps_notes=*/false);
    }
    return verdict;
}

}  // namespace warpjudge
