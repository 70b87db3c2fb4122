#include "serve/line_reader.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/clock.hpp"
#include "base/wait.hpp"

namespace warpjudge {

std::optional<LineReader::Line> LineReader::next(double timeout_s) {
    const Stopwatch waited;
    std::optional<Line> line = take_line();
    while (!line && !closed_) {
        if (wait_readable({fd_}, timeout_s - waited.elapsed_s())) read_more();
        line = take_line();
        if (waited.elapsed_s() >= timeout_s) break;
    }
    return line;
}

std::optional<LineReader::Line> LineReader::take_line() {
    if (has_ended()) return std::nullopt;
    const size_t length = std::min(unread_.find('\n', searched_bytes_), unread_.size());
    const bool is_whole = length < unread_.size() || closed_;
    dropping_ = dropping_ || length > most_line_bytes_;
    if (!is_whole) {
        if (dropping_) unread_.clear();
        searched_bytes_ = unread_.size();
        return std::nullopt;
    }
    Line line{dropping_ ? "" : unread_.substr(0, length), dropping_};
    if (line.text.ends_with('\r')) line.text.pop_back();
    unread_.erase(0, length + 1);
    searched_bytes_ = 0;
    dropping_ = false;
    return line;
}

void LineReader::read_more() {
    std::array<char, 65536> chunk;  // a whole pipe
    const ssize_t count = read(fd_, chunk.data(), chunk.size());
    if (count > 0) unread_.append(chunk.data(), count);
    closed_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
}

}  // namespace warpjudge
