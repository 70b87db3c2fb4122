#include "build/build_service.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "build/disassembly/kept_ptx.hpp"
#include "build/explanation.hpp"
#include "build/flags.hpp"
#include "build/source_lines.hpp"
#include "build/split/cuda_source.hpp"
#include "build/split/local_headers.hpp"
#include "build/toolchain.hpp"
#include "log/log.hpp"

namespace warpjudge {
namespace {

// A candidate's deadline stands still during builds, so their number needs a bound of its own.
constexpr size_t most_requests = 256;
// A failure with less room than this is put down to the disk, whatever the compiler said.
constexpr uintmax_t least_free_bytes = uintmax_t{16} << 20;

// The largest kit takes a minute, so a short --build-timeout must not end it.
constexpr double least_kit_limit_s = 900;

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

BuildRecord refusal(BuildOutcome outcome, std::string why) {
    BuildRecord record;
    record.outcome = outcome;
    record.library.errors = std::move(why);
    return record;
}

std::optional<std::string> why_stock_only(const Extension& extension, const Variables& variables) {
    if (extension.no_implicit_headers) return "it sets no_implicit_headers";
    if (extension.is_standalone) return "it sets is_standalone";
    for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
        if (variables.contains(name)) return std::string(name) + " is set";
    }
    return std::nullopt;
}

/// The end of a log in which no error was recognised.
CompileError unexplained_failure(std::string_view log) {
    std::string text;
    for (const std::string& line : split(log, '\n')) {
        if (!line.empty() && !starts_with_any(line, {"[", "ninja: ", "FAILED: "})) text = line;
    }
    return {"", 0, text.empty() ? "the compiler failed without a message" : text};
}

/// The places where a new header would change the build.
std::set<std::string> headers_sought(const StockPlan& plan,
                                     const std::vector<std::string>& users_files,
                                     const View& view) {
    constexpr size_t most_header_bytes = size_t{1} << 20;
    std::vector<PlannedSource> sources = plan.sources;
    for (const std::string& path : users_files) {
        std::string text = view.read(path, most_header_bytes).value_or("");
        if (text.find('\0') == std::string::npos) sources.push_back({path, std::move(text)});
    }
    std::set<std::string> places;
    for (const PlannedSource& source : sources) {
        for (const Arguments& flags : {plan.cflags, plan.cuda_cflags})
            places.merge(places_without_header(source.text, source.path, include_folders(flags)));
    }
    return places;
}

}  // namespace

void require_room_in_cache() {
    try {
        // Only writing shows a quota, or that there are no inodes left.
        const ScratchFolder trial(cache_folder() / "scratch");
        publish_file(trial.path() / "room", std::string(size_t{1} << 16, ' '));
        if (fs::space(trial.path()).available >= least_free_bytes) return;
    } catch (const std::system_error& error) {
        if (error.code().value() != ENOSPC && error.code().value() != EDQUOT) throw;
    }
    throw full_disk_error();
}

std::vector<BuildSummary> summaries_of(const std::vector<BuildRecord>& builds) {
    constexpr std::array outcomes{"built", "cached", "failed", "failed"};
    std::vector<BuildSummary> summaries;
    for (const BuildRecord& build : builds) {
        const std::optional<std::string> rung = Json(build.report.rung).get<std::string>();
        summaries.push_back({build.name, outcomes.at(static_cast<size_t>(build.outcome)),
                             build.reached_compiler() ? rung : std::nullopt,
                             build.report.fallback_reason, build.report.kernels, build.library.path,
                             build.setup_s, build.elapsed_s});
    }
    return summaries;
}

BuildService::BuildService(Zygote& zygote, BuildTarget target, double limit_s, Announce announce)
    : zygote_(zygote),
      target_(std::move(target)),
      budget_{limit_s},
      kit_budget_{std::max(limit_s, least_kit_limit_s)},
      announce_(std::move(announce)) {}

