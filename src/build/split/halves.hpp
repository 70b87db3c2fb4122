#pragma once

// A CUDA source as two: one for nvcc, without PyTorch's headers, and one for a C++ compiler that
// has those precompiled. Lines keep their numbers in both.

#include "build/split/cuda_source.hpp"

namespace warpjudge {

struct Half {
    std::string text;
    std::set<std::string, std::less<>> words;         ///< all that its code mentions
    std::set<std::string, std::less<>> hidden_names;  ///< declared by the source, but left out
};

/// The static variable in each kernel's host stub that is given the stub's own address on loading.
constexpr std::string_view stub_marker = "warpjudge_kernel";

/// Kernels have become stubs that launch them, and `<<<>>>` ordinary calls, as in nvcc's own host
/// pass. Throws NeedsStockBuild.
Half host_half(const CudaSource& source, const Words& used_by_main = {});

/// `instances` are those of the kernel templates that host code uses, as demangled names.
Half device_half(const CudaSource& source, const std::vector<std::string>& instances);

}  // namespace warpjudge
