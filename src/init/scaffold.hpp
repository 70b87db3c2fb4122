#pragma once

#include "init/reference.hpp"

namespace warpjudge {

struct InitOptions {
    std::string function;               ///< FILE.py:NAME
    std::optional<std::string> kernel;  ///< CUDA if it ends in .cu, and else C++ for the CPU
    std::vector<std::string> inputs;
    std::vector<std::string> constructor;
    std::optional<std::string> entry;
    std::string folder = ".";
};

struct Scaffold {
    fs::path problem;
    fs::path candidate;
    fs::path kernel;
    std::vector<std::string> guesses;  ///< what the user should look over, a sentence each
};

/// Writes a problem and a candidate that read the user's own files each time, and a first kernel
/// if there is none. Overwrites nothing. Throws CannotInit, before it has written anything.
Scaffold write_scaffold(const InitOptions& options);

}  // namespace warpjudge
