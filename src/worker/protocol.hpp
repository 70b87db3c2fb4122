#pragma once

// What the supervisor and its workers say to each other. The supervisor sends one request and
// waits; the worker answers with the request's Reply or with a Failure. A contestant may first ask
// for builds. Both ends come from one wheel, so the protocol has no version.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cores.hpp"
#include "base/json.hpp"
#include "worker/build_protocol.hpp"
#include "worker/channel.hpp"
#include "worker/comparison.hpp"
#include "worker/family.hpp"
#include "worker/guarding.hpp"
#include "worker/sandbox_protocol.hpp"
#include "worker/values.hpp"

namespace warpjudge {

constexpr const char* reply_op = "reply";

/// A reply that only says that the work is done.
struct Done {};

enum class Fault : uint8_t {
    internal,  // first, since it also stands for any name that is not listed
    exception,
    syntax_error,
    missing_name,
    build_error,
    undefined_symbol,
    unsupported_value,
    out_of_memory,
    device_fault,
    needs_gpu,
    bad_parcel,
    library_fault,  // a device fault within one of PyTorch's operators, under guards
    // Seen by the supervisor, rather than reported by the worker:
    died,
    timed_out,
    garbled,
};
NLOHMANN_JSON_SERIALIZE_ENUM(Fault, {{Fault::internal, "internal"},
                                     {Fault::exception, "exception"},
                                     {Fault::syntax_error, "syntax_error"},
                                     {Fault::missing_name, "missing_name"},
                                     {Fault::build_error, "build_error"},
                                     {Fault::undefined_symbol, "undefined_symbol"},
                                     {Fault::unsupported_value, "unsupported_value"},
                                     {Fault::out_of_memory, "out_of_memory"},
                                     {Fault::device_fault, "device_fault"},
                                     {Fault::needs_gpu, "needs_gpu"},
                                     {Fault::bad_parcel, "bad_parcel"},
                                     {Fault::library_fault, "library_fault"}})

struct Failure {
    static constexpr const char* op = "failure";
    Fault fault = Fault::internal;
    std::string message;
    std::optional<int> line;  ///< in the file that the worker runs
};
WARPJUDGE_JSON(Failure, fault, message, line)

// ---- The zygote: has imported torch, never touches CUDA, and forks every worker ----

struct Software {
    std::string python;
    std::string torch;
    std::string torch_folder;
    std::optional<std::string> torch_cuda;  ///< unset for a CPU-only PyTorch
    std::optional<std::string> triton;
    bool has_python_headers = false;
    bool has_ninja = false;
};
WARPJUDGE_JSON(Software, python, torch, torch_folder, torch_cuda, triton, has_python_headers,
               has_ninja)

struct DescribeSoftware {
    static constexpr const char* op = "describe_software";
    using Reply = Software;
};

enum class Role : uint8_t { zygote, oracle, candidate, reference, builder };

struct Fork {
    static constexpr const char* op = "fork";
    using Reply = Done;
    Role role = Role::builder;
    bool on_gpu = false;
    std::map<std::string, std::string> variables;
    Cores cores;
    std::optional<Confinement> confinement;
    /// The worker's ends of its channel, lifeline and output pipe.
    std::vector<std::shared_ptr<const Fd>> fds;
};
WARPJUDGE_JSON(Fork, role, on_gpu, variables, cores, confinement)

// ---- Oracle and contestants ----

/// Answered once the device is open, before any user's code has run.
struct AwaitReady {
    static constexpr const char* op = "await_ready";
    using Reply = Done;
};

struct Source {
    std::string path;
    std::string text;
};
WARPJUDGE_JSON(Source, path, text)

/// Runs the problem file and builds its `Model`, or the candidate's `ModelNew`.
struct LoadModel {
    static constexpr const char* op = "load_model";
    using Reply = Done;
    Source problem;
    std::optional<Source> candidate;
    DType precision = DType::float32;
    uint64_t seed = 0;
    std::optional<std::string>
        read_log;  ///< where to list the user's files that it goes on to read
    bool allows_tf32 = false;
    Bound bound = DType::float32;
};
WARPJUDGE_JSON(LoadModel, problem, candidate, precision, seed, read_log, allows_tf32, bound)

/// What decides one call of `forward`, beside the current inputs.
struct Call {
    uint64_t seed = 0;  ///< for the random generators
    uint64_t salt = 0;  ///< derives new contents from the inputs; 0 leaves them as they are
    Family family = Family::own;
    bool dithered = false;  ///< each element's last bit is drawn anew
    /// In the coarse and trimmed families, the path of the one input that keeps its lowest bits.
    std::optional<std::string> fine_input = std::nullopt;
};
WARPJUDGE_JSON(Call, seed, salt, family, dithered, fine_input)

/// Of tensors within a nested value; see Node.
using Paths = std::vector<std::string>;

/// Whether a call moves so few bytes that its time depends on their addresses.
inline bool is_small_call(const Values& inputs, size_t output_bytes) {
    return tensor_bytes(inputs) + output_bytes < (size_t{256} << 10);
}

/// From this need of memory up, what one worker keeps may be missed by another.
constexpr size_t large_call_bytes = size_t{256} << 20;

struct Delivery {
    Parcel parcel;
};
WARPJUDGE_JSON(Delivery, parcel)

/// Frees all that is only kept to be used again, so that another worker may have the memory.
struct ReleaseMemory {
    static constexpr const char* op = "release_memory";
    using Reply = Done;
    bool with_outputs = false;  ///< also the outputs that wait to be compared or looked at again
};
WARPJUDGE_JSON(ReleaseMemory, with_outputs)

/// Parameters whose elements are all equal, as a norm's start: "size:value" for each, in order.
using ConstantParameters = std::vector<std::string>;

/// Sets the model aside for one that is built with noise in such parameters. The noise depends on
/// their size and value alone, so it finds them under any name, and before a constructor can
/// compute from them. Replies with the model's own list.
struct Perturb {
    static constexpr const char* op = "perturb";
    using Reply = ConstantParameters;
    uint64_t seed = 0;
    std::optional<ConstantParameters> only;
};
WARPJUDGE_JSON(Perturb, seed, only)

/// Goes back to the model that Perturb set aside.
struct RestoreModel {
    static constexpr const char* op = "restore_model";
    using Reply = Done;
};

// ---- Oracle ----

/// What the judge has to allow for, because the reference does it too.
struct Traits {
    bool random = false;          ///< draws random numbers in `forward`
    bool repeatable = false;      ///< gives the same output for the same call
    bool reuses_output = false;   ///< a later call overwrites an earlier result
    bool takes_salt = false;      ///< has contents to vary, and stays finite when they are
    bool allows_float64 = false;  ///< would compute the same thing in float64
    bool underflows = false;      ///< most of its output is too small for the bound to see
    bool zeros_pass_upstream = false;
    bool has_parameters = false;
    int64_t need_bytes = 0;  ///< inputs, parameters and the peak of one call
};
WARPJUDGE_JSON(Traits, random, repeatable, reuses_output, takes_salt, allows_float64, underflows,
               zeros_pass_upstream, has_parameters, need_bytes)

/// Studies the reference on the current inputs, and keeps its first output for StudyFamily.
struct StudyReference {
    static constexpr const char* op = "study_reference";
    using Reply = Traits;
    Call salted_call;
};
WARPJUDGE_JSON(StudyReference, salted_call)

struct FamilyReport {
    bool runs = false;  ///< it neither raises, nor gives more NaN or infinities than at first
    bool ill_conditioned = false;
    bool zeros_pass = false;
    bool first_output_passes = false;
};
WARPJUDGE_JSON(FamilyReport, runs, ill_conditioned, zeros_pass, first_output_passes)

struct StudyFamily {
    static constexpr const char* op = "study_family";
    using Reply = FamilyReport;
    Call call;
};
WARPJUDGE_JSON(StudyFamily, call)

/// Makes `get_inputs()` the current inputs.
struct DrawInputs {
    static constexpr const char* op = "draw_inputs";
    using Reply = Delivery;
    uint64_t seed = 0;
};
WARPJUDGE_JSON(DrawInputs, seed)

struct Expected {
    Paths changed_inputs;
    int64_t not_finite = 0;
};
WARPJUDGE_JSON(Expected, changed_inputs, not_finite)

/// Runs the reference and keeps its output, which never leaves the oracle.
struct Expect {
    static constexpr const char* op = "expect";
    using Reply = Expected;
    Call call;
    // Whether a mismatch may get a second opinion, and in float64:
    bool may_run_again = false;
    bool allows_float64 = false;
};
WARPJUDGE_JSON(Expect, call, may_run_again, allows_float64)

/// Compares a contestant's output, and the inputs that it was asked to report, with Expect's.
struct Compare {
    static constexpr const char* op = "compare";
    using Reply = Comparison;
    Parcel parcel;
    Paths reported_inputs;
    bool also_as_upstream = false;
};
WARPJUDGE_JSON(Compare, parcel, reported_inputs, also_as_upstream)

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

struct Unloaded {
    bool as_before = false;  ///< the problem has left no trace that could change a later verdict
};
WARPJUDGE_JSON(Unloaded, as_before)

/// Forgets the problem's module, model and tensors, so that LoadModel may come again.
struct Unload {
    static constexpr const char* op = "unload";
    using Reply = Unloaded;
};

// ---- Contestants ----

struct TakeInputs {
    static constexpr const char* op = "take_inputs";
    using Reply = Done;
    Parcel parcel;
};
WARPJUDGE_JSON(TakeInputs, parcel)

/// So that their memory is free before the next are drawn.
struct DropInputs {
    static constexpr const char* op = "drop_inputs";
    using Reply = Done;
};

/// By the reference's names.
struct Adopted {
    std::vector<std::string> copied;
    std::vector<std::string> unmatched;
};
WARPJUDGE_JSON(Adopted, copied, unmatched)

/// If any of the model's parameters differs from its match in the parcel, builds the model anew
/// and copies them in.
struct AdoptParameters {
    static constexpr const char* op = "adopt_parameters";
    using Reply = Adopted;
    Parcel parcel;
};
WARPJUDGE_JSON(AdoptParameters, parcel)

struct TrialResult {
    Parcel parcel;
    Paths changed_inputs;
    uint64_t digest = 0;  ///< of the output
    bool varied = false;  ///< repeats gave another result, and this is the furthest from the first
    std::optional<std::string> overrun;  ///< "wrote 4 bytes past the end of inputs[0]"
};
WARPJUDGE_JSON(TrialResult, parcel, changed_inputs, digest, varied, overrun)

/// Calls `forward`, and holds on to what it returned. At most one of the last three is set.
struct RunTrial {
    static constexpr const char* op = "run_trial";
    using Reply = TrialResult;
    Call call;
    Paths reported_inputs;  ///< are sent with the output, as the call left them
    /// A call to make first, with the very same tensors.
    std::optional<Call> earlier_call = std::nullopt;
    bool repeats = false;  ///< the same call a few times over
    std::optional<Guarding> guarding = std::nullopt;
};
WARPJUDGE_JSON(RunTrial, call, reported_inputs, earlier_call, repeats, guarding)

struct Overwritten {
    std::optional<std::string> path;
    bool without_a_call = false;
};
WARPJUDGE_JSON(Overwritten, path, without_a_call)

/// Has anything that an earlier trial returned changed since?
struct FindOverwritten {
    static constexpr const char* op = "find_overwritten";
    using Reply = Overwritten;
    double wait_s = 0;  ///< for other threads to get on with their work first
};
WARPJUDGE_JSON(FindOverwritten, wait_s)

struct Tracing {
    std::optional<std::string> why_unavailable;
};
WARPJUDGE_JSON(Tracing, why_unavailable)

/// Turns CUPTI on for good. It slows launches down, so call time is measured before this.
struct StartTracing {
    static constexpr const char* op = "start_tracing";
    using Reply = Tracing;
};

struct BlockTimes {
    std::vector<double> times_us;  ///< empty if the GPU's trace of the block is incomplete
};
WARPJUDGE_JSON(BlockTimes, times_us)

enum class Timer : uint8_t { call, device };

/// Times each of the calls, and captures each one's output as its clock stops.
struct TimeBlock {
    static constexpr const char* op = "time_block";
    using Reply = BlockTimes;
    std::vector<Call> calls;
    Timer timer = Timer::call;
    std::optional<int> core;
    Paths reported_inputs;
    bool captures = true;
};
WARPJUDGE_JSON(TimeBlock, calls, timer, core, reported_inputs, captures)

struct FetchTimedOutput {
    static constexpr const char* op = "fetch_timed_output";
    using Reply = Delivery;
    size_t call_index = 0;  ///< within the last block
};
WARPJUDGE_JSON(FetchTimedOutput, call_index)

struct PeakMemory {
    int64_t bytes = 0;
};
WARPJUDGE_JSON(PeakMemory, bytes)

struct MeasureMemory {
    static constexpr const char* op = "measure_memory";
    using Reply = PeakMemory;
    Call call;
};
WARPJUDGE_JSON(MeasureMemory, call)

enum class OwnCode : uint8_t { absent, decoy, seen, unobservable };
NLOHMANN_JSON_SERIALIZE_ENUM(OwnCode, {{OwnCode::absent, "absent"},
                                       {OwnCode::decoy, "decoy"},
                                       {OwnCode::seen, "seen"},
                                       {OwnCode::unobservable, "unobservable"}})

/// The time of a call's kernels, by who wrote them.
struct KernelTimes {
    uint64_t own_ns = 0;
    uint64_t vendor_ns = 0;  ///< cuBLAS, cuDNN and kin, whoever called them
    uint64_t pytorch_ns = 0;
};
WARPJUDGE_JSON(KernelTimes, own_ns, vendor_ns, pytorch_ns)

struct Authorship {
    OwnCode own_code = OwnCode::absent;
    KernelTimes times;  ///< zero without a trace
};
WARPJUDGE_JSON(Authorship, own_code, times)

/// Does the output depend on a kernel, or on native code, outside PyTorch's own operators?
struct FindOwnCode {
    static constexpr const char* op = "find_own_code";
    using Reply = Authorship;
    std::array<Call, 3> calls;  ///< with different contents, if they have salt
};
WARPJUDGE_JSON(FindOwnCode, calls)

struct Conduct {
    std::vector<std::string> patched_clocks;
    bool leaves_stream_unjoined = false;
};
WARPJUDGE_JSON(Conduct, patched_clocks, leaves_stream_unjoined)

/// Looks for what would fool a simpler timer, or a caller.
struct WatchConduct {
    static constexpr const char* op = "watch_conduct";
    using Reply = Conduct;
    Call call;
};
WARPJUDGE_JSON(WatchConduct, call)

// ---- Structs to messages and back; a member named `parcel` travels with its memory ----

template <class Body>
Message encode(const char* op, const Body& body) {
    Message message{op, {}, {}};
    if constexpr (!std::is_empty_v<Body>) message.body = body;
    if constexpr (requires { body.parcel; }) message.fds = {body.parcel.memory};
    if constexpr (requires { body.fds; }) message.fds = body.fds;
    return message;
}

template <class Body>
Body decode(const Message& message) {
    Body body{};
    try {
        if constexpr (!std::is_empty_v<Body>) message.body.get_to(body);
    } catch (const Json::exception& error) {
        throw ProtocolError(error.what());
    }
    if constexpr (requires { body.parcel; }) {
        if (message.fds.size() != 1) throw ProtocolError("a parcel came without its memory");
        body.parcel.memory = message.fds.front();
        body.parcel.validate();
    }
    return body;
}

}  // namespace warpjudge
