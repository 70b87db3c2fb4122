#pragma once

// What sets one model API apart from the others, and what their adapters share.

#include <set>

#include "models/access.hpp"

namespace warpjudge {

/// Puts a stream's events together into the body that would have come without streaming.
class Assembler {
  public:
    virtual ~Assembler() = default;

    /// Says whether that was the last event. Throws RequestFailure.
    virtual bool add(const OrderedJson& event, ReplyListener& listener) = 0;

    /// Null unless the reply is whole. `ended` says that the server marked the stream's end.
    virtual OrderedJson body(bool ended) = 0;
};

template <class Kind>
std::unique_ptr<Assembler> make_assembler() {
    return std::make_unique<Kind>();
}

/// Results find their calls by id, but some servers give none, or the same one in every turn.
class CallIds {
  public:
    explicit CallIds(std::span<const EpisodeTurn> turns);

    /// The id in `call[name]`, after replacing it if it is missing or taken.
    std::string claim(OrderedJson& call, const char* name);

  private:
    std::set<std::string> taken_;
};

struct Dialect {
    std::string host;  ///< the provider's own
    std::string route;
    bool adds_version;  ///< "/v1" follows the base URL even if that has a path
    std::string key_variable;
    std::vector<std::string> key_headers;  ///< each is followed by the key
    std::vector<std::string> headers;

    OrderedJson (*request)(const ModelSettings&, const Conversation&, const Endpoint&);
    std::unique_ptr<Assembler> (*assembler)();
    /// Unset if the body is no reply of this API. Throws RequestFailure.
    std::optional<Reply> (*reply)(const OrderedJson& body, CallIds& ids);
};

const Dialect& chat_dialect();
const Dialect& responses_dialect();
const Dialect& anthropic_dialect();

/// Throws std::invalid_argument for a name that is not in `apis`.
const Dialect& dialect_of(const std::string& api);

/// With the settings' extra body.
OrderedJson request_body(const ModelSettings& settings, const Conversation& conversation,
                         const Endpoint& endpoint);

// A reply is recorded as it came. It also goes back as it came, but for what would make the
// provider refuse every later request. These stand in for that, the same way each time.

inline constexpr const char* empty_reply_text = "(no reply)";

/// Providers check the names in a history, and chat templates parse the arguments.
std::string sendable_name(std::string name);
std::string sendable_arguments(const std::string& arguments);

/// A call's arguments as text, which some servers give as an object.
std::string arguments_in(const OrderedJson& call, const char* name);

/// Shallow enough that a record can still be read with this inside it.
std::optional<OrderedJson> parse_from_model(std::string_view text);

/// Adds to the text at `json`, or makes it one.
void append_text(OrderedJson& json, const std::string& piece);

}  // namespace warpjudge
