#pragma once

// PyTorch's flags leave PTX out of a library. nvcc makes it anyway, on the way to machine code, so
// every CUDA build keeps that beside its library in the cache.

#include <string>

#include "base/files.hpp"

namespace warpjudge {

inline constexpr const char* kept_ptx_name = "kernels.ptx";

/// The modules that `nvcc --keep` has left in a folder, one after another.
std::string ptx_left_in(const fs::path& folder);

/// Empty if there is none.
std::string ptx_kept_beside(const fs::path& library);

}  // namespace warpjudge
