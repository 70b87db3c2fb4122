#include "build/split/declarations.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

/// A word whose parentheses are no parameter list.
bool takes_parentheses(std::string_view word) {
    return is_one_of(word, {"__attribute__", "__launch_bounds__", "__align__", "alignas", "asm",
                            "__asm__", "decltype", "noexcept", "throw", "requires", "static_assert",
                            "__cluster_dims__", "__maxnreg__", "__declspec", "__typeof__"});
}

bool may_follow_parameters(const Token& token) {
    return !token.is_word() || takes_parentheses(token.text) ||
           is_one_of(token.text, {"const", "volatile", "override", "final", "try"});
}

bool is_type_keyword(std::string_view word) {
    return is_one_of(
        word, {"void",   "bool",   "char",     "short", "int",          "long",       "float",
               "double", "signed", "unsigned", "const", "volatile",     "auto",       "struct",
               "class",  "union",  "enum",     "final", "__restrict__", "__restrict", "noexcept"});
}

/// Reads the declaration at the start of some code.
class DeclarationReader {
  public:
    explicit DeclarationReader(Tokens code) : code_(code) {}

    Declaration read() {
        while (at_ < code_.size() && !ended_) step();
        found_.tokens = code_.first(std::min(at_, code_.size()));
        if (found_.head.empty()) found_.head = found_.tokens;
        return found_;
    }

    bool ended() const { return ended_ && at_ <= code_.size(); }

  private:
    Token peek(size_t index) const {
        return index < code_.size() ? code_[index] : Token{Token::Kind::punctuation, ""};
    }

    Tokens take_group() {
        const size_t open = at_;
        at_ = closing_bracket(code_, open) + 1;
        return code_.subspan(open, std::min(at_, code_.size()) - open);
    }

    void step() {
        const Token& token = code_[at_];
        if (token == "{") return read_braces();
        if (token == "(") return read_parentheses();
        if (token.is_word()) return read_word();
        if (token == "[") return static_cast<void>(take_group());
        ended_ = token == ";";
        if (token == "=" || token == ",") in_initializer_ = token == "=";
        if (token == ":") after_colon_ = true;
        ++at_;
    }

    void read_word() {
        const std::string_view word = code_[at_].text;
        const bool qualified = peek(at_ - 1) == "::";
        ++at_;
        if (word == "operator") {
            if (peek(at_) == "(") take_group();
            while (at_ < code_.size() && code_[at_] != "(" && code_[at_] != ";") ++at_;
            return;
        }
        if (takes_parentheses(word) && peek(at_) == "(") return static_cast<void>(take_group());
        if (peek(at_) == "<" && closing_bracket(code_, at_) < code_.size()) take_group();
        is_enum_ |= word == "enum";
        const bool ends_declarator = is_one_of(
            peek(at_).text, {";", ",", "=", "[", "{", ":", "(", "final", "__attribute__"});
        const bool in_declarator = !in_initializer_ && !after_colon_ && found_.parameters.empty();
        const bool is_using = code_[0] == "using";
        if (ends_declarator && in_declarator && (!qualified || is_using) &&
            !is_type_keyword(word) && word != "template" && !(is_using && peek(1) == "namespace")) {
            found_.names.push_back(word);
        }
    }

    void read_parentheses() {
        const bool after_first_word = at_ == 1;
        const Tokens group = take_group();
        if (in_initializer_ || !found_.parameters.empty()) return;
        if (group.size() > 3 && group[1] == "*" && group[2].is_word()) {
            found_.names.push_back(group[2].text);  // a pointer to a function
        } else if (may_follow_parameters(peek(at_))) {
            found_.parameters = group;
        } else {
            // A macro: one that stands for a whole declaration, or for an attribute.
            ended_ = after_first_word;
            if (!found_.names.empty()) found_.names.pop_back();
        }
    }

