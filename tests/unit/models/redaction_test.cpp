#include "models/redaction.hpp"

#include <gtest/gtest.h>

#include "heard.hpp"

namespace warpjudge {
namespace {

TEST(Redaction, TakesTheKeyOutOfEveryPartOfAReply) {
    const std::string key = "sk-secret-123";
    Reply reply;
    reply.text = reply.reasoning = "a " + key;
    reply.calls = {{key, key, key}};
    reply.items = OrderedJson::parse(R"([{"sk-secret-123": ["x sk-secret-123", 1, null]}])");
    redact(reply, key);
    EXPECT_EQ(reply.text + reply.reasoning, "a [API key]a [API key]");
    EXPECT_EQ(reply.calls[0].id + reply.calls[0].name + reply.calls[0].arguments,
              "[API key][API key][API key]");
    EXPECT_EQ(dump(reply.items), R"([{"[API key]":["x [API key]",1,null]}])");
}

TEST(Redaction, LeavesAPlaceholderKey) {
    EXPECT_EQ(redact("int EMPTY;", "EMPTY"), "int EMPTY;");
    EXPECT_EQ(redact("text", ""), "text");
}

TEST(Redaction, FindsAKeyThatStreamsInPieces) {
    const std::string_view text = "sk-sk-secret-123, or sk-sec";
    for (size_t size = 1; size <= text.size(); ++size) {
        Heard heard;
        RedactingListener listener(heard, "sk-secret-123");
        for (size_t at = 0; at < text.size(); at += size) {
            listener.received(Heard::Part::reasoning, text.substr(at, size));
        }
        listener.received(Heard::Part::text, "yes");
        listener.flush();
        EXPECT_EQ(heard.parts[Heard::Part::reasoning], "sk-[API key], or sk-sec") << size;
        EXPECT_EQ(heard.parts[Heard::Part::text], "yes");
    }
}

}  // namespace
}  // namespace warpjudge
