#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace warpjudge {

struct Compiler {
    fs::path path;
    std::string version;
};

// Each is the compiler that PyTorch's extension builder would pick, if it exists and runs.
std::optional<Compiler> find_host_compiler();
std::optional<Compiler> find_nvcc();

}  // namespace warpjudge
