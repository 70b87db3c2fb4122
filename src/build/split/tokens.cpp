#include "build/split/tokens.hpp"

#include <algorithm>
#include <cctype>

namespace warpjudge {
namespace {

bool is_word_byte(char byte) {
    const auto code = static_cast<unsigned char>(byte);
    return std::isalnum(code) != 0 || byte == '_' || byte == '$' || code >= 0x80;
}

class Lexer {
  public:
    Lexer(std::string_view source, bool inside_directive)
        : rest_(source), at_line_start_(!inside_directive) {}

    std::vector<Token> run() {
        std::vector<Token> tokens;
        while (skip_blanks(true)) {
            const char* start = rest_.data();
            const Token::Kind kind = at_line_start_ && rest_[0] == '#' ? directive() : token();
            tokens.push_back({kind, {start, rest_.data()}});
            at_line_start_ = false;
        }
        return tokens;
    }

  private:
    void skip(size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }

    void skip_past(std::string_view end) {
        skip(rest_.find(end));
        skip(end.size());
    }

    bool skip_splice() {
        const size_t length = rest_.starts_with("\\\n") ? 2 : rest_.starts_with("\\\r\n") ? 3 : 0;
        skip(length);
        return length > 0;
    }

    /// Whether a token follows.
    bool skip_blanks(bool across_lines) {
        while (!rest_.empty()) {
            if (rest_[0] == '\n' && !across_lines) return false;
            if (rest_.starts_with("/*")) {
                skip(2);
                skip_past("*/");
            } else if (rest_.starts_with("//")) {
                while (!rest_.empty() && rest_[0] != '\n') skip(skip_splice() ? 0 : 1);
            } else if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
                at_line_start_ |= rest_[0] == '\n';
                skip(1);
            } else if (!skip_splice()) {
                return true;
            }
        }
        return false;
    }

    Token::Kind directive() {
        while (skip_blanks(false)) token();
        return Token::Kind::directive;
    }

    Token::Kind token() {
        if (rest_[0] == '"' || rest_[0] == '\'') return quoted();
        if (std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return number();
        if (is_word_byte(rest_[0])) return word();
        for (const std::string_view joined : {"<<<", "...", "::", "->", "==", "!=", "<=", "<<"}) {
            if (!rest_.starts_with(joined)) continue;
            skip(joined.size());
            return Token::Kind::punctuation;
        }
        skip(1);
        return Token::Kind::punctuation;
    }

    /// One that is not closed ends with its line.
    Token::Kind quoted() {
        const char quote = rest_[0];
        skip(1);
        while (!rest_.empty() && rest_[0] != quote && rest_[0] != '\n') {
            if (!skip_splice()) skip(rest_[0] == '\\' ? 2 : 1);
        }
        if (rest_.starts_with(quote)) skip(1);
        return Token::Kind::literal;
    }

    Token::Kind number() {
        while (!rest_.empty() && (is_word_byte(rest_[0]) || rest_[0] == '.' || rest_[0] == '\'')) {
            skip(1);
        }
        return Token::Kind::literal;
    }

    Token::Kind word() {
        const std::string_view text(rest_.begin(),
                                    std::find_if_not(rest_.begin(), rest_.end(), is_word_byte));
        skip(text.size());
        if (!rest_.starts_with('"') || !is_one_of(text, {"R", "LR", "uR", "UR", "u8R"})) {
            return Token::Kind::word;
        }
        skip_past(")" + std::string(rest_.substr(1, rest_.find('(') - 1)) + '"');
        return Token::Kind::literal;
    }

    std::string_view rest_;
    bool at_line_start_;
};

/// 1 for a token that opens a group, -1 for one that closes a group.
int nesting_of(const Token& token) {
    if (token.kind != Token::Kind::punctuation) return 0;
    if (is_one_of(token.text, {"(", "[", "{"})) return 1;
    return is_one_of(token.text, {")", "]", "}"}) ? -1 : 0;
}

size_t matching_bracket(Tokens tokens, size_t from, int direction) {
    const bool angles = tokens[from] == "<" || tokens[from] == ">";
    int depth = 0;
    int angle_depth = 0;
    // Going down, the index wraps round past the size.
    for (size_t i = from; i < tokens.size(); i += direction) {
        depth += direction * nesting_of(tokens[i]);
        if (angles && depth == 0) {
            angle_depth += tokens[i] == "<" ? 1 : tokens[i] == ">" ? -1 : 0;
            if (tokens[i] == ";") break;
        }
        if (depth < 0) break;
        if (depth == 0 && angle_depth == 0) return i;
    }
    return tokens.size();
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
    return Lexer(source, false).run();
}

Directive::Directive(const Token& token) : operands(Lexer(token.text.substr(1), true).run()) {
    if (operands.empty()) return;
    name = operands.front().text;
    operands.erase(operands.begin());
}

std::string_view Directive::header() const {
    if (name != "include" || operands.empty()) return {};
    const std::string_view whole(operands.front().text.begin(), operands.back().text.end());
    const bool bracketed = whole.size() > 2 && ((whole[0] == '<' && whole.back() == '>') ||
                                                (whole[0] == '"' && whole.back() == '"'));
    return bracketed ? whole.substr(1, whole.size() - 2) : std::string_view();
}

bool Directive::includes_with_quotes() const {
    return !header().empty() && operands.front().text[0] == '"';
}

Lexed::Lexed(std::string_view source) {
    for (const Token& token : tokenize(source)) {
        (token.kind == Token::Kind::directive ? directives : code).push_back(token);
    }
}

size_t closing_bracket(Tokens tokens, size_t open) {
    return matching_bracket(tokens, open, 1);
}

size_t opening_bracket(Tokens tokens, size_t close) {
    return matching_bracket(tokens, close, -1);
}

Words words_in(Tokens tokens) {
    Words words;
    for (const Token& token : tokens) {
        if (token.is_word()) words.insert(token.text);
        if (token.kind != Token::Kind::directive) continue;
        const Directive directive(token);
        if (directive.name == "include") continue;
        for (const Token& operand : directive.operands) {
            if (operand.is_word()) words.insert(operand.text);
        }
    }
    return words;
}

std::string spell(Tokens tokens) {
    std::string text;
    for (size_t i = 0; i < tokens.size(); ++i) {
        const bool apart = i > 0 && tokens[i - 1].text.end() != tokens[i].text.begin();
        text.append(apart ? " " : "").append(tokens[i].text);
    }
    return text;
}

bool mentions(Tokens tokens, std::string_view text) {
    return std::find(tokens.begin(), tokens.end(), text) != tokens.end();
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
    return std::find(choices.begin(), choices.end(), text) != choices.end();
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(),
                       [&](std::string_view prefix) { return text.starts_with(prefix); });
}

}  // namespace warpjudge
