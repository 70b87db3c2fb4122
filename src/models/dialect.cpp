#include "models/dialect.hpp"

#include <fmt/format.h>

#include "models/fields.hpp"

namespace warpjudge {

CallIds::CallIds(std::span<const EpisodeTurn> turns) : taken_{""} {
    for (const EpisodeTurn& turn : turns) {
        for (const ToolCall& call : turn.reply.calls) taken_.insert(call.id);
    }
}

std::string CallIds::claim(OrderedJson& call, const char* name) {
    std::string id = text_field(call, name);
    for (size_t number = taken_.size(); !taken_.insert(id).second; ++number) {
        id = fmt::format("call{:05}", number);  // Mistral's templates want nine letters or digits
    }
    call[name] = id;
    return id;
}

const Dialect& dialect_of(const std::string& api) {
    if (!apis.contains(api)) {
        throw std::invalid_argument(
            fmt::format("the API must be chat, responses or anthropic, not '{}'", api));
    }
    if (apis.at(api) == Api::chat) return chat_dialect();
    return apis.at(api) == Api::responses ? responses_dialect() : anthropic_dialect();
}

OrderedJson request_body(const ModelSettings& settings, const Conversation& conversation,
                         const Endpoint& endpoint) {
    OrderedJson body = dialect_of(settings.api).request(settings, conversation, endpoint);
    body.merge_patch(settings.extra_body);
    return body;
}

std::string sendable_name(std::string name) {
    constexpr size_t longest_name = 64;
    const auto is_refused = [](unsigned char c) { return !std::isalnum(c) && c != '-'; };
    std::ranges::replace_if(name, is_refused, '_');
    return name.empty() ? "unnamed" : name.substr(0, longest_name);
}

std::string sendable_arguments(const std::string& arguments) {
    const std::optional<OrderedJson> parsed = parse_from_model(arguments);
    return parsed && parsed->is_object() ? arguments : "{}";
}

std::string arguments_in(const OrderedJson& call, const char* name) {
    const OrderedJson& arguments = field(call, name);
    return arguments.is_string() || arguments.is_null() ? text_field(call, name) : dump(arguments);
}

std::optional<OrderedJson> parse_from_model(std::string_view text) {
    constexpr int most_levels = 32;
    return parse_shallow_json(text, nullptr, most_levels);
}

void append_text(OrderedJson& json, const std::string& piece) {
    if (!json.is_string()) json = "";
    json.get_ref<std::string&>() += piece;
}

}  // namespace warpjudge
