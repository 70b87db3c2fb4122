#include "problem/other_sizes.hpp"

#include "sandbox/python.hpp"

namespace warpjudge {

std::vector<OtherSizes> other_sizes_of(const Source& problem) {
    std::vector<OtherSizes> all;
    try {
        for (const Json& sizes : call_script("_sizes.stress_sizes", Json::array({problem.text}))) {
            all.push_back({sizes.at("tier"),
                           sizes.at("changes"),
                           {problem.path, sizes.at("text"), problem.folder}});
        }
    } catch (const ScriptFailed&) {
        return {};  // the audit says what is wrong with the file
    }
    return all;
}

}  // namespace warpjudge
