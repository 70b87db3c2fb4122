#pragma once

// The part of the protocol (see protocol.hpp) that concerns builds.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "sandbox/view.hpp"

namespace warpjudge {

/// Those arguments of `load_inline` or `load` that decide what is built, under their own names.
struct Extension {
    std::string name;
    /// Set for `load` alone: each file's absolute path, and the hash of its text.
    std::optional<std::vector<std::pair<std::string, std::string>>> sources;
    std::vector<std::string> cpp_sources;
    std::vector<std::string> cuda_sources;
    std::optional<std::vector<std::pair<std::string, std::string>>> functions;  ///< name, docstring
    std::vector<std::string> extra_cflags;
    std::vector<std::string> extra_cuda_cflags;
    std::vector<std::string> extra_ldflags;
    std::vector<std::string> extra_include_paths;
    bool with_cuda = false;
    bool with_pytorch_error_handling = true;
    bool no_implicit_headers = false;
    bool is_standalone = false;
};
WARPJUDGE_JSON(Extension, name, sources, cpp_sources, cuda_sources, functions, extra_cflags,
               extra_cuda_cflags, extra_ldflags, extra_include_paths, with_cuda,
               with_pytorch_error_handling, no_implicit_headers, is_standalone)

struct BuiltLibrary {
    std::optional<std::string> path;
    std::string errors;  ///< if there is no path
};
WARPJUDGE_JSON(BuiltLibrary, path, errors)

/// The one request that goes from a worker to the supervisor.
struct RequestBuild {
    static constexpr const char* op = "request_build";
    using Reply = BuiltLibrary;
    Extension extension;
    std::map<std::string, std::string>
        environment;  ///< the worker's, which its code may have changed
    // Never sent, but filled in by the supervisor:
    View view{};         ///< what the worker may read, and so its compilers
    fs::path scratch{};  ///< what it may read beyond that
};
WARPJUDGE_JSON(RequestBuild, extension, environment)

struct PlannedSource {
    std::string path;  ///< absolute, or "main.cpp" and "cuda.cu" for those that PyTorch writes
    std::string text;

    bool is_authors_file() const { return path.starts_with('/'); }
    bool is_cuda() const { return path.ends_with(".cu"); }
};
WARPJUDGE_JSON(PlannedSource, path, text)

/// What PyTorch's own builder would compile, and how.
struct StockPlan {
    std::vector<PlannedSource> sources;
    std::string cxx;
    std::string nvcc;
    // As a shell would split them:
    std::vector<std::string> cflags;
    std::vector<std::string> cuda_cflags;
    std::vector<std::string> ldflags;
    std::string support_folder;  ///< where the package keeps the fast path's own sources

    /// Empty if there is no such source.
    std::string text_of(std::string_view path) const {
        const auto source = std::ranges::find(sources, path, &PlannedSource::path);
        return source == sources.end() ? "" : source->text;
    }
};
WARPJUDGE_JSON(StockPlan, sources, cxx, nvcc, cflags, cuda_cflags, ldflags, support_folder)

/// Asks a builder, which compiles nothing for it.
struct PlanBuild {
    static constexpr const char* op = "plan_build";
    using Reply = std::optional<StockPlan>;  ///< unset if PyTorch refuses the arguments
    Extension extension;
    std::string folder;
};
WARPJUDGE_JSON(PlanBuild, extension, folder)

struct Compiled {
    bool succeeded = false;
    std::string log;
    std::vector<std::string> dependencies;  ///< every header and library that was read
};
WARPJUDGE_JSON(Compiled, succeeded, log, dependencies)

/// Has a builder make the stock build, and leave `<name>.so` in the folder.
struct Compile {
    static constexpr const char* op = "compile";
    using Reply = Compiled;
    Extension extension;
    std::string folder;
};
WARPJUDGE_JSON(Compile, extension, folder)

}  // namespace warpjudge