BuiltLibrary BuildService::build(const RequestBuild& request) {
    if (records_.size() >= most_requests) {
        throw ProtocolError("It asked for a build more than " + count_of(most_requests, "time"));
    }
    const Stopwatch stopwatch;
    const double kits_before_s = kit_budget_.spent_s;
    BuildRecord record;
    try {
        record = find_or_compile(request);
    } catch (const std::exception&) {
        require_room_in_cache();
        throw;
    }
    record.name = shorten(request.extension.name, 200);
    record.elapsed_s = stopwatch.elapsed_s();
    record.setup_s = kit_budget_.spent_s - kits_before_s;
    write_log("the build of {} took {:.3f} s", record.name, record.elapsed_s);
    return records_.emplace_back(std::move(record)).library;
}

BuildRecord BuildService::find_or_compile(const RequestBuild& request) {
    const Extension& extension = request.extension;
    if (!is_identifier(extension.name)) {
        return refusal(BuildOutcome::failed,
                       "its name may hold only letters, digits and underscores");
    }
    const bool uses_cuda = extension.with_cuda || !extension.cuda_sources.empty();
    if (uses_cuda && !target_.gpu_capability) {
        return refusal(BuildOutcome::needs_gpu, "it holds CUDA code, and the device is the CPU");
    }
    // Left to itself, PyTorch would ask the GPU, which a builder does not see.
    Variables variables = compiler_variables(request.environment);
    std::string& architectures = variables[architectures_variable];
    if (!uses_cuda) architectures.clear();
    if (uses_cuda && (architectures.empty() || architectures == "native"))
        architectures = *target_.gpu_capability;

    const std::string recipe = recipe_for(extension, variables);
    const CacheEntry entry(Cache::of_user(), recipe);
    if (auto library = entry.find()) return record_of(std::move(*library), BuildOutcome::cached);
    announce_(extension.name);
    Workshop workshop(variables, request.view, budget_);
    // What a candidate wrote may go only into an entry that no other candidate can ask for.
    if (contains(recipe, "/" + request.scratch.filename().string() + "/"))
        workshop.let_read(request.scratch);
    return compile(request, variables, workshop, entry);
}

Json BuildService::software_identity() {
    const Software& software = zygote_.software();
    return {WARPJUDGE_VERSION, software.python, software.torch, software.torch_folder};
}

Worker BuildService::start_builder(const ScratchFolder& scratch, const Variables& variables,
                                   const View& view) {
    Worker builder = zygote_.fork(Role::builder, std::nullopt, scratch, variables);
    builder.seal(view);
    return builder;
}

std::string BuildService::recipe_for(const Extension& extension, const Variables& variables) {
    Json recipe{{"extension", extension},
                {"software", software_identity()},
                {"stock_only", target_.stock_only},
                {"variables", variables}};
    if (contains(dump(Json(extension)), "=native")) recipe["cpu"] = target_.cpu_features;
    recipe["c++"] = identity_of(find_host_compiler(),
                                {"There is no working C++ compiler.", "Install g++, or set CXX."});
    if (!variables.at(architectures_variable).empty()) {
        recipe["nvcc"] = identity_of(find_nvcc(), {"There is no working nvcc.",
                                                   "Install the CUDA toolkit, or set CUDA_HOME."});
        if (const auto clang = find_compiler("clang++")) recipe["clang"] = clang->version;
        recipe["keeps"] = kept_ptx_name;  // so that an entry without it is a miss
    }
    return dump(recipe);
}

