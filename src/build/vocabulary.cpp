#include "build/vocabulary.hpp"

#include <algorithm>
#include <array>

#include "build/split/declarations.hpp"

namespace warpjudge {
namespace {

constexpr char list_end = '\f';
constexpr std::array vocabulary_lists{&Vocabulary::words, &Vocabulary::macros, &Vocabulary::globals,
                                      &Vocabulary::declared, &Vocabulary::beyond_lean};

struct HeaderNames {
    explicit HeaderNames(const Lexed& preprocessed) {
        for (const Token& token : preprocessed.directives) note_macro(Directive(token));
        declared = globals;
        const Outline outline = outline_of(preprocessed.code);
        for (const auto& [name, is_global] : outline.namespaces) {
            declared.insert(name);
            if (is_global) globals.insert(name);
        }
        for (const Declaration& declaration : outline.declarations) {
            declared.insert(declaration.names.begin(), declaration.names.end());
            if (declaration.global)
                globals.insert(declaration.names.begin(), declaration.names.end());
        }
    }

    void note_macro(const Directive& directive) {
        if (directive.operands.empty()) return;
        const std::string_view name = directive.operands[0].text;
        if (directive.name == "define") {
            globals.insert(name);
            const bool has_parameters =
                directive.operands.size() > 1 && directive.operands[1].text.begin() == name.end();
            if (!has_parameters) macros.insert(name);
        } else if (directive.name == "undef") {
            globals.erase(name);
            macros.erase(name);
        }
    }

    Words macros;
    Words globals;
    Words declared;
};

}  // namespace

WordList::WordList(const Words& words) {
    for (const std::string_view word : words) text.append(word).append("\n");
}

bool WordList::contains(std::string_view word) const {
    // Both ends are always just after a line break.
    size_t low = 1;
    size_t high = text.size();
    while (low < high) {
        const size_t start = text.rfind('\n', (low + high) / 2 - 1) + 1;
        const size_t end = text.find('\n', start);
        const std::string_view line = std::string_view(text).substr(start, end - start);
        if (line == word) return true;
        (line < word ? low : high) = line < word ? end + 1 : start;
    }
    return false;
}

Vocabulary Vocabulary::of(std::string_view stock, std::string_view lean) {
    const Lexed lexed(stock);
    const HeaderNames names(lexed);
    Words beyond_lean = names.globals;
    for (const std::string_view name : HeaderNames(Lexed(lean)).globals) beyond_lean.erase(name);
    return {WordList(words_in(lexed.code)), WordList(names.macros), WordList(names.globals),
            WordList(names.declared), WordList(beyond_lean)};
}

Vocabulary Vocabulary::from_text(std::string_view text) {
    Vocabulary vocabulary;
    for (const auto list : vocabulary_lists) {
        (vocabulary.*list).text = text.substr(0, text.find(list_end));
        text = text.substr((vocabulary.*list).text.size() + 1);
    }
    return vocabulary;
}

std::string Vocabulary::to_text() const {
    std::string text;
    for (const auto list : vocabulary_lists) text += (this->*list).text + list_end;
    return text;
}

}  // namespace warpjudge
