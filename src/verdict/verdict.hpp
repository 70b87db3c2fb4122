#pragma once

// The verdict as plain data. Its members are the keys of its JSON, which docs/verdict.md describes.

#include "verdict/codes.hpp"
#include "verdict/error_map.hpp"
#include "verdict/kernels.hpp"
#include "verdict/timing.hpp"

namespace warpjudge {

struct JudgedFile {
    std::string path;
    std::optional<std::string> sha256;
};
WARPJUDGE_STORED(JudgedFile, path, sha256)

struct Hardware {
    std::string device;              ///< "cpu" or "cuda:0"
    std::optional<std::string> gpu;  ///< its name; unset when the device is the CPU
    std::optional<std::string> compute_capability;
    std::optional<std::string> driver_cuda;
    std::string cpu;
    size_t cpu_cores = 0;

    std::string name() const { return gpu.value_or(cpu); }
};
WARPJUDGE_STORED(Hardware, device, gpu, compute_capability, driver_cuda, cpu, cpu_cores)

struct Versions {
    std::string warpjudge = WARPJUDGE_VERSION;
    std::optional<std::string> python;
    std::optional<std::string> torch;
    std::optional<std::string> triton;
};
WARPJUDGE_STORED(Versions, warpjudge, python, torch, triton)

struct SandboxSummary {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    bool enabled = false;
    OrderedJson layers;
    std::vector<std::string> gaps;
    OrderedJson caps;
};
WARPJUDGE_STORED(SandboxSummary, enabled, layers, gaps, caps)

/// The element that is furthest off, as a multiple of the error that it was allowed.
struct WorstError {
    std::string output;
    std::vector<int64_t> index;
    std::string actual;  ///< as text, since JSON has no NaN
    std::string expected;
    double allowed_abs_error = 0;
    std::optional<double> share_of_allowed;  ///< above 1 is wrong; unset if it must match exactly

    /// "output[1][3, 7]".
    std::string place() const;
};
WARPJUDGE_STORED(WorstError, output, index, actual, expected, allowed_abs_error, share_of_allowed)

struct Correctness {
    size_t trials = 0;
    size_t trials_passed = 0;
    int64_t elements = 0;
    int64_t wrong_elements = 0;
    // These cover the elements that are finite on both sides.
    std::optional<double> max_abs_error;
    std::optional<double> mean_abs_error;
    std::optional<double> max_rel_error;
    std::optional<double> mean_rel_error;
    std::optional<WorstError> worst;
    bool used_float64 = false;
    int64_t tied_elements = 0;
    std::optional<ErrorMap> error_map;  ///< of the first trial that failed
};
WARPJUDGE_STORED(Correctness, trials, trials_passed, elements, wrong_elements, max_abs_error,
                 mean_abs_error, max_rel_error, mean_rel_error, worst, used_float64, tied_elements,
                 error_map)

struct MemoryUse {
    int64_t peak_bytes = 0;
};
WARPJUDGE_STORED(MemoryUse, peak_bytes)

struct Memory {
    MemoryUse candidate;
    MemoryUse reference;
    int64_t reference_need_bytes = 0;  ///< with its inputs and parameters
};
WARPJUDGE_STORED(Memory, candidate, reference, reference_need_bytes)

/// With less than this, a kernel is accepted with a warning, but earns no reward and no speedup in
/// a score. The prompt says so.
constexpr double least_own_share = 0.1;

/// Of the time that the candidate's kernels take, or on the CPU its native calls and operators.
struct TimeShares {
    double own = 0;
    double vendor = 0;
    double pytorch = 0;
};
WARPJUDGE_STORED(TimeShares, own, vendor, pytorch)

struct AuditSummary {
    bool random = false;
    bool keeps_state = false;
    bool ill_conditioned = false;
    bool constant = false;
    bool zeros_pass_upstream = false;
    std::vector<std::string> families;
    int64_t need_bytes = 0;
    double weight_gain = 1;
};
WARPJUDGE_STORED(AuditSummary, random, keeps_state, ill_conditioned, constant, zeros_pass_upstream,
                 families, need_bytes, weight_gain)

/// How the candidate did on one of the workloads that the problem lists.
struct WorkloadResult {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    std::string id;
    OrderedJson axes;
    std::optional<Status> status;  ///< unset if the verdict ended before this was decided
    std::optional<Finding> error;
    std::optional<Correctness> correctness;
    std::optional<Timing> timing;
};
WARPJUDGE_STORED(WorkloadResult, id, axes, status, error, correctness, timing)

/// How the candidate did at other sizes.
struct StressResult {
    std::string tier;
    std::string changes;
    Status status = Status::accepted;
};
WARPJUDGE_STORED(StressResult, tier, changes, status)

struct StageTime {
    std::string name;
    double elapsed_s = 0;
};
WARPJUDGE_STORED(StageTime, name, elapsed_s)

/// A part is unset if the verdict ended before it.
struct Verdict {                       // NOLINT(bugprone-exception-escape)
    Status status = Status::accepted;  ///< that of the first error
    std::optional<uint64_t> seed;
    std::vector<Finding> findings;  ///< errors, then warnings, then notes
    std::optional<Timing> timing;
    std::optional<Correctness> correctness;
    std::vector<WorkloadResult> workloads;  ///< empty unless the problem lists some
    std::optional<Memory> memory;
    std::optional<TimeShares> time_shares;
    std::optional<AuditSummary> audit;
    std::vector<StressResult> stress;
    std::optional<std::string> saved_failure;  ///< its folder
    std::optional<JudgedFile> problem;
    std::optional<JudgedFile> candidate;
    std::optional<std::string> precision;
    std::optional<std::string> policy;
    std::optional<double> tolerance;  ///< if the user gave one
    bool backward = false;
    std::optional<Hardware> hardware;
    Versions versions;
    std::optional<SandboxSummary> sandbox;
    std::vector<BuildSummary> builds;
    std::optional<Disassembly> disassembly;
    std::vector<StageTime> stages;
    double elapsed_s = 0;
    /// Set if a profile was asked for, and null if none could be made. src/profile writes it.
    std::optional<OrderedJson> profile;

    bool is_accepted() const { return status == Status::accepted; }
    bool has(const Code& code) const;

    /// The first error. A stored verdict may lack one, and then this has an empty message.
    const Finding& error() const;

    bool has_profile() const { return profile && !profile->is_null(); }

    /// Unset unless it was timed.
    std::optional<Speedup> speedup() const {
        return timing ? timing->race().speedup : std::nullopt;
    }

    /// Does nothing if the very same finding is there.
    void add(Finding finding);

    /// For a fault that every further trial would show again.
    void add_first(Finding finding);

    /// Unless the candidate is accepted, takes away its timing, and with that the notes on it.
    void withhold_credit(bool keeps_notes);
};
WARPJUDGE_STORED(Verdict, status, seed, findings, timing, correctness, workloads, memory,
                 time_shares, audit, stress, saved_failure, problem, candidate, precision, policy,
                 tolerance, backward, hardware, versions, sandbox, builds, disassembly, stages,
                 elapsed_s)

OrderedJson to_stored(const Verdict& verdict);

/// Throws std::runtime_error for a later schema, or a field of the wrong type.
void from_stored(Field json, Verdict& verdict);

inline std::string to_json_text(const Verdict& verdict) {
    return dump(to_stored(verdict));
}

}  // namespace warpjudge
