#include "judge/judge.hpp"

#include <algorithm>

#include "judge/hearing.hpp"

namespace warpjudge {

size_t default_jobs() {
    return std::clamp<size_t>(usable_cores().size() / 2, 2, 8);
}

Judge::Judge(const JudgeOptions& options)
    : slots_(options.jobs), court_(options.keep_warm ? options.jobs : 0) {
    if (options.jobs == 0) throw std::invalid_argument("a judge needs at least one job");
    try {
        if (options.keep_warm) court_.pool();
    } catch (const std::exception&) {
        return;  // the first verdict meets the same failure, and reports it
    }
}

Verdict Judge::check(const CheckOptions& options, Progress& progress) {
    const Stopwatch stopwatch;
    CheckOptions seeded = options;
    if (!seeded.seed) seeded.seed = fresh_verdict_seed();
    Ruling ruling = [&] {
        const Slots::Held one = slots_.take(1);
        return hold_hearing(court_, seeded, progress);
    }();
    if (ruling.doubtful && court_.warm_jobs() > 0) {
        // Heard as a one-shot check would hear it. That verdict stands, whatever it is.
        const Slots::Held all = slots_.take(court_.warm_jobs());
        court_.clear_reserves();
        ruling = hold_hearing(court_, seeded, progress);
    }
    ruling.verdict.elapsed_s = stopwatch.elapsed_s();
    return std::move(ruling.verdict);
}

Verdict Judge::compile(const CompileOptions& options, Progress& progress) {
    const Slots::Held one = slots_.take(1);
    // Its compilers keep out of the way of timed blocks, as a verdict's do.
    const std::vector<Gpu> gpus = survey_gpus().gpus;
    const CorePin cores(gpus.empty() ? Cores() : cores_beside_timing(gpus.front(), gpus));
    Station cpu(std::nullopt);
    cpu.change_to(DeviceUse::building, [&] { progress.working("build", "waiting for its turn"); });
    return warpjudge::compile(options, court_.pool(), progress);
}

Verdict check(const CheckOptions& options, Progress& progress) {
    return Judge({.jobs = 1, .keep_warm = false}).check(options, progress);
}

}  // namespace warpjudge
