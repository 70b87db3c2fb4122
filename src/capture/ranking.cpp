#include "capture/ranking.hpp"

#include <set>

#include "judge/floor.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_problem_workloads = 16;  // each gets every check in every verdict

/// The last name in the path that is no index: "mlp" for "layers.0.mlp.1".
std::string last_name_in(const std::string& path) {
    const std::vector<std::string> parts = split(path, '.');
    const auto named = std::find_if(parts.rbegin(), parts.rend(),
                                    [](const std::string& part) { return !whole_number(part); });
    return named == parts.rend() ? path : *named;
}

/// `audit` passes over a file whose name starts with an underscore.
std::string as_file_name(std::string name) {
    const auto is_unsafe = [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; };
    std::ranges::replace_if(name, is_unsafe, '_');
    return name.erase(0, std::min(name.find_first_not_of('_'), name.size() - 1));
}

std::string unique_name(const TimedModule& module, const std::vector<TimedModule>& all,
                        std::set<std::string>& taken) {
    const auto is_namesake = [&](const TimedModule& other) {
        return other.is_offered && other.kind == module.kind;
    };
    const bool needs_path = std::ranges::count_if(all, is_namesake) > 1 && !module.path.empty();
    const std::string stem =
        as_file_name(module.kind + (needs_path ? "_" + last_name_in(module.path) : ""));
    std::string name = stem;
    for (size_t number = 2; !taken.insert(lower_case(name)).second; ++number)
        name = fmt::format("{}_{}", stem, number);
    return name;
}

void add_up(RankedModule& module, const std::optional<Ceilings>& ceilings) {
    double floor_us = 0;
    bool is_counted = ceilings.has_value();
    for (const TimedWorkload& workload : module.workloads) {
        module.calls += workload.calls;
        module.time_us += workload.time_us;
        module.own_us += workload.own_us;
        if (!ceilings) continue;
        if (!workload.work && std::exchange(is_counted, false)) {
            module.notes.push_back(
                "It has no floor: " + workload.why_uncounted.value_or("it was not counted") + ".");
        }
        // A warm cache, or a lookup that reads little of its table, can beat the floor.
        const Floor floor = workload.work ? Floor(*ceilings, *workload.work) : Floor(*ceilings);
        floor_us +=
            std::min(workload.time_us, static_cast<double>(workload.calls) * floor.time_us());
    }
    if (is_counted) module.floor_us = floor_us;
    module.saving_us = module.time_us - floor_us;
}

}  // namespace

std::vector<RankedModule> rank_modules(const std::vector<TimedModule>& modules,
                                       const std::optional<Ceilings>& ceilings) {
    std::vector<RankedModule> ranked;
    std::set<std::string> taken;
    for (size_t place = 0; place < modules.size(); ++place) {
        const TimedModule& timed = modules[place];
        if (!timed.is_offered) continue;
        RankedModule& module = ranked.emplace_back();
        module.name = unique_name(timed, modules, taken);
        module.path = timed.path;
        module.instances = timed.instances;
        module.workloads = timed.workloads;
        module.place = place;
        add_up(module, ceilings);
    }
    std::ranges::stable_sort(ranked, std::greater(), [](const RankedModule& module) {
        return std::pair(module.saving_us, module.time_us);
    });
    return ranked;
}

std::vector<LeftTime> time_left_by(const std::vector<TimedModule>& modules) {
    std::map<std::string, double> by_class;
    for (const TimedModule& module : modules) {
        if (module.is_offered) continue;
        for (const TimedWorkload& workload : module.workloads)
            by_class[module.kind] += workload.own_us;
    }
    std::vector<LeftTime> left;
    left.reserve(by_class.size());
    for (const auto& [name, own_us] : by_class) left.push_back({name, own_us});
    std::ranges::stable_sort(left, std::greater(), &LeftTime::own_us);
    return left;
}

std::vector<size_t> choose_problem_workloads(RankedModule& module) {
    const std::vector<TimedWorkload>& all = module.workloads;
    std::vector<size_t> places;
    std::optional<std::string> obstacle;
    for (size_t place = 0; place < all.size(); ++place) {
        if (all[place].obstacle) {
            obstacle = all[place].obstacle;
        } else {
            places.push_back(place);
        }
    }
    if (obstacle) {
        module.notes.push_back(
            fmt::format("{}: {}.", places.empty() ? "It has no problem" : "Some calls are left out",
                        *obstacle));
    }
    if (places.size() > most_problem_workloads) {
        module.notes.push_back(fmt::format("Of its {} shapes, the {} that take longest are listed.",
                                           places.size(), most_problem_workloads));
        std::ranges::stable_sort(places, std::greater(),
                                 [&](size_t place) { return all[place].time_us; });
        places.resize(most_problem_workloads);
        std::ranges::sort(places);
    }
    return places;
}

}  // namespace warpjudge
