#include "judge/sizes.hpp"

#include "worker/script.hpp"

namespace warpjudge {

WARPJUDGE_JSON(Resized, tier, changes, text)

std::vector<Resized> stress_sizes(const Source& problem) {
    return call_script("_sizes.stress_sizes", Json::array({problem.text}))
        .get<std::vector<Resized>>();
}

}  // namespace warpjudge
