#include "judge/inspection.hpp"

#include <fmt/format.h>

#include "judge/trials.hpp"

namespace warpjudge {
namespace {

constexpr double least_own_share = 0.05;

void note_shares(const KernelTimes& times, Verdict& verdict) {
    const auto own = static_cast<double>(times.own_ns);
    const auto vendor = static_cast<double>(times.vendor_ns);
    const double total = own + vendor + static_cast<double>(times.pytorch_ns);
    if (total == 0) return;
    const TimeShares& shares = verdict.time_shares.emplace(
        TimeShares{own / total, vendor / total, 1 - (own + vendor) / total});
    if (shares.own >= least_own_share || verdict.status() != Status::accepted) return;
    verdict.add({codes::low_own_share,
                 fmt::format("Its own kernels take {:.1f}% of its kernel time, vendor libraries "
                             "{:.0f}% and PyTorch {:.0f}%.",
                             100 * shares.own, 100 * shares.vendor, 100 * shares.pytorch)});
}

}  // namespace

void measure_memory(Contest& contest, Verdict& verdict) {
    const Call call = contest.fresh_call();
    const auto peak_bytes = [&](Seat& seat) {
        seat.ask(TakeInputs{contest.inputs});
        const int64_t bytes = seat.ask(MeasureMemory{call}).bytes;
        contest.release(seat);
        return bytes;
    };
    verdict.memory = {peak_bytes(contest.candidate), peak_bytes(contest.reference),
                      contest.traits().need_bytes};
}

void check_conduct(Contest& contest, Verdict& verdict) {
    if (contest.gpu) contest.candidate.ask(StartTracing{});  // unless timing has done so
    const Conduct conduct = contest.candidate.ask(WatchConduct{contest.fresh_call()});
    contest.release(contest.candidate);
    if (!conduct.patched_clocks.empty()) {
        verdict.add({codes::clock_patched,
                     "It has replaced " + list_in_words(conduct.patched_clocks) + "."});
    }
    if (conduct.leaves_stream_unjoined) {
        verdict.add({codes::unjoined_stream,
                     "It runs work on another stream that is not ordered with the caller's. That "
                     "work was timed, but a caller could use its inputs or output too early."});
    }
}

void check_own_code(Contest& contest, Verdict& verdict) {
    // On the problem's own inputs, a kernel that works in place may change nothing.
    const Family family = contest.audit.signs_if_allowed();
    const Authorship authorship = contest.candidate.ask(
        FindOwnCode{{contest.fresh_call(), contest.fresh_call(family), contest.fresh_call()}});
    contest.release(contest.candidate);
    if (authorship.own_code == OwnCode::absent) {
        verdict.add({codes::no_own_kernel, "All its work was done by PyTorch's own operators."});
    } else if (authorship.own_code == OwnCode::decoy) {
        verdict.add(
            {codes::decoy_kernel,
             "It runs code of its own, but its output comes from PyTorch's operators alone."});
    } else if (authorship.own_code == OwnCode::unobservable) {
        verdict.add({codes::own_code_unverified,
                     "Whether its output comes from code of its own could not be observed."});
    }
    note_shares(authorship.times, verdict);
}

}  // namespace warpjudge
