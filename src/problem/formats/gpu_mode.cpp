#include "problem/formats/gpu_mode.hpp"

namespace warpjudge {

std::optional<Bundle> read_gpu_mode_path(const fs::path&) {
    return std::nullopt;
}

}  // namespace warpjudge
