#include "models/redaction.hpp"

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t shortest_secret = 8;

OrderedJson redact_json(const OrderedJson& json, const std::string& key) {
    if (json.is_string()) return redact(json.get_ref<const std::string&>(), key);
    OrderedJson result = json;
    if (json.is_primitive()) return result;
    result.clear();
    for (const auto& [name, value] : json.items()) {
        if (json.is_array()) {
            result.push_back(redact_json(value, key));
        } else {
            result[redact(name, key)] = redact_json(value, key);
        }
    }
    return result;
}

}  // namespace

std::string redact(std::string_view text, const std::string& key) {
    return key.size() < shortest_secret ? std::string(text) : replace_all(text, key, "[API key]");
}

void redact(Reply& reply, const std::string& key) {
    std::vector<std::string*> texts{&reply.text, &reply.reasoning};
    for (ToolCall& call : reply.calls)
        texts.insert(texts.end(), {&call.id, &call.name, &call.arguments});
    for (std::string* text : texts) *text = redact(*text, key);
    reply.items = redact_json(reply.items, key);
}

void RedactingListener::received(Part part, std::string_view piece) {
    if (piece.empty()) return;
    if (part != part_) flush();
    part_ = part;
    held_ = redact(held_.append(piece), key_);
    size_t kept = std::min(held_.size(), key_.size());
    while (kept > 0 && !held_.ends_with(std::string_view(key_).substr(0, kept))) --kept;
    pass_on(held_.size() - kept);
}

void RedactingListener::pass_on(size_t size) {
    if (size > 0) next_.received(part_, std::string_view(held_).substr(0, size));
    held_.erase(0, size);
}

}  // namespace warpjudge
