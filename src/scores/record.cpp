#include "scores/record.hpp"

#include <fmt/format.h>

#include "scores/trajectory.hpp"

namespace warpjudge {
namespace {

constexpr int readable_verdict_schema = 1;

/// Python writes these for floats that JSON has no words for.
std::string with_null_for_nan(std::string_view text) {
    constexpr std::array<std::string_view, 3> words{"NaN", "Infinity", "-Infinity"};
    std::string json;
    size_t copied = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '"') in_string = !in_string;
        if (in_string) {
            i += text[i] == '\\' ? 1 : 0;
            continue;
        }
        for (const std::string_view word : words) {
            if (text[i] != word.front() || !text.substr(i).starts_with(word)) continue;
            json.append(text.substr(copied, i - copied)).append("null");
            copied = i + word.size();
            i = copied - 1;
            break;
        }
    }
    return json.append(text.substr(copied));
}

Episode episode_of_verdict(OrderedJson json) {
    const Field verdict(json, "the verdict");
    if (const auto schema = verdict["schema"].integer(); schema != readable_verdict_schema)
        throw std::runtime_error(fmt::format("schema {} needs a later warpjudge", *schema));
    Episode episode;
    episode.opening.problem.path = verdict["problem"]["path"].text();
    const Field hardware = verdict["hardware"];
    episode.opening.hardware = hardware[hardware["gpu"] ? "gpu" : "cpu"].text();
    episode.opening.precision = verdict["precision"].text();
    episode.ending.emplace().verdict = std::move(json);
    return episode;
}

}  // namespace

Field Record::verdict() const {
    return episode.ending ? Field(episode.ending->verdict, "verdict") : Field();
}

Field Record::recorded() const {
    return Field(episode.opening.settings, "settings")["recorded"];
}

bool has_record_name(const fs::path& file) {
    const std::string name = file.filename();
    return name == episode_file_name || name.ends_with("trajectory.json");
}

OrderedJson read_python_json(const fs::path& file) {
    std::string why_not;
    std::optional<OrderedJson> json =
        parse_shallow_json(with_null_for_nan(read_file(file)), &why_not);
    if (!json) throw std::runtime_error(why_not);
    return std::move(*json);
}

std::optional<Record> read_record(const fs::path& file) {
    if (file.extension() == ".jsonl") {
        std::optional<Episode> episode = read_episode(file);
        if (episode) return Record{Record::Kind::episode, std::move(*episode)};
        const std::string start = read_left_file(file, 1).value_or("");
        if (start.empty() || start == "{") return std::nullopt;
        throw std::runtime_error("it has no opening");
    }
    OrderedJson json = read_python_json(file);
    const Field top(json, "the record");
    if (top["schema"] && !top["status"].text().empty())
        return Record{Record::Kind::verdict, episode_of_verdict(std::move(json))};
    if (top["outcome"] && top["model_name"])
        return Record{Record::Kind::trajectory, episode_of_trajectory(top, file)};
    throw std::runtime_error("it is neither a verdict nor a PopcornBench trajectory");
}

}  // namespace warpjudge
