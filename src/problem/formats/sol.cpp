#include "problem/formats/sol.hpp"

#include <set>

#include "problem/formats/sol_blobs.hpp"
#include "problem/formats/sol_definition.hpp"
#include "problem/formats/sol_solution.hpp"

namespace warpjudge {
namespace {

constexpr const char* definition_file = "definition.json";
constexpr size_t most_sol_json_bytes = size_t{2} << 20;

bool looks_like_solution(const OrderedJson& json) {
    return json.contains("sources") || json.contains("spec");
}

bool looks_like_definition(const OrderedJson& json) {
    return !looks_like_solution(json) && (json.contains("reference") || json.contains("axes"));
}

/// `read` throws std::runtime_error, whose message names the file.
template <class Read>
Bundle read_or_reject(bool is_problem, Read read) {
    try {
        return read();
    } catch (const std::runtime_error& error) {
        const std::string message = std::string(error.what()) + ".";
        if (is_problem) {
            throw Rejection{
                {codes::invalid_problem, message,
                 "Mend the definition or its workloads. This says nothing about the candidate."}};
        }
        throw Rejection{{codes::unreadable_file, message,
                         "A solution's JSON has `name`, `definition`, `sources` and `spec`."}};
    }
}

Bundle read_sol_json(const OrderedJson& json, const std::string& name, bool is_problem,
                     const std::optional<fs::path>& file) {
    return read_or_reject(is_problem, [&] {
        const Entry root(json, name);
        return is_problem ? read_definition(root, file) : read_solution(root, file);
    });
}

std::optional<Bundle> bundle_of_format(const Source& source, std::string_view format) {
    std::optional<Bundle> bundle = bundle_in(source);
    return bundle && bundle->format == format ? bundle : std::nullopt;
}

}  // namespace

std::optional<Bundle> read_sol_path(const fs::path& path) {
    std::error_code absent;
    const fs::path file = fs::is_directory(path, absent) ? path / definition_file : path;
    if (file.extension() != ".json" || !fs::is_regular_file(file, absent)) return std::nullopt;
    // Until its keys can be seen, only its place says whose fault a broken file is.
    bool is_problem = file.filename() == definition_file || trace_set_around(file);
    return read_or_reject(is_problem, [&] {
        const OrderedJson json = parse_entries(read_text(file, most_sol_json_bytes), file);
        is_problem = looks_like_definition(json) || (is_problem && !looks_like_solution(json));
        return read_sol_json(json, file, is_problem, file);
    });
}

std::optional<Bundle> read_sol_text(const Source& source) {
    if (!trim(source.text).starts_with('{')) return std::nullopt;
    const std::optional<OrderedJson> json = parse_shallow_json(source.text);
    if (!json || !(looks_like_solution(*json) || looks_like_definition(*json))) return std::nullopt;
    return read_sol_json(*json, source.path, looks_like_definition(*json), std::nullopt);
}

std::optional<Bundle> definition_in(const Source& source) {
    return bundle_of_format(source, definition_format);
}

std::optional<Bundle> solution_in(const Source& source) {
    return bundle_of_format(source, solution_format);
}

void check_same_definition(const Source& problem, const Source& kernel, Verdict& verdict) {
    if (solution_in(problem))
        refuse(problem.path + " is a solution, and the problem must come first.");
    std::optional<Bundle> solution = solution_in(kernel);
    std::optional<Bundle> other = solution ? std::nullopt : definition_in(kernel);
    if (!solution && !other) return;
    const OrderedJson wanted = solution ? solution->details["definition"] : other->details["name"];
    std::optional<Bundle> definition = definition_in(problem);
    if (definition && definition->details["name"] == wanted) return;
    const std::string found = definition
                                  ? "defines " + shorten(dump(definition->details["name"]), 200)
                                  : "is no definition";
    const std::string message =
        fmt::format("{}: `{}` is {}, and {} {}.", kernel.path, solution ? "definition" : "name",
                    shorten(dump(wanted), 200), problem.path, found);
    // SOL-ExecBench does not compare the names, and one of its own samples has another.
    if (solution && definition) return verdict.add({codes::other_definition, message});
    throw Rejection{{codes::usage, message, std::string(codes::other_definition.fix)}};
}

std::vector<fs::path> blobs_of(const Source& problem) {
    const std::optional<Bundle> definition = definition_in(problem);
    if (!definition) return {};
    std::set<fs::path> named;
    for (const Field workload : Field(definition->details, "details")["workloads"].items()) {
        for (const Field blob : workload["blobs"].members()) named.insert(blob["path"].text());
    }
    // A bundle that was saved may have been edited since.
    std::erase_if(named, [](const fs::path& path) { return !is_safetensors(path); });
    return {named.begin(), named.end()};
}

Source empty_definition() {
    const OrderedJson details{{"inputs", OrderedJson::array()},
                              {"outputs", OrderedJson::array()},
                              {"workloads", OrderedJson::array()}};
    const Bundle bundle{
        std::string(definition_format), {{"reference.py", "run = list\n"}}, "", details};
    return {"<no problem>", bundle.to_text()};
}

}  // namespace warpjudge
