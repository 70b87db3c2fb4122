#include "capture/capture.hpp"

#include <unistd.h>

#include "capture/model_process.hpp"
#include "capture/problem_file.hpp"
#include "hardware/device_lock.hpp"
#include "judge/ceilings.hpp"
#include "judge/device_choice.hpp"
#include "judge/judge.hpp"

namespace warpjudge {
namespace {

constexpr double most_share_unexplained = 0.15;
constexpr double most_share_idle = 0.2;
constexpr double most_share_waiting = 0.1;

struct NamedFunction {
    std::string path;
    std::string name;
};

NamedFunction find_function(const std::string& text) {
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos || colon + 1 == text.size())
        refuse(fmt::format(
            "Name the function that returns the model, as FILE.py:FUNCTION, not '{}'.", text));
    NamedFunction function{text.substr(0, colon), text.substr(colon + 1)};
    std::error_code unreadable;
    if (!fs::is_regular_file(function.path, unreadable))
        throw Rejection{{codes::unreadable_file, "There is no file " + function.path + "."}};
    return function;
}

/// Before the model is loaded, which may take minutes.
fs::path make_problem_folder(const fs::path& out) {
    fs::path folder = out / "problems";
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
    if (error) refuse(fmt::format("Cannot write to {}: {}.", folder.string(), error.message()));
    return folder;
}

class Capturer {
  public:
    Capturer(const CaptureOptions& options, Progress& progress)
        : options_(options),
          progress_(progress),
          function_(find_function(options.function)),
          folder_(make_problem_folder(options.folder)) {}

    Capture run() {
        begin("start", "importing PyTorch");
        gpu_ = choose_device(options_.device, judge_.pool(), record_).gpu;
        capture_.hardware = record_.hardware.value();
        finish();
        study_model();
        audit_problems();
        add_warnings();
        publish_file(options_.folder / "capture.json", dump(stored(capture_)) + "\n");
        return capture_;
    }

  private:
    void begin(const std::string& stage, const std::string& activity) {
        stage_ = stage;
        stage_time_ = {};
        progress_.working(stage, activity);
    }

    void finish() {
        record_.stages.push_back({stage_, stage_time_.elapsed_s()});
        progress_.finished(record_);
    }

    /// The model's process ends with this, so that the audits have the device's memory.
    void study_model() {
        DeviceLock lock(gpu_, "capture", [this](int pid) { progress_.waiting(stage_, pid); });
        const auto begin_using = [&](DeviceUse use, const char* stage,
                                     const std::string& activity) {
            begin(stage, activity);
            lock.change_to(use, stage);
            progress_.working(stage, activity);
        };
        if (gpu_) lock.reserve_memory(static_cast<double>(gpu_->memory_bytes));
        begin_using(DeviceUse::preparing, "load", "calling " + options_.function);
        ModelProcess model(gpu_);
        model
            .ask("load", {{"path", function_.path},
                          {"function", function_.name},
                          {"on_gpu", gpu_.has_value()},
                          {"keeps_modes", options_.keeps_modes}})
            .get_to(capture_.model);
        finish();

        begin_using(DeviceUse::running, "record", "following the calls of " + capture_.model);
        model.ask("record", {{"depth", options_.depth}});
        finish();

        begin_using(DeviceUse::undisturbed, "time", "timing the model and its modules");
        const Json times = model.ask("time", {{"budget_s", options_.timing_budget_s}});
        const auto ceilings = find_ceilings(judge_.pool().zygote(), gpu_, record_, [this] {
            progress_.working(stage_, "measuring the device's ceilings");
        });
        rank(times, ceilings);
        finish();

        begin_using(DeviceUse::running, "write", "");
        for (RankedModule& module : capture_.modules) {
            if (capture_.problem_count() < options_.top) write_problem(model, module);
        }
        finish();
    }

    void rank(const Json& times, const std::optional<Ceilings>& ceilings) {
        const auto modules = times.at("modules").get<std::vector<TimedModule>>();
        times.at("model_us").get_to(capture_.model_us);
        times.at("call_us").get_to(capture_.call_us);
        times.at("waiting_share").get_to(waiting_share_);
        capture_.modules = rank_modules(modules, ceilings);
        capture_.left = time_left_by(modules);
        for (const RankedModule& module : capture_.modules) capture_.parts_us += module.own_us;
        for (const LeftTime& left : capture_.left) capture_.parts_us += left.own_us;
    }

