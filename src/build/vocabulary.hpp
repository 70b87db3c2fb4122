#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "build/split/tokens.hpp"

namespace warpjudge {

/// A set of words that is quick to load: a sorted text with one on each line.
class WordList {
  public:
    WordList() = default;
    explicit WordList(const Words& words);

    bool contains(std::string_view word) const;

    std::string text = "\n";
};

/// The names that the stock build's headers bring. The fast path leaves most of those headers out,
/// and needs this to know when that could matter.
struct Vocabulary {
    /// From the output of `-E -dD` for the stock build's headers and for the light rung's.
    static Vocabulary of(std::string_view stock, std::string_view lean);

    static Vocabulary from_text(std::string_view text);
    std::string to_text() const;

    WordList words;        ///< every identifier
    WordList macros;       ///< those without parameters
    WordList globals;      ///< declared outside any namespace, and macros
    WordList declared;     ///< declared in any namespace, and macros
    WordList beyond_lean;  ///< the globals that the light rung's headers lack
};

}  // namespace warpjudge
