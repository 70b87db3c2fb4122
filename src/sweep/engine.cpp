#include "sweep/engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "cluster/cluster.hpp"
#include "judge/device_choice.hpp"
#include "judge/file_access.hpp"
#include "scores/export.hpp"
#include "scores/table.hpp"
#include "sweep/dispatch.hpp"
#include "sweep/run_folder.hpp"
#include "sweep/run_text.hpp"
#include "sweep/sbatch_options.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t usual_descriptors = 1024;
constexpr size_t descriptors_an_episode = 8;  // its record, its permits and a connection

bool submits(const EngineOptions& options) {
    return options.engine == "slurm" && !options.one_of_tasks;
}

/// On a cluster `auto` means a GPU, whatever the machine at hand has. A Ray cluster is asked, but
/// not in a dry run.
bool wants_gpu(const EngineOptions& options) {
    using Kind = DeviceRequest::Kind;
    std::set<Kind> kinds;
    for (const std::string& name : split(options.device, ','))
        kinds.insert(parse_device(name).kind);
    if (kinds.size() != 1)
        refuse("--device must be auto, cpu, cuda or a list such as cuda:0,cuda:2.");
    if (!kinds.contains(Kind::automatic)) return kinds.contains(Kind::cuda);
    const bool is_elsewhere = options.engine == "slurm" ||
                              (options.engine == "ray" && environment_variable("RAY_ADDRESS"));
    return is_elsewhere || !survey_gpus().gpus.empty();
}

/// Throws Rejection if one is not there.
std::vector<std::string> local_devices(const Plan& plan, const EngineOptions& options) {
    if (!wants_gpu(options)) return {"cpu"};
    const GpuSurvey survey = survey_gpus();
    std::set<size_t> indices;
    if (contains(options.device, ":")) {
        for (const std::string& name : split(options.device, ','))
            indices.insert(parse_device(name).index);
    } else {
        const size_t count = std::min(survey.gpus.size(), plan.most_gpus.value_or(SIZE_MAX));
        while (indices.size() < std::max<size_t>(count, 1)) indices.insert(indices.size());
    }
    std::vector<std::string> devices;
    for (const size_t index : indices) {
        Verdict unused;
        choose_gpu({DeviceRequest::Kind::cuda, index}, survey, std::nullopt, unused);
        devices.push_back(fmt::format("cuda:{}", index));
    }
    return devices;
}

void play_here(const Plan& plan, const EngineOptions& options, Ledger& ledger, Watcher& watcher) {
    const std::vector<std::string> devices = local_devices(plan, options);
    const size_t jobs = options.jobs.value_or(
        std::clamp<size_t>(usable_cores().size() / 2 / devices.size(), 2, default_jobs()));
    watcher.say(fmt::format("Judging on {}.", fmt::join(devices, ", ")));
    // One for each device, since a judge stops all its verdicts to retry a doubtful one.
    std::deque<Judge> judges;
    while (judges.size() < devices.size()) judges.emplace_back(JudgeOptions{.jobs = jobs});

    // A task takes only its part, or the first to start would leave the others' GPUs idle.
    const size_t tasks = options.one_of_tasks.value_or(1);
    const std::optional<size_t> overall = overall_concurrency(plan, ledger);
    // Those beyond the jobs build while they wait for a GPU. On the CPU that would gain nothing.
    const size_t usual_at_once = jobs * devices.size() * (wants_gpu(options) ? 2 : 1);
    const Shift shift{
        devices.size(), overall ? (*overall + tasks - 1) / tasks : usual_at_once,
        !options.one_of_tasks, [&](size_t item, size_t device, EpisodeListener& listener) {
            RealServices services(judges[device]);
            return plan.play(item, {services, std::bind_front(&Judge::check, &judges[device]),
                                    devices[device], listener});
        }};
    allow_descriptors(usual_descriptors + descriptors_an_episode * shift.most_at_once);
    dispatch(plan, shift, ledger, watcher);
}

/// The models are asked from here, and the records are written here. Only the judging is not.
void play_on_ray(const Plan& plan, cluster::Cluster& ray, Ledger& ledger, Watcher& watcher) {
    watcher.say(fmt::format("Judging on {}.", ray.description()));
    const std::optional<size_t> overall = overall_concurrency(plan, ledger);
    Shift shift;
    shift.most_at_once = overall.value_or(1);
    if (!overall) shift.most_now = [&ray] { return ray.jobs() * cluster::orders_per_job; };
    shift.play = [&](size_t item, size_t /*device*/, EpisodeListener& listener) {
        // Models are compared on each problem, so all its items meet one model of GPU.
        cluster::ClusterServices services(ray, plan.items[item].problem);
        return plan.play(item,
                         {services, std::bind_front(&cluster::ClusterServices::check, &services),
                          ray.device(), listener});
    };
    allow_descriptors(usual_descriptors + descriptors_an_episode * plan.items.size());
    dispatch(plan, shift, ledger, watcher);
}

Submission submission_of(const EngineOptions& options) {
    std::string command_line = read_file("/proc/self/cmdline");
    command_line.pop_back();
    const std::vector<std::string> words = split(command_line, '\0');
    return {options.slurm, wants_gpu(options), !options.detach, {words.begin() + 1, words.end()}};
}

