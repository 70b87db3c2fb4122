#include "problem/formats/sol_entry.hpp"

#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>

namespace warpjudge {

Entry Entry::child(const OrderedJson& json, std::string way, std::string key) const {
    Entry entry(json, file_);
    entry.way_ = std::move(way);
    entry.key_ = std::move(key);
    return entry;
}

void Entry::require(bool holds, std::string_view wanted) const {
    if (holds) return;
    if (!*this) fail(fmt::format("is missing, and must be {}", wanted));
    fail(fmt::format("must be {}, not {}", wanted, shorten(dump(*json_), 60)));
}

Entry Entry::operator[](const std::string& key) const {
    static const OrderedJson none;
    require(json_->is_object(), "an object");
    const auto found = json_->find(key);
    return child(found == json_->end() ? none : *found,
                 way_ + (way_.empty() ? "" : ".") + shorten(key, 80), key);
}

std::vector<Entry> Entry::items() const {
    require(json_->is_array(), "a list");
    std::vector<Entry> all;
    for (const OrderedJson& item : *json_)
        all.push_back(child(item, fmt::format("{}[{}]", way_, all.size()), ""));
    return all;
}

std::vector<Entry> Entry::members() const {
    require(json_->is_object(), "an object");
    std::vector<Entry> all;
    for (const auto& [key, value] : json_->items())
        all.push_back(child(value, way_ + "." + shorten(key, 80), key));
    return all;
}

const std::string& Entry::text() const {
    require(json_->is_string() && !json_->get_ref<const std::string&>().empty(), "some text");
    return json_->get_ref<const std::string&>();
}

const std::string& Entry::one_of(std::span<const std::string_view> choices) const {
    require(json_->is_string() && std::ranges::count(choices, json_->get<std::string>()) > 0,
            fmt::format("one of {}", fmt::join(choices, ", ")));
    return text();
}

std::vector<std::string> Entry::texts() const {
    std::vector<std::string> all;
    for (const Entry& item : items()) all.push_back(item.text());
    return all;
}

bool Entry::flag() const {
    require(json_->is_boolean(), "true or false");
    return json_->get<bool>();
}

double Entry::number() const {
    require(json_->is_number() && *json_ >= 0, "a number of at least 0");
    return json_->get<double>();
}

int64_t Entry::size() const {
    const double value = json_->is_number() ? json_->get<double>() : -1;
    require(value >= 0 && value < 0x1p53 && value == std::floor(value),
            "a whole number from 0 to 2^53");
    return static_cast<int64_t>(value);
}

std::string Entry::complaint(std::string_view cause) const {
    if (way_.empty()) return fmt::format("{} {}", file_, cause);
    return fmt::format("{}: `{}` {}", file_, way_, cause);
}

void Entry::fail(std::string_view cause) const {
    throw std::runtime_error(complaint(cause));
}

std::string read_text(const fs::path& file, size_t most_bytes) {
    std::string text;
    try {
        text = read_file(file, most_bytes + 1);
    } catch (const std::system_error& error) {
        throw std::runtime_error(
            fmt::format("Cannot read {}: {}", file.string(), error.code().message()));
    }
    if (text.size() > most_bytes)
        throw std::runtime_error(
            fmt::format("{} is larger than {} MiB", file.string(), most_bytes >> 20));
    if (!utf8::is_valid(text)) throw std::runtime_error(file.string() + " is not UTF-8 text");
    return std::string(without_byte_order_mark(text));
}

OrderedJson parse_entries(std::string_view text, const std::string& file) {
    std::string why_not;
    std::optional<OrderedJson> json = parse_shallow_json(text, &why_not);
    if (!json) throw std::runtime_error(fmt::format("Cannot read {}: {}", file, why_not));
    return std::move(*json);
}

}  // namespace warpjudge
