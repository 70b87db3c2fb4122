#pragma once

// What the supervisor and its workers say to each other. The supervisor sends one request and
// waits; the worker answers with the request's Reply or with a Failure. A contestant may first ask
// for builds. Both ends come from one wheel, so the protocol has no version.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cores.hpp"
#include "base/json.hpp"
#include "worker/build_protocol.hpp"
#include "worker/channel.hpp"
#include "worker/comparison.hpp"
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
                                     {Fault::bad_parcel, "bad_parcel"}})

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
    /// The worker's ends of its channel, lifeline and output pipe.
    std::vector<std::shared_ptr<const Fd>> fds;
};
WARPJUDGE_JSON(Fork, role, on_gpu, variables, cores)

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
};
WARPJUDGE_JSON(LoadModel, problem, candidate, precision, seed, read_log)

/// What decides one call of `forward`, beside the current inputs.
struct Call {
    uint64_t seed = 0;  ///< for the random generators
    uint64_t salt = 0;  ///< derives new contents from the inputs; 0 leaves them as they are
};
WARPJUDGE_JSON(Call, seed, salt)

/// With fewer bytes of inputs and outputs than this, a call's time depends on their addresses.
constexpr size_t small_call_bytes = size_t{256} << 10;

/// From this size of inputs up, memory that one worker keeps may be missed by another.
constexpr size_t large_input_bytes = size_t{256} << 20;

struct Delivery {
    Parcel parcel;
};
WARPJUDGE_JSON(Delivery, parcel)

// ---- Oracle ----

/// What the judge has to allow for, because the reference does it too.
struct Traits {
    bool random = false;         ///< draws random numbers in `forward`
    bool repeatable = false;     ///< gives the same output for the same call
    bool reuses_output = false;  ///< a later call overwrites an earlier result
    bool takes_salt = false;     ///< has contents to vary, and stays finite when they are
};
WARPJUDGE_JSON(Traits, random, repeatable, reuses_output, takes_salt)

/// Studies the reference on the current inputs, and leaves the model as new.
struct Audit {
    static constexpr const char* op = "audit";
    using Reply = Traits;
    Call salted_call;
};
WARPJUDGE_JSON(Audit, salted_call)

/// Makes `get_inputs()` the current inputs.
struct DrawInputs {
    static constexpr const char* op = "draw_inputs";
    using Reply = Delivery;
    uint64_t seed = 0;
};
WARPJUDGE_JSON(DrawInputs, seed)

/// Runs the reference and keeps its output, which never leaves the oracle.
struct Expect {
    static constexpr const char* op = "expect";
    using Reply = Done;
    Call call;
};
WARPJUDGE_JSON(Expect, call)

/// Compares a contestant's output with the one kept by Expect.
struct Compare {
    static constexpr const char* op = "compare";
    using Reply = Comparison;
    Parcel parcel;
};
WARPJUDGE_JSON(Compare, parcel)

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

/// Calls `forward` once, and holds on to what it returned.
struct RunTrial {
    static constexpr const char* op = "run_trial";
    using Reply = Delivery;
    Call call;
};
WARPJUDGE_JSON(RunTrial, call)

struct Overwritten {
    std::optional<std::string> path;
};
WARPJUDGE_JSON(Overwritten, path)

/// Has anything that an earlier trial returned changed since?
struct FindOverwritten {
    static constexpr const char* op = "find_overwritten";
    using Reply = Overwritten;
};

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
};
WARPJUDGE_JSON(TimeBlock, calls, timer, core)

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

enum class OwnCode : uint8_t { absent, seen, unobservable };
NLOHMANN_JSON_SERIALIZE_ENUM(OwnCode, {{OwnCode::absent, "absent"},
                                       {OwnCode::seen, "seen"},
                                       {OwnCode::unobservable, "unobservable"}})

/// Does a call launch a kernel, or run native code, outside PyTorch's own operators?
struct FindOwnCode {
    static constexpr const char* op = "find_own_code";
    using Reply = OwnCode;
    Call call;
};
WARPJUDGE_JSON(FindOwnCode, call)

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
