#pragma once

#include "agent/tools.hpp"
#include "doctor/survey.hpp"
#include "models/model.hpp"

namespace warpjudge {

/// The judge and the model, as an episode reaches them. Tests put scripts here. Any thread may
/// call it.
class EpisodeServices {
  public:
    virtual ~EpisodeServices() = default;

    virtual Survey survey(const std::string& device, Progress& progress) = 0;
    virtual Verdict audit(const CheckOptions& check, Progress& progress) = 0;
    virtual ToolResult run(const Tool& tool, const ToolRequest& request, Progress& progress) = 0;
    virtual Reply ask(const ModelSettings& model, const Conversation& conversation, double limit_s,
                      ReplyListener& listener) = 0;
};

class RealServices final : public EpisodeServices {
  public:
    explicit RealServices(Judge& judge) : judge_(judge) {}

    Survey survey(const std::string& device, Progress& progress) override {
        return survey_device(judge_, device, false, progress);
    }
    Verdict audit(const CheckOptions& check, Progress& progress) override {
        return judge_.audit(check, progress);
    }
    ToolResult run(const Tool& tool, const ToolRequest& request, Progress& progress) override {
        return run_tool(judge_, tool, request, progress);
    }
    Reply ask(const ModelSettings& model, const Conversation& conversation, double limit_s,
              ReplyListener& listener) override {
        return ask_model(model, conversation, limit_s, listener);
    }

  private:
    Judge& judge_;
};

}  // namespace warpjudge
