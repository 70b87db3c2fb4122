#pragma once

// Warm judges on the nodes of a Ray cluster, used as if they were one. docs/cluster.md has more.

#include "agent/services.hpp"
#include "cluster/bridge.hpp"
#include "serve/task.hpp"

namespace warpjudge::cluster {

/// Any thread may use it. News of lost judges goes to stderr.
class Cluster {
  public:
    /// Joins the cluster that $RAY_ADDRESS names, or else starts one on this machine, and returns
    /// once judges are ready. Throws Rejection.
    explicit Cluster(const ClusterOptions& options);

    /// "cpu" or "cuda".
    const std::string& device() const { return joined_.device; }

    /// Completes "Judging on".
    std::string description() const;

    /// How many verdicts its judges take at once now.
    size_t jobs() const { return router_.census().jobs; }

    /// Tasks with one seed, as a group's are, stay on one model of GPU.
    ToolResult perform(const Task& task, Progress& progress);

    /// `kind` is one of `kinds`, or a tool's name. Only Interrupted is thrown.
    Answer ask(const std::string& kind, const ToolRequest& request,
               const std::optional<std::string>& family, Progress& progress);

  private:
    void await_judges() const;

    Router router_;
    Bridge bridge_;
    Joined joined_;
};

/// Whatever is asked with one `family` stays on one model of GPU.
class ClusterServices final : public EpisodeServices {
  public:
    ClusterServices(Cluster& cluster, std::string family)
        : cluster_(cluster), family_(std::move(family)) {}

    Survey survey(const std::string& device, Progress& progress) override;
    Verdict audit(const CheckOptions& options, Progress& progress) override;
    ToolResult run(const Tool& tool, const ToolRequest& request, Progress& progress) override;
    Reply ask(const ModelSettings& model, const Conversation& conversation, double limit_s,
              ReplyListener& listener) override {
        return ask_model(model, conversation, limit_s, listener);
    }

    Verdict check(const CheckOptions& options, Progress& progress);

  private:
    Cluster& cluster_;
    std::string family_;
};

}  // namespace warpjudge::cluster
