#include "serve/job_book.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "problem/seeds.hpp"

namespace warpjudge {

enum class JobState : uint8_t { queued, running, done, cancelled };
NLOHMANN_JSON_SERIALIZE_ENUM(JobState, {{JobState::queued, "queued"},
                                        {JobState::running, "running"},
                                        {JobState::done, "done"},
                                        {JobState::cancelled, "cancelled"}})

namespace {

/// Not to be guessed, and not to be met again after a restart.
std::string fresh_job_id() {
    return fmt::format("{:014x}{:014x}", fresh_verdict_seed(), fresh_verdict_seed());
}

std::string result_text(const Task& task, const ToolResult& result) {
    if (task.tool == nullptr) return dump(stored(result.verdict));
    return dump(OrderedJson{{"success", result.success},
                            {"output", result.output},
                            {"verdict", stored(result.verdict)}});
}

std::string status_for_metrics(const ToolResult& result) {
    if (result.verdict) return std::string(name_of(result.verdict->status));
    return result.success ? "passed" : "failed";
}

double to_the_microsecond(double seconds) {
    return std::round(seconds * 1e6) / 1e6;
}

}  // namespace

struct JobBook::Job {
    std::string id = fresh_job_id();
    std::string_view kind;
    JobQueue::Id place = 0;
    JobState state = JobState::queued;
    Stopwatch in_state;
    double queued_s = 0;  ///< these two once that state is over
    double running_s = 0;
    std::optional<std::string> stage;
    std::string result = "null";  ///< as text, which takes a fraction of the memory
    bool collected = false;

    bool has_ended() const { return state == JobState::done || state == JobState::cancelled; }
};

class JobBook::JobProgress : public Progress {
  public:
    JobProgress(JobBook& book, Job& job) : book_(book), job_(job) {}

    void working(const std::string& stage, const std::string& /*activity*/) override {
        const std::lock_guard lock(book_.mutex_);
        if (job_.state == JobState::running) job_.stage = stage;
    }

    void admitted() override {
        const std::lock_guard lock(book_.mutex_);
        if (job_.state == JobState::queued) book_.count_as_running(job_);
    }

  private:
    JobBook& book_;
    Job& job_;
};

JobBook::JobBook(size_t jobs, size_t early_jobs, Retention retention, Performer perform,
                 ServiceMetrics& metrics, std::function<void()> on_result)
    : most_running_(jobs),
      retention_(retention),
      perform_(std::move(perform)),
      metrics_(metrics),
      on_result_(std::move(on_result)),
      queue_(jobs + early_jobs) {}

JobBook::Handle JobBook::add(Task task) {
    auto job = std::make_shared<Job>();
    job->kind = task.kind();
    const std::lock_guard lock(mutex_);
    job->place = queue_.add([this, job, task = std::move(task)] { run(job, task); });
    ++load_.queued;
    return jobs_[job->id] = job;
}

JobBook::Handle JobBook::find(const std::string& id) {
    const std::lock_guard lock(mutex_);
    forget_old_jobs();
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : found->second;
}

void JobBook::cancel(const Handle& job) {
    const std::lock_guard lock(mutex_);
    if (job->has_ended()) return;
    queue_.cancel(job->place);
    end(job, "cancelled", std::nullopt);
}

bool JobBook::has_ended(const std::vector<Handle>& jobs) const {
    const std::lock_guard lock(mutex_);
    return std::all_of(jobs.rbegin(), jobs.rend(),
                       [](const Handle& job) { return job->has_ended(); });
}

std::string JobBook::hand_out(const Handle& job) {
    const std::lock_guard lock(mutex_);
    job->collected = job->has_ended();
    const auto time_in = [&](JobState state, double past_s) {
        return to_the_microsecond(job->state == state ? job->in_state.elapsed_s() : past_s);
    };
    std::string text = dump(OrderedJson{{"schema", 1},
                                        {"id", job->id},
                                        {"kind", job->kind},
                                        {"state", job->state},
                                        {"stage", job->stage},
                                        {"queued_s", time_in(JobState::queued, job->queued_s)},
                                        {"running_s", time_in(JobState::running, job->running_s)}});
    return text.insert(text.size() - 1, ",\"result\":" + job->result);
}

ServiceLoad JobBook::load() const {
    const std::lock_guard lock(mutex_);
    return load_;
}

bool JobBook::has_uncollected_result(double younger_than_s) const {
    const std::lock_guard lock(mutex_);
    return std::any_of(ended_.rbegin(), ended_.rend(), [&](const Handle& job) {
        return job->state == JobState::done && !job->collected &&
               job->in_state.elapsed_s() < younger_than_s;
    });
}

void JobBook::run(const Handle& job, const Task& task) {
    {
        const std::lock_guard lock(mutex_);
        if (job->has_ended()) return;
        if (load_.running < most_running_) count_as_running(*job);
    }
    JobProgress progress(*this, *job);
    const ToolResult result = perform_(task, progress);
    std::string text = result_text(task, result);
    {
        const std::lock_guard lock(mutex_);
        if (!job->has_ended()) end(job, status_for_metrics(result), std::move(text));
    }
    on_result_();
}

void JobBook::count_as_running(Job& job) {
    job.state = JobState::running;
    job.queued_s = std::exchange(job.in_state, {}).elapsed_s();
    --load_.queued;
    ++load_.running;
}

void JobBook::end(const Handle& job, std::string_view status, std::optional<std::string> result) {
    const bool has_run = job->state == JobState::running;
    (has_run ? job->running_s : job->queued_s) = std::exchange(job->in_state, {}).elapsed_s();
    --(has_run ? load_.running : load_.queued);
    job->state = result ? JobState::done : JobState::cancelled;
    job->stage.reset();
    if (result) {
        job->result = std::move(*result);
        metrics_.note_times(job->queued_s, job->running_s);
    }
    metrics_.count_job(job->kind, status);
    result_bytes_ += job->result.size();
    ended_.push_back(job);
    forget_old_jobs();
}

void JobBook::forget_old_jobs() {
    while (!ended_.empty() &&
           (ended_.size() > retention_.jobs || result_bytes_ > retention_.result_bytes ||
            ended_.front()->in_state.elapsed_s() >= retention_.age_s)) {
        result_bytes_ -= ended_.front()->result.size();
        jobs_.erase(ended_.front()->id);
        ended_.pop_front();
    }
}

}  // namespace warpjudge
