#pragma once

// The requests that only a contestant answers.

#include <array>

#include "protocol/guarding.hpp"
#include "protocol/messages.hpp"

namespace warpjudge {

/// Takes one step of loading only for the builds that it asks for, in a worker that has no GPU.
struct RunForBuilds {
    enum class Step : uint8_t { problem, syntax, candidate, constructor };

    static constexpr const char* op = "run_for_builds";
    using Reply = Done;
    Step step = Step::problem;
    Source file;
    std::optional<std::string> gpu_capability{};  ///< of the GPU that the files are to believe in
    std::optional<std::string> read_log{};
};
WARPJUDGE_JSON(RunForBuilds, step, file, gpu_capability, read_log)

struct TakeInputs {
    static constexpr const char* op = "take_inputs";
    using Reply = Done;
    Parcel parcel;
    std::string calling;  ///< as it was drawn
};
WARPJUDGE_JSON(TakeInputs, parcel, calling)

/// So that their memory is free before the next are drawn.
struct DropInputs {
    static constexpr const char* op = "drop_inputs";
    using Reply = Done;
};

/// By the reference's names.
struct Adopted {
    std::vector<std::string> copied;
    std::vector<std::string> unmatched;
    std::vector<std::string> renamed;  ///< or missing
};
WARPJUDGE_JSON(Adopted, copied, unmatched, renamed)

/// If any of the model's parameters differs from its match in the parcel, builds the model anew
/// and copies them in.
struct AdoptParameters {
    static constexpr const char* op = "adopt_parameters";
    using Reply = Adopted;
    Parcel parcel;
};
WARPJUDGE_JSON(AdoptParameters, parcel)

/// Learns which of the model's parameters stands for each in the parcel, to name their gradients.
struct MatchParameters {
    static constexpr const char* op = "match_parameters";
    using Reply = Adopted;
    Parcel parcel;
};
WARPJUDGE_JSON(MatchParameters, parcel)

struct Archived {
    bool has_compiled = false;
};
WARPJUDGE_JSON(Archived, has_compiled)

/// If `torch.compile` has met anything that LoadModel's archive lacked, writes that anew.
struct ArchiveCompiled {
    static constexpr const char* op = "archive_compiled";
    using Reply = Archived;
    std::string path;
};
WARPJUDGE_JSON(ArchiveCompiled, path)

struct TrialResult {
    Parcel parcel;
    Paths changed_inputs;
    bool varied = false;  ///< repeats gave another result, and this is the furthest from the first
    std::optional<std::string> overrun;  ///< "wrote 4 bytes past the end of inputs[0]"
};
WARPJUDGE_JSON(TrialResult, parcel, changed_inputs, varied, overrun)

/// Calls `forward`, and holds on to what it returned. At most one of the last five is set.
struct RunTrial {
    static constexpr const char* op = "run_trial";
    using Reply = TrialResult;
    Call call;
    Paths reported_inputs;  ///< are sent with the output, as the call left them
    /// A call to make first, with the very same tensors.
    std::optional<Call> earlier_call = std::nullopt;
    bool repeats = false;  ///< the same call a few times over
    std::optional<Guarding> guarding = std::nullopt;
    /// Its forward pass comes between this call's forward and backward pass.
    std::optional<Call> call_between = std::nullopt;
    bool strides_gradients = false;  ///< of the outputs
};
WARPJUDGE_JSON(RunTrial, call, reported_inputs, earlier_call, repeats, guarding, call_between,
               strides_gradients)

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

/// Turns CUPTI on. It slows launches down, so call time and host time are measured before this.
struct StartTracing {
    static constexpr const char* op = "start_tracing";
    using Reply = Tracing;
};

struct StopTracing {
    static constexpr const char* op = "stop_tracing";
    using Reply = Done;
};

struct BlockTimes {
    std::vector<double> times_us;  ///< empty if the GPU's trace of the block is incomplete
    size_t unqueued_calls = 0;     ///< whose work did not all wait until they had returned
    bool is_disturbed = false;     ///< by other work on the device
};
WARPJUDGE_JSON(BlockTimes, times_us, unqueued_calls, is_disturbed)

/// docs/verdict.md says what each measures.
enum class Timer : uint8_t { call, host, device };

/// Of a call with gradients. The rest of it is done too, but off the clock.
enum class TimedPart : uint8_t { whole, forward, backward };

/// Times each of the calls, and captures each one's output as its clock stops.
struct TimeBlock {
    static constexpr const char* op = "time_block";
    using Reply = BlockTimes;
    std::vector<Call> calls;
    Timer timer = Timer::call;
    std::optional<int> core;  ///< it stays there until EndTiming
    Paths reported_inputs;
    bool captures = true;
    double queueing_s = 0;  ///< how long the GPU waits for a call's launches, under device time
    TimedPart part = TimedPart::whole;
};
WARPJUDGE_JSON(TimeBlock, calls, timer, core, reported_inputs, captures, queueing_s, part)

/// Leaves the timing core to the next verdict.
struct EndTiming {
    static constexpr const char* op = "end_timing";
    using Reply = Done;
};

struct FetchTimedOutput {
    static constexpr const char* op = "fetch_timed_output";
    using Reply = Delivery;
    size_t call_index = 0;  ///< within the last block
};
WARPJUDGE_JSON(FetchTimedOutput, call_index)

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
    KernelTimes times;  ///< on the CPU, that of native calls and of operators
    std::optional<std::string> narrow_operator{};  ///< of PyTorch's, that computed in 16 bits
};
WARPJUDGE_JSON(Authorship, own_code, times, narrow_operator)

/// Does the output depend on a kernel, or on native code, outside PyTorch's own operators?
struct FindOwnCode {
    static constexpr const char* op = "find_own_code";
    using Reply = Authorship;
    std::array<Call, 3> calls;  ///< with different contents, if they have salt
    bool needs_float32 = false;
};
WARPJUDGE_JSON(FindOwnCode, calls, needs_float32)

struct Conduct {
    std::vector<std::string> patched_clocks;
    bool leaves_threads = false;
    bool leaves_stream_unjoined = false;
};
WARPJUDGE_JSON(Conduct, patched_clocks, leaves_threads, leaves_stream_unjoined)

/// Looks for what would fool a simpler timer, or a caller.
struct WatchConduct {
    static constexpr const char* op = "watch_conduct";
    using Reply = Conduct;
    Call call;
};
WARPJUDGE_JSON(WatchConduct, call)

}  // namespace warpjudge
