#pragma once

// Takes the key out of what a server sends, since errors and gateways echo it.

#include "models/model.hpp"

namespace warpjudge {

/// A key of a few characters, such as "EMPTY", is a placeholder. It stays: taking it out would
/// corrupt the model's code.
std::string redact(std::string_view text, const std::string& key);

void redact(Reply& reply, const std::string& key);

/// Passes pieces on, but holds back an end that could be the start of the key.
class RedactingListener : public ReplyListener {
  public:
    RedactingListener(ReplyListener& next, std::string key) : next_(next), key_(std::move(key)) {}

    void received(Part part, std::string_view piece) override;
    void flush() { pass_on(held_.size()); }

  private:
    void pass_on(size_t size);

    ReplyListener& next_;
    std::string key_;
    Part part_ = Part::text;
    std::string held_;
};

}  // namespace warpjudge
