#include "judge/stages/timing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/stages/timekeeper.hpp"
#include "judge/stages/trials.hpp"

namespace warpjudge {
namespace {

// The host of a running model is ahead of the GPU, but not without limit. So the GPU waits for a
// call's launches for this long, and twice the reference's host time.
constexpr double least_queueing_s = 0.001;
constexpr double most_queueing_s = 0.02;

constexpr double noisy_interval_ratio = 1.5;

// Well above any memory that is made: 16 and 2 TB/s.
constexpr double gpu_most_bytes_per_us = 16e6;
constexpr double cpu_most_bytes_per_us = 2e6;

/// Says why not, if the machine gives none. A candidate must not get to choose its timer.
std::optional<std::string> race_on_device(Session& session, Timekeeper& timekeeper, Timing& timing,
                                          Verdict& verdict) {
    const auto refuse = [](const std::string& why) {
        return Rejection{
            {codes::no_device_time, "The reference has a device time, and the candidate none: " +
                                        shorten(why, 200) + "."}};
    };
    if (auto why = session.ask(Role::reference, StartTracing{}).why_unavailable) return why;
    if (const auto why = session.ask(Role::candidate, StartTracing{}).why_unavailable)
        throw refuse(*why);
    const HostTimes& host = timing.host.value();
    // The allowance comes from the reference, and no other kernel may widen it.
    const std::optional<Timing>& against_reference = session.current().verdict.timing;
    const double usual_host_us = against_reference ? against_reference->host.value().reference_us
                                 : session.request().opponent
                                     ? std::min(host.reference_us, host.candidate_us)
                                     : host.reference_us;
    const double queueing_s = std::min(least_queueing_s + 2 * usual_host_us / 1e6, most_queueing_s);
    try {
        timing.device = timekeeper.race_by_device(queueing_s);
    } catch (const Timekeeper::IncompleteTrace& incomplete) {
        constexpr const char* why = "CUPTI's trace is incomplete";
        if (incomplete.role == Role::candidate) throw refuse(why);
        return why;
    }
    if (!timing.device->speedup) return "one side did no work on the GPU";
    const double device_us = timing.device->candidate.median_us;
    if (!timekeeper.was_queued().reference) {
        verdict.add({codes::reference_waits,
                     "The reference waits for the GPU or keeps the host for long, so its device "
                     "time includes host time."});
    }
    if (!timekeeper.was_queued().candidate) {
        verdict.add({codes::host_time_counted,
                     fmt::format("It waits for the GPU, starts work on a stream that does not wait "
                                 "for the caller's, or keeps the host for over {:.2g} ms. So its "
                                 "device time includes host time.",
                                 1e3 * queueing_s)});
    } else if (host.candidate_us > device_us) {
        verdict.add(
            {codes::host_bound,
             fmt::format("A call costs the host {:.3g} µs and the GPU {:.3g} µs, so a model "
                         "gets this speed only while its host is ahead of the GPU.",
                         host.candidate_us, device_us)});
    }
    return std::nullopt;
}

void race_on_gpu(Session& session, Timekeeper& timekeeper, Timing& timing, Verdict& verdict) {
    for (const Role role : {Role::candidate, Role::reference}) session.ask(role, StopTracing{});
    timing.flushes_cache = true;
    timing.call = timekeeper.race_briefly_by_call();
    timing.host = timekeeper.time_hosts();
    if (const auto why = race_on_device(session, timekeeper, timing, verdict)) {
        verdict.add({codes::device_time_unmeasured,
                     "The speedup is that of call times, since " + *why + "."});
        timing.call = timekeeper.race_by_call();
    } else {
        timing.timer = TimedBy::device;
    }
}

void race_on_cpu(Timekeeper& timekeeper, Timing& timing, Verdict& verdict) {
    timing.call = timekeeper.race_by_call();
    timing.host = {timing.call.candidate.median_us, timing.call.reference.median_us};
    verdict.add({codes::device_time_unmeasured, "There is no device time on the CPU."});
}

void note_impossible_speed(const Session& session, const Race& race, Verdict& verdict) {
    const auto bytes =
        static_cast<double>(tensor_bytes(session.inputs()) + session.current().output_bytes);
    const double floor_us = bytes / (session.gpu() ? gpu_most_bytes_per_us : cpu_most_bytes_per_us);
    // A reference below it, such as a slice, need not touch all those bytes.
    if (race.candidate.median_us >= floor_us || race.reference.median_us < floor_us) return;
    verdict.add({codes::faster_than_memory,
                 fmt::format("No memory could move its inputs and output in {:.3g} µs.",
                             race.candidate.median_us)});
}

void note_limits(const Session& session, const Speedup& speedup, const Timekeeper& timekeeper,
                 Verdict& verdict) {
    const auto [low, high] = speedup.interval;
    if (timekeeper.was_disturbed()) {
        verdict.add({codes::timing_disturbed,
                     fmt::format("Other work kept the device busy, also when the timing was "
                                 "repeated. The speedup may be anywhere from {:.3g} to {:.3g}.",
                                 low, high)});
    } else if (high > noisy_interval_ratio * low) {
        verdict.add({codes::timing_noisy,
                     fmt::format("The speedup may be anywhere from {:.3g} to {:.3g}.", low, high)});
    }
    if (!session.compares_any_call()) {
        verdict.add(
            {codes::timed_outputs_unverified,
             "The reference has no one output for a call, so timed calls were not checked."});
    }
    if (timekeeper.inputs_have_repeated()) {
        verdict.add({codes::timed_inputs_repeat,
                     "The inputs, or most of them, can neither be varied safely nor be drawn anew "
                     "in the same shapes, so timed calls saw the same contents."});
    }
}

void race_passes(Timekeeper& timekeeper, Timing& timing) {
    for (const auto& [name, part] :
         {std::pair{"forward", TimedPart::forward}, {"backward", TimedPart::backward}}) {
        try {
            const Race race = timekeeper.race_part(part);
            if (race.speedup) timing.passes[name] = ratio_of(race);
        } catch (const Timekeeper::IncompleteTrace&) {
            return;  // the whole step has its time, and that is what counts
        }
    }
}

/// Against whoever is in the reference's place.
Timing race_opponent(Session& session, Verdict& verdict) {
    session.notes.has_begun_timing = true;
    session.use_device(DeviceUse::running);
    session.drop_outputs();
    Timekeeper timekeeper(session, session.compares_any_call() && verdict.is_accepted());
    timekeeper.rehearse();
    session.use_device(DeviceUse::timing);
    Timing timing;
    if (session.gpu()) {
        race_on_gpu(session, timekeeper, timing, verdict);
    } else {
        race_on_cpu(timekeeper, timing, verdict);
    }
    note_limits(session, timing.race().speedup.value(), timekeeper, verdict);
    if (session.current().workload.with_gradients && session.faced_baseline() == nullptr)
        race_passes(timekeeper, timing);
    if (session.gpu()) {
        for (const Role role : {Role::candidate, Role::reference}) session.ask(role, EndTiming{});
    }
    timing.checked_calls = timekeeper.checked_calls();
    session.use_device(DeviceUse::running);
    session.drop_outputs();
    return timing;
}

void race_baselines(Session& session, Verdict& verdict) {
    for (const Baseline& baseline : session.request().baselines) {
        session.face(&baseline);
        if (!session.traits().repeatable) session.ask(Role::reference, RenewModel{});
        Verdict remarks;
        const Timing race = race_opponent(session, remarks);
        // The others are about the candidate, and the race against the reference has made them.
        for (Finding& remark : remarks.findings) {
            if (!remark.is(codes::timing_disturbed) && !remark.is(codes::reference_waits) &&
                !remark.is(codes::device_time_unmeasured))
                continue;
            remark.message.insert(0, fmt::format("With '{}' as the reference: ", baseline.name));
            verdict.add_first(std::move(remark));
        }
        Timing& timing = verdict.timing.value();
        timing.checked_calls += race.checked_calls;
        TimeRatio& ratio = timing.baselines[baseline.name] =
            ratio_of(timing.timer == TimedBy::device ? race.race() : race.call);
        if (baseline.kind == Baseline::Kind::compiled)
            ratio.cached = session.notes.compiled_baseline_was_cached;
    }
    session.face(nullptr);
}

}  // namespace

Timing time_both_sides(Session& session, Verdict& verdict) {
    Timing timing = race_opponent(session, verdict);
    timing.change = change_of(timing.race().speedup.value());
    timing.inputs = describe_inputs(session.inputs());
    find_speed_of_light(session, timing, verdict);
    note_impossible_speed(session, timing.race(), verdict);
    return timing;
}

Outcome time_candidate(Session& session, Verdict& verdict) {
    session.with_fresh_values([&] {
        session.face(nullptr);
        verdict.timing.reset();
        verdict.timing = time_both_sides(session, verdict);
        race_baselines(session, verdict);
    });
    check_earlier_outputs(session, verdict);  // a ring of reused buffers has come round by now
    if (session.settings().require_device_time && !verdict.timing->device)
        verdict.add({codes::no_device_time, "Device time was asked for, and CUPTI gave none."});
    return {};
}

}  // namespace warpjudge
