#pragma once

// Cuts what nvdisasm and nvcc write into one listing for each kernel.

#include <string>
#include <string_view>
#include <vector>

namespace warpjudge {

struct Listing {
    std::string symbol;
    std::string architecture;  ///< "sm_90a"
    std::string text;
};

/// From the output of `nvdisasm --print-code`. Only labels and instructions are kept, without the
/// padding after the last one.
std::vector<Listing> split_sass(std::string_view output);

/// Each `.entry` of one or more modules.
std::vector<Listing> split_ptx(std::string_view modules);

}  // namespace warpjudge
