#pragma once

#include "agent/tools.hpp"
#include "doctor/survey.hpp"

namespace warpjudge {

/// What an episode or a run asks of a judge, which may be on another host. Any thread may use it.
/// Every failure becomes a finding; only Interrupted is thrown.
class Judging {
  public:
    virtual ~Judging() = default;

    virtual Survey survey(const std::string& device, Progress& progress) = 0;
    virtual Verdict audit(const CheckOptions& options, Progress& progress) = 0;
    virtual Verdict check(const CheckOptions& options, Progress& progress) = 0;
    virtual ToolResult run(const Tool& tool, const ToolRequest& request, Progress& progress) = 0;
};

class LocalJudging final : public Judging {
  public:
    explicit LocalJudging(Judge& judge) : judge_(judge) {}

    Survey survey(const std::string& device, Progress& progress) override {
        return survey_device(judge_, device, /*with_ceilings=*/false, progress);
    }
    Verdict audit(const CheckOptions& options, Progress& progress) override {
        return judge_.audit(options, progress);
    }
    Verdict check(const CheckOptions& options, Progress& progress) override {
        return judge_.check(options, progress);
    }
    ToolResult run(const Tool& tool, const ToolRequest& request, Progress& progress) override {
        return run_tool(judge_, tool, request, progress);
    }

  private:
    Judge& judge_;
};

}  // namespace warpjudge