    void write_problem(ModelProcess& model, RankedModule& module) {
        progress_.working(stage_, module.name);
        const std::vector<size_t> workloads = choose_problem_workloads(module);
        if (workloads.empty()) return;
        const fs::path path = folder_ / (module.name + ".py");
        if (!may_be_replaced(path)) {
            module.problem = path;
            module.notes.push_back(path.string() + " has been edited, and was left as it is.");
            return;
        }
        const ScratchFolder drafts(cache_folder() / "scratch");
        std::optional<std::string> data;
        try {
            data = model
                       .ask("draft", {{"module", module.place},
                                      {"workloads", workloads},
                                      {"folder", drafts.path()},
                                      {"name", module.name}})
                       .get<std::optional<std::string>>();
        } catch (const ModelFailure& failure) {
            module.notes.push_back(fmt::format("It has no problem: {}.", failure.what()));
            return;
        }
        std::vector<fs::path>& files = written_[module.name] = {path};
        if (data && !fs::exists(folder_ / *data))
            publish_file(files.emplace_back(folder_ / *data), read_file(drafts.path() / *data));
        publish_file(path, with_checksum(read_file(drafts.path() / path.filename())));
        module.problem = path;
    }

    /// They are audited where they lie, since that decides which files they can read.
    void audit_problems() {
        begin("audit", "");
        size_t done = 0;
        for (RankedModule& module : capture_.modules) {
            const auto files = written_.find(module.name);
            if (files == written_.end()) continue;
            progress_.working(stage_,
                              fmt::format("{} ({} of {})", module.name, ++done, written_.size()));
            CheckOptions audit;
            audit.device = capture_.hardware.device;
            audit.problem_path = module.problem.value();
            Progress quiet;
            const Verdict verdict = judge_.audit(audit, quiet);
            if (verdict.is_accepted()) continue;
            module.notes.push_back("Its problem failed the audit, and was removed: " +
                                   verdict.error().message);
            module.problem.reset();
            for (const fs::path& file : files->second) fs::remove(file);
        }
        finish();
    }

    void add_warnings() {
        std::vector<std::string>& warnings = capture_.warnings;
        for (const Finding& finding : record_.findings) warnings.push_back(finding.message);
        if (waiting_share_ > most_share_waiting) {
            warnings.push_back(fmt::format(
                "The model waited for a core during {} of its timing, so the ranking is unsure. "
                "Try again when the machine is quiet.",
                format_percent(waiting_share_)));
        } else if (std::abs(capture_.parts_us / capture_.model_us - 1) > most_share_unexplained) {
            warnings.emplace_back(
                "The modules' times do not add up to the model's, so the ranking is unsure. Try "
                "again when the machine is quiet, or raise --timing-budget.");
        }
        if (const double idle = 1 - capture_.model_us / capture_.call_us; idle > most_share_idle) {
            warnings.push_back(fmt::format(
                "The GPU waits for the host during {} of a call, which takes {}. These savings "
                "show in full only under CUDA graphs or with larger inputs. Until then, fewer "
                "launches count for more.",
                format_percent(idle), format_duration(capture_.call_us)));
        }
    }

    const CaptureOptions& options_;
    Progress& progress_;
    const NamedFunction function_;
    const fs::path folder_;
    Judge judge_{{.jobs = 1, .keep_warm = false}};
    std::optional<Gpu> gpu_;
    Verdict record_;  ///< of the machine, the stages and their findings, as `Progress` takes them
    std::string stage_;
    Stopwatch stage_time_;
    double waiting_share_ = 0;
    std::map<std::string, std::vector<fs::path>> written_;  ///< new files, by the module's name
    Capture capture_;
};

}  // namespace

size_t Capture::problem_count() const {
    return std::ranges::count_if(modules, [](const auto& one) { return one.problem.has_value(); });
}

Capture capture_model(const CaptureOptions& options, Progress& progress) {
    try {
        return Capturer(options, progress).run();
    } catch (const ModelFailure& failure) {
        throw Rejection{{codes::reference_failed,
                         fmt::format("The model of {} cannot be captured: {}", options.function,
                                     failure.what()),
                         "It has to run on the arguments that the function returns with it."}};
    }
}

}  // namespace warpjudge
