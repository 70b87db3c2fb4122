#pragma once

#include "build/split/tokens.hpp"

namespace warpjudge {

/// One declaration at namespace scope, read from its brackets and punctuation alone.
struct Declaration {
    Tokens tokens;
    Tokens head;        ///< up to the first brace, or all of it
    Tokens parameters;  ///< of a function, with their parentheses
    Tokens body;        ///< of a function, with its braces
    std::vector<std::string_view> names;
    bool global = true;  ///< not within a named namespace

    bool is_template() const { return tokens.front() == "template"; }
};

struct Outline {
    std::vector<Declaration> declarations;
    std::vector<std::pair<std::string_view, bool>> namespaces;  ///< and whether each is outermost
    bool balanced = true;  ///< if not, a declaration runs on to the end or a brace is left over
};

/// `code` holds no directives. Namespaces and `extern "C"` blocks are looked into, and their own
/// tokens belong to no declaration.
Outline outline_of(Tokens code);

/// Each parameter of a list in parentheses.
std::vector<Tokens> split_parameters(Tokens parameters);

/// With "..." after that of a pack. Empty if it has none.
std::string name_of_parameter(Tokens parameter);

}  // namespace warpjudge
