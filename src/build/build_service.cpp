#include "build/build_service.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "build/diagnostics.hpp"
#include "build/toolchain.hpp"

namespace warpjudge {
namespace {

// A candidate's deadline stands still during builds, so their number needs a bound of its own.
constexpr size_t most_requests = 256;
// A failure with less room than this is put down to the disk, whatever the compiler said.
constexpr uintmax_t least_free_bytes = uintmax_t{16} << 20;

constexpr const char* architectures_variable = "TORCH_CUDA_ARCH_LIST";

bool is_identifier(const std::string& name) {
    return !name.empty() && name.size() < 200 &&
           std::all_of(name.begin(), name.end(),
                       [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

Json identity_of(const std::optional<Compiler>& compiler, const MissingTool& if_missing) {
    if (!compiler) throw if_missing;
    return {compiler->path.string(), compiler->version};
}

/// Those of a worker's variables that reach its builds.
Variables compiler_variables(const Variables& environment) {
    Variables variables;
    for (const char* name :
         {"CC", "CXX", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PYTORCH_NVCC", "NVCC_CCBIN",
          "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", architectures_variable}) {
        if (environment.contains(name)) variables[name] = environment.at(name);
    }
    return variables;
}

}  // namespace

BuildService::BuildService(Pool& pool, BuildTarget target, double limit_s, Announce announce)
    : pool_(pool), target_(std::move(target)), budget_{limit_s}, announce_(std::move(announce)) {}

BuildRecord BuildService::build(const RequestBuild& request) {
    if (++requests_ > most_requests) {
        throw ProtocolError("It called load_inline more than " + count_of(most_requests, "time"));
    }
    const Stopwatch stopwatch;
    const auto [outcome, library] = find_or_compile(request);
    return {shorten(request.extension.name, 200), outcome, stopwatch.elapsed_s(), library};
}

std::pair<BuildOutcome, BuiltLibrary> BuildService::find_or_compile(const RequestBuild& request) {
    const Extension& extension = request.extension;
    if (!is_identifier(extension.name)) {
        return {BuildOutcome::failed,
                {std::nullopt, "its name may hold only letters, digits and underscores"}};
    }
    const bool uses_cuda = extension.with_cuda || !extension.cuda_sources.empty();
    if (uses_cuda && !target_.gpu_capability) {
        return {BuildOutcome::needs_gpu,
                {std::nullopt, "it holds CUDA code, and the device is the CPU"}};
    }
    // Left to itself, PyTorch would ask the GPU, which a builder does not see.
    Variables variables = compiler_variables(request.environment);
    std::string& architectures = variables[architectures_variable];
    if (!uses_cuda) architectures.clear();
    if (uses_cuda && (architectures.empty() || architectures == "native"))
        architectures = *target_.gpu_capability;

    const CacheEntry entry(cache_folder(), recipe_for(extension, variables));
    if (const auto path = entry.find()) return {BuildOutcome::cached, {path->string(), ""}};
    announce_(extension.name);
    const BuiltLibrary library = compile(extension, variables, entry);
    return {library.path ? BuildOutcome::built : BuildOutcome::failed, library};
}

std::string BuildService::recipe_for(const Extension& extension, const Variables& variables) {
    const Software& software = pool_.software();
    Json recipe{{"extension", extension},
                {"python", software.python},
                {"torch", {software.torch, software.torch_folder}},
                {"variables", variables}};
    recipe["c++"] = identity_of(find_host_compiler(),
                                {"There is no working C++ compiler.", "Install g++, or set CXX."});
    if (!variables.at(architectures_variable).empty()) {
        recipe["nvcc"] = identity_of(find_nvcc(), {"There is no working nvcc.",
                                                   "Install the CUDA toolkit, or set CUDA_HOME."});
    }
    if (contains(dump(recipe["extension"]), "=native")) recipe["cpu"] = target_.cpu_features;
    return dump(recipe);
}

BuiltLibrary BuildService::compile(const Extension& extension, const Variables& variables,
                                   const CacheEntry& entry) {
    if (!pool_.software().has_ninja) throw MissingTool("There is no ninja.", "pip install ninja");
    if (!pool_.software().has_python_headers) {
        throw MissingTool("Python's headers are missing.", "Install python3-dev.");
    }
    const ScratchFolder scratch(cache_folder() / "scratch");
    const std::string folder = scratch.path();
    Variables confined = variables;
    confined["TMPDIR"] = folder;
    Compiled compiled =
        pool_.fork(Role::builder, std::nullopt, confined).ask(Compile{extension, folder}, budget_);
    if (!compiled.succeeded) {
        if (fs::space(folder).available < least_free_bytes) {
            throw MissingTool("The cache's disk is full.",
                              "Free some space, or set WARPJUDGE_CACHE.");
        }
        return {std::nullopt, extract_errors(compiled.log, folder)};
    }
    std::erase_if(compiled.dependencies,
                  [&](const std::string& path) { return path.starts_with(folder); });
    return {
        entry.publish(scratch.path() / (extension.name + ".so"), compiled.dependencies).string(),
        ""};
}

}  // namespace warpjudge
