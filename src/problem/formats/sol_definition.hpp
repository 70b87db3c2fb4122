#pragma once

#include "problem/bundle.hpp"
#include "problem/formats/sol_entry.hpp"

namespace warpjudge {

/// The root of the FlashInfer-Bench trace set among whose definitions the file lies.
std::optional<fs::path> trace_set_around(const fs::path& file);

/// With the workloads that are found from its `file`. Throws std::runtime_error.
Bundle read_definition(const Entry& definition, const std::optional<fs::path>& file);

/// The definition has been checked, and `workloads` are those of its bundle.
std::string statement_of(const Entry& definition, const OrderedJson& workloads);

}  // namespace warpjudge
