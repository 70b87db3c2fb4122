#pragma once

// The stock build's flags, sorted out for the fast path. A flag whose effect on it is not known
// throws NeedsStockBuild. In the results each flag is one word: `-isystem/usr/include`.

#include "build/vocabulary.hpp"
#include "build/workshop.hpp"

namespace warpjudge {

Arguments cxx_flags(const Arguments& cflags);

/// What nvcc would pass to its host compiler.
Arguments host_flags(const Arguments& cuda_cflags);

/// Those of the flags that start with one of the prefixes.
Arguments flags_starting_with(const Arguments& flags,
                              std::initializer_list<std::string_view> prefixes);

/// The `-std=` that PyTorch passes. It comes before any of the candidate's.
std::string pytorch_standard(const Arguments& cflags);

/// The `-std=` that counts among the results of `cxx_flags` or `host_flags`, or "".
std::string last_standard(const Arguments& flags);

/// The system folders but CUDA's, which PyTorch's C++ headers do not read.
Arguments pytorch_include_flags(const Arguments& flags);

/// For code that only binds functions or launches kernels, and mentions `words`: flags that give it
/// the same results as its own, and that nearly all such code has in common. Empty if it could tell
/// the difference.
///
/// GCC documents a precompiled header as valid only with the `-O`, `-f` and `-m` flags that made
/// it. So a header is shared by changing a file's flags, never by loading it with other ones.
std::optional<Arguments> shared_flags(const Arguments& flags, const Words& words);

/// Those that a precompiled header of PyTorch's must share with the files that load it, in a
/// fixed order. The fewer, the more extensions share one.
Arguments header_flags(const Arguments& flags, const Vocabulary& vocabulary);

/// Whether clang gives every one the meaning that GCC does.
bool suit_clang(const Arguments& flags);

/// Those that `-iquote` and `-I` name by an absolute path.
std::vector<fs::path> include_folders(const Arguments& flags);

}  // namespace warpjudge
