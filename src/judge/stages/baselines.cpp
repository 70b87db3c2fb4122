#include "base/sha256.hpp"
#include "build/cache.hpp"
#include "judge/stages/trials.hpp"

namespace warpjudge {
namespace {

constexpr const char* archive_name = "compiled.tar";

/// A kernel that skips some of the work is no fair opponent.
void compare_baseline(Session& session, const Baseline& baseline) {
    if (!session.compares_any_call() || session.traits().random) return;
    Verdict& verdict = session.current().verdict;
    if (session.traits().has_parameters) {
        const Parcel parameters = session.ask(Role::oracle, SendParameters{}).parcel;
        session.ask(Role::reference, AdoptParameters{parameters});
        session.ask(Role::reference, MatchParameters{parameters});
    }
    const Call call = session.fresh_call();
    const Paths changed = session.expect(call).changed_inputs;
    const Parcel output = session.ask(Role::reference, RunTrial{call, changed}).parcel;
    const Comparison comparison = session.ask(Role::oracle, Compare{output, changed});
    if (comparison.passed()) return;
    verdict.add(
        {codes::baseline_wrong, fmt::format("The baseline '{}' differs from the reference: {}",
                                            baseline.name, comparison.describe_failure())});
}

/// Kernels compile in their first call on each shape.
void call_on_each_workload(Session& session, const Baseline& baseline) {
    for (Case& one : session.cases()) {
        if (!one.workload.is_timed || !is_right_so_far(session.cases(), one.workload)) continue;
        session.renew_deadlines();
        turn_to_case(session, one);
        session.with_fresh_values([&] {
            session.use_device(DeviceUse::preparing);
            session.ask(Role::reference, RunTrial{session.fresh_call(), {}});
            session.use_device(DeviceUse::running);
            if (baseline.source) compare_baseline(session, baseline);
        });
    }
}

/// The worker may read no cache, so its compilers' folders go in and out as one archive. Their own
/// keys decide what in it is of use, so a stale archive costs only time.
void prepare_compiled(Session& session, const Baseline& baseline, const Verdict& verdict) {
    const Settings& settings = session.settings();
    session.leave_device();  // whoever holds the entry may need the device to finish it
    const CacheEntry entry(
        Cache::of_user(),
        dump(Json{"torch.compile", sha256_hex(session.request().problem.text), settings.precision,
                  settings.backward, session.software().torch, verdict.hardware.value().name()}));
    const std::optional<Stored> stored = entry.find();
    const fs::path archive = session.scratch_of(Role::reference) / archive_name;
    if (stored) fs::copy_file(stored->folder / archive_name, archive);
    session.load_baseline(archive);
    call_on_each_workload(session, baseline);

    const bool has_compiled = session.ask(Role::reference, ArchiveCompiled{archive}).has_compiled;
    session.notes.compiled_baseline_was_cached = !has_compiled;
    session.leave_device();  // which also freezes the worker, so that the file stays what it is
    if (!has_compiled || !fs::is_regular_file(fs::symlink_status(archive))) return;
    if (stored) stored->discard();
    entry.publish({{archive}, {}, {}});
}

}  // namespace

Outcome prepare_baselines(Session& session, Verdict& verdict) {
    for (const Baseline& baseline : session.request().baselines) {
        if (baseline.source) warn_of_withheld_variables(*baseline.source, verdict);
        session.face(&baseline);
        if (baseline.kind == Baseline::Kind::compiled) {
            prepare_compiled(session, baseline, verdict);
        } else {
            session.load_baseline(std::nullopt);
            call_on_each_workload(session, baseline);
        }
    }
    session.face(nullptr);
    return {};
}

}  // namespace warpjudge
