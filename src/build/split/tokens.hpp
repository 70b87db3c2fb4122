#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

/// A piece of C++ source, which must outlive it. Nothing is expanded, and a preprocessor directive
/// is one token.
struct Token {
    enum class Kind : uint8_t { word, literal, punctuation, directive };

    Kind kind;
    std::string_view text;

    bool is_word() const { return kind == Kind::word; }
    bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::span<const Token>;
using Words = std::set<std::string_view, std::less<>>;

/// Accepts any bytes. Comments are left out.
std::vector<Token> tokenize(std::string_view source);

struct Directive {
    explicit Directive(const Token& token);

    /// `vector` for `#include <vector>`; empty for any other directive.
    std::string_view header() const;
    bool includes_with_quotes() const;

    std::string_view name;  ///< "define"
    std::vector<Token> operands;
};

/// A source's directives and its other tokens, each in their order.
struct Lexed {
    explicit Lexed(std::string_view source);

    std::vector<Token> code;
    std::vector<Token> directives;
};

/// The index of the bracket that closes the one at `open`, or the size if there is none. Angle
/// brackets count only when `open` is one.
size_t closing_bracket(Tokens tokens, size_t open);

/// The index of the bracket that opens the one at `close`, or the size if there is none.
size_t opening_bracket(Tokens tokens, size_t close);

/// Every identifier and keyword, also inside directives.
Words words_in(Tokens tokens);

/// The tokens on one line, with a space where they were apart.
std::string spell(Tokens tokens);

bool mentions(Tokens tokens, std::string_view text);

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);

}  // namespace warpjudge
