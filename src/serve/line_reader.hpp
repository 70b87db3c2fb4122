#pragma once

#include <limits>
#include <optional>
#include <string>

namespace warpjudge {

/// Reads a descriptor line by line, in waits that can be interrupted.
class LineReader {
  public:
    struct Line {
        std::string text;  ///< without its LF or CRLF; empty if it was too long
        bool too_long = false;
    };

    explicit LineReader(int fd, size_t most_line_bytes = std::string::npos)
        : fd_(fd), most_line_bytes_(most_line_bytes) {}

    /// Unset if no whole line came in time, or the input has ended. The last line needs no LF.
    std::optional<Line> next(double timeout_s = std::numeric_limits<double>::infinity());

    /// Whether `next` will never give another line.
    bool has_ended() const { return closed_ && unread_.empty() && !dropping_; }

  private:
    std::optional<Line> take_line();
    void read_more();

    int fd_;
    size_t most_line_bytes_;
    std::string unread_;
    size_t searched_bytes_ = 0;  ///< of `unread_`, which hold no LF
    bool dropping_ = false;      ///< the rest of a line that is too long
    bool closed_ = false;
};

}  // namespace warpjudge
