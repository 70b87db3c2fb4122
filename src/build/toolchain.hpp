#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace warpjudge {

struct Compiler {
    fs::path path;
    std::string version;

    bool is_clang() const { return version.find("clang") != std::string::npos; }
};

/// `name` is a path or is on PATH. Empty unless it runs.
std::optional<Compiler> find_compiler(const std::string& name);

// Each is the compiler that PyTorch's extension builder would pick.
std::optional<Compiler> find_host_compiler();
std::optional<Compiler> find_nvcc();

/// Where the CUDA toolkit that PyTorch would pick has this program, if it has it.
fs::path cuda_program(const std::string& name);

/// The flag that picks the fastest linker there is, if that is not the default one.
std::optional<std::string> fast_linker_flag();

}  // namespace warpjudge
