#pragma once

#include "models/dialect.hpp"
#include "models/event_stream.hpp"

namespace warpjudge {

/// A stream spends some 300 bytes on a token, and the longest replies have 128,000.
inline constexpr size_t most_reply_bytes = size_t{128} << 20;

/// Reads the body of one successful answer: a stream of events, or one JSON object from a server
/// that does not stream. It goes by the bytes, since servers mislabel both.
class ReplyReader {
  public:
    ReplyReader(const Dialect& dialect, std::span<const EpisodeTurn> turns, ReplyListener& listener,
                size_t most_bytes = most_reply_bytes);

    /// Says whether more is to come. Throws RequestFailure.
    bool feed(std::string_view bytes);

    /// Unset if what came is no whole reply. Throws RequestFailure.
    std::optional<Reply> finish();

    /// What came in place of a reply, unless that was a stream.
    std::string other_answer() const { return has_events_ ? "" : text_; }

  private:
    void take_events(std::string_view bytes);

    const Dialect& dialect_;
    CallIds ids_;
    ReplyListener& listener_;
    size_t most_bytes_;
    size_t bytes_ = 0;
    std::unique_ptr<Assembler> assembler_;
    EventStream stream_;
    std::string text_;  ///< all that came before the first event
    bool has_events_ = false;
    bool ended_ = false;
};

}  // namespace warpjudge
