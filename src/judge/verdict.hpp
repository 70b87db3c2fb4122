#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "build/build_service.hpp"
#include "build/disassembly/disassembly.hpp"
#include "hardware/devices.hpp"
#include "judge/audit.hpp"
#include "judge/findings.hpp"
#include "judge/floor.hpp"
#include "judge/seeds.hpp"
#include "judge/statistics.hpp"

namespace warpjudge {

/// The precisions that a problem can run at, by the names that users give them.
inline const std::map<std::string, DType> precisions{{"fp32", DType::float32},
                                                     {"tf32", DType::float32},
                                                     {"fp16", DType::float16},
                                                     {"bf16", DType::bfloat16}};

inline const std::map<std::string, Policy> policies{{"warpjudge", Policy::warpjudge},
                                                    {"kernelbench", Policy::kernelbench}};

struct JudgedFile {
    std::string path;
    std::optional<std::string> sha256;
};

struct Hardware {
    std::optional<Gpu> gpu;  ///< unset when the device is the CPU
    std::optional<std::string> driver_cuda;
    std::string cpu;
    size_t cpu_cores = 0;

    /// "cpu" or "cuda:0".
    std::string device() const { return gpu ? "cuda:" + std::to_string(gpu->index) : "cpu"; }
};

struct Correctness {
    size_t trials = 0;
    size_t trials_passed = 0;
    Comparison overall;
};

/// Both sides under one timer.
struct Race {
    Times candidate;
    Times reference;
    std::optional<Speedup> speedup;
};

struct Timing {
    Race call;
    std::optional<Race> device;
    std::vector<std::string> inputs;
    size_t checked_calls = 0;
    bool flushes_cache = false;
    std::optional<Floor> floor = std::nullopt;
    /// By the device time, or on the CPU by the call time.
    std::optional<double> speed_of_light = std::nullopt;
};

/// What a profile is made from. It is no credit, so a rejected candidate keeps it.
struct Observation {
    Timing timing;
    std::optional<Breakdown> candidate = std::nullopt;
    std::optional<Breakdown> reference = std::nullopt;
};

struct Memory {
    int64_t candidate_peak_bytes = 0;
    int64_t reference_peak_bytes = 0;
    int64_t reference_need_bytes = 0;  ///< with its inputs and parameters
};

/// Of the time that the candidate's kernels take.
struct TimeShares {
    double own = 0;
    double vendor = 0;
    double pytorch = 0;
};

/// A hearing at other sizes.
struct StressResult {
    std::string tier;
    std::string changes;
    Status status = Status::accepted;
};

struct StageTime {
    std::string name;
    double elapsed_s = 0;
};

/// All that was found. A part is unset if the verdict ended before it, and a rejected candidate
/// is never credited with a time.
struct Verdict {
    std::optional<uint64_t> seed;
    std::optional<std::string> precision;
    std::optional<std::string> policy;
    std::optional<double> tolerance;  ///< if the user gave one
    std::optional<JudgedFile> problem;
    std::optional<JudgedFile> candidate;
    std::optional<Hardware> hardware;
    std::optional<Software> software;
    std::optional<SandboxReport> sandbox;
    std::vector<Finding> findings;
    std::vector<BuildRecord> builds;
    std::optional<Disassembly> disassembly;
    std::optional<Correctness> correctness;
    std::optional<Timing> timing;
    std::optional<Observation> observation;
    std::optional<Memory> memory;
    std::optional<Audit> audit;
    std::optional<TimeShares> time_shares;
    std::vector<StressResult> stress;
    std::optional<std::string> saved_failure;  ///< its folder
    std::vector<StageTime> stages;
    double elapsed_s = 0;

    /// That of the first error, or `accepted`.
    Status status() const;

    /// Keeps the first finding of each code, with errors before warnings before notes.
    void add(Finding finding);

    bool has(const Code& code) const;

    /// Takes away the timing, and the notes on it that no observation needs, unless the candidate
    /// is accepted.
    void withhold_credit();
};

/// The stored form, which docs/verdict.md describes.
OrderedJson to_json(const Verdict& verdict);
std::string to_json_text(const Verdict& verdict);

}  // namespace warpjudge
