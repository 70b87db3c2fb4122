#include "serve/request_tasks.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "models/fields.hpp"
#include "serve/http.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_repeated_bytes = 65536;

const Tool* tool_at(std::string_view route) {
    constexpr std::string_view prefix = "/v1/tools/";
    return route.starts_with(prefix) ? find_tool(route.substr(prefix.size())) : nullptr;
}

OrderedJson parse_body(std::string_view body) {
    std::string why_not;
    std::optional<OrderedJson> json = parse_shallow_json(body.empty() ? "{}" : body, &why_not);
    if (!json) throw BadArguments("The body is not JSON: " + shorten(why_not, 300));
    return std::move(*json);
}

Task read_grouped_task(const Tool* tool, const OrderedJson& arguments, const TaskRules& rules) {
    Task task = read_task(tool, arguments, rules, {"group"});
    const OrderedJson& group = field(arguments, "group");
    if (group.is_null()) return task;
    if (!group.is_string()) throw BadArguments("group must be a string.");
    if (task.request.check.seed) throw BadArguments("Give a group or a seed, not both.");
    task.group = group.get<std::string>();
    return task;
}

/// A batch's own members, with one request's over them. Their options are merged in the same way.
OrderedJson overlaid(OrderedJson shared, const OrderedJson& own) {
    // Merging many keys takes quadratic time, so only known ones are merged, and no deeper ones.
    require_keys_among(own, {"kernel_code", "problem_code", "baseline_code", "options", "group"},
                       "the arguments");
    for (const auto& [key, value] : own.items()) {
        if (key == "options" && value.is_object() && shared[key].is_object()) {
            require_known_options(value);
            shared[key].update(value);
        } else {
            shared[key] = value;
        }
    }
    return shared;
}

std::vector<Task> read_batch(OrderedJson body, const TaskRules& rules, size_t most_tasks) {
    require_keys_among(body, {"requests", "problem_code", "baseline_code", "options", "group"},
                       "a batch");
    const OrderedJson requests = std::move(body["requests"]);
    body.erase("requests");
    if (!requests.is_array()) throw BadArguments("requests must be an array.");
    if (requests.size() > most_tasks) {
        throw HttpError{413, "batch_too_large",
                        fmt::format("A batch may have at most {} requests here.", most_tasks)};
    }
    // What stays in the body is copied for each request, so it must be small.
    std::shared_ptr<const std::string> problem;
    if (field(body, "problem_code").is_string()) {
        problem = std::make_shared<std::string>(
            std::exchange(body["problem_code"].get_ref<std::string&>(), ""));
    }
    if (dump(body).size() > most_repeated_bytes)
        throw BadArguments(
            "A batch's options and group may take at most 64 KiB, with its baseline_code.");
    std::vector<Task> tasks;
    try {
        for (const OrderedJson& own : requests) {
            tasks.push_back(read_grouped_task(nullptr, overlaid(body, own), rules));
            if (!own.contains("problem_code")) tasks.back().shared_problem = problem;
        }
    } catch (const BadArguments& error) {
        throw BadArguments(fmt::format("requests[{}]: {}", tasks.size(), error.what()));
    }
    return tasks;
}

}  // namespace

bool starts_jobs(const std::string& route) {
    return route == "/v1/verdicts" || route == batch_route || tool_at(route) != nullptr;
}

std::vector<Task> read_tasks(const StoredRequest& request, const TaskRules& rules,
                             size_t most_tasks) {
    OrderedJson body = parse_body(request.body);
    if (request.route == batch_route) return read_batch(std::move(body), rules, most_tasks);
    std::vector<Task> tasks;
    tasks.push_back(read_grouped_task(tool_at(request.route), body, rules));
    return tasks;
}

}  // namespace warpjudge
