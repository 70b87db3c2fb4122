#include "profile/profile.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

std::optional<Evidence> evidence_in(const Observation& seen, const Verdict& verdict) {
    const Timing& timing = seen.timing;
    if (!seen.floor || !seen.candidate) return std::nullopt;
    if (seen.floor->is_known() && !timing.speed_of_light) return std::nullopt;  // it skips the work
    const bool on_gpu = timing.device.has_value();
    return Evidence{
        timing.race().candidate.median_us, on_gpu, *seen.floor, *seen.candidate,
        on_gpu && (timing.timer == TimedBy::call || verdict.has(codes::host_time_counted))};
}

Race with_sides_swapped(Race race) {
    std::swap(race.candidate, race.reference);
    if (const auto was = race.speedup)
        race.speedup = {1 / was->ratio, {1 / was->interval.high, 1 / was->interval.low}};
    return race;
}

Timing times_with_sides_swapped(const Timing& was) {
    Timing timing;
    timing.timer = was.timer;
    timing.call = with_sides_swapped(was.call);
    if (was.device) timing.device = with_sides_swapped(*was.device);
    if (was.host) timing.host = {was.host->reference_us, was.host->candidate_us};
    return timing;
}

/// It is the earlier one that is judged now, so that whatever is wrong with it is found and named.
/// The candidate is known to run, and takes the reference's place in the races.
std::optional<Delta> compare_with_earlier(Judge& judge, CheckOptions rematch, const Request& first,
                                          Verdict& verdict, Progress& progress) {
    rematch.seed = first.settings.seed;
    rematch.stress = false;
    rematch.baseline.reset();
    rematch.save_failure.reset();
    Request request = read_request(rematch);
    request.profile = {wanted_metrics()};
    if (!first.judges_problem_itself) request.opponent = first.candidate;
    const Judgement earlier = judge.judge(request, progress);
    if (!earlier.observation) {
        verdict.add({codes::delta_unmeasured,
                     fmt::format("It could not be timed against {}, which is {}: {}",
                                 rematch.candidate_path, name_of(earlier.verdict.status),
                                 shorten(earlier.verdict.error().message, 200))});
        return std::nullopt;
    }
    return Delta{earlier.verdict.candidate.value(), earlier.verdict.status,
                 times_with_sides_swapped(earlier.observation->timing),
                 earlier.observation->candidate};
}

}  // namespace

Diagnosis diagnose(const Evidence& evidence) {
    return {find_bottleneck(evidence), find_hints(evidence), evidence.is_at_floor()};
}

Profile profile(Judge& judge, const ProfileOptions& options, Progress& progress) {
    const Stopwatch stopwatch;
    Profile result;
    Verdict& verdict = result.verdict;
    CheckOptions check = options.check;
    try {
        if (options.against_path)
            check.files.read(*options.against_path);  // before any work is done
    } catch (const Rejection& rejection) {
        verdict.add(rejection.finding);
        return result;
    }
    Request request = read_request(check);
    request.profile = {wanted_metrics(), options.disassemble};
    static_cast<Judgement&>(result) = judge.judge(request, progress);
    if (!result.observation) return result;
    if (const auto evidence = evidence_in(*result.observation, verdict))
        result.diagnosis = diagnose(*evidence);
    if (options.against_path) {
        check.candidate_path = *options.against_path;
        check.workloads = std::to_string(result.observation->workload_index + 1);
        result.delta = compare_with_earlier(judge, check, request, verdict, progress);
    }
    verdict.elapsed_s = stopwatch.elapsed_s();
    return result;
}

}  // namespace warpjudge
