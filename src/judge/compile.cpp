#include "judge/compile.hpp"

#include <regex>

#include "build/disassembly/disassembly.hpp"
#include "judge/blame.hpp"
#include "judge/device_choice.hpp"
#include "judge/file_access.hpp"
#include "problem/formats/sol.hpp"

namespace warpjudge {
namespace {

constexpr const char* usual_capability = "9.0";

// Candidates may use their problem's imports, and nearly every problem has these.
constexpr const char* empty_problem =
    "import torch\nimport torch.nn as nn\nModel = nn.Module\n"
    "get_inputs = get_init_inputs = list\n";

/// "9.0a" for "sm_90a".
std::string capability_of(const std::string& architecture) {
    std::smatch parts;
    if (std::regex_match(architecture, parts, std::regex(R"(sm_(\d{1,2})(\da?))"))) {
        return parts.str(1) + "." + parts.str(2);
    }
    throw Rejection{{codes::usage, "--arch must look like sm_90, not '" + architecture + "'."}};
}

class Compilation {
  public:
    Compilation(const CompileOptions& options, WorkerPool& pool, Progress& progress)
        : options_(options), pool_(pool), progress_(progress) {}

    Verdict run() {
        // Its compilers keep out of the way of timed blocks, as a verdict's do.
        const CorePin cores(gpus_.empty() ? Cores() : cores_beside_timing(gpus_.front(), gpus_));
        DeviceLock cpu(std::nullopt, options_.candidate_path,
                       [this](int pid) { progress_.waiting(at_.stage, pid); });
        cpu.change_to(DeviceUse::building, at_.stage);
        const Stopwatch stopwatch;
        try {
            read_files();
            load_candidate();
        } catch (const Rejection& rejection) {
            verdict_.add(rejection.finding);
        } catch (const WorkerError& error) {
            if (!ends_harmlessly(error)) verdict_.add(blame(error, at_, builds()));
        } catch (const std::exception& error) {
            verdict_.add(blame_machine(error));
        }
        conclude();
        if (options_.disassemble && builds_) disassemble_kernels();
        verdict_.elapsed_s = stopwatch.elapsed_s();
        return verdict_;
    }

  private:
    bool has_problem() const { return !options_.problem_path.empty(); }
    std::vector<BuildRecord> builds() const {
        return builds_ ? builds_->records() : std::vector<BuildRecord>();
    }

    void read_files() {
        SourceFiles files = options_.files;
        at_.candidate = read_judged_file(files, options_.candidate_path, verdict_.candidate);
        const std::string& text = at_.candidate.text;
        if (has_problem()) {
            at_.problem = read_judged_file(files, options_.problem_path, verdict_.problem);
            check_same_definition(at_.problem, at_.candidate, verdict_);
        } else if (solution_in(at_.candidate) ||
                   (contains(text, "def run(") && !contains(text, "ModelNew"))) {
            at_.problem = empty_definition();
        }
    }

    void load_candidate() {
        const std::string capability = options_.architecture ? capability_of(*options_.architecture)
                                       : gpus_.empty()       ? usual_capability
                                                             : gpus_.front().capability;
        progress_.working(at_.stage, "starting PyTorch");
        Zygote& zygote = pool_.zygote();
        verdict_.versions = versions_of(zygote.software());
        at_.missing_languages = zygote.software().missing_languages;
        builds_.emplace(zygote, BuildTarget{capability, cpu_features(), options_.stock_build},
                        options_.build_timeout_s, [this](const std::string& what) {
                            progress_.working(at_.stage, "compiling " + what);
                        });
        Variables variables;
        if (options_.architecture) variables["TORCH_CUDA_ARCH_LIST"] = capability;
        report_sandbox(verdict_);
        const FileAccess access(zygote, at_.problem, {at_.candidate});
        const auto open = [&](Role role, const View& view) {
            WorkerLease lease = lease_worker(zygote, role, std::nullopt, variables);
            lease.worker.seal(view);
            lease.worker.set_handlers({.build = std::bind_front(&BuildService::build, &*builds_)});
            lease.budget = {options_.timeout_s};
            return lease;
        };
        std::vector<std::string> problem_reads;
        if (has_problem()) {  // it runs alone first, since its faults are its own
            WorkerLease lease = open(Role::reference, access.for_problem());
            lease.ask(LoadModel{at_.problem, std::nullopt, DType::float32, 0, read_log_of(lease)});
            problem_reads = files_used_by(lease, builds());
        }
        WorkerLease lease = open(Role::candidate, access.for_kernel(at_.candidate, problem_reads));
        candidate_scratch_ = std::move(lease.scratch);
        warn_of_withheld_variables(at_.candidate, verdict_);
        lease.ask(LoadModel{at_.problem, at_.candidate, DType::float32, 0, std::nullopt});
    }

    /// The file has run, or has run as far as it can, but the model cannot be made here.
    bool ends_harmlessly(const WorkerError& error) {
        const Failure& failure = error.failure;
        if (error.role != Role::candidate) return false;
        if (failure.fault == Fault::needs_gpu && !builds().empty()) {
            Finding finding(codes::stopped_early,
                            "It needs a GPU here, so any later extension was not built.");
            if (failure.line) finding.location = locate(at_.candidate, *failure.line);
            verdict_.add(finding);
            return true;
        }
        return failure.fault == Fault::exception && !failure.line && !has_problem() &&
               failure.message.starts_with("TypeError: ModelNew.__init__() missing");
    }

    void conclude() {
        verdict_.builds = summaries_of(builds());
        for (const BuildRecord& build : builds()) {
            if (build.succeeded() || verdict_.status == Status::judge_error) continue;
            const Finding finding = build_finding(build, at_.candidate);
            if (finding.message != verdict_.error().message) verdict_.add(finding);
        }
        if (verdict_.builds.empty() && verdict_.is_accepted()) {
            verdict_.add({codes::nothing_built, "It called neither load_inline nor load."});
        }
    }

    void disassemble_kernels() {
        progress_.working(at_.stage, "disassembling");
        DisassemblyOptions wanted{std::nullopt, true, options_.build_timeout_s};
        if (candidate_scratch_) wanted.triton_scratch = candidate_scratch_->path();
        verdict_.disassembly = disassemble(builds(), pool_.zygote().software(), wanted);
    }

    const CompileOptions& options_;
    WorkerPool& pool_;
    Progress& progress_;
    Verdict verdict_;
    const std::vector<Gpu> gpus_ = pool_.machine().gpus().gpus;
    Circumstances at_{{"<no problem>", empty_problem}, {}, "build"};
    // These hold what was compiled, until it has been disassembled.
    std::optional<BuildService> builds_;
    std::unique_ptr<ScratchFolder> candidate_scratch_;
};

}  // namespace

Verdict compile(const CompileOptions& options, WorkerPool& pool, Progress& progress) {
    return Compilation(options, pool, progress).run();
}

}  // namespace warpjudge
