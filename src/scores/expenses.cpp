#include "scores/expenses.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr double tokens_per_price = 1e6;
constexpr double highest_price = 1e6;
constexpr size_t counted_for_each_uncounted = 50;

double price_in(Field table, const char* key) {
    if (!table[key]) throw std::runtime_error(fmt::format("need `{}`", key));
    const OrderedJson& price = table[key].json();
    if (price.is_number() && price >= 0 && price <= highest_price) return price.get<double>();
    throw std::runtime_error(
        fmt::format("need a number from 0 to {:.0f} for `{}`", highest_price, key));
}

}  // namespace

double Prices::cost_of(const TokenCounts& tokens) const {
    const auto cached = static_cast<double>(std::min(tokens.cached_input, tokens.input));
    return (input * (static_cast<double>(tokens.input) - cached) + cached_input * cached +
            output * static_cast<double>(tokens.output)) /
           tokens_per_price;
}

Prices prices_from(Field table) {
    if (!table.json().is_object()) throw std::runtime_error("must be a table");
    for (const auto& member : table.json().items()) {
        const std::string& key = member.key();
        if (key == "input" || key == "cached_input" || key == "output") continue;
        throw std::runtime_error(fmt::format(
            "have no `{}`. The keys here are cached_input, input, output", shorten(key, 80)));
    }
    return {price_in(table, "input"),
            price_in(table, table["cached_input"] ? "cached_input" : "input"),
            price_in(table, "output")};
}

Expenses::Expenses(const Episode& episode) : tokens(episode.tokens()) {
    for (const EpisodeTurn& turn : episode.turns)
        ++(turn.reply.tokens ? counted_replies : uncounted_replies);
}

void Expenses::add(const Expenses& other) {
    tokens.input += other.tokens.input;
    tokens.cached_input += other.tokens.cached_input;
    tokens.output += other.tokens.output;
    tokens.reasoning += other.tokens.reasoning;
    counted_replies += other.counted_replies;
    uncounted_replies += other.uncounted_replies;
    priced_replies += other.priced_replies;
    priced_cost += other.priced_cost;
}

void Expenses::set_prices(const Prices& prices) {
    priced_replies = counted_replies;
    priced_cost = prices.cost_of(tokens);
}

std::optional<double> Expenses::cost() const {
    if (!has_tokens() || priced_replies < counted_replies) return std::nullopt;
    return priced_cost;
}

std::optional<double> Expenses::cost_per(size_t count) const {
    if (!cost() || count == 0 || uncounted_replies * counted_for_each_uncounted > counted_replies)
        return std::nullopt;
    return priced_cost / static_cast<double>(count);
}

}  // namespace warpjudge
