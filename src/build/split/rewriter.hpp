#pragma once

#include <map>
#include <string>

#include "build/split/tokens.hpp"

namespace warpjudge {

/// Changes tokens of a source and keeps every line where it is, so that a compiler's line numbers
/// stay true. A later change of a token overrides an earlier one.
class Rewriter {
  public:
    explicit Rewriter(std::string_view source) : source_(source) {}

    /// Any line break in `text` moves the lines below it.
    void replace(const Token& token, std::string text);
    void erase(Tokens tokens);

    std::string result() const;

  private:
    struct Change {
        size_t length;
        std::string text;
    };

    std::string_view source_;
    std::map<size_t, Change> changes_;
};

}  // namespace warpjudge
