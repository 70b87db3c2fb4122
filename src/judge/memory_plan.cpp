#include "judge/memory_plan.hpp"

namespace warpjudge {
namespace {

// In multiples of what one call of the reference needs.
constexpr double needs_of_a_verdict = 4;
constexpr double needs_if_all_is_kept = 8;
constexpr double memory_beside_needs_bytes = 1 << 29;

// As shares of the GPU's memory.
constexpr double most_kept_need = 1.0 / 64;
constexpr double guessed_need = 1.0 / 32;

}  // namespace

MemoryPlan plan_memory(uint64_t gpu_bytes, std::optional<int64_t> need_bytes,
                       bool is_among_others) {
    const auto all = static_cast<double>(gpu_bytes);
    const double need = need_bytes ? static_cast<double>(*need_bytes) : guessed_need * all;
    const bool keeps_always = is_among_others && need < most_kept_need * all;
    const double needs = keeps_always ? needs_if_all_is_kept : needs_of_a_verdict;
    return {.reserved_bytes = needs * need + memory_beside_needs_bytes,
            .keeps_while_timed = needs_if_all_is_kept * need < all,
            .keeps_always = keeps_always};
}

}  // namespace warpjudge