BuildRecord BuildService::compile(const RequestBuild& request, const Variables& variables,
                                  Workshop& workshop, const CacheEntry& entry) {
    if (!zygote_.software().has_python_headers) {
        throw MissingTool("Python's headers are missing.", "Install python3-dev.");
    }
    const std::optional<StockPlan> plan =
        start_builder(workshop.scratch(), variables, workshop.view())
            .ask(PlanBuild{request.extension, workshop.path("")}, budget_);
    BuildAttempt attempt = climb_ladder(request, plan, variables, workshop);
    if (attempt.errors.empty() && !read_left_file(workshop.path("library.so"), 0))
        attempt.errors = {{"", 0, "the build left no library"}};
    for (const CompileError& error : attempt.errors) {
        if (error.file.starts_with('/')) attempt.dependencies.insert(error.file);
    }
    std::copy_if(attempt.dependencies.begin(), attempt.dependencies.end(),
                 std::back_inserter(attempt.report.user_files), std::not_fn(is_library_file));
    if (attempt.errors.empty()) {
        Products products{{workshop.path("library.so")},
                          attempt.dependencies,
                          attempt.report,
                          attempt.report.user_files};
        if (plan)
            products.dependencies.merge(
                headers_sought(*plan, products.users_files, workshop.view()));
        if (!attempt.ptx.empty()) {
            workshop.write(kept_ptx_name, attempt.ptx);
            products.files.push_back(workshop.path(kept_ptx_name));
        }
        return record_of(entry.publish(products), BuildOutcome::built);
    }
    require_room_in_cache();
    BuildRecord record;
    record.report = std::move(attempt.report);
    record.errors = std::move(attempt.errors);
    record.plan = plan.value_or(StockPlan());
    record.library.errors = explain(record.errors, record.plan, {}).errors;
    return record;
}

BuildAttempt BuildService::climb_ladder(const RequestBuild& request,
                                        const std::optional<StockPlan>& plan,
                                        const Variables& variables, Workshop& workshop) {
    const Extension& extension = request.extension;
    std::optional<std::string> reason = why_stock_only(extension, variables);
    if (!plan) reason = "the fast path cannot read its arguments";
    if (plan && !reason && !target_.stock_only) {
        try {
            Kits kits(*plan, software_identity(), target_.cpu_features, variables, request.view,
                      kit_budget_, announce_);
            return build_fast(*plan, kits, workshop, !variables.contains("CXX"));
        } catch (const NeedsStockBuild& refused) {
            reason = refused.what();
            announce_(extension.name + " the slow way: " + *reason);
        }
    }
    if (target_.stock_only) reason.reset();
    try {
        BuildAttempt attempt = build_stock(extension, variables, workshop);
        attempt.report.fallback_reason = reason;
        return attempt;
    } catch (WorkerError& error) {
        if (reason) error.failure.message += " (it was the stock build: " + *reason + ")";
        throw;
    }
}

BuildAttempt BuildService::build_stock(const Extension& extension, Variables variables,
                                       const Workshop& workshop) {
    if (!zygote_.software().has_ninja) throw MissingTool("There is no ninja.", "pip install ninja");
    // Not a folder within the workshop, which the build could swap for a link.
    const ScratchFolder scratch(cache_folder() / "scratch");
    const fs::path& folder = scratch.path();
    variables["LC_ALL"] = "C";
    const Compiled compiled =
        start_builder(scratch, variables, workshop.view()).ask(Compile{extension, folder}, budget_);
    BuildAttempt attempt;
    if (!compiled.succeeded) {
        attempt.errors = parse_errors(compiled.log, folder / "");
        if (attempt.errors.empty()) attempt.errors = {unexplained_failure(compiled.log)};
        View view = workshop.view();
        view.add(folder);
        quote_lines(attempt.errors, view);
        return attempt;
    }
    attempt.report.kernels = parse_resources(compiled.log);
    attempt.ptx = ptx_left_in(folder);
    for (const std::string& file : compiled.dependencies) {
        if (!file.starts_with(folder.string())) attempt.dependencies.insert(file);
    }
    std::error_code left_no_library;
    fs::remove_all(workshop.path("library.so"));
    fs::rename(folder / (extension.name + ".so"), workshop.path("library.so"), left_no_library);
    return attempt;
}

BuildRecord BuildService::record_of(Stored library, BuildOutcome outcome) {
    BuildRecord record;
    record.outcome = outcome;
    record.library.path = library.folder / "library.so";
    record.report = library.details.get<BuildReport>();
    in_use_.push_back(std::move(library));
    return record;
}

}  // namespace warpjudge
