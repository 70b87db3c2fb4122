#include "cluster/messages.hpp"

#include "agent/terms.hpp"
#include "base/sha256.hpp"
#include "store/episode_keys.hpp"

namespace warpjudge {

WARPJUDGE_STORED(Gpu, index, name, uuid, capability, memory_bytes, visible_as)
WARPJUDGE_STORED(GpuResources, multiprocessors, threads_per_block, threads_per_multiprocessor,
                 registers_per_multiprocessor, shared_bytes_per_block,
                 opt_in_shared_bytes_per_block, shared_bytes_per_multiprocessor, l2_bytes)

namespace cluster {
namespace {

constexpr unsigned every_setting = ~0U;

bool lies_here_too(const SentFile& file, SourceFiles& files) {
    std::error_code absent;
    if (!file.path || !(fs::is_regular_file(*file.path, absent) ||
                        fs::is_directory(*file.path, absent))) {  // a pipe would never end
        return false;
    }
    try {
        return files.read(*file.path).sha256 == file.sha256;
    } catch (const Rejection&) {
        return false;
    }
}

}  // namespace

Order order_for(std::string kind, ToolRequest request) {
    CheckOptions& check = request.check;
    Order order{.kind = std::move(kind),
                .problem = check.problem_path,
                .candidate = check.candidate_path,
                .previous = request.previous_path};
    for (const Setting& setting : settings_offered(every_setting))
        order.settings[std::string(setting.key)] = setting.value_in(check);
    const auto enclose = [&](const std::string& name) {
        if (name.empty()) return name;
        const SourceFile& file = check.files.read(name);
        order.files[name] = {file.source.text, file.sha256, std::nullopt};
        if (file.source.folder) order.files[name].path = fs::absolute(name).lexically_normal();
        return name;
    };
    for (const std::string& name : {order.problem, order.candidate, order.previous.value_or("")})
        enclose(name);
    if (check.baseline) with_baseline_paths(*check.baseline, enclose);
    return order;
}

ToolRequest request_in(const Order& order) {
    ToolRequest request;
    CheckOptions& check = request.check;
    for (const Setting& setting : settings_offered(every_setting)) {
        const Json value(order.settings.at(std::string(setting.key)));
        std::visit([&]<class T>(T Settings::*member) { check.*member = value.get<T>(); },
                   setting.member);
    }
    const auto take = [&](const std::string& name) {
        if (name.empty()) return name;
        const SentFile& file = order.files.at(name);
        if (lies_here_too(file, check.files)) return *file.path;
        check.files.give(name, file.text);
        return name;
    };
    check.problem_path = take(order.problem);
    check.candidate_path = take(order.candidate);
    if (order.previous) request.previous_path = take(*order.previous);
    if (check.baseline) check.baseline = with_baseline_paths(*check.baseline, take);
    return request;
}

void name_as_sent(const Order& order, Verdict& verdict) {
    const auto rename = [&](std::optional<JudgedFile>& judged, const std::string& name) {
        if (!judged || name.empty()) return;
        const SentFile& file = order.files.at(name);
        judged->path = name;
        // Otherwise it has the right one, which after tuning is that of another text.
        if (judged->sha256 == sha256_hex(file.text)) judged->sha256 = file.sha256;
    };
    rename(verdict.problem, order.problem);
    rename(verdict.candidate, order.candidate);
}

OrderedJson to_stored(const Answer& answer) {
    OrderedJson json{{"result", stored(answer.result)}, {"parcels", stored(answer.parcels)}};
    if (const std::optional<Survey>& survey = answer.survey) {
        json["survey"] = {{"verdict", stored(survey->verdict)},
                          {"software", Json(survey->software)},
                          {"gpu", stored(survey->gpu)},
                          {"gpu_resources", stored(survey->gpu_resources)}};
    }
    return json;
}

void from_stored(Field json, Answer& answer) {
    restore(json["result"], answer.result);
    restore(json["parcels"], answer.parcels);
    if (const Field sent = json["survey"]) {
        Survey& survey = answer.survey.emplace();
        restore(sent["verdict"], survey.verdict);
        survey.software = Json(sent["software"].json()).get<Software>();
        restore(sent["gpu"], survey.gpu);
        restore(sent["gpu_resources"], survey.gpu_resources);
    }
}

Answer failed_answer(const std::string& kind, const Finding& finding) {
    Verdict verdict;
    verdict.add(finding);
    Answer answer{{false, "", verdict}};
    if (find_tool(kind) != nullptr)
        answer.result.output = tool_output(kind, false, finding.message);
    if (kind == kinds::survey) answer.survey.emplace().verdict = verdict;
    return answer;
}

}  // namespace cluster
}  // namespace warpjudge
