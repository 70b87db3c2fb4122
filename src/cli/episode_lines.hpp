#pragma once

#include "agent/episode_loop.hpp"
#include "cli/running_line.hpp"

namespace warpjudge {

/// The live view of an episode: a few lines for each turn and, on a terminal, a running one.
class EpisodeLines final : public EpisodeListener {
  public:
    EpisodeLines(Terminal terminal, const EpisodeBudgets& budgets)
        : terminal_(terminal), budgets_(budgets), line_(terminal) {}

    void began(const Episode& episode) override;
    void asking(const Episode& episode) override;
    void received(Part part, std::string_view piece) override;
    void retrying(const std::string& why, double wait_s) override;
    void replied(const Reply& reply) override;
    void calling(const ToolCall& call) override;
    void working(const std::string& stage, const std::string& activity) override;
    void called(const ToolCall& call, const ToolResult& result) override;
    void falling_back(EndReason reason) override;

  private:
    void say(std::string_view mark, Tone tone, const std::string& label, double elapsed_s,
             std::string_view text);

    Terminal terminal_;
    EpisodeBudgets budgets_;
    RunningLine line_;
    std::string task_ = "start";  ///< what the judge's stages are for
    std::string streamed_;        ///< the end of the reply so far
};

/// How it ended and what it cost, for a person.
std::string summary_of(const Episode& episode, const fs::path& folder, const Terminal& terminal);

}  // namespace warpjudge
