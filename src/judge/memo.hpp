#pragma once

#include "base/clock.hpp"
#include "build/cache.hpp"

namespace warpjudge {

/// A small result in the user's cache, which can always be worked out again. Its entry is locked
/// only for a moment, since whoever waited for it might hold the device.
template <class Result>
class Memo {
  public:
    /// `recipe` spells out all that decides the result, beside warpjudge's version.
    explicit Memo(const Json& recipe) : recipe_(dump(Json{WARPJUDGE_VERSION, recipe})) {}

    std::optional<Result> find() const {
        const std::optional<Stored> stored = CacheEntry(Cache::of_user(), recipe_).find();
        try {
            return stored ? std::optional(stored->details.get<Result>()) : std::nullopt;
        } catch (const Json::exception&) {
            return std::nullopt;  // damaged
        }
    }

    /// Waits for whoever has claimed it, so that the same result is not worked out side by side.
    /// Null after such a wait: if that left no result, there is no use in taking turns.
    std::unique_ptr<CacheEntry> claim() const {
        constexpr double least_wait_s = 0.1;
        const Stopwatch waited;
        auto claim = std::make_unique<CacheEntry>(Cache::of_user(), "claim on " + recipe_);
        return waited.elapsed_s() < least_wait_s ? std::move(claim) : nullptr;
    }

    void keep(const Result& result) const {
        try {
            CacheEntry(Cache::of_user(), recipe_).publish({{}, {}, result});
        } catch (const std::system_error&) {
            return;  // the disk is full
        }
    }

  private:
    std::string recipe_;
};

}  // namespace warpjudge
