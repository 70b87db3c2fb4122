#include "judge/early_build.hpp"

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "hardware/device_lock.hpp"
#include "problem/formats/sol.hpp"
#include "protocol/contestant.hpp"

namespace warpjudge {
namespace {

// For the files' own work. One that takes longer builds when it is really loaded.
constexpr double early_patience_s = 5;

bool shows_it_cannot_compile(const WorkerError& error, const std::vector<BuildRecord>& builds) {
    const Fault fault = error.failure.fault;
    if (error.role == Role::builder) return fault == Fault::timed_out;
    return fault == Fault::syntax_error || fault == Fault::undefined_symbol ||
           (fault == Fault::build_error && !builds.empty() && !builds.back().errors.empty());
}

/// A model can take long to construct, so that is done only for a build that is still to come.
size_t least_builds_in(std::string_view text) {
    constexpr std::string_view call = "load_inline(";
    size_t count = 0;
    for (size_t at = text.find(call); at != std::string_view::npos; at = text.find(call, at + 1))
        ++count;
    return std::max<size_t>(count, 1);
}

}  // namespace

std::vector<BuildSummary> EarlyBuild::summaries_with(const std::vector<BuildRecord>& later) const {
    std::vector<BuildRecord> merged = later;
    for (BuildRecord& build : merged) {
        const auto early = std::ranges::find_if(builds, [&](const BuildRecord& one) {
            return one.succeeded() && one.library.path == build.library.path;
        });
        if (early != builds.end()) build = *early;
    }
    return summaries_of(merged);
}

EarlyBuild build_early(Zygote& zygote, Admission& admission, const Request& request,
                       const std::optional<Gpu>& gpu, Progress& progress) {
    using Step = RunForBuilds::Step;
    const Settings& settings = request.settings;
    const Source& candidate = request.candidate.value();
    const auto capability = gpu ? std::optional(gpu->capability) : std::nullopt;
    const std::string key =
        sha256_hex(dump(Json{candidate.text, capability, settings.stock_build}));
    if (admission.has_built(key)) return {};

    const FileAccess access(zygote, request.problem, request.kernels());
    const Stopwatch stopwatch;
    // Any other is only parsed, since its imports may be slow and would have to be repeated.
    std::optional<Bundle> solution = solution_in(candidate);
    const bool may_build = (solution && solution->details["binding"] != "python") ||
                           contains(candidate.text, "cpp_extension") ||
                           contains(candidate.text, "load_inline");
    std::optional<Slots::Held> slot;
    if (may_build) slot.emplace(admission.build_slots(), 1);
    DeviceLock lock(gpu, request.label(), [&](int pid) { progress.waiting("build", pid); });
    lock.change_to(DeviceUse::building, "build");
    BuildService service(
        zygote, {capability, cpu_features(), settings.stock_build}, settings.build_timeout_s,
        [&](const std::string& name) { progress.working("build", "compiling " + name); });
    EarlyBuild result;
    std::optional<WorkerLease> lease;
    bool is_candidates_turn = false;
    try {
        lease = lease_worker(zygote, Role::candidate, std::nullopt);
        lease->worker.seal(access.for_kernel(candidate, {}));
        lease->worker.set_handlers({.build = [&](const RequestBuild& build) {
            if (contains(dump(Json(build.extension)), lease->scratch->path().string()))
                throw ProtocolError("no other worker could use a build of these files");
            return service.build(build);
        }});
        lease->budget = {std::min(settings.timeout_s, early_patience_s)};
        lease->ask(
            RunForBuilds{Step::problem, request.problem, capability,
                         request.on_file_read ? std::optional(read_log_of(*lease)) : std::nullopt});
        is_candidates_turn = true;
        lease->ask(RunForBuilds{may_build ? Step::candidate : Step::syntax, candidate});
        if (may_build && service.records().size() < least_builds_in(candidate.text))
            lease->ask(RunForBuilds{Step::constructor, {}});
    } catch (const WorkerError& error) {
        if (is_candidates_turn && shows_it_cannot_compile(error, service.records()))
            result.failure = error;
    }
    result.builds = service.records();
    result.elapsed_s = stopwatch.elapsed_s();
    const auto reads_files = [](const BuildRecord& one) { return !one.report.user_files.empty(); };
    // The key says nothing of other files, which may be edited next.
    if (!result.failure && std::ranges::none_of(result.builds, reads_files))
        admission.note_built(key);
    if (result.failure && request.on_file_read) {
        std::ranges::for_each(files_used_by(*lease, result.builds), request.on_file_read);
    }
    return result;
}

}  // namespace warpjudge
