#pragma once

#include "agent/budgets.hpp"
#include "agent/services.hpp"
#include "store/episode_file.hpp"

namespace warpjudge {

/// In the episode's folder, if a kernel has been accepted.
constexpr const char* kernel_file_name = "kernel.py";

struct EpisodeOptions {
    fs::path folder;     ///< gets the record, and `kernel.py` if a kernel is accepted
    CheckOptions check;  ///< the problem, and how to judge; no candidate
    ModelSettings model;
    /// One of `backend_names()`. By default "cuda" on a GPU, and else "cpu".
    std::optional<std::string> backend = std::nullopt;
    EpisodeBudgets budgets = {};
    std::vector<std::string> tools = {};  ///< empty for all; `submit_kernel` is always offered
    Placement placement = {};
    bool plain_text = false;  ///< no tools are offered, and the kernel in each reply is profiled
    std::optional<std::string> system_prompt = std::nullopt;  ///< in place of ours
    std::optional<std::string> prompt = std::nullopt;         ///< follows the system prompt
    std::string briefing = {};  ///< follows the task: in a search, the kernel to start from
};

/// Is told of each step of an episode. This base class ignores them.
class EpisodeListener : public Progress, public ReplyListener {
  public:
    /// It has been opened, or read back with the turns so far.
    virtual void began(const Episode& /*episode*/) {}
    virtual void asking(const Episode& /*episode*/) {}
    virtual void replied(const Reply& /*reply*/) {}
    virtual void calling(const ToolCall& /*call*/) {}
    virtual void called(const ToolCall& /*call*/, const ToolResult& /*result*/) {}
    /// The model has not submitted, so a kernel that it left is judged.
    virtual void falling_back(EndReason /*reason*/) {}
};

/// Plays the episode in `options.folder` from where its record stops, until it ends or pauses. One
/// that has ended comes back as it is. Any thread may call it.
///
/// Throws Rejection if nothing could be begun (bad options, an unreadable problem, no such device,
/// a record of another episode), RecordBusy, UnreadableRecord, std::system_error if the record
/// cannot be written, and Interrupted.
Episode play_episode(EpisodeServices& services, const EpisodeOptions& options,
                     EpisodeListener& listener);

inline Episode play_episode(Judge& judge, const EpisodeOptions& options,
                            EpisodeListener& listener) {
    RealServices services(judge);
    return play_episode(services, options, listener);
}

}  // namespace warpjudge
