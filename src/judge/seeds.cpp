#include "judge/seeds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/sha256.hpp"

namespace warpjudge {

uint64_t Seeds::derive(std::string_view purpose, size_t index) const {
    const std::string hash = sha256_hex(fmt::format("{} {} {}", verdict_seed_, purpose, index));
    return std::max<uint64_t>(std::stoull(hash.substr(0, 8), nullptr, 16), 1);
}

uint64_t fresh_verdict_seed() {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>(0, (uint64_t{1} << 53) - 1)(entropy);
}

}  // namespace warpjudge
