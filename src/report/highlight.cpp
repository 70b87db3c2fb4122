#include "report/highlight.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/text.hpp"
#include "report/html.hpp"

namespace warpjudge {
namespace {

/// Each is a class in style.css.
enum class Ink : char {
    plain = 0,
    keyword = 'k',
    builtin = 'b',  ///< also types, and CUDA's own words
    string = 's',
    number = 'n',
    comment = 'c',
    directive = 'd',  ///< also decorators
    definition = 'f',
};

using WordSet = std::unordered_set<std::string_view>;

WordSet words_of(std::string_view list) {
    WordSet words;
    while (!list.empty()) {
        const size_t end = std::min(list.find(' '), list.size());
        words.insert(list.substr(0, end));
        list.remove_prefix(std::min(end + 1, list.size()));
    }
    return words;
}

Ink ink_of_python_word(std::string_view word) {
    static const WordSet keywords = words_of(
        "and as assert async await break class continue def del elif else except finally for from "
        "global if import in is lambda nonlocal not or pass raise return try while with yield");
    static const WordSet builtins = words_of(
        "False None True bool dict enumerate float int isinstance len list range self str super "
        "tuple zip");
    if (keywords.contains(word)) return Ink::keyword;
    return builtins.contains(word) ? Ink::builtin : Ink::plain;
}

Ink ink_of_cpp_word(std::string_view word) {
    static const WordSet keywords = words_of(
        "alignas asm break case catch class const const_cast constexpr continue decltype default "
        "delete do else enum extern for goto if inline namespace new noexcept operator private "
        "public reinterpret_cast return sizeof static static_assert static_cast struct switch "
        "template throw try typedef typename union using volatile while");
    static const WordSet builtins = words_of(
        "auto blockDim blockIdx bool char dim3 double false float float2 float4 gridDim half half2 "
        "int int16_t int2 int32_t int4 int64_t int8_t long nullptr short signed size_t threadIdx "
        "true uint16_t uint32_t uint4 uint64_t uint8_t unsigned void warpSize");
    if (keywords.contains(word) || (word.starts_with("__") && word.ends_with("__")))
        return Ink::keyword;
    return builtins.contains(word) || word.starts_with("__") ? Ink::builtin : Ink::plain;
}

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           (c & 0x80) != 0;
}

// Each of these is the length of what starts the text.

size_t word_length(std::string_view text) {
    return std::ranges::find_if_not(text, is_in_word) - text.begin();
}

size_t line_length(std::string_view text) {
    return std::min(text.find('\n'), text.size());
}

size_t number_length(std::string_view text) {
    size_t length = 1;
    for (; length < text.size(); ++length) {
        const char c = text[length];
        const bool signs_exponent = (c == '+' || c == '-') && (text[length - 1] | 0x20) == 'e';
        const bool parts_digits =
            c == '\'' && length + 1 < text.size() && is_digit(text[length + 1]);
        if (!is_in_word(c) && c != '.' && !signs_exponent && !parts_digits) break;
    }
    return length;
}

/// Up to the closing quotes. If they are missing, a single quote's string ends with its line.
size_t contents_length(std::string_view text, std::string_view quotes) {
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '\\') {
            ++i;
        } else if (text[i] == '\n' ? quotes.size() == 1 : text.substr(i).starts_with(quotes)) {
            return i;
        }
    }
    return text.size();
}

size_t quoted_length(std::string_view text) {
    return std::min(contents_length(text.substr(1), text.substr(0, 1)) + 2, text.size());
}

bool looks_like_cpp(std::string_view text) {
    for (const std::string_view sign : {"#include", "__global__", "__device__", ");\n", ");\r\n"}) {
        if (contains(text, sign)) return true;
    }
    return trim(text).ends_with(");");
}