void preview(Plan& plan, const EngineOptions& options) {
    check_run_folder(plan);
    const Ledger ledger(plan);
    for (const Lane& lane : plan.lanes) {
        if (lane.obstacle) plan.notes.push_back(lane.name + ": " + *lane.obstacle);
    }
    std::vector<std::string> devices;
    std::vector<std::string> sbatch;
    if (ledger.playable() > 0 && submits(options)) {
        sbatch = sbatch_arguments(plan, submission_of(options),
                                  useful_tasks(plan, ledger, options.slurm.tasks));
    } else if (ledger.playable() > 0 && options.engine == "local") {
        try {
            devices = local_devices(plan, options);
            require_hidden_files();
        } catch (const Rejection& lack) {
            plan.notes.push_back(lack.finding.message);  // the plan may be for another machine
        }
    }
    if (options.json) {
        OrderedJson json = summary_json(plan, ledger);
        json.update({{"devices", devices}, {"sbatch", sbatch}, {"plan", items_json(plan, ledger)}});
        return print(dump(json) + "\n");
    }
    print(opening_text(plan, ledger, Terminal::of_stdout()) + "\n" + lanes_text(plan, ledger));
    if (!devices.empty()) print(fmt::format("\nIt would judge on {}.\n", fmt::join(devices, ", ")));
    if (options.engine == "ray" && ledger.playable() > 0) print("\nIt would judge on Ray.\n");
    if (!sbatch.empty())
        print(printable(fmt::format("\nIt would run: sbatch {}\n", fmt::join(sbatch, " "))));
}

/// So that a mistake is found now, and not in the morning.
void refuse_what_cannot_start(const Plan& plan, const EngineOptions& options) {
    check_run_folder(plan);
    const Ledger ledger(plan);
    for (size_t i = 0; i < plan.lanes.size(); ++i) {
        const Lane& lane = plan.lanes[i];
        if (lane.obstacle && ledger.counts(i).open > 0)
            refuse(lane.name + ": " + *lane.obstacle, "Export the key, or take the model out.");
    }
    if (ledger.playable() == 0 || submits(options) || options.engine == "ray") return;
    require_hidden_files();
    local_devices(plan, options);
}

/// Returns the id of Slurm's job, if there was one.
std::optional<std::string> work(const Plan& plan, const EngineOptions& options, Ledger& ledger,
                                Watcher& watcher, cluster::Cluster* ray = nullptr) {
    if (ledger.playable() == 0) return std::nullopt;
    if (submits(options)) return run_on_slurm(plan, submission_of(options), ledger, watcher);
    if (ray != nullptr) {
        play_on_ray(plan, *ray, ledger, watcher);
    } else {
        play_here(plan, options, ledger, watcher);
    }
    return std::nullopt;
}

int run_task(const Plan& plan, const EngineOptions& options) {
    Ledger ledger(plan);
    RunDisplay log(plan, ledger, Terminal());
    work(plan, options, ledger, log);
    report_stopped_lanes(plan, ledger);
    if (const size_t left = ledger.playable(); left > 0)
        log.say(fmt::format("Other processes hold, or have the turn for, the {} left.",
                            count_of(left, "item")));
    return 0;
}

int run_to_end(const Plan& plan, const EngineOptions& options, cluster::Cluster* ray,
               const std::function<Addendum()>& conclude) {
    const Terminal terminal = Terminal::of_stdout();
    Ledger ledger(plan);
    if (!options.json) print(opening_text(plan, ledger, terminal));
    RunDisplay display(plan, ledger, options.json ? std::nullopt : std::optional(terminal));
    const std::optional<std::string> job = work(plan, options, ledger, display, ray);
    display.erase_bar();

    OrderedJson json = summary_json(plan, ledger);
    for (const std::string& news : display.news()) json["notes"].push_back(news);
    json["slurm_job"] = job;
    std::string text = "For the results, run the same command without --detach.\n";
    const bool is_over = !job || !options.detach;
    if (is_over) {
        const Addendum addendum = conclude ? conclude() : Addendum();
        const Run run = read_run(plan.folder);
        const Scores scores = score(run.episodes);
        json.update(addendum.json);
        json["scores"] = to_json(run, scores)["models"];
        text = "\n" + to_text(scores) + addendum.text + closing_text(plan, ledger, terminal);
    }
    print(options.json ? dump(json) + "\n" : text);
    const bool is_whole = ledger.counts().ended == plan.items.size();
    return is_whole || !is_over ? 0 : exit_code_of(Status::judge_error);
}

std::unique_ptr<cluster::Cluster> join_ray(const EngineOptions& options) {
    if (options.engine != "ray" || options.dry_run) return nullptr;
    cluster::ClusterOptions asked = options.ray;
    asked.device = options.device;
    asked.jobs = options.jobs;
    return std::make_unique<cluster::Cluster>(asked);
}

}  // namespace

int carry_out(Plan plan, const EngineOptions& options, const std::function<Addendum()>& conclude) {
    if (plan.folder.empty()) refuse("--out needs a folder's name.");
    const std::unique_ptr<cluster::Cluster> ray = join_ray(options);
    const bool on_gpu = ray ? ray->device() == "cuda" : wants_gpu(options);
    plan.terms[scopes::run]["device"] = on_gpu ? "cuda" : "cpu";
    if (const auto ignored = SbatchOptions(options.slurm.options).ignored();
        submits(options) && !ignored.empty()) {
        plan.notes.push_back(
            fmt::format("Not passed to sbatch, since the job could not be followed: {}.",
                        fmt::join(ignored, ", ")));
    }
    if (options.dry_run) {
        preview(plan, options);
        return 0;
    }
    try {
        refuse_what_cannot_start(plan, options);
        open_run_folder(plan);
        return options.one_of_tasks ? run_task(plan, options)
                                    : run_to_end(plan, options, ray.get(), conclude);
    } catch (const std::system_error& error) {
        throw Rejection{{codes::judge_failed, fmt::format("The run has stopped: {}.", error.what()),
                         "Nothing is lost. Mend that, and the same command goes on from here."}};
    }
}

}  // namespace warpjudge::sweep
