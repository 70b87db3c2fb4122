#include "export/survey.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "hardware/device_lock.hpp"
#include "judge/device_choice.hpp"
#include "judge/file_access.hpp"
#include "problem/seeds.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_shipped_bytes = size_t{256} << 20;

/// A worker takes only problems, and gives their builds the judge's cache. So the survey is one.
Source survey_program(const fs::path& folder) {
    return {"<export>", fmt::format("from torch.nn import Module as Model\n"
                                    "from warpjudge._export import survey\n"
                                    "survey.main({})\n"
                                    "get_inputs = get_init_inputs = list\n",
                                    dump(Json(folder.string())))};
}

Json survey_request(const Request& request, const Verdict& accepted, const std::string& name,
                    const std::optional<Gpu>& gpu, const WorkerLease& lease) {
    const Settings& settings = request.settings;
    const Seeds seeds(settings.seed.value(), settings.rules().upstream_seeds);
    std::vector<uint64_t> input_seeds(settings.trials);
    for (size_t trial = 0; trial < settings.trials; ++trial)
        input_seeds[trial] = seeds.inputs(trial);
    std::vector<std::string> workloads;
    for (const WorkloadResult& workload : accepted.workloads) {
        if (workload.status == Status::accepted) workloads.push_back(workload.id);
    }
    return {{"name", name},
            {"problem", request.problem},
            {"candidate", request.candidate},
            {"setting",
             {{"precision", settings.cast_type()},
              {"allows_tf32", settings.precision == "tf32"},
              {"on_gpu", gpu.has_value()},
              {"seed", seeds.construction()},
              {"draws_on_cpu", settings.bound().as_upstream},
              {"weight_gain", 1}}},
            {"seeds", input_seeds},
            {"workloads", workloads},
            {"backward", settings.backward},
            {"random", accepted.audit && accepted.audit->random},
            {"capability", gpu ? std::optional(gpu->capability) : std::nullopt},
            {"read_log", read_log_of(lease)}};
}

KernelSurvey read_answer(const fs::path& folder) {
    const Json answer =
        Json::parse(read_left_file(folder / "answer.json", most_shipped_bytes).value());
    if (answer.contains("refusal")) throw CannotExport(answer.at("refusal").get<std::string>());
    return answer.get<KernelSurvey>();
}

/// A worker has named these, so each is read as far as that worker could have read it.
void read_shipped_files(KernelSurvey& survey, const std::vector<std::string>& used,
                        const FileAccess& access) {
    const View installed = access.for_kernel({}, {});
    size_t bytes = 0;
    for (const std::string& path : used) {
        const std::string normal = fs::path(path).lexically_normal();
        if (survey.files.contains(normal) || std::ranges::count(survey.input_files, path) > 0)
            continue;
        // With the sandbox off every view holds everything.
        const auto is_in = [&](const std::string& folder) { return lies_in(normal, folder); };
        if (std::ranges::any_of(survey.installed, is_in)) continue;
        if (!installed.holds("/") && installed.holds(real_path_of(path))) continue;
        auto contents = access.for_problem().read(path, most_shipped_bytes - bytes + 1);
        if (!contents) continue;
        bytes += contents->size();
        if (bytes > most_shipped_bytes) {
            throw CannotExport(fmt::format("with {}, the files that it reads hold over {}", path,
                                           format_bytes(most_shipped_bytes)));
        }
        survey.files[normal] = std::move(*contents);
    }
}

}  // namespace

KernelSurvey survey_kernel(WorkerPool& pool, const Request& request, const Verdict& accepted,
                           const std::string& name, Progress& progress) {
    const Settings& settings = request.settings;
    const std::string stage = "export";
    Verdict unused;
    const std::optional<Gpu> gpu = choose_device(settings.device, pool, unused).gpu;
    const FileAccess access(pool.zygote(), request.problem, {request.candidate.value()});
    DeviceLock lock(gpu, request.candidate->path, [&](int pid) { progress.waiting(stage, pid); });
    lock.change_to(DeviceUse::running, stage);
    progress.working(stage, "noting what was judged");
    BuildService builds(
        pool.zygote(),
        {gpu ? std::optional(gpu->capability) : std::nullopt, cpu_features(), settings.stock_build},
        settings.build_timeout_s, [](const std::string&) {});
    WorkerLease lease = lease_worker(pool.zygote(), Role::candidate, gpu);
    const fs::path folder = lease.scratch->path();
    write_file(folder / "request.json", dump(survey_request(request, accepted, name, gpu, lease)));
    lease.worker.seal(access.for_problem());
    lease.worker.set_handlers({.build = std::bind_front(&BuildService::build, &builds)});
    // It does less than the verdict did, but all in one question.
    lease.budget = {settings.timeout_s + accepted.elapsed_s};
    try {
        lease.ask(
            LoadModel{survey_program(folder), std::nullopt, std::nullopt, 0, read_log_of(lease)});
    } catch (const WorkerError& error) {
        // A failure after its first answer only shows that the kernel cannot be in a CUDA graph.
        if (!fs::exists(folder / "answer.json"))
            throw CannotExport("running it once more failed with " + error.failure.message);
    }
    KernelSurvey survey = read_answer(folder);
    read_shipped_files(survey, files_used_by(lease, builds.records()), access);
    return survey;
}

}  // namespace warpjudge
