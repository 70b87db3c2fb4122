#pragma once

// A judge that runs nothing, and a model that is a function.

#include <mutex>

#include "search/search.hpp"

namespace warpjudge {

inline constexpr std::string_view speed_line = "speed = ";

/// The stand-in judge reads a kernel's speed from its text. It rejects one that is "wrong", and
/// at the last verdict of a search also one that is "lucky".
inline std::string kernel_with(double speed, const std::string& rest = "") {
    return fmt::format("class ModelNew: pass\n{}{}\n{}\n", speed_line, speed, rest);
}

/// Of the last kernel in the text.
inline std::optional<double> speed_written_in(const std::string& text) {
    const size_t at = text.rfind(speed_line);
    if (at == std::string::npos) return std::nullopt;
    return std::stod(text.substr(at + speed_line.size(), 30));
}

inline Reply reply_with_call(std::string_view tool, const std::string& code) {
    Reply reply;
    reply.calls = {{"id", std::string(tool), dump(Json{{"kernel_code", code}})}};
    reply.tokens = {90, 0, 10, 0};
    reply.elapsed_s = 1;
    return reply;
}

inline const std::string& task_in(const Conversation& conversation) {
    return conversation.turns.empty() ? conversation.prompt : conversation.turns.front().prompt;
}

inline Verdict verdict_with(double speed) {
    Verdict verdict;
    verdict.timing.emplace().call.speedup = {speed, {0.99 * speed, 1.01 * speed}};
    return verdict;
}

class StandIns final : public EpisodeServices {
  public:
    struct Call {
        std::string tool;
        std::string code;
        std::optional<uint64_t> seed;
    };

    Survey survey(const std::string& /*device*/, Progress& /*progress*/) override {
        Survey survey;
        survey.verdict.hardware = Hardware{"cpu", {}, {}, {}, processor, 1};
        return survey;
    }

    Verdict audit(const CheckOptions& /*check*/, Progress& /*progress*/) override { return {}; }

    ToolResult run(const Tool& tool, const ToolRequest& request, Progress& /*progress*/) override {
        SourceFiles files = request.check.files;
        const std::string code = files.read(request.check.candidate_path).source.text;
        const double speed = speed_written_in(code).value();
        const std::lock_guard lock(mutex_);
        calls.push_back({std::string(tool.name), code, request.check.seed});
        Verdict verdict = verdict_with(speed);
        // Without --seed, an episode's own submission has none.
        const bool is_final = tool.name == submit_tool_name && request.check.seed;
        if (contains(code, "wrong") || (is_final && contains(code, "lucky"))) {
            verdict = {};
            verdict.add({codes::wrong_values, "It is off."});
        }
        if (tool.name == profile_tool_name)
            verdict.profile = OrderedJson{{"at_floor", speed >= floor_speed}};
        return {verdict.is_accepted(), fmt::format("{} of {:g}", tool.name, speed), verdict, 1};
    }

    Reply ask(const ModelSettings& /*model*/, const Conversation& conversation, double /*limit_s*/,
              ReplyListener& /*listener*/) override {
        return model(conversation);
    }

    std::function<Reply(const Conversation&)> model;  ///< is called on several threads at once
    std::string processor = "Some CPU";
    double floor_speed = 1e30;
    std::vector<Call> calls;

  private:
    std::mutex mutex_;
};

inline EpisodeOptions stand_in_options(const fs::path& folder) {
    EpisodeOptions options{folder, {}, {}};
    options.model.name = "scripted";
    options.model.base_url = "http://127.0.0.1:1/v1";  // never reached
    options.check.problem_path = "problem.py";
    options.check.files.give("problem.py", "class Model: pass\n");
    return options;
}

}  // namespace warpjudge
