#include "cluster/node.hpp"

#include <unistd.h>

#include "cluster/messages.hpp"
#include "display/terminal.hpp"
#include "log/log.hpp"
#include "sandbox/layers.hpp"
#include "serve/job_queue.hpp"
#include "serve/line_reader.hpp"
#include "serve/task.hpp"

namespace warpjudge::cluster {
namespace {

// Each report is a call through Ray, so a verdict's many short stages go unreported.
constexpr double stage_report_period_s = 2;
constexpr size_t descriptors_an_order = 64;

/// A single write to a stream is never mixed with another thread's.
void send_report(const Report& report) {
    print(dump(stored(report)) + "\n");
}

size_t jobs_of_node(const NodeOptions& options) {
    const size_t share = std::max<size_t>(usable_cores().size() / 2 / options.sharers, 2);
    return options.builds ? share : options.jobs.value_or(std::min(share, default_jobs()));
}

Greeting greeting_of(Judge& judge, const std::string& device, size_t jobs) {
    Progress quiet;
    const Verdict verdict = survey_device(judge, device, false, quiet).verdict;
    Greeting greeting{WARPJUDGE_VERSION, jobs, "", std::nullopt, std::nullopt};
    const Layers& layers = sandbox_report().layers;
    if (!verdict.is_accepted()) {
        greeting.obstacle = verdict.error().message;
    } else if (!layers.seccomp || !layers.hide_files()) {
        greeting.obstacle =
            "A candidate could reach Ray's sockets or its token there, and so run code on every "
            "node. " +
            sandbox_report().shortfall().value_or("");
    } else {
        greeting.model = verdict.hardware.value().name();
        greeting.capability = verdict.hardware->compute_capability;
    }
    return greeting;
}

Answer build_for_another(Judge& judge, const CheckOptions& check,
                         const std::optional<std::string>& capability, Progress& progress) {
    CompileOptions options{check, std::nullopt};
    if (capability) options.architecture = "sm_" + replace_all(*capability, ".", "");
    Answer answer;
    for (const BuildSummary& build : judge.compile(options, progress).builds) {
        if (!build.library) continue;
        if (auto parcel = pack_entry(Cache::of_user(), fs::path(*build.library).parent_path()))
            answer.parcels.push_back(std::move(*parcel));
    }
    return answer;
}

Answer answer_to(const Order& order, Judge& judge, const std::string& device, Progress& progress) {
    Task task{find_tool(order.kind), request_in(order)};
    CheckOptions& check = task.request.check;
    if (check.device != "cpu") check.device = device;
    if (order.kind == kinds::build)
        return build_for_another(judge, check, order.capability, progress);
    if (order.kind == kinds::survey)
        return {{}, survey_device(judge, check.device, false, progress)};
    for (const Parcel& parcel : order.parcels) unpack_entry(Cache::of_user(), parcel);
    Answer answer;
    if (order.kind == kinds::audit) {
        answer.result.verdict = judge.audit(check, progress);
    } else {
        answer.result = perform(judge, task, progress);
    }
    if (answer.result.verdict) name_as_sent(order, *answer.result.verdict);
    return answer;
}

class Node {
  public:
    Node(Judge& judge, std::string device, size_t jobs)
        : judge_(judge), device_(std::move(device)), queue_(jobs * orders_per_job) {}

    void take(Order order) {
        const std::lock_guard lock(mutex_);
        const uint64_t id = order.id;
        if (order.kind != kinds::cancel) {
            places_[id] = queue_.add([this, order = std::move(order)] { carry_out(order); });
        } else if (const auto place = places_.extract(id)) {
            queue_.cancel(place.mapped());
        }
    }

    void report_stages() {
        std::unique_lock lock(mutex_);
        const Report report{.stages = std::exchange(new_stages_, {})};
        lock.unlock();
        if (!report.stages.empty()) send_report(report);
    }

  private:
    class Stages final : public Progress {
      public:
        Stages(Node& node, uint64_t id) : node_(node), id_(id) {}

        void working(const std::string& stage, const std::string& /*activity*/) override {
            const std::lock_guard lock(node_.mutex_);
            node_.new_stages_[id_] = stage;
        }

      private:
        Node& node_;
        uint64_t id_;
    };

    void carry_out(const Order& order) {
        write_log("this judge takes order {}: {}", order.id, order.kind);
        Report report{.id = order.id};
        try {
            Stages stages(*this, order.id);
            report.answer = answer_to(order, judge_, device_, stages);
        } catch (const std::exception& error) {
            report.answer = failed_answer(order.kind, {codes::judge_failed, error.what()});
        }
        {
            const std::lock_guard lock(mutex_);
            places_.erase(order.id);
            new_stages_.erase(order.id);
        }
        send_report(report);
    }

    Judge& judge_;
    const std::string device_;
    std::mutex mutex_;
    std::map<uint64_t, JobQueue::Id> places_;  ///< by the orders' ids
    std::map<uint64_t, std::string> new_stages_;
    JobQueue queue_;  ///< last, since its jobs use the rest
};

}  // namespace

void run_node(const NodeOptions& options) {
    const size_t jobs = jobs_of_node(options);
    allow_descriptors(descriptors_an_order * jobs * requests_per_job);
    Judge judge({.jobs = jobs, .keep_warm = !options.builds});
    send_report({.greeting = greeting_of(judge, options.device, jobs)});
    Node node(judge, options.device, jobs);
    LineReader input(STDIN_FILENO);
    for (Stopwatch unreported; !input.has_ended();) {
        if (const auto line = input.next(stage_report_period_s - unreported.elapsed_s()))
            node.take(read_message<Order>(line->text));
        if (unreported.elapsed_s() < stage_report_period_s) continue;
        node.report_stages();
        unreported = {};
    }
}

}  // namespace warpjudge::cluster
