#pragma once

#include "problem/source.hpp"

namespace warpjudge {

/// An opponent beside the reference.
struct Baseline {
    enum class Kind : uint8_t { file, tf32, compiled };

    std::string name;
    Kind kind = Kind::file;
    std::optional<Source> source{};  ///< a file's, which is written as a candidate is
};

/// For "compile,tf32,FILE.py". Throws Rejection.
std::vector<Baseline> read_baselines(const std::string& list, SourceFiles& files);

}  // namespace warpjudge