class Highlighter {
  public:
    void python(std::string_view text) {
        bool defines = false;
        while (!text.empty()) {
            const char first = text.front();
            if (first == '#') {
                take(text, line_length(text), Ink::comment);
            } else if (text.starts_with(R"(""")") || text.starts_with("'''")) {
                long_string(text);
            } else if (first == '@' && text.size() > 1 && is_in_word(text[1])) {
                take(text, 1 + dotted_length(text.substr(1)), Ink::directive);
            } else if (is_in_word(first) && !is_digit(first)) {
                const std::string_view word = text.substr(0, word_length(text));
                take(text, word.size(), defines ? Ink::definition : ink_of_python_word(word));
                defines = word == "def" || word == "class";
            } else {
                literal_or_sign(text);
            }
        }
    }

    void cpp(std::string_view text) {
        while (!text.empty()) {
            const char first = text.front();
            if (text.starts_with("//")) {
                take(text, line_length(text), Ink::comment);
            } else if (text.starts_with("/*")) {
                take(text, std::min(text.find("*/", 2), text.size()) + 2, Ink::comment);
            } else if (text.starts_with("#include") || text.starts_with("#pragma")) {
                take(text, line_length(text), Ink::directive);
            } else if (first == '#') {
                take(text, 1 + word_length(text.substr(1)), Ink::directive);
            } else if (is_in_word(first) && !is_digit(first)) {
                const std::string_view word = text.substr(0, word_length(text));
                take(text, word.size(), ink_of_cpp_word(word));
            } else {
                literal_or_sign(text);
            }
        }
    }

    std::vector<std::string> lines() && {
        if (lines_.back().empty()) lines_.pop_back();
        return std::move(lines_);
    }

  private:
    static size_t dotted_length(std::string_view text) {
        const auto is_in_name = [](char c) { return is_in_word(c) || c == '.'; };
        return std::ranges::find_if_not(text, is_in_name) - text.begin();
    }

    /// What the two languages share.
    void literal_or_sign(std::string_view& text) {
        if (text.front() == '"' || text.front() == '\'') {
            take(text, quoted_length(text), Ink::string);
        } else if (is_digit(text.front())) {
            take(text, number_length(text), Ink::number);
        } else {
            const auto starts_token = [](char c) {
                return is_in_word(c) || c == '"' || c == '\'' || c == '#' || c == '/' || c == '@';
            };
            take(text, std::find_if(text.begin() + 1, text.end(), starts_token) - text.begin(),
                 Ink::plain);
        }
    }

    /// Python says where it ends, so a stray quote or comment in the C++ cannot spill out.
    void long_string(std::string_view& text) {
        const std::string_view quotes = text.substr(0, 3);
        take(text, quotes.size(), Ink::string);
        const std::string_view contents = text.substr(0, contents_length(text, quotes));
        if (looks_like_cpp(contents)) {
            cpp(contents);
            text.remove_prefix(contents.size());
        } else {
            take(text, contents.size(), Ink::string);
        }
        take(text, quotes.size(), Ink::string);
    }

    void take(std::string_view& text, size_t length, Ink ink) {
        std::string_view token = text.substr(0, length);
        text.remove_prefix(token.size());
        for (size_t end = token.find('\n'); end != std::string_view::npos; end = token.find('\n')) {
            write(token.substr(0, end), ink);
            lines_.emplace_back();
            token.remove_prefix(end + 1);
        }
        write(token, ink);
    }

    void write(std::string_view part, Ink ink) {
        if (part.ends_with('\r')) part.remove_suffix(1);
        if (part.empty()) return;
        std::string& line = lines_.back();
        // A short tag, as a large report is mostly these.
        if (ink != Ink::plain) line.append("<i class=").append({static_cast<char>(ink), '>'});
        append_escaped(line, part);
        if (ink != Ink::plain) line.append("</i>");
    }

    std::vector<std::string> lines_{1};
};

}  // namespace

std::vector<std::string> highlight(std::string_view source, Language language) {
    Highlighter highlighter;
    if (language == Language::python) highlighter.python(source);
    if (language == Language::cpp) highlighter.cpp(source);
    return std::move(highlighter).lines();
}

}  // namespace warpjudge
