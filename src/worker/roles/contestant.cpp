// A contestant runs and times one model: the candidate, or the reference that it is timed against.
// It never sees an input seed or an expected output, and it decides nothing.

#include "base/clock.hpp"
#include "worker/device/compare.hpp"
#include "worker/roles/block_timer.hpp"
#include "worker/roles/held_outputs.hpp"
#include "worker/roles/inspector.hpp"
#include "worker/roles/profiler.hpp"
#include "worker/roles/roles.hpp"
#include "worker/roles/server.hpp"

namespace warpjudge {
namespace {

using python::Object;

constexpr size_t most_repeats = 16;
constexpr double most_repeating_s = 0.02;

class Contestant {
  public:
    explicit Contestant(Device& device)
        : device_(device), runner_(device), inspector_(runner_), timer_(runner_), held_(device) {}

    Runner& runner() { return runner_; }
    Inspector& inspector() { return inspector_; }
    BlockTimer& timer() { return timer_; }

    Done run_for_builds(const RunForBuilds& request) {
        if (request.read_log)
            python::import("warpjudge._worker.reads").attr("log_to")(request.read_log);
        switch (request.step) {
            case RunForBuilds::Step::problem:
                early_build_ = python::import("warpjudge._worker.early_build")
                                   .attr("EarlyBuild")(request.file, request.gpu_capability);
                break;
            case RunForBuilds::Step::syntax: early_build_.attr("parse")(request.file); break;
            case RunForBuilds::Step::candidate:
                early_build_.attr("load_candidate")(request.file);
                break;
            case RunForBuilds::Step::constructor: early_build_.attr("construct")(); break;
        }
        return {};
    }

    /// Only a timed reference is asked. The oracle has run the same file, and looks for traces.
    Unloaded unload(const Unload&) {
        timer_.end({});
        device_.stop_tracing();
        captured_.clear();
        held_.release_all();
        runner_.unload();
        return {true};
    }

    Done take_inputs(const TakeInputs& request) {
        runner_.inputs.open(device_, request.parcel);
        runner_.set_calling(request.calling);
        return {};
    }

    Done drop_inputs(const DropInputs&) {
        runner_.inputs = {};
        return {};
    }

    Adopted adopt_parameters(const AdoptParameters& request) {
        const Object parameters = python::import("warpjudge._worker.parameters");
        const Object theirs = unpack(request.parcel);
        auto adopted = parameters.attr("compare")(runner_.model, theirs).as<Adopted>();
        if (adopted.copied.empty()) return adopted;
        runner_.renew_model();  // it may have kept something from the old values
        parameters.attr("adopt")(runner_.model, theirs);
        return adopted;
    }

    Adopted match_parameters(const MatchParameters& request) {
        return runner_.program.attr("match_parameters")(runner_.model, unpack(request.parcel))
            .as<Adopted>();
    }

    TrialResult run_trial(const RunTrial& request) {
        if (!captured_.empty() && captured_.front().size_bytes() >= large_call_bytes)
            captured_.clear();
        if (request.guarding) return run_guarded(request);
        const Object model = model_for(request);
        TrialResult result = call_and_capture(request, model, arguments_for(request));
        if (request.repeats) repeat(request, result);
        return result;
    }

    Overwritten find_overwritten(const FindOverwritten& request) {
        if (request.wait_s > 0) sleep_(request.wait_s);
        return held_.find_overwritten();
    }

    Tracing start_tracing(const StartTracing&) {
        device_.take_activity();  // A block that raised has left a mark without its partner.
        return {device_.start_tracing()};
    }

    Done stop_tracing(const StopTracing&) {
        device_.stop_tracing();
        return {};
    }

    BlockTimes time_block(const TimeBlock& request) {
        return timer_.time(request, [&](size_t slot, LiveValues output, const Object& arguments) {
            capture(slot, std::move(output), arguments, request.reported_inputs,
                    request.calls.size() - slot);
        });
    }

    Delivery fetch_timed_output(const FetchTimedOutput& request) {
        return {captured_.at(request.call_index).parcel()};
    }

    Done release_memory(const ReleaseMemory& request) {
        if (request.with_outputs) {
            captured_.clear();
            held_.release_all();
        }
        runner_.release_cached_memory();
        return {};
    }

  private:
    Object unpack(const Parcel& parcel) const {
        return runner_.bridge.materialize(PackedValues(device_, parcel).values());
    }

    Object model_for(const RunTrial& request) {
        if (request.strides_gradients) return runner_.model.attr("with_strided_gradients");
        if (!request.call_between) return runner_.model;
        return runner_.model.attr("with_forward_between")(runner_.prepare(*request.call_between));
    }

    Object arguments_for(const RunTrial& request) {
        if (!request.earlier_call) return runner_.prepare(request.call);
        Object arguments = runner_.prepare(*request.earlier_call);
        runner_.finish(runner_.model.apply(arguments));
        python::import("warpjudge._worker.tensors").attr("note_written")(arguments);
        runner_.reseed(request.call);
        if (!runner_.bridge.fill(arguments, runner_.inputs.values(), request.call)) {
            return runner_.prepare(request.call);  // the call has reshaped one
        }
        device_.synchronize();
        return arguments;
    }

