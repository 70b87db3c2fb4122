#pragma once

#include <fmt/format.h>

#include <span>

#include "base/field.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {

/// A place in JSON that a user wrote, which must outlive it. Unlike a Field, what is asked for must
/// be there. If not, std::runtime_error names the file, the whole way to the field, and the cause.
class Entry {
  public:
    Entry(const OrderedJson& json, std::string file) : json_(&json), file_(std::move(file)) {}

    /// False if it is missing or null.
    explicit operator bool() const { return !json_->is_null(); }
    const OrderedJson& json() const { return *json_; }
    bool is_empty_text() const {
        return json().is_string() && json().get_ref<const std::string&>().empty();
    }
    const std::string& key() const { return key_; }

    Entry operator[](const std::string& key) const;
    std::vector<Entry> items() const;
    std::vector<Entry> members() const;

    const std::string& text() const;  ///< not empty
    const std::string& one_of(std::span<const std::string_view> choices) const;
    std::vector<std::string> texts() const;
    bool flag() const;
    double number() const;  ///< not negative
    int64_t size() const;

    /// "FILE: `inputs.x.dtype` " and the cause.
    std::string complaint(std::string_view cause) const;
    [[noreturn]] void fail(std::string_view cause) const;

  private:
    Entry child(const OrderedJson& json, std::string way, std::string key) const;
    void require(bool holds, std::string_view wanted) const;

    const OrderedJson* json_;
    std::string file_;
    std::string way_;
    std::string key_;
};

/// Without a byte-order mark. These throw std::runtime_error, which names the file.
std::string read_text(const fs::path& file, size_t most_bytes);
OrderedJson parse_entries(std::string_view text, const std::string& file);

}  // namespace warpjudge
