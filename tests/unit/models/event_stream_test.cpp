#include "models/event_stream.hpp"

#include <gtest/gtest.h>

namespace warpjudge {
namespace {

TEST(EventStream, GivesTheSameEventsWhereverTheBytesAreSplit) {
    const std::string bytes =
        "\xEF\xBB\xBF"
        "data: one\n\n: a comment\n\nevent: x\r\nid: 7\r\ndata:two\r\ndata:  é\r\n\r\n"
        "data: three\r\rdatabase: no\n\ndata:\n\ndata: unfinished\n";
    const std::vector<std::string> expected{"one", "two\n é", "three"};
    for (size_t first = 0; first <= bytes.size(); ++first) {
        for (size_t second = first; second <= bytes.size(); ++second) {
            EventStream stream;
            std::vector<std::string> events;
            for (const std::string& piece :
                 {bytes.substr(0, first), bytes.substr(first, second - first),
                  bytes.substr(second)}) {
                std::ranges::copy(stream.feed(piece), std::back_inserter(events));
            }
            ASSERT_EQ(events, expected) << first << " " << second;
        }
    }
}

}  // namespace
}  // namespace warpjudge
