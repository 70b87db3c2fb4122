#pragma once

// The part of the protocol (see protocol.hpp) that concerns builds.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace warpjudge {

/// Those arguments of `load_inline` that decide what is built, under their own names.
struct Extension {
    std::string name;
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
};
WARPJUDGE_JSON(Extension, name, cpp_sources, cuda_sources, functions, extra_cflags,
               extra_cuda_cflags, extra_ldflags, extra_include_paths, with_cuda,
               with_pytorch_error_handling, no_implicit_headers)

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
};
WARPJUDGE_JSON(RequestBuild, extension, environment)

struct Compiled {
    bool succeeded = false;
    std::string log;
    std::vector<std::string> dependencies;  ///< every header and library that was read
};
WARPJUDGE_JSON(Compiled, succeeded, log, dependencies)

/// Has a builder leave `<name>.so` in the folder.
struct Compile {
    static constexpr const char* op = "compile";
    using Reply = Compiled;
    Extension extension;
    std::string folder;
};
WARPJUDGE_JSON(Compile, extension, folder)

}  // namespace warpjudge
