#include "problem/formats/sol.hpp"

namespace warpjudge {

std::optional<Bundle> read_sol_path(const fs::path&) {
    return std::nullopt;
}
std::optional<Bundle> read_sol_text(const Source&) {
    return std::nullopt;
}

}  // namespace warpjudge
