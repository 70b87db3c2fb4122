#pragma once

// When the fast path means what the stock build does. It sees fewer headers, so it could accept
// code that clashes with one of them, and reject code that needs one.

#include "build/diagnostics.hpp"
#include "build/split/halves.hpp"
#include "build/vocabulary.hpp"

namespace warpjudge {

/// Whether it includes any header of PyTorch's or pybind11's.
bool includes_pytorch(const Lexed& source);

/// Throws NeedsStockBuild unless a file of `load`'s, which is given no header, includes by itself
/// what the precompiled one holds.
void require_lean_headers(const Lexed& source, const Vocabulary& stock);

/// Whether <torch/extension.h> comes before anything that could change what it means, so that its
/// precompiled form is the same.
bool starts_with_extension_header(const Lexed& source, const Vocabulary& stock);

/// A word of the source that the full headers would give another meaning than the lean ones do.
std::optional<std::string> word_needing_full_headers(const Lexed& source, const Vocabulary& stock);

/// Throws NeedsStockBuild if the source declares a variable or type that the stock headers do too.
void refuse_clashes(const CudaSource& source, const Vocabulary& stock);

/// Lines for the end of a device half, which fail if it mentions a macro that it goes without.
std::string macro_guards(const Half& half, const Vocabulary& stock);

/// The headers of the source that one half or the other leaves out, beyond the usual ones.
std::vector<std::string> headers_left_out(const CudaSource& source);

/// How near a compilation came to the stock build's.
enum class Likeness : uint8_t {
    exact,        ///< the same file, compiler and headers
    host_half,    ///< the same compiler and PyTorch headers, but not nvcc's
    light,        ///< fewer headers, and perhaps another compiler
    device_half,  ///< the same compiler, and far fewer headers
};

/// Whether the stock build would fail too. `line` is the text that the error points at.
bool is_certain(const CompileError& error, std::string_view line, Likeness likeness,
                const Half& half, const Vocabulary& stock);

}  // namespace warpjudge
