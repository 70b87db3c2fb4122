#pragma once

#include <cstdint>

namespace vrank {

constexpr int64_t kib = 1024;
constexpr int64_t mib = 1024 * kib;

constexpr int64_t divide_up(int64_t count, int64_t group) {
    return (count + group - 1) / group;
}

constexpr int64_t round_up(int64_t count, int64_t multiple) {
    return divide_up(count, multiple) * multiple;
}

}  // namespace vrank
