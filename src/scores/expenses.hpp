#pragma once

#include "base/field.hpp"
#include "store/episode.hpp"

namespace warpjudge {

/// In US dollars for a million tokens. Reasoning is paid for as output.
struct Prices {
    double input = 0;
    double cached_input = 0;
    double output = 0;

    double cost_of(const TokenCounts& tokens) const;
};
WARPJUDGE_JSON(Prices, input, cached_input, output)

/// As a sweep's file and its `sweep.json` give them. `cached_input` may be left out, and is then
/// `input`. Throws std::runtime_error, whose message goes on from "The prices".
Prices prices_from(Field table);

/// What an episode has used, or several have, whatever came of them.
struct Expenses {
    Expenses() = default;
    explicit Expenses(const Episode& episode);

    void add(const Expenses& other);
    void set_prices(const Prices& prices);

    bool has_tokens() const { return counted_replies > 0; }
    /// In US dollars. Empty unless there are tokens, and all have a price.
    std::optional<double> cost() const;
    /// Also empty for a count of 0, and if uncounted replies would make it look much too cheap.
    std::optional<double> cost_per(size_t count) const;

    TokenCounts tokens;
    size_t counted_replies = 0;
    size_t uncounted_replies = 0;  ///< whose provider gave no counts
    size_t priced_replies = 0;
    double priced_cost = 0;
};

}  // namespace warpjudge
