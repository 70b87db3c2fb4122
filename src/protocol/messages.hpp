#pragma once

// What the supervisor and its workers say to each other. The supervisor sends one request and
// waits; the worker answers with the request's Reply or with a Failure. A contestant may first ask
// for builds, or for quiet. Both ends come from one wheel, so the protocol has no version. The
// requests that only one kind of worker answers are in the headers beside this one.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cores.hpp"
#include "base/json.hpp"
#include "protocol/build.hpp"
#include "protocol/channel.hpp"
#include "protocol/comparison.hpp"
#include "protocol/family.hpp"
#include "protocol/sandbox.hpp"
#include "protocol/values.hpp"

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
    std::optional<int> line{};     ///< in the file that the worker runs
    std::string missing_module{};  ///< that an import did not find
    bool lacks_space = false;      ///< a write failed with ENOSPC
    int cuda_error = 0;            ///< the cudaError_t of a device fault, if it is known
    int signal = 0;  ///< that killed it, unless that was for passing a cap; never sent
};
WARPJUDGE_JSON(Failure, fault, message, line, missing_module, lacks_space, cuda_error)

constexpr int cuda_illegal_address = 700;  // cudaErrorIllegalAddress

// ---- The zygote: has imported torch, never touches CUDA, and forks every worker ----

struct Software {
    std::string python;
    std::string torch;
    std::string torch_folder;
    std::optional<std::string> torch_cuda;  ///< unset for a CPU-only PyTorch
    std::optional<std::string> triton;
    bool has_python_headers = false;
    bool has_ninja = false;
    std::vector<std::string> missing_languages{};  ///< by their modules
};
WARPJUDGE_JSON(Software, python, torch, torch_folder, torch_cuda, triton, has_python_headers,
               has_ninja, missing_languages)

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
    /// Set for a file of the user's. Source that came as text, as from a model, lies nowhere.
    std::optional<std::string> folder = std::nullopt;
};
WARPJUDGE_JSON(Source, path, text, folder)

struct Loaded {
    std::vector<std::string> modules;  ///< the user's own files that were imported
};
WARPJUDGE_JSON(Loaded, modules)

/// Runs the problem file and builds its `Model`, or the candidate's `ModelNew`.
struct LoadModel {
    static constexpr const char* op = "load_model";
    using Reply = Loaded;
    Source problem;
    std::optional<Source> candidate;
    std::optional<DType> precision;  ///< to cast to; unset leaves every dtype as it is declared
    uint64_t seed = 0;
    std::optional<std::string>
        read_log;  ///< where to list the user's files that it goes on to read
    bool allows_tf32 = false;
    Bound bound = DType::float32;
    double weight_gain = 1;  ///< multiplies each matrix that the constructor draws
    /// If set, the model goes through `torch.compile`, with what an archive there holds.
    std::optional<std::string> compiled_archive = std::nullopt;
};
WARPJUDGE_JSON(LoadModel, problem, candidate, precision, seed, read_log, allows_tf32, bound,
               weight_gain, compiled_archive)

/// What decides one call of `forward`, beside the current inputs.
struct Call {
    uint64_t seed = 0;  ///< for the random generators
    uint64_t salt = 0;  ///< derives new contents from the inputs; 0 leaves them as they are
    Family family = Family::own;
    bool in_eval_mode = false;  ///< which turns dropout off
    /// In the coarse and trimmed families, the path of the one input that keeps its lowest bits.
    std::optional<std::string> fine_input = std::nullopt;
    std::optional<std::string> salted_input = std::nullopt;  ///< if only one input takes the salt
};
WARPJUDGE_JSON(Call, seed, salt, family, in_eval_mode, fine_input, salted_input)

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

/// A worker's own request, around a measurement that picks between kernels, as autotuning does.
struct RequestQuiet {
    static constexpr const char* op = "request_quiet";
    bool begins = false;
};
WARPJUDGE_JSON(RequestQuiet, begins)

struct Shortage {
    bool has_lacked_memory = false;
};
WARPJUDGE_JSON(Shortage, has_lacked_memory)

/// Has an allocation on the GPU failed? A worker often makes do without, in a way that could change
/// the verdict.
struct FindShortage {
    static constexpr const char* op = "find_shortage";
    using Reply = Shortage;
};

struct PeakMemory {
    int64_t bytes = 0;
    int64_t parameter_bytes = 0;

    int64_t need_bytes(const Values& inputs) const {
        return static_cast<int64_t>(tensor_bytes(inputs)) + parameter_bytes + bytes;
    }
};
WARPJUDGE_JSON(PeakMemory, bytes, parameter_bytes)

struct MeasureMemory {
    static constexpr const char* op = "measure_memory";
    using Reply = PeakMemory;
    Call call;
};
WARPJUDGE_JSON(MeasureMemory, call)

struct Unloaded {
    bool as_before = false;  ///< the problem has left no trace that could change a later verdict
};
WARPJUDGE_JSON(Unloaded, as_before)

/// Forgets the problem's module, model and tensors, so that LoadModel may come again.
struct Unload {
    static constexpr const char* op = "unload";
    using Reply = Unloaded;
};

/// Parameters whose elements are all equal, as a norm's start: "size:value" for each, in order.
using ConstantParameters = std::vector<std::string>;

struct Perturbed {
    ConstantParameters constants;    ///< all that the model has
    int64_t saved_elements = 0;      ///< in its parameters and saved buffers
    bool has_loose_tensors = false;  ///< beside those
};
WARPJUDGE_JSON(Perturbed, constants, saved_elements, has_loose_tensors)

/// Sets the model aside for one that is built with noise in such parameters. The noise depends on
/// their size and value alone, so it finds them under any name, and before a constructor can
/// compute from them.
struct Perturb {
    static constexpr const char* op = "perturb";
    using Reply = Perturbed;
    uint64_t seed = 0;
    std::optional<ConstantParameters> only;
};
WARPJUDGE_JSON(Perturb, seed, only)

/// Builds the model anew, without any state that calls have left in it.
struct RenewModel {
    static constexpr const char* op = "renew_model";
    using Reply = Done;
    bool sets_aside = false;  ///< the present one
};
WARPJUDGE_JSON(RenewModel, sets_aside)

/// Goes back to the model that was set aside.
struct RestoreModel {
    static constexpr const char* op = "restore_model";
    using Reply = Done;
};

struct IdleInputs {
    Paths paths;
};
WARPJUDGE_JSON(IdleInputs, paths)

/// Which of these inputs can take the call's salt without any change in the output?
struct FindIdleInputs {
    static constexpr const char* op = "find_idle_inputs";
    using Reply = IdleInputs;
    Call call;
    Paths among;
};
WARPJUDGE_JSON(FindIdleInputs, call, among)

struct BufferUse {
    std::map<std::string, double> changed;  ///< each one's new sum of magnitudes, by its name
};
WARPJUDGE_JSON(BufferUse, changed)

/// Which buffers does the call change, as a batch norm does its running statistics?
struct WatchBuffers {
    static constexpr const char* op = "watch_buffers";
    using Reply = BufferUse;
    Call call;
};
WARPJUDGE_JSON(WatchBuffers, call)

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
    } catch (const Json::exception&) {
        throw ProtocolError("a message does not have the form that was expected");
    }
    if constexpr (requires { body.parcel; }) {
        if (message.fds.size() != 1) throw ProtocolError("tensors came without their memory");
        body.parcel.memory = message.fds.front();
        body.parcel.validate();
    }
    return body;
}

}  // namespace warpjudge
