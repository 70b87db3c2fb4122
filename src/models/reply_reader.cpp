#include "models/reply_reader.hpp"

#include "base/text.hpp"
#include "models/failure.hpp"

namespace warpjudge {
namespace {

/// Runs an adapter's step, which takes a server's JSON to have the API's shape.
auto expecting_api_shape(const auto& step) {
    try {
        return step();
    } catch (const OrderedJson::exception& error) {
        throw RequestFailure(RequestFailure::Kind::passing,
                             std::string("the reply is malformed: ") + error.what());
    }
}

}  // namespace

ReplyReader::ReplyReader(const Dialect& dialect, std::span<const EpisodeTurn> turns,
                         ReplyListener& listener, size_t most_bytes)
    : dialect_(dialect),
      ids_(turns),
      listener_(listener),
      most_bytes_(most_bytes),
      assembler_(dialect.assembler()) {}

bool ReplyReader::feed(std::string_view bytes) {
    bytes_ += bytes.size();
    if (bytes_ > most_bytes_) {
        throw RequestFailure(
            RequestFailure::Kind::rejected,
            "the reply is larger than " + format_bytes(static_cast<double>(most_bytes_)));
    }
    if (!has_events_) text_ += bytes;
    take_events(bytes);
    return !ended_;
}

void ReplyReader::take_events(std::string_view bytes) {
    for (const std::string& data : stream_.feed(bytes)) {
        has_events_ = true;
        ended_ = ended_ || trim(data) == "[DONE]";
        if (ended_) return;
        const std::optional<OrderedJson> event = parse_from_model(data);
        if (!event) {  // to skip it could drop a line from a kernel
            throw RequestFailure(RequestFailure::Kind::passing, "an event is no JSON: " + data);
        }
        throw_if_error(*event);
        ended_ = expecting_api_shape([&] { return assembler_->add(*event, listener_); });
    }
}

std::optional<Reply> ReplyReader::finish() {
    std::optional<Reply> reply = expecting_api_shape([&] {
        const OrderedJson body =
            has_events_ ? assembler_->body(ended_) : parse_from_model(text_).value_or(nullptr);
        throw_if_error(body);
        return dialect_.reply(body, ids_);
    });
    if (!reply) return reply;
    for (ToolCall& call : reply->calls) {  // servers stream nothing for a call without arguments
        if (trim(call.arguments).empty() && reply->end == ReplyEnd::complete) call.arguments = "{}";
    }
    if (!has_events_) {
        listener_.received(ReplyListener::Part::reasoning, reply->reasoning);
        listener_.received(ReplyListener::Part::text, reply->text);
    }
    return reply;
}

}  // namespace warpjudge
