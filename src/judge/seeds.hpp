#pragma once

#include <cstdint>
#include <string_view>

namespace warpjudge {

/// Whose rules a verdict follows.
enum class Policy : uint8_t { warpjudge, kernelbench };

/// Seeds for each purpose, derived one-way from the verdict's, so that a contestant who is told
/// some cannot work out the others. KernelBench's policy has its own, open ones for the trials.
class Seeds {
  public:
    explicit Seeds(uint64_t verdict_seed, Policy policy = Policy::warpjudge)
        : verdict_seed_(verdict_seed), policy_(policy) {}

    /// 32 bits, which is all that numpy and PyTorch's CPU generator take. Never 0.
    uint64_t derive(std::string_view purpose, size_t index = 0) const;

    uint64_t construction() const;
    uint64_t inputs(size_t trial) const;
    uint64_t forward(size_t trial) const;

    Policy policy() const { return policy_; }

  private:
    uint64_t verdict_seed_;
    Policy policy_;
};

/// Below 2^53, so that it survives any JSON reader.
uint64_t fresh_verdict_seed();

}  // namespace warpjudge
