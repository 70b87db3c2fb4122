#pragma once

#include "judge/session.hpp"

namespace warpjudge {

/// Sees to it that no two timed calls of a side have the same inputs, so that a stored answer is of
/// no use. Salt does that where it can. Otherwise the problem draws them anew for each call.
class TimedInputs {
  public:
    explicit TimedInputs(Session& session);

    /// Whether a block may hold only one call.
    bool are_drawn_for_each_call() const { return source_ == Source::draws; }

    /// Whether neither way has changed most of their bytes.
    bool repeat() const { return source_ == Source::none; }

    /// Comes before each pair of blocks that counts.
    void renew();

  private:
    enum class Source : uint8_t { salt, draws, none };

    bool mostly_differ_from(const std::vector<uint64_t>& digests) const;

    Session& session_;
    Source source_;
};

}  // namespace warpjudge
