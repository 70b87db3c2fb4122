#pragma once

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
