#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/stages/trials.hpp"

namespace warpjudge {
namespace {

std::optional<TimeShares> shares_of(const KernelTimes& times) {
    const auto own = static_cast<double>(times.own_ns);
    const auto vendor = static_cast<double>(times.vendor_ns);
    const double total = own + vendor + static_cast<double>(times.pytorch_ns);
    if (total == 0) return std::nullopt;
    return TimeShares{own / total, vendor / total, 1 - (own + vendor) / total};
}

/// Each timed workload counts alike, as it does in the speedup.
void note_shares(const std::vector<Case>& cases, Verdict& verdict) {
    TimeShares sum;
    for (const Case& one : cases) {
        if (!one.workload.is_timed || !one.verdict.time_shares) continue;
        const TimeShares& own = *one.verdict.time_shares;
        sum = {sum.own + own.own, sum.vendor + own.vendor, sum.pytorch + own.pytorch};
    }
    const double count = sum.own + sum.vendor + sum.pytorch;
    if (count == 0) return;
    const TimeShares& shares = verdict.time_shares.emplace(
        TimeShares{sum.own / count, sum.vendor / count, sum.pytorch / count});
    if (shares.own >= least_own_share || !verdict.is_accepted()) return;
    verdict.add(
        {codes::low_own_share,
         fmt::format(
             "Its own code takes {:.1f}% of its computing time, vendor libraries "
             "{:.0f}% and PyTorch {:.0f}%. Under {:.0f}%, its speed earns no score or reward.",
             100 * shares.own, 100 * shares.vendor, 100 * shares.pytorch, 100 * least_own_share)});
}

void measure_memory(Session& session, Verdict& verdict) {
    const Call call = session.fresh_call();
    const auto use_of = [&](Role role) {
        return MemoryUse{session.ask(role, MeasureMemory{call}).bytes};
    };
    verdict.memory = {use_of(Role::candidate), use_of(Role::reference),
                      session.traits().need_bytes};
}

void check_conduct(Session& session, Verdict& verdict) {
    if (session.gpu()) session.ask(Role::candidate, StartTracing{});  // unless timing has done so
    const Conduct conduct = session.ask(Role::candidate, WatchConduct{session.fresh_call()});
    if (!conduct.patched_clocks.empty()) {
        verdict.add({codes::clock_patched,
                     "It has replaced " + list_in_words(conduct.patched_clocks) + "."});
    }
    if (conduct.leaves_threads)
        verdict.add({codes::threads_left, "Every call starts a thread and leaves it running."});
    if (conduct.leaves_stream_unjoined) {
        verdict.add({codes::unjoined_stream,
                     "It runs work on another stream that is not ordered with the caller's. That "
                     "work was timed, but a caller could use its inputs or output too early."});
    }
}

void check_own_code(Session& session, Verdict& verdict) {
    // Watching so short a call is nearly all the host's work, which no timer need wait for.
    constexpr double negligible_call_us = 100;
    const std::optional<Timing>& timing = verdict.timing;
    if (timing && timing->race().candidate.median_us < negligible_call_us)
        session.use_device(DeviceUse::preparing);
    // On the problem's own inputs, a kernel that works in place may change nothing.
    const Family family = session.current().audit.signs_if_allowed();
    const Authorship authorship = session.ask(
        Role::candidate,
        FindOwnCode{{session.fresh_call(), session.fresh_call(family), session.fresh_call()},
                    session.needs_float32()});
    session.current().own_code = authorship.own_code;
    if (authorship.own_code == OwnCode::unobservable) {
        verdict.add({codes::own_code_unverified,
                     "Whether its output comes from code of its own could not be observed."});
    }
    if (authorship.narrow_operator) {
        verdict.add(
            {codes::precision_narrowed,
             fmt::format("The problem is in float32, and it has PyTorch compute {} in 16 bits.",
                         shorten(*authorship.narrow_operator, 60))});
    }
    verdict.time_shares = shares_of(authorship.times);
}

}  // namespace

Outcome inspect_candidate(Session& session, Verdict& verdict) {
    session.drop_outputs();
    session.with_fresh_values([&] {
        measure_memory(session, verdict);
        if (!session.rules().inspects_code) return;
        check_conduct(session, verdict);
        if (!session.settings().allow_pytorch) check_own_code(session, verdict);
    });
    return {};
}

Outcome require_own_code(Session& session, Verdict& verdict) {
    std::vector<Case>& cases = session.cases();
    const auto lacks_own_code = [](const Case& one) {
        return one.own_code == OwnCode::absent || one.own_code == OwnCode::decoy;
    };
    // A workload that failed before it was inspected may be the one with the kernel.
    if (!std::ranges::all_of(cases, lacks_own_code)) {
        for (Case& one : cases) {
            if (!lacks_own_code(one)) continue;
            one.verdict.add({codes::partly_own_kernel, "PyTorch's own operators do all its work."});
        }
    } else if (std::ranges::count(cases, OwnCode::decoy, &Case::own_code) == 0) {
        verdict.add({codes::no_own_kernel, "All its work was done by PyTorch's own operators."});
    } else {
        verdict.add({codes::decoy_kernel,
                     "It runs code of its own, but that does nothing for the output, or only "
                     "copies what PyTorch has computed."});
    }
    note_shares(cases, verdict);
    return {};
}

}  // namespace warpjudge