    TrialResult call_and_capture(const RunTrial& request, const Object& model,
                                 const Object& arguments) {
        const InputWatch watch(runner_, arguments);
        const Object returned = model.apply(arguments);
        const LiveValues output = runner_.finish(returned);
        held_.make_room_for(output);
        if (tensor_bytes(output.values) >= large_call_bytes) runner_.release_cached_memory();
        capture(0, output, arguments, request.reported_inputs);
        device_.synchronize();
        if (!request.guarding)
            held_.hold(output, storages_of_(returned).as<HeldOutputs::Storages>());
        return {captured_.front().parcel(), watch.changed(), false, std::nullopt};
    }

    /// Makes `result` the repeat that is furthest from it, if any differs.
    void repeat(const RunTrial& request, TrialResult& result) {
        const Stopwatch repeating;
        double furthest_share = 0;
        for (size_t count = 0; count < most_repeats && repeating.elapsed_s() < most_repeating_s;
             ++count) {
            const Object arguments = runner_.prepare(request.call);
            const LiveValues output = runner_.finish(runner_.model.apply(arguments));
            const Comparison change = compare(device_, captured_.front().values(), output.values);
            const double share = change.mismatch ? DBL_MAX
                                 : change.worst  ? change.worst->share_of_allowed
                                                 : 0;
            if (share <= furthest_share) continue;
            furthest_share = share;
            capture(1, output, arguments, request.reported_inputs);
            device_.synchronize();
            result.parcel = captured_.at(1).parcel();
            result.varied = share > 1;
        }
    }

    TrialResult run_guarded(const RunTrial& request) {
        const Object guarded = inspector_.begin_guarding(*request.guarding);
        TrialResult result;
        try {
            runner_.reseed(request.call);
            const Object arguments = runner_.bridge.materialize(
                runner_.inputs.values(), request.call, guarded.attr("allocate_input"));
            result = call_and_capture(request, guarded.attr("wrap")(runner_.model), arguments);
        } catch (...) {
            // What the guards saw explains whatever followed from it.
            result.overrun = inspector_.guards().finish();
            if (!result.overrun) throw;
            capture(0, {}, {}, {});
            result.parcel = captured_.front().parcel();
            return result;
        }
        result.overrun = inspector_.guards().finish();
        guarded.attr("release_unused")();
        return result;
    }

    void capture(size_t slot, LiveValues output, const Object& arguments,
                 const Paths& reported_inputs, size_t slots_left = 1) {
        runner_.append_inputs(output, arguments, reported_inputs);
        captured_.resize(std::max<size_t>(slot, 1));
        if (slot > 0) captured_.push_back(captured_.back().successor());
        captured_.back().start_assigning(device_, output.values, slots_left);
    }

    Device& device_;
    Runner runner_;
    Inspector inspector_;
    BlockTimer timer_;
    HeldOutputs held_;
    Object sleep_ = python::import("time").attr("sleep");  // which lets go of the GIL
    Object storages_of_ = python::import("warpjudge._worker.tensors").attr("storages_of");
    Object early_build_;
    std::vector<PackedValues> captured_;
};

Archived archive_compiled(const ArchiveCompiled& request) {
    return {python::import("warpjudge._worker.compiling").attr("archive")(request.path).as<bool>()};
}

}  // namespace

void serve_as_contestant(Channel& channel, Device& device) {
    Contestant contestant(device);
    Profiler profiler(contestant.runner());
    Server server(channel, &device);
    server.on<AwaitReady>([](const AwaitReady&) { return Done{}; });
    server.on(contestant.runner(), &Runner::load);
    server.on(contestant, &Contestant::run_for_builds);
    server.on(contestant, &Contestant::unload);
    server.on(contestant, &Contestant::take_inputs);
    server.on(contestant, &Contestant::drop_inputs);
    server.on(contestant, &Contestant::adopt_parameters);
    server.on(contestant, &Contestant::match_parameters);
    server.on<ArchiveCompiled>(archive_compiled);
    server.on(contestant, &Contestant::run_trial);
    server.on(contestant, &Contestant::find_overwritten);
    server.on(contestant, &Contestant::start_tracing);
    server.on(contestant, &Contestant::stop_tracing);
    server.on(contestant, &Contestant::time_block);
    server.on(contestant, &Contestant::fetch_timed_output);
    server.on(contestant, &Contestant::release_memory);
    server.on(contestant.runner(), &Runner::perturb);
    server.on(contestant.runner(), &Runner::renew);
    server.on(contestant.runner(), &Runner::restore_model);
    server.on(contestant.runner(), &Runner::find_idle_inputs);
    server.on(contestant.runner(), &Runner::watch_buffers);
    server.on(contestant.runner(), &Runner::measure_memory);
    server.on(contestant.runner(), &Runner::find_shortage);
    server.on(contestant.timer(), &BlockTimer::end);
    server.on(contestant.inspector(), &Inspector::find_own_code);
    server.on(contestant.inspector(), &Inspector::watch_conduct);
    server.on(profiler, &Profiler::measure_ceilings);
    server.on(profiler, &Profiler::trace_calls);
    server.on(profiler, &Profiler::read_counters);
    server.run();
}

}  // namespace warpjudge
