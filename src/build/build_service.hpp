#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "build/cache.hpp"
#include "worker/pool.hpp"

namespace warpjudge {

/// The machine lacks something that any build needs. The message names it, and `fix` the remedy.
struct MissingTool : std::runtime_error {
    MissingTool(const std::string& message, std::string fix)
        : runtime_error(message), fix(std::move(fix)) {}
    std::string fix;
};

enum class BuildOutcome : uint8_t { built, cached, failed, needs_gpu };

struct BuildRecord {
    std::string name;
    BuildOutcome outcome = BuildOutcome::failed;
    double elapsed_s = 0;
    BuiltLibrary library;

    bool succeeded() const { return library.path.has_value(); }
};

struct BuildTarget {
    std::optional<std::string> gpu_capability;  ///< unset when judging on the CPU
    std::string cpu_features;
    bool stock_only = false;  ///< never take the fast path
};

/// Answers one candidate's `load_inline` calls, from the cache or by running a builder. Builders
/// write only to their scratch folder; the supervisor publishes what they made.
class BuildService {
  public:
    /// Told the name of an extension that is not in the cache, before it is compiled.
    using Announce = std::function<void(const std::string& name)>;

    BuildService(Pool& pool, BuildTarget target, double limit_s, Announce announce);

    /// Throws MissingTool, or WorkerError once all builds together have passed the limit.
    BuildRecord build(const RequestBuild& request);

  private:
    std::pair<BuildOutcome, BuiltLibrary> find_or_compile(const RequestBuild& request);
    std::string recipe_for(const Extension& extension, const Variables& variables);
    BuiltLibrary compile(const Extension& extension, const Variables& variables,
                         const CacheEntry& entry);

    Pool& pool_;
    BuildTarget target_;
    Budget budget_;
    Announce announce_;
    size_t requests_ = 0;
};

}  // namespace warpjudge
