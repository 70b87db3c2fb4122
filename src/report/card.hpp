#pragma once

#include <span>

#include "base/json.hpp"
#include "report/plot.hpp"
#include "scores/table.hpp"

namespace warpjudge {

/// A box of figures on one subject. It drops whatever is given as empty, and is itself dropped if
/// nothing is left, so a page shows only what was measured.
class Card {
  public:
    /// `note` says how to read it.
    explicit Card(std::string title, std::string note = "");

    /// As wide as the page, for a table of many columns.
    void make_wide() { view_["is_wide"] = true; }

    void add_fact(std::string_view label, std::string value);
    void add_remark(std::string lead, std::string text);
    void add_bar(std::string label, std::string value, double share,
                 std::string_view colour = "c0");
    void add_figure(std::string html);

    void set_headings(const std::vector<std::string>& headings);
    void add_row(std::string label, std::vector<std::string> cells);

    std::string html() const;

  private:
    void add(const char* list, Json item);

    Json view_;
    bool is_empty_ = true;
};

std::string cards_html(std::span<const Card> cards);

/// Empty if the value is.
std::string shown(std::optional<double> value, const Formatter& format);

/// Those that are not empty.
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// `text` within a pattern such as "{} ms", or empty if it is.
std::string within(std::string_view pattern, const std::string& text);

/// "3.2 TB/s", "500 k".
std::string format_scaled(double value, std::string_view unit);

/// "0", "0.25", "1.19e-07".
std::string format_figure(double value);

/// "4.20 s", "12 min 5 s", "3 h 20 min".
std::string format_seconds(double seconds);

/// "wrong values", of `wrong_values`.
std::string spaced(std::string_view name);

}  // namespace warpjudge
