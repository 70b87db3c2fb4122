#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "build/fast_build.hpp"
#include "pool/zygote.hpp"

namespace warpjudge {

/// The machine lacks something that any build needs. The message names it, and `fix` the remedy.
struct MissingTool : std::runtime_error {
    MissingTool(const std::string& message, std::string fix)
        : runtime_error(message), fix(std::move(fix)) {}
    std::string fix;
};

inline MissingTool full_disk_error() {
    return {"The cache's disk is full.", "Free some space, or set WARPJUDGE_CACHE."};
}

/// Throws MissingTool if the disk that holds the cache, and so every scratch folder, is full.
void require_room_in_cache();

enum class BuildOutcome : uint8_t { built, cached, failed, needs_gpu };

struct BuildRecord {
    std::string name;
    BuildOutcome outcome = BuildOutcome::failed;
    double elapsed_s = 0;
    double setup_s = 0;  ///< the part of it that went into making kits, or waiting for them
    BuiltLibrary library;
    BuildReport report;  ///< of the build that made it, also when it is cached

    // If it failed:
    std::vector<CompileError> errors;
    StockPlan plan;  ///< holds the sources that the errors point into

    bool succeeded() const { return library.path.has_value(); }
    bool reached_compiler() const { return succeeded() || !errors.empty(); }
};

/// What a verdict keeps of them.
std::vector<BuildSummary> summaries_of(const std::vector<BuildRecord>& builds);

struct BuildTarget {
    std::optional<std::string> gpu_capability;  ///< unset when judging on the CPU
    std::string cpu_features;
    bool stock_only = false;  ///< never take the fast path
};

/// Answers one candidate's calls of `load_inline` and `load`, from the cache, by the fast path or
/// by the stock build. Compilers write only to a scratch folder; the supervisor publishes what they
/// made.
class BuildService {
  public:
    /// Told what is about to be compiled: an extension's name, or a kit.
    using Announce = std::function<void(const std::string& name)>;

    BuildService(Zygote& zygote, BuildTarget target, double limit_s, Announce announce);

    /// Throws MissingTool, or WorkerError once all builds together have passed the limit.
    BuiltLibrary build(const RequestBuild& request);

    const std::vector<BuildRecord>& records() const { return records_; }

  private:
    BuildRecord find_or_compile(const RequestBuild& request);
    std::string recipe_for(const Extension& extension, const Variables& variables);
    Json software_identity();
    Worker start_builder(const ScratchFolder& scratch, const Variables& variables,
                         const View& view);
    BuildRecord compile(const RequestBuild& request, const Variables& variables, Workshop& workshop,
                        const CacheEntry& entry);
    BuildAttempt climb_ladder(const RequestBuild& request, const std::optional<StockPlan>& plan,
                              const Variables& variables, Workshop& workshop);
    BuildAttempt build_stock(const Extension& extension, Variables variables,
                             const Workshop& workshop);
    BuildRecord record_of(Stored library, BuildOutcome outcome);

    Zygote& zygote_;
    BuildTarget target_;
    Budget budget_;
    Budget kit_budget_;  ///< apart, since what it pays for serves every later candidate
    Announce announce_;
    std::vector<BuildRecord> records_;
    std::vector<Stored> in_use_;
};

}  // namespace warpjudge
