#pragma once

// The configurations that a candidate's `TUNE` lists, and the source that each gives.

#include "protocol/messages.hpp"

namespace warpjudge {

/// A value for each parameter, as Python source.
using Configuration = std::vector<std::string>;

struct TunedConstant {
    std::string name;
    std::vector<std::string> values;
    std::string as_written;
    std::string wrapper{};  ///< a function that stands around the value, as `tl.constexpr`
    size_t begin = 0;       ///< of the value, in bytes of the source
    size_t end = 0;
};
WARPJUDGE_JSON(TunedConstant, name, values, as_written, wrapper, begin, end)

/// Another configuration for calls on such inputs: "float32[4, 16]", "2.5".
struct ShapeChoice {
    std::vector<std::string> inputs;
    Configuration configuration;
};

class SearchSpace {
  public:
    SearchSpace(std::string text, std::vector<TunedConstant> constants)
        : text_(std::move(text)), constants_(std::move(constants)) {}

    /// Without what an earlier tuning has added. Throws Rejection if its `TUNE` is of no use.
    static SearchSpace of(const Source& candidate);

    const std::vector<TunedConstant>& constants() const { return constants_; }

    /// Of the whole grid, which can be more than any integer holds.
    double size() const;

    /// The file as it is written, and then the grid, or a sample of it that makes `most` in all.
    std::vector<Configuration> configurations(size_t most, uint64_t seed) const;

    /// "BLOCK=64 WARPS=4".
    std::string describe(const Configuration& configuration) const;

    std::string source_for(const Configuration& configuration,
                           const std::vector<ShapeChoice>& exceptions = {}) const;

  private:
    std::string text_;
    std::vector<TunedConstant> constants_;
};

}  // namespace warpjudge
