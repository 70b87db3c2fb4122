#include "build/split/rewriter.hpp"

#include <algorithm>

namespace warpjudge {

void Rewriter::replace(const Token& token, std::string text) {
    text.append(std::count(token.text.begin(), token.text.end(), '\n'), '\n');
    changes_[token.text.data() - source_.data()] = {token.text.size(), std::move(text)};
}

void Rewriter::erase(Tokens tokens) {
    for (const Token& token : tokens) replace(token, " ");
}

std::string Rewriter::result() const {
    std::string result;
    size_t copied = 0;
    for (const auto& [offset, change] : changes_) {
        if (offset < copied) continue;  // within a directive that was replaced whole
        result.append(source_.substr(copied, offset - copied)).append(change.text);
        copied = offset + change.length;
    }
    return result.append(source_.substr(copied));
}

}  // namespace warpjudge