    void read_braces() {
        const bool initializes_member = after_colon_ && peek(at_ - 1).is_word();
        const bool is_body = !found_.parameters.empty() && !in_initializer_ && !initializes_member;
        if (found_.head.empty() || is_body) found_.head = code_.first(at_);
        const Tokens group = take_group();
        if (is_body) found_.body = group;
        ended_ = is_body || group.data() == code_.data();
        if (found_.parameters.empty()) after_colon_ = false;
        for (size_t i = 1; is_enum_ && i < group.size(); ++i) {
            const bool starts_enumerator = group[i - 1] == "{" || group[i - 1] == ",";
            if (starts_enumerator && group[i].is_word()) found_.names.push_back(group[i].text);
        }
    }

    Tokens code_;
    size_t at_ = 0;
    Declaration found_;
    bool ended_ = false;
    bool in_initializer_ = false;
    bool after_colon_ = false;
    bool is_enum_ = false;
};

/// The tokens up to and with the brace of a namespace or linkage block, if one starts here.
Tokens block_opening(Tokens code) {
    if (code.size() > 2 && code[0] == "extern" && code[2] == "{") return code.first(3);
    const size_t keyword = code[0] == "inline" ? 1 : 0;
    if (keyword >= code.size() || code[keyword] != "namespace") return {};
    const auto end = std::find_if(code.begin(), code.end(),
                                  [](const Token& token) { return token == "{" || token == ";"; });
    return end != code.end() && *end == "{" ? Tokens(code.begin(), end + 1) : Tokens();
}

}  // namespace

Outline outline_of(Tokens code) {
    Outline outline;
    std::vector<bool> named_blocks;
    while (!code.empty()) {
        size_t length = 1;
        const bool is_global = std::count(named_blocks.begin(), named_blocks.end(), true) == 0;
        if (const Tokens opening = block_opening(code); !opening.empty()) {
            length = opening.size();
            named_blocks.push_back(opening[0] == "namespace" && opening[1].is_word());
            for (const std::string_view word : words_in(opening.subspan(1))) {
                outline.namespaces.push_back({word, is_global && word == opening[1].text});
            }
        } else if (code[0] == "}") {
            outline.balanced &= !named_blocks.empty();
            if (!named_blocks.empty()) named_blocks.pop_back();
        } else if (code[0] != ";") {
            DeclarationReader reader(code);
            Declaration& declaration = outline.declarations.emplace_back(reader.read());
            declaration.global = is_global;
            outline.balanced &= reader.ended();
            length = declaration.tokens.size();
        }
        code = code.subspan(length);
    }
    outline.balanced &= named_blocks.empty();
    return outline;
}

std::string name_of_parameter(Tokens parameter) {
    const auto end = std::find_if(parameter.begin(), parameter.end(),
                                  [](const Token& token) { return token == "=" || token == "["; });
    const auto is_qualifier = [](const Token& token) {
        return is_one_of(token.text,
                         {"const", "volatile", "struct", "typename", "__grid_constant__"});
    };
    if (std::count_if(parameter.begin(), end, std::not_fn(is_qualifier)) < 2) return "";
    const Token& last = end[-1];
    if (!last.is_word() || is_type_keyword(last.text) || end[-2] == "::") return "";
    return std::string(last.text) + (end[-2] == "..." ? "..." : "");
}

std::vector<Tokens> split_parameters(Tokens parameters) {
    std::vector<Tokens> each;
    if (parameters.size() <= 2 || (parameters.size() == 3 && parameters[1] == "void")) return each;
    size_t start = 1;
    for (size_t i = start; i < parameters.size(); ++i) {
        if (is_one_of(parameters[i].text, {"(", "[", "{", "<"})) {
            const size_t close = closing_bracket(parameters, i);
            if (close + 1 < parameters.size()) i = close;
        } else if (parameters[i] == "," || i + 1 == parameters.size()) {
            each.push_back(parameters.subspan(start, i - start));
            start = i + 1;
        }
    }
    return each;
}

}  // namespace warpjudge
