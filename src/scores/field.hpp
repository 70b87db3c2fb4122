#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace warpjudge {

/// A place in stored JSON, which must outlive it. Formats gain fields and leave others null, so
/// whatever is missing reads as empty. A value of the wrong type throws std::runtime_error, which
/// names it.
class Field {
  public:
    Field() = default;
    Field(const OrderedJson& json, std::string_view name)
        : json_(json.is_null() ? nullptr : &json), name_(name) {}

    explicit operator bool() const { return json_ != nullptr; }
    std::string_view name() const { return name_; }

    Field operator[](std::string_view key) const;
    std::vector<Field> items() const;    ///< of a list
    std::vector<Field> members() const;  ///< of an object, each named by its key

    const std::string& text() const;
    bool flag() const;
    std::optional<double> number() const;
    std::optional<int> integer() const;

    /// Empty also for 0, and for the -1 that KernelBench stores for "not measured".
    std::optional<double> positive() const;

    /// For a field that may have any type.
    const OrderedJson& json() const;

  private:
    bool holds(bool (OrderedJson::*is_of_type)() const noexcept, std::string_view type) const;

    const OrderedJson* json_ = nullptr;
    std::string_view name_;
};

}  // namespace warpjudge
