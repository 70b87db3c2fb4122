#include "doctor/doctor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "base/text.hpp"
#include "build/disassembly/disassembler.hpp"
#include "build/toolchain.hpp"
#include "judge/compile.hpp"
#include "judge/device_choice.hpp"
#include "language/language.hpp"
#include "protocol/contestant.hpp"
#include "sandbox/settings.hpp"

namespace warpjudge {
namespace {

using Item = Checkup::Item;

// It has the flags that most candidates have, so that they find its precompiled headers made.
constexpr const char* trial_candidate = R"py(
from torch.utils.cpp_extension import load_inline
HOST = "torch::Tensor twice(torch::Tensor x) { return x * 2; }"
DEVICE = "__global__ void fill(float* x) { *x = 1; } void launch() { fill<<<1, 1>>>(nullptr); }"
cpp, cuda = ("torch::Tensor twice(torch::Tensor x);", DEVICE + HOST) if WITH_CUDA else (HOST, "")
module = load_inline(NAME, cpp, cuda, functions=["twice"], extra_cflags=["-O3"],
                     extra_cuda_cflags=["-O3"])
assert module.twice(torch.ones(1)) == 2
ModelNew = nn.Module
)py";

Item examine_cache() {
    try {
        return {"cache", true, cache_folder(), ""};
    } catch (const std::exception& error) {
        return {"cache", false, error.what(), "Set WARPJUDGE_CACHE."};
    }
}

Item examine_sandbox() {
    const SandboxReport& sandbox = sandbox_report();
    const std::string all =
        fmt::format("namespaces, Landlock {} and seccomp", sandbox.layers.landlock_abi);
    const bool by_choice = !sandbox.enabled || !sandbox_settings().without.empty();
    return {"sandbox", !sandbox.shortfall(), sandbox.shortfall().value_or(all),
            by_choice ? "Unset WARPJUDGE_SANDBOX and WARPJUDGE_SANDBOX_WITHOUT."
                      : "Use Linux 6.2 or later with Landlock, and allow unprivileged user "
                        "namespaces. docs/sandbox.md says how."};
}

Item examine(const char* name, const std::optional<Compiler>& compiler, const char* needed_for,
             const char* fix) {
    if (!compiler) return {name, false, fmt::format("needed for {}", needed_for), fix};
    return {name, true, fmt::format("{}: {}", compiler->path.string(), compiler->version), ""};
}

Item examine_disassembler(const Software& software) {
    std::string paths;
    for (const char* name : {"cuobjdump", "nvdisasm"}) {
        const auto path = find_binary_utility(name, software);
        if (!path)
            return {"disassembler", false, fmt::format("SASS needs {}", name), disassembler_fix};
        paths += (paths.empty() ? "" : ", ") + path->string();
    }
    return {"disassembler", true, paths, ""};
}

/// Triton and the compilers have items of their own.
Item examine_other_languages(const Software& software) {
    std::vector<std::string_view> installed;
    std::vector<std::string_view> missing;
    for (const Language& language : languages) {
        if (language.install.empty() || language.module == "triton") continue;
        (language.is_installed(software.missing_languages) ? installed : missing)
            .push_back(language.name);
    }
    std::string detail;
    if (!installed.empty()) detail = fmt::format("{}. ", fmt::join(installed, ", "));
    if (!missing.empty()) detail += fmt::format("Not installed: {}.", fmt::join(missing, ", "));
    return {"languages", missing.empty(), trim(detail),
            "Install those that your kernels use. A verdict that needs one says how."};
}

void examine_software(const Software& software, std::vector<Item>& items) {
    const auto for_builds = [](bool present) {
        return present ? "found" : "needed for load_inline";
    };
    items.push_back(
        {"PyTorch", true, fmt::format("{} on Python {}", software.torch, software.python), ""});
    items.push_back({"Triton", software.triton.has_value(),
                     software.triton.value_or("needed for Triton candidates"),
                     "pip install triton"});
    items.push_back(examine_other_languages(software));
    items.push_back(
        {"ninja", software.has_ninja, for_builds(software.has_ninja), "pip install ninja"});
    items.push_back({"Python.h", software.has_python_headers,
                     for_builds(software.has_python_headers), "apt install python3-dev"});
    items.push_back(
        examine("C++ compiler", find_host_compiler(), "load_inline", "apt install g++"));
    items.push_back(examine("nvcc", find_nvcc(), "CUDA candidates",
                            "Install the CUDA toolkit, or set CUDA_HOME."));
    items.push_back(examine_disassembler(software));
}

/// Builds and calls a small extension: one with a kernel, if this machine can build those.
Item examine_fast_build(WorkerPool& pool, Progress& progress) {
    const bool with_cuda = pool.zygote().software().torch_cuda && find_nvcc();
    CompileOptions options;
    options.candidate_path = "doctor.py";
    // The name is new every time, since a build from the cache would prove nothing.
    options.files.give(options.candidate_path,
                       fmt::format("NAME, WITH_CUDA = 'doctor_{:x}', {:d}{}",
                                   std::random_device()(), with_cuda, trial_candidate));
    const Verdict verdict = compile(options, pool, progress);
    Item item{"fast build", false, "",
              "Use a g++ and an nvcc that this PyTorch supports, and leave 2 GiB free for the "
              "cache. If PyTorch is newer than warpjudge, upgrade warpjudge."};
    const BuildSummary report = verdict.builds.empty() ? BuildSummary() : verdict.builds[0];
    if (!verdict.is_accepted()) {
        const Finding& error = verdict.error();
        item.detail = report.fallback_reason.value_or(error.message);
        if (error.is(codes::missing_tool)) item.fix = error.fix;
    } else if (report.rung != "light") {
        item.detail = "builds are slow: " + report.fallback_reason.value_or("");
    } else {
        item.present = true;
        item.detail = fmt::format("built a {} extension in {:.1f} s", with_cuda ? "CUDA" : "C++",
                                  verdict.builds[0].elapsed_s - verdict.builds[0].setup_s);
    }
    return item;
}

/// Says whether the first GPU can be judged on.
bool examine_gpus(Zygote& zygote, std::vector<Item>& items) {
    const GpuSurvey survey = survey_gpus();
    if (survey.gpus.empty()) {
        items.push_back({"GPU", false, survey.why_none,
                         "CUDA and Triton candidates need an NVIDIA GPU and its driver."});
    }
    for (const Gpu& gpu : survey.gpus) {
        items.push_back({"GPU", true,
                         fmt::format("cuda:{}, {}, capability {}, {} GiB, driver for CUDA {}",
                                     gpu.index, gpu.name, gpu.capability, gpu.memory_bytes >> 30,
                                     survey.driver_cuda.value_or("?")),
                         ""});
    }
    if (const auto obstacle = gpu_obstacle(zygote.software())) {
        items.push_back({"GPU support", false, *obstacle,
                         "Install a PyTorch for CUDA, and then warpjudge with nvcc on PATH."});
        return false;
    }
    if (survey.gpus.empty()) return false;
    if (const auto obstacle = driver_obstacle(survey, zygote.software().torch_cuda)) {
        items.push_back({"GPU support", false, *obstacle,
                         "Upgrade the driver. To keep it, install a PyTorch and a CUDA toolkit of "
                         "its CUDA version, and build warpjudge again with that toolkit."});
        return false;
    }

    WorkerLease lease = lease_worker(zygote, Role::reference, survey.gpus.front());
    lease.worker.seal(zygote.installed_view());
    const auto why_no_tracing = lease.ask(StartTracing{}).why_unavailable;
    items.push_back({"CUPTI", !why_no_tracing, why_no_tracing.value_or("gives device time"),
                     "Install CUPTI from the CUDA toolkit, and run outside any other profiler."});
    return true;
}

Item failed_item(const WorkerError& error) {
    if (error.role != Role::zygote) {
        return {"GPU support", false, error.what(),
                "See whether nvidia-smi works, and whether PyTorch alone can use the GPU."};
    }
    const std::vector<std::string> printed = split(trim(error.output_tail), '\n');
    return {"PyTorch", false, printed.empty() ? error.what() : printed.back(),
            "Install torch 2.10 or later and numpy beside warpjudge."};
}

}  // namespace

Checkup examine_machine(bool with_build, Progress& progress) {
    Checkup checkup{{examine_cache()}, std::nullopt};
    if (!checkup.items.front().present) return checkup;  // nothing runs without a scratch folder
    try {
        WorkerPool pool(Machine::real(), 0);
        Zygote& zygote = pool.zygote();
        checkup.items.push_back(examine_sandbox());
        examine_software(zygote.software(), checkup.items);
        if (with_build) checkup.items.push_back(examine_fast_build(pool, progress));
        checkup.device = examine_gpus(zygote, checkup.items) ? "cuda:0" : "cpu";
    } catch (const WorkerError& error) {
        checkup.items.push_back(failed_item(error));
    }
    return checkup;
}

}  // namespace warpjudge
