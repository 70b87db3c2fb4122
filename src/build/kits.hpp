#pragma once

#include <functional>
#include <mutex>

#include "build/cache.hpp"
#include "build/toolchain.hpp"
#include "build/vocabulary.hpp"
#include "build/workshop.hpp"
#include "protocol/build.hpp"

namespace warpjudge {

/// Each is the file of that name in the support folder, and holds more than the one before.
enum class Headers : uint8_t { signatures, lean, full };

struct PrecompiledHeader {
    std::optional<Stored> entry;  ///< unset if the header is to be parsed instead
    Arguments flags;              ///< that load it, before any other `-include`
};

/// What the fast path makes once for a toolchain and keeps in the cache: precompiled headers, the
/// binder and vocabularies. Each function throws NeedsStockBuild if its kit cannot be made, and
/// may run beside the others.
///
/// A kit's recipe holds all that a candidate can choose: the compiler, the variables and the flags.
/// So one that it has tampered with serves only candidates that tamper in the same way.
class Kits {
  public:
    using Announce = std::function<void(const std::string& what)>;

    /// `software` identifies PyTorch and Python. Making kits is charged to `budget`.
    Kits(const StockPlan& plan, Json software, std::string cpu_features, Variables variables,
         View view, Budget& budget, Announce announce);

    /// With unusual flags, it is precompiled only for the second build that asks. Parsing it takes
    /// 12 s and precompiling it 36 s, so flags that never come again are not worth their own.
    PrecompiledHeader precompiled(const Compiler& compiler, Headers headers,
                                  const Arguments& flags);

    /// The entry that holds binder.o.
    Stored binder(const Compiler& compiler);

    /// Of <torch/extension.h> and the `more` headers, as `compiler`, which may be nvcc, sees them.
    Vocabulary vocabulary(const Compiler& compiler, const std::vector<std::string>& more);

    /// The error that one of PyTorch's headers gives, if this `-std=` is too old for it.
    std::optional<std::string> refusal_of(const Compiler& compiler, const std::string& header,
                                          const std::string& standard);

  private:
    /// Returns the name of the file that it has made in the workshop.
    using Maker = std::function<std::string(Workshop&)>;

    std::string recipe_of(const std::string& what, const Compiler& compiler,
                          const Arguments& arguments) const;
    bool are_usual(const Arguments& flags) const;
    bool is_first_to_ask(const std::string& recipe);
    Stored obtain(const std::string& what, const Compiler& compiler, const Arguments& arguments,
                  const Maker& make);
    Stored make_and_publish(const std::string& what, const Maker& make, const CacheEntry& entry,
                            Budget budget);
    std::string support(const std::string& name) const;
    Arguments hashes_of(const Arguments& support_files) const;

    fs::path support_folder_;
    std::string cpu_features_;
    Arguments system_flags_;
    Json common_recipe_;
    Variables variables_;
    View view_;
    std::set<std::string> first_asked_;  ///< recipes that this build was the first to ask for
    std::mutex mutex_;
    Budget& budget_;
    Announce announce_;
};

}  // namespace warpjudge
