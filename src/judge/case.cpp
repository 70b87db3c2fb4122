#include "judge/case.hpp"

#include <set>

namespace warpjudge {
namespace {

/// Its indices, for an id, a place such as "3", or a range such as "4-6".
std::vector<size_t> workloads_named(const std::string& name, const std::vector<Workload>& listed) {
    if (const auto found = std::ranges::find(listed, name, &Workload::id);
        found != listed.end() && !name.empty())
        return {found->index};
    const std::vector<std::string> ends = split(name, '-');
    const size_t first = ends.empty() ? 0 : parse_number<size_t>(ends.front()).value_or(0);
    const size_t last = ends.empty() ? 0 : parse_number<size_t>(ends.back()).value_or(0);
    if (ends.size() > 2 || first < 1 || last < first || last > listed.size()) {
        const std::string& example = listed.front().id;
        refuse(fmt::format("--workloads names '{}', and the problem has {}.", shorten(name, 100),
                           count_of(listed.size(), "workload")),
               example.empty() ? "List them in the problem's get_workloads()."
                               : fmt::format("Give places from 1 to {}, or ids such as '{}'.",
                                             listed.size(), shorten(example, 100)));
    }
    std::vector<size_t> indices;
    for (size_t place = first; place <= last; ++place) indices.push_back(place - 1);
    return indices;
}

}  // namespace

std::vector<Workload> choose_workloads(const std::vector<Workload>& listed,
                                       const Settings& settings) {
    if (listed.empty()) throw Rejection{{codes::unsupported_problem, "It has no workloads."}};
    std::set<size_t> named;
    for (const std::string& name : split(settings.workloads.value_or(""), ',')) {
        for (const size_t index : workloads_named(trim(name), listed)) named.insert(index);
    }
    std::vector<Workload> chosen = listed;
    if (!named.empty())
        std::erase_if(chosen, [&](const Workload& one) { return !named.contains(one.index); });
    // Whoever picks only a problem's tests still wants a speedup.
    const bool times_all = std::ranges::none_of(chosen, &Workload::is_timed);
    std::vector<Workload> cases;
    for (Workload workload : chosen) {
        workload.is_timed = workload.is_timed || times_all;
        if (settings.backward) {
            cases.emplace_back(workload).is_timed = false;
            workload.with_gradients = true;
        }
        cases.push_back(std::move(workload));
    }
    return cases;
}

bool is_right_so_far(const std::vector<Case>& cases, const Workload& workload) {
    return std::ranges::all_of(cases, [&](const Case& one) {
        return one.workload.index != workload.index || one.verdict.is_accepted();
    });
}

std::string describe_case(const Workload& workload) {
    return trim((workload.id.empty() ? "" : "on " + shorten(workload.id, 100)) +
                (workload.with_gradients ? " with gradients" : ""));
}

}  // namespace warpjudge
