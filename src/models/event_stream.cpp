#include "models/event_stream.hpp"

#include <utility>

#include "base/text.hpp"

namespace warpjudge {

std::vector<std::string> EventStream::feed(std::string_view bytes) {
    std::vector<std::string> events;
    for (const char byte : bytes) {
        const bool ends_pair = std::exchange(after_carriage_return_, byte == '\r') && byte == '\n';
        if (byte != '\r' && byte != '\n') {
            line_ += byte;
        } else if (!ends_pair) {
            end_line(events);
        }
    }
    return events;
}

void EventStream::end_line(std::vector<std::string>& events) {
    constexpr std::string_view data_field = "data:";
    std::string_view line = without_byte_order_mark(line_);
    if (line.empty() && !data_.empty()) {
        events.push_back(std::exchange(data_, {}));
    } else if (line.starts_with(data_field)) {
        line.remove_prefix(data_field.size());
        if (line.starts_with(' ')) line.remove_prefix(1);
        data_.append(data_.empty() ? "" : "\n").append(line);
    }
    line_.clear();
}

}  // namespace warpjudge
