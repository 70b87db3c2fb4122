#pragma once

#include <cstdint>
#include <string_view>

namespace warpjudge {

/// Seeds for each purpose, derived one-way from the verdict's, so that a contestant who is told
/// some cannot work out the others.
class Seeds {
  public:
    explicit Seeds(uint64_t verdict_seed) : verdict_seed_(verdict_seed) {}

    /// 32 bits, which is all that numpy and PyTorch's CPU generator take. Never 0.
    uint64_t derive(std::string_view purpose, size_t index = 0) const;

  private:
    uint64_t verdict_seed_;
};

/// Below 2^53, so that it survives any JSON reader.
uint64_t fresh_verdict_seed();

}  // namespace warpjudge
