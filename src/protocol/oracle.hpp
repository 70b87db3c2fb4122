#pragma once

// The requests that only the oracle answers.

#include "protocol/messages.hpp"

namespace warpjudge {

/// Of the noise, as a multiple of honest rounding.
constexpr double usual_noise_strength = 2;

/// What the judge has to allow for, because the reference does it too.
struct Traits {
    bool random = false;          ///< draws random numbers in `forward`
    bool repeatable = false;      ///< gives the same output for the same call
    bool renewable = false;       ///< does so at least in a new model
    bool reuses_output = false;   ///< a later call overwrites an earlier result
    bool takes_salt = false;      ///< has contents to vary, and stays finite when they are
    bool allows_float64 = false;  ///< would compute the same thing in float64
    bool underflows = false;      ///< most of its output is too small for the bound to see
    bool has_few_outputs = false;
    bool leaves_unwritten = false;  ///< some memory that it returns
    bool is_narrow = false;         ///< some of its tensors have fewer than 32 bits
    bool zeros_pass_upstream = false;
    bool has_parameters = false;
    bool has_related_parameters = false;  ///< that start as copies of each other
    bool updates_buffers = false;
    int64_t need_bytes = 0;  ///< inputs, parameters and the peak of one call
    bool has_measurable_noise = false;
    double noise_strength = usual_noise_strength;
    NoiseLevels noise{};  ///< on its own inputs, where that says something about other calls
};
WARPJUDGE_JSON(Traits, random, repeatable, renewable, reuses_output, takes_salt, allows_float64,
               underflows, has_few_outputs, leaves_unwritten, is_narrow, zeros_pass_upstream,
               has_parameters, has_related_parameters, updates_buffers, need_bytes,
               has_measurable_noise, noise_strength, noise)

/// Studies the reference on the current inputs, and keeps its first output for StudyFamily.
struct StudyReference {
    static constexpr const char* op = "study_reference";
    using Reply = Traits;
    Call salted_call;
    double weight_gain = 1;
};
WARPJUDGE_JSON(StudyReference, salted_call, weight_gain)

struct FamilyReport {
    bool runs = false;  ///< it neither raises, nor gives more NaN or infinities than at first
    bool is_finite = false;
    bool ill_conditioned = false;  ///< on its own inputs
    bool zeros_pass = false;
    bool first_output_passes = false;
    bool fades = false;  ///< the first output passes, or nearly
};
WARPJUDGE_JSON(FamilyReport, runs, is_finite, ill_conditioned, zeros_pass, first_output_passes,
               fades)

struct StudyFamily {
    static constexpr const char* op = "study_family";
    using Reply = FamilyReport;
    Call call;
    bool tries_guesses = true;  ///< whether zeros or the first output would pass
};
WARPJUDGE_JSON(StudyFamily, call, tries_guesses)

/// One set of sizes that the problem is judged at.
struct Workload {
    std::string id;  ///< empty if the problem lists none
    std::vector<std::pair<std::string, Json>> axes{};
    size_t index = 0;  ///< in the problem's list
    bool is_timed = true;
    bool with_gradients = false;
};
WARPJUDGE_JSON(Workload, id, axes, index, is_timed, with_gradients)

struct Workloads {
    std::vector<Workload> all = std::vector<Workload>(1);
};
WARPJUDGE_JSON(Workloads, all)

struct ListWorkloads {
    static constexpr const char* op = "list_workloads";
    using Reply = Workloads;
};

struct Drawn {
    Parcel parcel;
    bool has_whole_numbers = false;
    std::string calling;              ///< how to pass them, which only the workers' Python reads
    std::vector<uint64_t> digests{};  ///< of each of the parcel's values
};
WARPJUDGE_JSON(Drawn, parcel, has_whole_numbers, calling, digests)

/// As `edges`: only the last element of each tensor moves, to the top of its range.
constexpr int last_at_largest = -1;

/// Makes `get_inputs()` the current inputs.
struct DrawInputs {
    static constexpr const char* op = "draw_inputs";
    using Reply = Drawn;
    uint64_t seed = 0;
    std::optional<int> edges;  ///< which edges of their ranges the whole numbers land on
    Paths kept;                ///< inputs whose values no call may change
    size_t workload = 0;
    bool with_gradients = false;  ///< then the last input holds those of the outputs
};
WARPJUDGE_JSON(DrawInputs, seed, edges, kept, workload, with_gradients)

struct Expected {
    Paths changed_inputs;
    int64_t not_finite = 0;
    std::optional<uint64_t> digest{};  ///< if it was asked for, and the output can be shared
};
WARPJUDGE_JSON(Expected, changed_inputs, not_finite, digest)

/// Runs the reference and keeps its output, which no contestant ever gets.
struct Expect {
    static constexpr const char* op = "expect";
    using Reply = Expected;
    Call call;
    Traits traits;
    bool wants_digest = false;
};
WARPJUDGE_JSON(Expect, call, traits, wants_digest)

/// Expect's output in the host's memory, for the oracle of another verdict.
struct SendExpected {
    static constexpr const char* op = "send_expected";
    using Reply = Delivery;
};

/// In place of an Expect that another oracle has answered.
struct TakeExpected {
    static constexpr const char* op = "take_expected";
    using Reply = Done;
    Expect request;
    Parcel parcel;
};
WARPJUDGE_JSON(TakeExpected, request, parcel)

/// How hard a comparison looks for an excuse for a difference.
enum class Effort : uint8_t {
    none,   ///< it goes by the audit's noise
    least,  ///< two noisy runs
    some,   ///< as for a candidate that is already rejected
    most,
};

/// Compares a contestant's output, and the inputs that it was asked to report, with Expect's.
struct Compare {
    static constexpr const char* op = "compare";
    using Reply = Comparison;
    Parcel parcel;
    Paths reported_inputs;
    bool also_as_upstream = false;
    Effort effort = Effort::most;
};
WARPJUDGE_JSON(Compare, parcel, reported_inputs, also_as_upstream, effort)

/// Keeps a sample of a contestant's output for Expect's inputs, under another seed each time.
struct SampleOutput {
    static constexpr const char* op = "sample_output";
    using Reply = Comparison;  ///< of its form alone
    Parcel parcel;
};
WARPJUDGE_JSON(SampleOutput, parcel)

struct DistributionReport {
    std::optional<std::string> difference;
};
WARPJUDGE_JSON(DistributionReport, difference)

/// Sets those samples beside the reference's own under many seeds, and lets go of them.
struct CompareDistributions {
    static constexpr const char* op = "compare_distributions";
    using Reply = DistributionReport;
};

struct EvalMode {
    bool ends_randomness = false;
};
WARPJUDGE_JSON(EvalMode, ends_randomness)

struct TryEvalMode {
    static constexpr const char* op = "try_eval_mode";
    using Reply = EvalMode;
    Call call;
};
WARPJUDGE_JSON(TryEvalMode, call)

/// Gives other values to the parameters that start as copies of each other.
struct SeparateParameters {
    static constexpr const char* op = "separate_parameters";
    using Reply = Done;
    uint64_t seed = 0;
    bool alike = false;  ///< they stay copies
};
WARPJUDGE_JSON(SeparateParameters, seed, alike)

/// Copies a contestant's output, whose memory its next call will take.
struct KeepOutput {
    static constexpr const char* op = "keep_output";
    using Reply = Done;
    Parcel parcel;
};
WARPJUDGE_JSON(KeepOutput, parcel)

/// Compares a contestant's output with the kept one, and lets go of that.
struct CompareWithKept {
    static constexpr const char* op = "compare_with_kept";
    using Reply = Comparison;
    Parcel parcel;
};
WARPJUDGE_JSON(CompareWithKept, parcel)

/// Sets a contestant's output beside Expect's, for a coarse or trimmed call. One without a fine
/// input comes first, and the others are measured from it.
struct ProbeLowBits {
    static constexpr const char* op = "probe_low_bits";
    using Reply = LowBits;
    Parcel parcel;
};
WARPJUDGE_JSON(ProbeLowBits, parcel)

struct RoundedParameter {
    std::optional<std::string> name;
};
WARPJUDGE_JSON(RoundedParameter, name)

/// Is a contestant's error against Expect's just what rounding a parameter to float16 would cause?
struct FindRoundedParameter {
    static constexpr const char* op = "find_rounded_parameter";
    using Reply = RoundedParameter;
    Parcel parcel;
};
WARPJUDGE_JSON(FindRoundedParameter, parcel)

/// The model's parameters and buffers, as a dict.
struct SendParameters {
    static constexpr const char* op = "send_parameters";
    using Reply = Delivery;
    bool of_new_model = false;  ///< which is the oracle's from then on
};
WARPJUDGE_JSON(SendParameters, of_new_model)

/// Writes a call's inputs, the parameters and the reference's output, for warpjudge.replay.
struct SaveCase {
    static constexpr const char* op = "save_case";
    using Reply = Done;
    Call call;
    std::string path;
};
WARPJUDGE_JSON(SaveCase, call, path)

struct SaveOutput {
    static constexpr const char* op = "save_output";
    using Reply = Done;
    Parcel parcel;
    std::string path;
};
WARPJUDGE_JSON(SaveOutput, parcel, path)

}  // namespace warpjudge
