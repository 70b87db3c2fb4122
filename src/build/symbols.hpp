#pragma once

// Pairs the host half's stubs and variables with the device half's kernels and variables.

#include <set>
#include <string>
#include <vector>

namespace warpjudge {

struct Symbol {
    std::string name;
    bool is_variable = false;
    size_t bytes = 0;
};

/// Those that a file defines, from the output of `readelf --syms --wide`.
std::vector<Symbol> parse_symbols(std::string_view listing);

/// The stubs' markers, from GCC's dump of the functions that it is about to compile.
std::vector<Symbol> markers_in_dump(std::string_view dump);

/// The demangled names of the kernel templates' instances that the host half has stubs for.
std::vector<std::string> kernel_instances(const std::vector<Symbol>& host);

struct Registration {
    std::string table;                      ///< for support/registration.cpp
    std::vector<std::string> host_symbols;  ///< that the table refers to
};

/// Symbols are compared demangled, as each compiler has its own way with `static` and unnamed
/// namespaces. Throws NeedsStockBuild if a stub, or one of the `variables`, has no partner.
Registration register_symbols(const std::vector<Symbol>& host, const std::vector<Symbol>& device,
                              std::set<std::string> variables);

}  // namespace warpjudge
